// Passes over a list on many threads, whose results do not depend on how many there are.
#pragma once

#include <algorithm>
#include <cstring>

#include "support/thread_pool.hpp"

namespace wm {

inline constexpr size_t piece_length = 1024;

// Returns read(first, last) for each piece of [0, count), in order.
template <class Read>
auto read_pieces(Workers& workers, size_t count, double item_cycles, Read read) {
  std::vector<decltype(read(count, count))> found(round_up(count, piece_length) / piece_length);
  const auto read_some = [&](size_t first, size_t last, Workers&) {
    for (size_t piece = first; piece < last; ++piece) {
      found[piece] = read(piece * piece_length, std::min((piece + 1) * piece_length, count));
    }
  };
  workers.for_ranges(found.size(), item_cycles * piece_length, std::ref(read_some));
  return found;
}

// Returns item(at) for each at < count where is_wanted(at), in order.
template <class Wanted, class Item>
auto gather_where(Workers& workers, size_t count, Wanted is_wanted, Item item) {
  Aligned<decltype(item(count))> items(count);
  const auto counts = read_pieces(workers, count, 6, [&](size_t first, size_t last) {
    auto* next = items.data() + first;
    for (size_t at = first; at < last; ++at) {
      *next = item(at);
      next += is_wanted(at);
    }
    return next - (items.data() + first);
  });
  auto* end = items.data() + (counts.empty() ? 0 : counts[0]);
  for (size_t piece = 1; piece < counts.size(); ++piece) {
    std::memmove(end, &items[piece * piece_length], size_t(counts[piece]) * sizeof *end);
    end += counts[piece];
  }
  items.resize(size_t(end - items.data()));
  return items;
}

// Each thread clears the share that it is likely to fill.
inline void clear(Workers& workers, std::span<double> values) {
  workers.for_ranges(values.size(), 2, [&](size_t first, size_t last, Workers&) {
    std::fill(values.data() + first, values.data() + last, 0.0);
  });
}

inline Aligned<double> zeros(Workers& workers, size_t count) {
  Aligned<double> values(count);
  clear(workers, values);
  return values;
}

// Number `draw` of a sequence that covers [0, count) evenly, and in step with no period in a list.
inline size_t scattered(size_t draw, size_t count) {
  return size_t(std::uint64_t(std::uint32_t(draw) * 0x9E3779B1u) * count >> 32);
}

}  // namespace wm
