// A linear model's rows, each with a 1 appended for the intercept, and products with them.
//
// No sum depends on how work is shared out among threads.
#pragma once

#include "support/simd.hpp"
#include "support/thread_pool.hpp"
#include "support/views.hpp"

namespace wm {

// A row that is mostly non-zero is held in full, without its columns.
struct DesignRow {
  const double* values;
  const Index* columns;  // sorted, or null if the row is full
  size_t size;

  template <class Visit>
  WM_INLINE void for_each(Visit&& visit) const {
    if (columns) {
      for (size_t k = 0; k < size; ++k) visit(size_t(columns[k]), values[k]);
    } else {
      for (size_t k = 0; k < size; ++k) visit(k, values[k]);
    }
  }

  WM_INLINE double times(const double* weights) const {
    if (!columns) return dot(values, weights, size);
    double even = 0, odd = 0;
    size_t k = 0;
    for (; k + 2 <= size; k += 2) {
      even += values[k] * weights[columns[k]];
      odd += values[k + 1] * weights[columns[k + 1]];
    }
    return even + odd + (k < size ? values[k] * weights[columns[k]] : 0);
  }

  WM_INLINE void add_to(double* __restrict sums, double factor) const {
    for_each([&](size_t column, double value) { sums[column] += factor * value; });
  }
};

class Design {
 public:
  // These copy the rows, less a shift for each column.
  Design(Workers&, DenseView, std::span<const double> shifts);
  Design(Workers&, CsrView, std::span<const double> shifts);
  Design(Workers&, const Design& whole, Indices rows);

  size_t size() const { return starts_.size() - 1; }
  size_t width() const { return width_; }  // with the 1
  size_t entries() const { return values_.size(); }

  DesignRow row(size_t i) const {
    const auto [value, column] = starts_[i];
    const size_t count = starts_[i + 1].value - value;
    return {values_.data() + value, count == width_ ? nullptr : columns_.data() + column, count};
  }

  // out = A weights
  void times(Workers&, const double* weights, double* out) const;
  // out = A' factors, or with `squared` the same for the squares of A's entries.
  void transposed_times(Workers&, const double* factors, bool squared, double* out) const;
  // The columns as rows. The 1 that it had becomes no row.
  Design transposed(Workers&) const;

 private:
  struct Start {
    size_t value, column;
  };

  template <class Source>
  void fill(Workers&, size_t rows, double row_cycles, Source);

  size_t width_;
  std::vector<Start> starts_;
  Aligned<double> values_;
  Aligned<Index> columns_;
};

// Adds the sum of factors[k] a a' over the rows a = rows[k] to the upper triangle of `matrix`. It
// may write below the diagonal too. Lines are product_stride(design.width()) apart.
void add_outer_products(Workers&, const Design&, Indices rows, const double* factors,
                        double* matrix);

constexpr size_t product_stride(size_t width) { return round_up(width, 8 * lanes<double>); }

}  // namespace wm
