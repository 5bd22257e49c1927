// One quadratic programme and its current point:
//
//     minimise 1/2 beta'K beta + linear'beta
//     subject to low <= beta <= high, and each group's sum of beta staying as it starts.
//
// Variable v belongs to kernel row rows[v]. Variables that share a row ("twins") are adjacent.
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
  double* gain;  // -(K beta + linear): what raising a variable earns

  bool can_rise(Index v) const { return beta[v] < high[v]; }
  bool can_fall(Index v) const { return beta[v] > low[v]; }
  bool is_free(Index v) const { return can_rise(v) & can_fall(v); }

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

// At the optimum, no gain that can rise is above a gain in the same group that can fall.
struct Extremes {
  static constexpr double infinity = std::numeric_limits<double>::infinity();
  std::array<double, 2> top{-infinity, -infinity}, bottom{infinity, infinity};
  std::array<Index, 2> riser{}, faller{};  // that have those gains
  size_t free = 0;

  Extremes() = default;
  Extremes(const Problem& problem, Indices variables) {
    // Tolls in place of branches, which would be mispredicted half of the time.
    constexpr double toll[2] = {infinity, 0};
    Extremes found;
    for (const Index v : variables) {
      const bool rises = problem.can_rise(v), falls = problem.can_fall(v);
      const double rising = problem.gain[v] - toll[rises], falling = problem.gain[v] + toll[falls];
      const size_t group = problem.group[v];
      if (rising > found.top[group]) [[unlikely]] {
        found.top[group] = rising;
        found.riser[group] = v;
      }
      if (falling < found.bottom[group]) [[unlikely]] {
        found.bottom[group] = falling;
        found.faller[group] = v;
      }
      found.free += rises & falls;
    }
    *this = found;
  }

  double violation() const { return std::max({0.0, top[0] - bottom[0], top[1] - bottom[1]}); }
};

}  // namespace wm
