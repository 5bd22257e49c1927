"""Batches of the one quadratic programme in flat arrays, and how far a point is from optimal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from widemargin import _native
from widemargin._support.arrays import Floats, Integers
from widemargin._support.forks import cached_property


@dataclass(frozen=True)
class Ragged:
    """Member p of a batch owns the entries from ``starts[p]`` up to ``starts[p + 1]``."""

    starts: NDArray[np.int64]
    rows: NDArray[np.int32]  # each entry's row of the data

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Integers:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def owners(self) -> Integers:
        """The member that each entry belongs to."""
        return np.arange(len(self)).repeat(self.sizes)

    def spread(self, each: Floats) -> Floats:
        """Turn one value for each member into one for each entry."""
        return each.repeat(self.sizes)

    def total(self, entries: Floats) -> Floats:
        return np.add.reduceat(entries, self.starts[:-1])

    def most(self, entries: Floats) -> Floats:
        return np.maximum.reduceat(entries, self.starts[:-1])

    def least(self, entries: Floats) -> Floats:
        return np.minimum.reduceat(entries, self.starts[:-1])


@dataclass(frozen=True)
class Samples(Ragged):
    """The rows that each problem of a batch learns from."""

    targets: Floats  # ±1 for classes
    weights: Floats  # positive
    earlier_weight: Floats  # the total weight of the rows of its class that come before it


@dataclass(frozen=True)
class Point:
    beta: Floats
    neg_gradient: Floats  # -(Kβ + linear)
    error: Floats | None = None  # how far each gradient may be from the truth, if that is known


@dataclass(frozen=True)
class Problems(Ragged):
    """minimise ½ βᵀKβ + linearᵀβ  subject to  low ≤ β ≤ high,  Σβ fixed within each group.

    An entry is a variable. Variables that share a row are adjacent.
    """

    linear: Floats
    low: Floats
    high: Floats
    group: NDArray[np.uint8]  # 0 or 1
    start: Floats  # a feasible β, which fixes the sums
    # Any β near the start, feasible or not, with its gradient. An engine may begin from it, and
    # then pays only for the variables that differ.
    known: Point | None = None
    is_rough: bool = False  # whether meeting the tolerance is enough, even where more is cheap

    @cached_property
    def groups(self) -> int:
        return 2 if np.count_nonzero(self.group) else 1

    def snapped(self, beta: Floats, share: float) -> Floats:
        """Return β with whatever is past a bound, or within this share of it, at that bound."""
        beta = np.where(beta >= self.high * (1 - share), self.high, beta)
        return np.where(beta <= self.low * (1 - share), self.low, beta)


@dataclass(frozen=True)
class Balance:
    """The KKT conditions. Each array has a line for each group and a column for each problem.

    At the optimum each group has an offset, the multiplier of its sum (LIBSVM's −ρ). The negative
    gradient is no more than that for variables that can rise (I_up), and no less for those that
    can fall (I_low). The intercept is the mean offset.
    """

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
