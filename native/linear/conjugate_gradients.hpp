// Conjugate gradients, for a direction of descent that need not be exact.
#pragma once

#include "linear/design.hpp"

namespace wm {

// Roughly solves M x = residual, where times(v) is M v and precondition(v) is something like M's
// inverse times v. It stops once a step adds little to the decrease that all have earned.
template <class Times, class Precondition>
Vector conjugate_gradients(Vector residual, size_t most_steps, Times times,
                           Precondition precondition) {
  const size_t size = residual.size();
  Vector solution(size), direction(size);
  double earned = 0, square = std::numeric_limits<double>::infinity();
  for (size_t step = 1; step <= most_steps; ++step) {
    const Vector scaled = precondition(residual);
    const double before = std::exchange(square, dot(residual, scaled)), kept = square / before;
    for (size_t k = 0; k < size; ++k) direction[k] = scaled[k] + kept * direction[k];
    const Vector image = times(direction);
    const double curvature = dot(direction, image), length = square / curvature;
    if (!(curvature > 0)) break;
    add_scaled(solution, length, direction);
    add_scaled(residual, -length, image);
    earned += length * square;
    if (double(step) * length * square < 0.01 * earned) break;
  }
  return solution;
}

}  // namespace wm
