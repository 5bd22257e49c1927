// Moving a guess of beta to a feasible point nearby.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/memory.hpp"

namespace wm {

// Borrowed arrays, `size` long. Few variables are changed, because each costs a row of the kernel.
struct Guess {
  size_t size;
  const double *low, *high;
  const std::uint8_t* group;
  double* beta;

  // Brings beta within its bounds, and gives each group its sum. The bounds must leave room.
  void make_feasible(std::span<const double> sums) const {
    snap();
    for (size_t own = 0; own < sums.size(); ++own) {
      // Free variables go first, because they will move anyway.
      pour(own, sums[own], /*only_free=*/true);
      pour(own, sums[own], /*only_free=*/false);
    }
    snap();
  }

 private:
  // Relative to a bound or a sum: what storing and rescaling coefficients can leave over.
  static constexpr double rounding = 1e-13;

  // A variable left a rounding error away from a bound would pass for free.
  void snap() const {
    double largest = 0;
    for (size_t v = 0; v < size; ++v) {
      if (beta[v] >= high[v] * (1 - rounding)) beta[v] = high[v];
      if (beta[v] <= low[v] * (1 - rounding)) beta[v] = low[v];
      largest = std::max(largest, std::abs(beta[v]));
    }
    for (size_t v = 0; v < size; ++v) {
      if (std::abs(beta[v]) <= 0.01 * rounding * largest) beta[v] = 0;
    }
  }

  // Takes one variable after another to its bound, until the group has its sum.
  void pour(size_t own, double wanted, bool only_free) const {
    // What each addition loses is kept, because whole classes cancel in this sum.
    double missing = wanted, lost = 0, mass = 0;
    for (size_t v = 0; v < size; ++v) {
      const double taken = group[v] == own ? beta[v] : 0, before = missing;
      missing -= taken;
      const double change = missing - before;
      lost += (before - (missing - change)) - (taken + change);
      mass += std::abs(taken);
    }
    missing += lost;
    const double negligible = rounding * std::max(0.01 * mass, std::abs(missing));
    for (size_t v = 0; v < size && std::abs(missing) > negligible; ++v) {
      if (group[v] != own || (only_free && !(low[v] < beta[v] && beta[v] < high[v]))) continue;
      const double before = beta[v];
      beta[v] = std::clamp(before + missing, low[v], high[v]);
      if (low[v] < beta[v] && beta[v] < high[v]) return;
      missing -= beta[v] - before;
    }
  }
};

}  // namespace wm
