// Wide rows in a basis of the space that they span, where they are no longer than they are many.
//
// The weights lie in that space, so a linear model's problem is the same there. The basis comes
// from the Cholesky factor of the rows' products, and so resolves only half of float64's digits.
#pragma once

#include "linear/products.hpp"
#include "solver/cholesky.hpp"

namespace wm {

class RowSpace {
 public:
  RowSpace(Workers& workers, const Design& whole)
      : whole_(whole),
        rows_(with_origin(whole)),
        factor_(factored(workers, whole, rows_)),
        narrow_(in_basis(workers, factor_, whole.size())) {}

  static double cycles(const Design& whole) {
    return row_product_cycles(whole, whole.size()) + 2 * cholesky_cycles(whole.size());
  }

  const Design& design() const { return narrow_; }

  // Returns the weights of the original columns, given those in the basis.
  Vector widened(Workers& workers, Vector weights) const {
    for (size_t k = rows_.size(); k-- > 0;) {
      const double* line = factor_.line(k);
      const double rest = dot(line + k + 1, weights.data() + k + 1, rows_.size() - k - 1);
      weights[k] = line[k] > 0 ? (weights[k] - rest) / line[k] : 0;
    }
    Vector wide = whole_.transposed_times(workers, rows_, weights.data());
    wide.pop_back();
    return wide;
  }

 private:
  // The origin comes last, so that a large shift costs the other rows no digits.
  static std::vector<Index> with_origin(const Design& whole) {
    std::vector<Index> rows(whole.all().begin(), whole.all().end());
    rows.push_back(Index(whole.origin()));
    return rows;
  }

  static Symmetric factored(Workers& workers, const Design& whole, Indices rows) {
    Symmetric matrix = row_products(workers, whole, rows);
    // This keeps a row that depends on others from leaving its pivot to rounding.
    for (size_t k = 0; k < rows.size(); ++k) matrix.line(k)[k] *= 1 + 1e-13;
    Triangle{matrix.line(0), rows.size(), matrix.stride()}.factorise(workers,
                                                                     Triangle::BadPivot::withdraw);
    return matrix;
  }

  // Each row is a column of the factor, and the origin's is minus the shifts.
  static Design in_basis(Workers& workers, const Symmetric& factor, size_t size) {
    Vector rows(size * (size + 1)), shifts(size + 1);
    for (size_t k = 0; k <= size; ++k) {
      for (size_t i = k; i < size; ++i) rows[i * (size + 1) + k] = factor.line(k)[i];
      shifts[k] = -factor.line(k)[size];
    }
    return Design::of_shifted(workers, {rows.data(), size, size + 1}, std::move(shifts));
  }

  const Design& whole_;
  std::vector<Index> rows_;
  Symmetric factor_;
  Design narrow_;
};

}  // namespace wm
