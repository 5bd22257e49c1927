// Two ways to the step d that minimises ½ dᵀHd + gradient·d + Σ penalties[j] |weights[j] + d[j]|.
// A weight that should vanish gets exactly d[j] = -weights[j].
#pragma once

#include "support/thread_pool.hpp"
#include "support/views.hpp"

namespace wm::linear::l1 {

struct Lasso {
  size_t size;
  const double *gradient, *penalties, *weights;
  double* step;
};

// Coordinate descent, for H = XᵀDX. Each row of `columns` is a column of X, and `curvatures` is D.
// Returns whether no optimality condition was breached by over `tol` within `most_work` entries.
bool sweep_lasso(Workers& workers, const Lasso& lasso, const CsrView& columns,
                 const double* curvatures, size_t rows, double tol, double most_work);

// An exact active-set method, for H = RᵀR with R upper triangular, regular and overwritten. The
// first `free` variables are those with a non-zero weight or no penalty.
void pivot_lasso(Workers& workers, const Lasso& lasso, double* root, size_t free,
                 size_t most_pivots);

}  // namespace wm::linear::l1
