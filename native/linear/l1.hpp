// The squared hinge loss under the L1 penalty: minimise |w|₁ + |b| / scaling + a loss.
// Its dual is in _solver/linear/l1.py.
#pragma once

#include "linear/problem.hpp"

namespace wm::linear::l1 {

// Returns the best model that the limits allow for each loss. The design must have no shifts unless
// the intercept is free. No matrix is formed for a working set of over `most_pivoted` columns.
std::vector<Result> solve(Workers&, const Design&, std::span<const Loss>, double scaling,
                          const Limits&, size_t most_pivoted);

}  // namespace wm::linear::l1
