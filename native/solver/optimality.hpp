// How far a point is from the optimum. _solver/audit.py has the same in NumPy, as the check on it.
#pragma once

#include "solver/problem.hpp"

namespace wm {

// A problem and a point, as in Problem, but only to be read.
struct ProblemView {
  size_t size;
  const double *linear, *low, *high;
  const std::uint8_t* group;
  const double *beta, *neg_gradient;

  struct Balance {
    double top, bottom, offset;
  };
  struct Objectives {
    double dual, gap;
  };

  Balance balance(std::uint8_t wanted) const {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    constexpr double penalty[2] = {infinity, 0};
    double top = -infinity, bottom = infinity;
    for (size_t v = 0; v < size; ++v) {
      top = std::max(top, neg_gradient[v] - penalty[(group[v] == wanted) & (beta[v] < high[v])]);
      bottom =
          std::min(bottom, neg_gradient[v] + penalty[(group[v] == wanted) & (beta[v] > low[v])]);
    }
    const double middle =
        ((top > -infinity ? top : bottom) + (bottom < infinity ? bottom : top)) / 2;
    // Averaging distances from the middle keeps the digits that huge targets would take.
    double excess = 0, free = 0;
    for (size_t v = 0; v < size; ++v) {
      // Multiplied in, so that any gradient which has overflowed makes the offset NaN.
      const double share = (group[v] == wanted) & (low[v] < beta[v]) & (beta[v] < high[v]);
      excess += share * (neg_gradient[v] - middle);
      free += share;
    }
    return {top, bottom, middle + excess / std::max(free, 1.0)};
  }

  // The gap is a sum of terms that are never negative, so nothing cancels.
  Objectives objectives(std::array<double, 2> offsets) const {
    double dual = 0, gap = 0;
    for (size_t v = 0; v < size; ++v) {
      dual += beta[v] * (neg_gradient[v] - linear[v]);
      const double excess = neg_gradient[v] - offsets[group[v] != 0], bounds[2] = {low[v], high[v]};
      const double room = bounds[excess > 0] - beta[v];
      // With C = inf a slack has no price. It is a broken constraint, which the violation reports.
      gap += excess * (std::isfinite(room) ? room : 0);
    }
    return {dual / 2, gap};
  }
};

}  // namespace wm
