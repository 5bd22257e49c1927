// Sorting without comparisons, half of which a processor would mispredict.
#pragma once

#include <bit>

#include "support/memory.hpp"

namespace wm {

// The numbers must differ from one another, and lie in [0, limit).
inline void sort_distinct(std::span<Index> numbers, size_t limit) {
  std::vector<std::uint64_t> present(limit / 64 + 1);
  for (const Index number : numbers)
    present[size_t(number) / 64] |= std::uint64_t{1} << number % 64;
  auto next = numbers.begin();
  for (size_t word = 0; word < present.size(); ++word) {
    for (std::uint64_t bits = present[word]; bits != 0; bits &= bits - 1) {
      *next++ = Index(64 * word) + std::countr_zero(bits);
    }
  }
}

}  // namespace wm
