// A narrow Gaussian's expansion, without the cells of vectors that lie too far from a row to
// matter.
#pragma once

#include "kernel/gram.hpp"

namespace wm {

// Which cells a row meets depends on that row alone. What is left out is added to the error.
class PrunedExpansion {
 public:
  PrunedExpansion() = default;
  PrunedExpansion(const PrunedExpansion&) = delete;

  // `data` has the rows of `vectors`, which it borrows. The result is null if it would not repay.
  static std::unique_ptr<PrunedExpansion> make(Workers&, const RowGram& vectors, DenseView data,
                                               double gamma, Precision, std::span<const Term>,
                                               size_t outputs);

  size_t outputs() const { return left_out_.size(); }
  size_t columns() const { return centre_.size(); }
  // As Expansion::evaluate on all the queries, whose rows are `data`.
  void evaluate(Workers&, const RowGram& queries, DenseView data, double* value,
                double* error) const;

 private:
  using Leaves = std::vector<std::span<Index>>;

  float coordinate(double value, size_t column) const;
  void box_in(DenseView, const Leaves&);
  // For each cell, those of the rows that are near it.
  std::vector<std::vector<Index>> near_rows(DenseView, Indices rows) const;

  // Boxes are measured from the centre, so that a squared distance is an exponent of 2.
  std::vector<double> centre_;
  double scale_;
  float far_square_;
  size_t cell_count_;
  Aligned<float> lows_, highs_;  // a vector of cells for each column, then the next vector
  std::vector<std::unique_ptr<Expansion>> cells_;
  std::vector<double> left_out_;  // for each output
};

}  // namespace wm
