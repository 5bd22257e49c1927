"""What the Newton methods share: conjugate gradients for a direction, and a search along it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin._support.arrays import Floats

_MOST_TRIALS = 60


class ConjugateGradients:
    """Solves A x = `given` for a positive definite A. The caller multiplies, and says when to stop.

    Each step is `next_direction`, and then `advance` with A times that direction.
    """

    def __init__(
        self,
        given: Floats,
        precondition: Callable[[Floats], Floats],
        dot: Callable[[Floats, Floats], Any] = np.vdot,
    ) -> None:
        self.solution, self.residual = np.zeros_like(given), given.copy()
        self.size = np.inf  # of the residual: its square in the preconditioner's norm
        self._direction = np.zeros_like(given)
        self._precondition, self._dot = precondition, dot

    def next_direction(self) -> Floats:
        scaled = self._precondition(self.residual)
        self.size, before = self._dot(self.residual, scaled), self.size
        self._direction = scaled + self.size / before * self._direction
        return self._direction

    def advance(self, image: Floats, curvature: float) -> float:
        """Take the step and return its length. `curvature` is the direction times its image."""
        length = self.size / curvature
        self.solution += length * self._direction
        self.residual -= length * image
        return length


def line_search(slope: Callable[[float], float], first: float, last: float) -> float:
    """Return a t in (0, 1) near the minimum of a convex function, given its slopes at 0 and 1."""
    low, high, at_low, at_high = 0.0, 1.0, first, last
    for trial in range(_MOST_TRIALS):
        t = low - at_low * (high - low) / (at_high - at_low)
        if trial % 2:
            # A slope that turns sharply holds the secant back; the minimum may also be very near.
            t = max(t, (low * high) ** 0.5)
        found = slope(t)
        if abs(found) <= -0.1 * first:
            return t
        if found < 0:
            low, at_low = t, found
        else:
            high, at_high = t, found
        if high - low <= 0.01 * high:
            break
    return low
