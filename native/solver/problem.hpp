// One quadratic programme and its current point:
//
//     minimise 1/2 beta'K beta + linear'beta
//     subject to low <= beta <= high, and each group's sum of beta staying as it starts.
//
// Variable v belongs to kernel row rows[v]. Regression has two a row, for alpha and alpha*, and
// they are adjacent.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "support/memory.hpp"

namespace wm {

// Borrowed arrays, `size` long.
struct Problem {
  size_t size;
  const Index* rows;
  const double *linear, *low, *high;
  const std::uint8_t* group;  // 0 or 1
  double* beta;
  double* neg_gradient;  // -(K beta + linear)

  bool can_rise(Index v) const { return beta[v] < high[v]; }
  bool can_fall(Index v) const { return beta[v] > low[v]; }
  bool is_free(Index v) const { return can_rise(v) & can_fall(v); }

  // A model keeps only alpha - alpha* of a regression row, so that is the point to be checked.
  void merge_alphas() const {
    for (size_t v = 1; v < size; ++v) {
      if (rows[v] != rows[v - 1] || group[v] != group[v - 1]) continue;
      const double sum = beta[v - 1] + beta[v];
      beta[v - 1] = std::clamp(sum, low[v - 1], high[v - 1]);
      beta[v] = sum - beta[v - 1];
    }
  }

  // Whether there is one group, and beta = 0 is feasible to within rounding.
  bool sums_to_zero() const {
    double sum = 0, mass = 0;
    for (size_t v = 0; v < size; ++v) {
      if (group[v] != 0 || low[v] > 0 || high[v] < 0) return false;
      sum += beta[v];
      mass += std::abs(beta[v]);
    }
    return std::abs(sum) <= 1e-6 * mass;
  }

  // Whether every multiple of a feasible point is feasible too, as with C = inf.
  bool is_cone() const {
    double sums[2] = {};
    for (size_t v = 0; v < size; ++v) {
      if (!std::isinf(high[v] - low[v]) || (low[v] != 0 && high[v] != 0)) return false;
      sums[group[v]] += beta[v];
    }
    return sums[0] == 0 && sums[1] == 0;
  }
};

}  // namespace wm
