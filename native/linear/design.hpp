// A linear model's rows, and products with them.
//
// The design is the matrix A whose rows are (x - shifts, 1). Parameters for it are the weights w,
// and then b + w'shifts. No sum depends on how work is shared out among threads.
#pragma once

#include "linear/design_row.hpp"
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

template <class Wanted>
std::vector<Index> rows_where(size_t count, Wanted is_wanted) {
  std::vector<Index> rows(count + 1);
  size_t found = 0;
  for (size_t i = 0; i < count; ++i) {
    rows[found] = Index(i);
    found += bool(is_wanted(i));
  }
  rows.resize(found);
  return rows;
}

// Returns the place of each number below `count` in the list, or -1.
std::vector<Index> places_among(Indices list, size_t count);

// Shifts that keep products from cancelling, and that leave sparse columns alone.
Vector sample_medians(Workers&, DenseView);
Vector sample_medians(Workers&, CsrView, size_t columns);

class Design {
 public:
  // This borrows rows that are mostly non-zero once shifted. All other rows are copied.
  Design(Workers&, DenseView, Vector shifts);
  Design(Workers&, CsrView, Vector shifts);
  Design(Workers&, const Design& whole, Indices rows);
  Design(Workers&, const Design& whole, Indices rows, Indices sorted_columns);
  static Design of_shifted(Workers&, DenseView, Vector shifts);

  size_t size() const { return all_.size(); }
  size_t width() const { return shifts_.size() + 1; }  // with the 1
  size_t entries() const { return entries_; }          // with the 1s
  double mean_terms() const { return double(entries()) / double(std::max<size_t>(size(), 1)); }
  bool is_dense() const { return 2 * mean_terms() > double(width()); }
  // Roughly what a product with one row costs.
  double row_cycles() const { return row_cycles_; }
  const Vector& shifts() const { return shifts_; }
  Indices all() const { return all_; }

  // After the last row comes one more, that of x = 0, whose value is the intercept.
  size_t origin() const { return size(); }
  DesignRow row(size_t i) const {
    const size_t all = shifts_.size();
    if (borrowed_) {
      return {i < size() ? borrowed_ + i * all : zeros_.data(), nullptr, shifts_.data(), all, all};
    }
    const auto [value, column] = starts_[i];
    const size_t count = starts_[i + 1].value - value;
    const Index* columns = count == all ? nullptr : columns_.data() + column;
    return {values_.data() + value, columns, zeros_.data(), count, all};
  }
  WM_INLINE void prefetch_place(size_t i) const {
    if (!borrowed_) __builtin_prefetch(&starts_[i]);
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

  Design(size_t rows, Vector shifts);
  template <class Source>
  void fill(Workers&, double cycles, Source);
  void copy_dense(Workers&, DenseView, const double* less);

  Vector shifts_, zeros_, squares_;
  const double* borrowed_ = nullptr;
  std::vector<Index> all_;
  std::vector<Start> starts_;
  Aligned<double> values_;
  Aligned<Index> columns_;
  size_t entries_ = 0;
  double row_cycles_ = 0;
};

// Sums what add(first, last, sums) adds for stretches of [0, count), whose items take so many
// cycles. The sums are padded to whole vectors. The data alone fix the stretches, which are added
// in order.
template <class Add>
Vector sum_in_parts(Workers& workers, size_t count, double cycles, size_t width, Add add) {
  const double worthwhile = double(count) * cycles / (1e5 + 16 * double(width));
  std::vector<Aligned<double>> sums(size_t(std::clamp(worthwhile, 1.0, 64.0)));
  const size_t parts = sums.size();
  workers.for_each(parts, [&](size_t part, Workers&) {
    sums[part].assign(round_up(width, 16), 0.0);
    add(count * part / parts, count * (part + 1) / parts, sums[part].data());
  });
  Vector total(sums[0].data(), sums[0].data() + width);
  for (size_t part = 1; part < parts; ++part) {
    for (size_t column = 0; column < width; ++column) total[column] += sums[part][column];
  }
  return total;
}

template <class Add>
Vector Design::sum_over(Workers& workers, Indices rows, Add add) const {
  const auto add_rows = [&](size_t first, size_t last, double* sums) {
    for (size_t k = first; k < last; ++k) add(k, row(size_t(rows[k])), sums);
  };
  return sum_in_parts(workers, rows.size(), row_cycles_, width(), add_rows);
}

}  // namespace wm
