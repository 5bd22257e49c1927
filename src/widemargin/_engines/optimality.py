"""How far a point is from the optimum.

At the optimum each group has an offset, the multiplier of its sum (LIBSVM's −ρ). The negative
gradient is no more than that for variables that can rise (I_up), and no less for those that can
fall (I_low). The intercept is the mean offset.
"""

from dataclasses import dataclass

import numpy as np

from widemargin import _native
from widemargin._engines.problem import Point, Problems
from widemargin._support.arrays import Floats, Integers


@dataclass(frozen=True)
class Balance:
    """Each array has a line for each group and a column for each problem."""

    top: Floats  # the greatest negative gradient in I_up: Fan, Chen and Lin's m
    bottom: Floats  # the least in I_low: their M
    offsets: Floats  # the mean over the free variables, or else the middle of what is allowed

    @classmethod
    def at(cls, problems: Problems, point: Point) -> "Balance":
        found = np.empty((3, problems.groups, len(problems)))
        _native.core().balance(*_arrays(problems, point), found)
        return cls(found[0], found[1], found[2])

    def violation(self, offsets: Floats) -> Floats:
        """Return what LIBSVM's tolerance bounds, widened if an offset lies outside its range."""
        spans = np.maximum(self.top, offsets) - np.minimum(self.bottom, offsets)
        return spans[0] if len(spans) == 1 else spans.max(axis=0)


def dual_objective(problems: Problems, point: Point) -> Floats:
    return problems.total(point.beta * (point.neg_gradient - problems.linear)) / 2


def objectives(problems: Problems, point: Point, offsets: Floats) -> Floats:
    """Return a line of dual objectives, and one of primal less dual."""
    found = np.empty((2, len(problems)))
    _native.core().objectives(*_arrays(problems, point), offsets, found)
    return found


def _arrays(
    problems: Problems, point: Point
) -> tuple[Integers, Floats, Floats, Floats, Integers, Floats, Floats]:
    limits = problems.low, problems.high, problems.group
    return problems.starts, problems.linear, *limits, point.beta, point.neg_gradient
