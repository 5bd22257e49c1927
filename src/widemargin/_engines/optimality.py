"""How far a point is from the optimum.

At the optimum each group has a level, the multiplier of its sum: variables that can rise gain no
more than the level, and those that can fall gain no less. The intercept is the mean level.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin import _native
from widemargin._engines.problem import Point, Problems
from widemargin._support.arrays import Floats


@dataclass(frozen=True)
class Balance:
    """Each array has a line for each group and a column for each problem."""

    top: Floats  # the greatest gain that can rise
    bottom: Floats  # the least gain that can fall
    offsets: Floats  # the mean gain of the free variables, or else the middle of what is allowed

    @classmethod
    def at(cls, problems: Problems, point: Point) -> "Balance":
        found = np.empty((3, problems.groups, len(problems)))
        _native.core().balance(*_arrays(problems, point), found)
        return cls(found[0], found[1], found[2])

    def violation(self, offsets: Floats) -> Floats:
        """Return what LIBSVM's tolerance bounds, widened if a level lies outside its range."""
        spans = np.maximum(self.top, offsets) - np.minimum(self.bottom, offsets)
        return spans[0] if len(spans) == 1 else spans.max(axis=0)


def dual_objective(problems: Problems, point: Point) -> Floats:
    return problems.total(point.beta * (point.neg_gradient - problems.linear)) / 2


def objectives(problems: Problems, point: Point, offsets: Floats) -> Floats:
    """Return a line of dual objectives, and one of primal less dual."""
    found = np.empty((2, len(problems)))
    _native.core().objectives(*_arrays(problems, point), offsets, found)
    return found


def _arrays(problems: Problems, point: Point) -> tuple[NDArray[Any], ...]:
    limits = problems.low, problems.high, problems.group
    return problems.starts, problems.linear, *limits, point.beta, point.neg_gradient
