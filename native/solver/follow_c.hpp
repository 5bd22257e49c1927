// The start at one value of C, from the solution at another.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

namespace wm {

struct Bounds {
  const double *low, *high;
};

// Fits beta to bounds that are `ratio` times those before, and returns what it was multiplied by.
// Since beta is only scaled, its gradient follows by arithmetic, with no pass over the kernel.
inline double follow_C(std::size_t size, Bounds before, Bounds now, double ratio,
                       double* __restrict beta) {
  // Of the sum of |beta|. If those at a bound hold less, the margin is all but hard, and scaling
  // overshoots the solution.
  constexpr double least_bounded_share = 0.8;
  // Beyond this, zero is the better start.
  constexpr double most_growth = 16;

  double all = 0, bounded = 0;
  for (std::size_t v = 0; v < size; ++v) {
    const double own = std::abs(beta[v]);
    all += own;
    bounded += own * double((beta[v] == before.low[v]) | (beta[v] == before.high[v]));
  }
  if (ratio > most_growth && bounded > 0) {
    std::fill_n(beta, size, 0.0);
    return 0;
  }
  if (ratio >= 1 && bounded <= least_bounded_share * all) return 1;
  for (std::size_t v = 0; v < size; ++v) {
    const double low = now.low[v], high = now.high[v];
    // A variable left a rounding error away from its bound would pass for free.
    double scaled = std::min(std::max(beta[v] * ratio, low), high);
    scaled = beta[v] == before.low[v] ? low : scaled;
    beta[v] = beta[v] == before.high[v] ? high : scaled;
  }
  return ratio;
}

}  // namespace wm
