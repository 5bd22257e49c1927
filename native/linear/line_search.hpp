// A search along a Newton step that went too far.
#pragma once

#include <algorithm>
#include <cmath>

namespace wm::linear {

// Returns a t in [0, 1) near the minimum of a convex function, given its slopes at 0 and 1.
template <class Slope>
double shortened_step(Slope slope, double first, double last) {
  double low = 0, high = 1, at_low = first, at_high = last;
  for (int trial = 0; trial < 60 && high - low > 0.01 * high; ++trial) {
    double t = low - at_low * (high - low) / (at_high - at_low);
    // A slope that turns sharply holds the secant back; the minimum may also be very near.
    if (trial % 2) t = std::max(t, std::sqrt(low * high));
    const double found = slope(t);
    if (std::abs(found) <= -0.1 * first) return t;
    (found < 0 ? low : high) = t;
    (found < 0 ? at_low : at_high) = found;
  }
  return low;
}

}  // namespace wm::linear
