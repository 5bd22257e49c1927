// Conjugate gradients, for a direction of descent that need not be exact.
#pragma once

#include "linear/design.hpp"

namespace wm {

// Roughly solves M x = residual, where times(v) is M v and precondition(v) is something like M's
// inverse times v. It stops once a step adds less than `forcing` times the mean decrease of all
// steps (Nash and Sofer's rule). If the whole decrease is under `tolerance`, the solve is likely to
// be the last, and it goes on until the squared residual is under that too.
template <class Times, class Precondition>
Vector conjugate_gradients(Vector residual, size_t most_steps, double forcing, double tolerance,
                           Times times, Precondition precondition) {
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
    if (dot(residual, residual) < tolerance) break;
    if (earned > 2 * tolerance && double(step) * length * square < forcing * earned) break;
  }
  return solution;
}

}  // namespace wm
