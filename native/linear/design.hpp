// A linear model's rows, and products with them.
//
// The design is the matrix A whose rows are (x - shifts, 1). Parameters for it are the weights w,
// and then b + w'shifts. No sum depends on how work is shared out among threads.
#pragma once

#include <algorithm>

#include "support/simd.hpp"
#include "support/thread_pool.hpp"
#include "support/views.hpp"

namespace wm {

using Vector = std::vector<double>;

// These take as many entries as the shorter has, so weights and parameters can meet.
inline double dot(const Vector& a, const Vector& b) {
  return dot(a.data(), b.data(), std::min(a.size(), b.size()));
}

inline void add_scaled(Vector& to, double factor, const Vector& added) {
  for (size_t k = 0; k < std::min(to.size(), added.size()); ++k) to[k] += factor * added[k];
}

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

  DesignRow without_one() const { return {values, columns, size - 1}; }

  WM_INLINE double times(const double* weights) const {
    if (!columns) {
      // Several sums, so that no addition waits for the last.
      Vec<double> sums[4] = {};
      size_t k = 0;
      for (; k + 4 * lanes<double> <= size;) {
        WM_UNROLL for (Vec<double>& sum : sums) {
          sum += load(values + k) * load(weights + k);
          k += lanes<double>;
        }
      }
      Vec<double> all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
      for (; k + lanes<double> <= size; k += lanes<double>)
        all += load(values + k) * load(weights + k);
      double sum = 0;
      for (; k < size; ++k) sum += values[k] * weights[k];
      for (size_t lane = 0; lane < lanes<double>; ++lane) sum += all[lane];
      return sum;
    }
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

  // The entries in columns [first, last), as visit(column - first, value).
  template <class Visit>
  WM_INLINE void for_each_between(size_t first, size_t last, Visit&& visit) const {
    if (!columns) {
      for (size_t k = first; k < last; ++k) visit(k - first, values[k]);
      return;
    }
    auto k = size_t(std::lower_bound(columns, columns + size, Index(first)) - columns);
    for (; k < size && size_t(columns[k]) < last; ++k) visit(size_t(columns[k]) - first, values[k]);
  }

  WM_INLINE void prefetch() const {
    for (size_t k = 0; k < std::min<size_t>(size, 192); k += 8) {
      __builtin_prefetch(values + k);
      if (columns) __builtin_prefetch(columns + k);
    }
  }
};

// Shifts that keep products from cancelling, and that leave sparse columns alone.
Vector sample_medians(Workers&, DenseView);
Vector sample_medians(Workers&, CsrView, size_t columns);

class Design {
 public:
  // These copy the rows, and subtract the shifts unless that has been done.
  Design(Workers&, DenseView, Vector shifts, bool are_subtracted = false);
  Design(Workers&, CsrView, Vector shifts);
  Design(Workers&, const Design& whole, Indices rows);

  size_t size() const { return all_.size(); }
  size_t width() const { return shifts_.size() + 1; }  // with the 1
  size_t entries() const { return starts_[size()].value; }
  double mean_terms() const { return double(entries()) / double(std::max<size_t>(size(), 1)); }
  // Roughly what a product with one row costs.
  double row_cycles() const { return row_cycles_; }
  const Vector& shifts() const { return shifts_; }
  Indices all() const { return all_; }

  // After the last row comes one more, that of x = 0, whose value is the intercept.
  size_t origin() const { return size(); }
  DesignRow row(size_t i) const {
    const auto [value, column] = starts_[i];
    const size_t count = starts_[i + 1].value - value;
    return {values_.data() + value, count == width() ? nullptr : columns_.data() + column, count};
  }
  WM_INLINE void prefetch_place(size_t i) const {
    __builtin_prefetch(&starts_[i]);
    __builtin_prefetch(&squares_[i]);
  }
  double square(size_t i) const { return squares_[i]; }  // without the 1

  // out[k] is the product of rows[k] and the parameters.
  void times(Workers&, Indices rows, const Vector& parameters, Vector& out) const;
  // The sum of factors[k] times rows[k].
  Vector transposed_times(Workers&, Indices rows, const double* factors) const;
  // The sum of what add(k, rows[k], sums) adds to a vector of the design's width.
  template <class Add>
  Vector sum_over(Workers&, Indices rows, Add add) const;
  // The columns of these rows as rows. The 1 that they had becomes no row.
  Design transposed(Workers&, Indices rows) const;

 private:
  struct Start {
    size_t value, column;
  };

  template <class Source>
  void fill(Workers&, size_t rows, double cycles, Source);

  Vector shifts_, squares_;
  std::vector<Index> all_;
  std::vector<Start> starts_;
  Aligned<double> values_;
  Aligned<Index> columns_;
  double row_cycles_;
};

template <class Add>
Vector Design::sum_over(Workers& workers, Indices rows, Add add) const {
  // The data alone fix the parts, whose sums are then added in order.
  const double cycles = double(rows.size()) * row_cycles_;
  const auto parts = size_t(std::clamp(cycles / (1e5 + 16 * double(width())), 1.0, 64.0));
  std::vector<Vector> sums(parts);
  workers.for_each(parts, [&](size_t part, Workers&) {
    Vector own(width() + 8);  // The spare end keeps two threads off one cache line.
    const size_t last = rows.size() * (part + 1) / parts;
    for (size_t k = rows.size() * part / parts; k < last; ++k) {
      add(k, row(size_t(rows[k])), own.data());
    }
    own.resize(width());
    sums[part] = std::move(own);
  });
  for (size_t part = 1; part < parts; ++part) {
    for (size_t column = 0; column < width(); ++column) sums[0][column] += sums[part][column];
  }
  return std::move(sums[0]);
}

}  // namespace wm
