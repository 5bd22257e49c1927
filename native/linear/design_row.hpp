// A row of a linear model's design. One that is mostly non-zero is held in full, without its
// columns.
#pragma once

#include <algorithm>

#include "support/memory.hpp"
#include "support/simd.hpp"

namespace wm {

struct DesignRow {
  const double* values;
  const Index* columns;  // sorted, or null if the row is full
  const double* less;    // what is still to be subtracted from a full row
  size_t size;
  size_t one;  // the column of the 1 that ends the row, which is not among the values

  // Calls visit(column, value) for all but the 1.
  template <class Visit>
  WM_INLINE void for_each(Visit&& visit) const {
    if (columns) {
      for (size_t k = 0; k < size; ++k) visit(size_t(columns[k]), values[k]);
    } else {
      for (size_t k = 0; k < size; ++k) visit(k, values[k] - less[k]);
    }
  }

  template <class Visit>
  WM_INLINE void for_each_with_one(Visit&& visit) const {
    for_each(visit);
    visit(one, 1.0);
  }

  // The entries in columns [first, last), as visit(column - first, value).
  template <class Visit>
  WM_INLINE void for_each_between(size_t first, size_t last, Visit&& visit) const {
    if (last > one) visit(one - first, 1.0);
    if (!columns) {
      for (size_t k = first; k < std::min(last, size); ++k) visit(k - first, values[k] - less[k]);
      return;
    }
    auto k = size_t(std::lower_bound(columns, columns + size, Index(first)) - columns);
    for (; k < size && size_t(columns[k]) < last; ++k) visit(size_t(columns[k]) - first, values[k]);
  }

  // The product with all but the 1.
  WM_INLINE double weighted_sum(const double* weights) const {
    if (!columns) return sum_of_full([weights](auto read, auto x) { return x * read(weights); });
    double even = 0, odd = 0;
    size_t k = 0;
    for (; k + 2 <= size; k += 2) {
      even += values[k] * weights[columns[k]];
      odd += values[k + 1] * weights[columns[k + 1]];
    }
    return even + odd + (k < size ? values[k] * weights[columns[k]] : 0);
  }

  WM_INLINE double times(const double* parameters) const {
    return weighted_sum(parameters) + parameters[one];
  }

  // Without the 1.
  double square() const {
    return columns ? dot(values, values, size) : sum_of_full([](auto, auto x) { return x * x; });
  }

  WM_INLINE void add_to(double* __restrict sums, double factor) const {
    for_each_with_one([&](size_t column, double value) { sums[column] += factor * value; });
  }

  WM_INLINE void prefetch() const {
    for (size_t k = 0; k < std::min<size_t>(size, 192); k += 8) {
      __builtin_prefetch(values + k);
      if (columns) __builtin_prefetch(columns + k);
    }
  }

 private:
  // Sums term(read, x) over the entries x, where read(array) is that array's matching part.
  template <class Term>
  WM_INLINE double sum_of_full(Term term) const {
    size_t k = 0;
    double sum = 0;
    if (size >= lanes<double>) {
      const auto read = [&k](const double* array) { return load(array + k); };
      // Two sums, so that an addition need not wait for the last.
      Vec<double> sums{}, others{};
      for (; k + lanes<double> <= size; k += lanes<double>) {
        others = std::exchange(sums, others + term(read, read(values) - read(less)));
      }
      sums += others;
      for (size_t lane = 0; lane < lanes<double>; ++lane) sum += sums[lane];
    }
    const auto read = [&k](const double* array) { return array[k]; };
    for (; k < size; ++k) sum += term(read, values[k] - less[k]);
    return sum;
  }
};

}  // namespace wm
