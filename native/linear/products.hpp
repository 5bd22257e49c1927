// The matrices that Newton's method factors: products of a design's columns, or of its rows.
#pragma once

#include "linear/design.hpp"

namespace wm {

// A symmetric matrix, of which only the upper triangle is meaningful. Its lines are padded.
class Symmetric {
 public:
  explicit Symmetric(size_t size = 0, size_t capacity = 0);

  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  size_t stride() const { return stride_; }
  double* line(size_t k) { return entries_.data() + k * stride_; }
  const double* line(size_t k) const { return entries_.data() + k * stride_; }
  void clear() { std::ranges::fill(entries_, 0.0); }
  // Grows within the capacity, and clears the columns from `kept` on.
  void grow(size_t size, size_t kept);

 private:
  size_t size_, capacity_, stride_;
  Aligned<double> entries_;
};

// Adds the sum of factors[k] a a' over the rows a = rows[k].
void add_outer_products(Workers&, const Design&, Indices rows, const double* factors, Symmetric&);
// The product of every two of these rows, without their 1.
Symmetric row_products(Workers&, const Design&, Indices rows);
// Extends the products of the first of these rows to all of them, as if they were dense.
void extend_row_products(Workers&, const Design&, Indices rows, Symmetric&);

// Roughly what each costs for so many rows, and what a Cholesky factor does.
double outer_product_cycles(const Design&, size_t rows);
double row_product_cycles(const Design&, size_t rows);
double cholesky_cycles(size_t size);

}  // namespace wm
