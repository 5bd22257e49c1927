// What the classes' problems under the L1 penalty share: a design, seen by its columns.
#pragma once

#include "linear/design.hpp"

namespace wm::linear::l1 {

// Columns of a design, each as a sparse row.
struct SparseColumns {
  Vector values;
  std::vector<std::int64_t> rows, starts{0};

  CsrView view() const { return {values.data(), rows.data(), starts.data(), starts.size() - 1}; }
};

class Columns {
 public:
  Columns(Workers&, const Design&, const double* costs, double scaling);

  SparseColumns take(Indices chosen) const;

  const Design& design;
  size_t features;
  Vector penalties;  // of the features, and then of the intercept if there is one
  Vector norms;      // the root of each column's mean square, or 1 for a column of zeros
  bool has_offsets;  // the products of such columns lose what tells them apart

 private:
  SparseColumns read(Indices chosen) const;

  SparseColumns all_;  // unless the design is dense
};

}  // namespace wm::linear::l1
