"""Conjugate gradients, for the direction of a Newton step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin._support.arrays import Floats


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
