// Weighted sums of kernel values, fused with the tiles that produce them.
//
// A tile crosses a Panel (a few dozen rows, one to a vector lane) with a Side (rows whose features
// are broadcast). Each way of holding rows supplies both; see dense_rows.hpp and sparse.cpp.
#pragma once

#include <algorithm>
#include <tuple>

#include "kernel/gram.hpp"

namespace wm {

// Loads each panel of `rows` in turn, on any thread, and calls visit(panel, first row, count).
template <class Panel, class Rows, class Side, class MakeVisitor>
void for_each_panel(Workers& workers, const Rows& source, Indices rows, const Side& side,
                    MakeVisitor&& make_visitor) {
  constexpr size_t width = Panel::width;
  const double cycles =
      double(width) * (double(side.size()) * source.entry_cycles() + source.fetch_cycles() + 10);
  workers.for_ranges(round_up(rows.size(), width) / width, cycles,
                     [&](size_t first, size_t last, Workers& alone) {
                       Panel panel(source, side);
                       auto visit = make_visitor();
                       for (size_t at = first * width; at < last * width; at += width) {
                         const size_t count = std::min(width, rows.size() - at);
                         if (cycles > 1e5 || at % (64 * width) == 0) alone.checkpoint();
                         panel.load(rows.subspan(at, count));
                         visit(panel, at, count);
                       }
                     });
}

// As many terms as stay in cache while every panel passes over them.
template <class Rows, class T>
class Slab {
  using Side = typename Rows::template Side<T>;
  using Panel = typename Rows::template Panel<T>;
  static constexpr size_t width = Panel::width, vectors = width / lanes<T>;

 public:
  // Terms of one row must be adjacent.
  Slab(Workers& workers, const Rows& source, std::span<const Term> terms, bool one_output)
      : fused_(one_output), side_(workers, source, arrange(source, terms)) {}

  // Adds to value[output * rows.size() + i], and likewise the sum of magnitudes to mass.
  void add_to(Workers& workers, const Rows& source, Indices rows, double* value,
              double* mass) const {
    source.template with_outer<T>([&](auto outer) {
      for_each_panel<Panel>(workers, source, rows, side_, [&] {
        return [&, tile = Aligned<T>(fused_ ? 0 : side_.size() * width)](
                   const Panel& panel, size_t at, size_t count) mutable {
          if (!fused_) store_tile(panel, outer, 0, side_.size(), tile.data(), width);
          sum_runs(panel, outer, tile.data(), count, value + at, mass + at, rows.size());
        };
      });
    });
  }

  template <class Outer>
  __attribute__((noinline)) static void store_tile(const Panel& panel, Outer outer, size_t first,
                                                   size_t last, T* out, size_t stride) {
    panel.sweep(first, last, outer, [=](size_t j, size_t v, Vec<T> entries) {
      T* place = out + j * stride + v * lanes<T>;
      // A block's lines lie far apart, and a wide panel's stores would wait for them.
      if constexpr (vectors >= 8) __builtin_prefetch(place + 3 * stride, 1);
      store(place, entries);
    });
  }

 private:
  // Terms [first, last) share an output and a sign, so the size of their sum is their mass.
  struct Run {
    size_t output, first, last;
  };

  WM_INLINE static void prefetch(const double* from, size_t count) {
    for (size_t i = 0; i < count; i += 64 / sizeof *from) __builtin_prefetch(from + i);
    __builtin_prefetch(from + count - 1);
  }

  // Rows that have the same zeros then share tiles, which skip them.
  static void sort_by_pattern(const Rows& source, std::vector<Term>& terms) {
    std::vector<std::pair<std::uint64_t, size_t>> order;
    for (const Term& term : terms) order.emplace_back(source.pattern(term.row), order.size());
    std::sort(order.begin(), order.end());
    const std::vector<Term> given = terms;
    for (size_t t = 0; t < terms.size(); ++t) terms[t] = given[order[t].second];
  }

  // Sorts the terms into runs and returns the rows of the side.
  std::vector<Index> arrange(const Rows& source, std::span<const Term> given) {
    std::vector<Index> rows;
    std::vector<Term> terms(given.begin(), given.end());
    if constexpr (requires { source.rare_columns; }) {
      if (fused_ && source.rare_columns) sort_by_pattern(source, terms);
    }
    for (Term& term : terms) {
      if (fused_) break;
      if (rows.empty() || rows.back() != term.row) rows.push_back(term.row);
      term.row = Index(rows.size() - 1);
    }
    const auto kind = [](const Term& term) { return 2 * size_t(term.output) + (term.weight < 0); };
    std::stable_sort(terms.begin(), terms.end(),
                     [&](const Term& a, const Term& b) { return kind(a) < kind(b); });
    for (size_t t = 0; t < terms.size(); ++t) {
      // Fused runs end at multiples of their length, where tiles end too.
      const bool is_full = t == 0 || (fused_ ? t : t - runs_.back().first) % run_length == 0;
      if (is_full || kind(terms[t]) != kind(terms[t - 1])) {
        runs_.push_back({size_t(terms[t].output), t, t});
      }
      ++runs_.back().last;
      weights_.push_back(T(terms[t].weight));
      (fused_ ? rows : lines_).push_back(terms[t].row);
    }
    return rows;
  }

  template <class Outer>
  __attribute__((noinline)) void sum_runs(const Panel& panel, Outer outer, const T* tile,
                                          size_t count, double* value, double* mass,
                                          size_t stride) const {
    alignas(64) double total[width] = {}, magnitude[width] = {};
    const T* weights = weights_.data();
    for (const Run& run : runs_) {
      Vec<T> sum[vectors] = {};
      if (fused_) {
        panel.sweep(run.first, run.last, outer,
                    [&](size_t j, size_t v, Vec<T> entries) { sum[v] += weights[j] * entries; });
      } else {
        // Each output has lines of its own, far from the last's.
        prefetch(value + run.output * stride, count);
        prefetch(mass + run.output * stride, count);
        for (size_t t = run.first; t < run.last; ++t) {
          const T* line = tile + size_t(lines_[t]) * width;
          WM_UNROLL for (size_t v = 0; v < vectors; ++v) {
            sum[v] += weights[t] * load(line + v * lanes<T>);
          }
        }
      }
      alignas(64) T partial[width];
      WM_UNROLL for (size_t v = 0; v < vectors; ++v) store(partial + v * lanes<T>, sum[v]);
      for (size_t i = 0; i < width; ++i) {
        total[i] += double(partial[i]);
        magnitude[i] += std::abs(double(partial[i]));
      }
      if (&run != &runs_.back() && (&run)[1].output == run.output) continue;
      for (size_t i = 0; i < count; ++i) {
        value[run.output * stride + i] += std::exchange(total[i], 0);
        mass[run.output * stride + i] += std::exchange(magnitude[i], 0);
      }
    }
  }

  // With one output each kernel value is used once, straight from its register. With several, the
  // tile is kept and term t reads line lines_[t] of it.
  bool fused_;
  std::vector<Run> runs_;
  std::vector<T> weights_;
  std::vector<Index> lines_;
  Side side_;
};

}  // namespace wm
