// Finds proximal Newton steps: by coordinate descent while that is cheaper, and then exactly.
#pragma once

#include "linear/l1_columns.hpp"
#include "linear/l1_lasso.hpp"

namespace wm::linear::l1 {

class Stepper {
 public:
  Stepper(const Columns& columns, size_t most_pivoted)
      : columns_(columns),
        most_pivoted_(most_pivoted),
        sweeps_pay_(!columns.design.is_dense()),
        is_careful_(columns.has_offsets) {}

  // Solves the lasso over the chosen columns, of which the first `free` are not held at zero.
  // Returns the change that its step makes in each row's value.
  Vector solve(Workers&, const Lasso&, Indices chosen, size_t free, const Vector& curvatures,
               double tol);
  // From now on, the columns' products are never formed.
  void be_careful() { is_careful_ = true; }

 private:
  Vector root(Workers&, Indices chosen, Indices curved, const Vector& curvatures,
              bool is_careful) const;

  const Columns& columns_;
  size_t most_pivoted_;
  bool sweeps_pay_, is_careful_;
};

}  // namespace wm::linear::l1
