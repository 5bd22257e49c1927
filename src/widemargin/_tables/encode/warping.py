"""Numeric columns as bounded features, so that neither skew nor outliers dominate a distance."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from widemargin._data import batches
from widemargin._meta.auto.kernels import Role
from widemargin._model.state import State, array_in, require
from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._support.forks import cached_property

KNOTS = 33
# In interquartile ranges: where a value levels off, and from where that is so to all digits.
BOUND, FARTHEST = 3.0, 1e9


@dataclass(frozen=True)
class Warping:
    """A column gives its value and that blended with its rank, both of variance about 1.

    A column of two values gives one indicator, and a constant one nothing. After those come an
    indicator for each column that had gaps. All arrays have a line for each column.
    """

    levels: Integers  # distinct values, up to 3
    has_gaps: Flags
    fill: Floats
    # The value is z / √(1 + (z / BOUND)²) / deviation, where z = (x - centre) / spread.
    centre: Floats
    spread: Floats
    deviation: Floats
    # The rank is piecewise linear through these points, of which the last may repeat.
    knots: Floats
    ranks: Floats

    @classmethod
    def learn(cls, X: Any, weights: Floats, fills: Floats | None = None) -> Self:
        """Gaps are NaN. They get `fills`, or else the median."""
        rows, weights = batches.dense(X)[weights > 0], weights[weights > 0]
        given = np.full(X.shape[1], np.nan) if fills is None else fills
        lines = [_learned(cells, weights, fill) for cells, fill in zip(rows.T, given, strict=True)]
        if not lines:
            return cls(
                np.empty(0, int), np.empty(0, bool), *np.empty((4, 0)), *np.empty((2, 0, KNOTS))
            )
        return cls(*map(np.array, zip(*lines, strict=True)))

    @property
    def width(self) -> int:
        return len(self.levels)

    @cached_property
    def graded(self) -> Integers:
        return np.flatnonzero(self.levels > 2)

    @cached_property
    def binary(self) -> Integers:
        return np.flatnonzero(self.levels == 2)

    @cached_property
    def kept(self) -> Integers:
        """The column that each feature comes from."""
        return np.concatenate([self.graded.repeat(2), self.binary, np.flatnonzero(self.has_gaps)])

    @property
    def roles(self) -> Integers:
        roles = np.full(len(self.kept), Role.OTHER)
        roles[: 2 * len(self.graded)] = [Role.VALUE, Role.BLEND] * len(self.graded)
        return roles

    def apply(self, X: Any) -> Floats:
        X, graded, end = batches.dense(X), self.graded, 2 * len(self.graded)
        is_gap = np.isnan(X)
        X, rows = np.where(is_gap, self.fill, X), np.empty((len(X), len(self.kept)))
        values = _levelled(X[:, graded], self.centre[graded], self.spread[graded])
        rows[:, 0:end:2] = values / self.deviation[graded]
        for place, column in enumerate(graded):
            rows[:, 2 * place + 1] = (rows[:, 2 * place] + self._rank(X, column)) / 2
        for place, column in enumerate(self.binary, start=end):
            rows[:, place] = self._rank(X, column)
        rows[:, end + len(self.binary) :] = is_gap[:, self.has_gaps]
        return rows

    def _rank(self, X: Floats, column: int) -> Floats:
        return np.interp(X[:, column], self.knots[column], self.ranks[column])

    def inverse(self, rows: Floats) -> Floats:
        """Return cells that give about these features."""
        graded, binary, end = self.graded, self.binary, 2 * len(self.graded)
        X = np.tile(self.fill, (len(rows), 1))
        shares = np.clip(rows[:, 0:end:2] * self.deviation[graded] / BOUND, -0.999, 0.999)
        z = BOUND * shares / np.sqrt(1 - shares**2)
        X[:, graded] = self.centre[graded] + self.spread[graded] * z
        is_high = rows[:, end : end + len(binary)] > 0.5
        X[:, binary] = np.where(is_high, self.knots[binary, -1], self.knots[binary, 0])
        is_gap = rows[:, end + len(binary) :] > 0.5
        X[:, self.has_gaps] = np.where(is_gap, np.nan, X[:, self.has_gaps])
        return X

    def export(self) -> State:
        return {name: getattr(self, name) for name in self.__match_args__}

    @classmethod
    def restore(cls, state: State) -> Self:
        width = len(state["levels"])
        kinds = {"levels": np.int64, "has_gaps": np.bool_}
        shapes = dict.fromkeys(("knots", "ranks"), (width, KNOTS))
        parts = {
            name: array_in(state, name, kinds.get(name, np.float64), shapes.get(name, (width,)))
            for name in cls.__match_args__
        }
        require(all(np.isfinite(part).all() for part in parts.values()), "scaling")
        require((parts["spread"] > 0).all() and (parts["deviation"] > 0).all(), "scaling")
        return cls(**parts)


def _levelled(X: Floats, centre: Any, spread: Any) -> Floats:
    with np.errstate(over="ignore"):
        z = np.clip((X - centre) / spread, -FARTHEST, FARTHEST)
    return z / np.sqrt(1 + (z / BOUND) ** 2)


def _learned(cells: Floats, weights: Floats, fill: float) -> tuple[Any, ...]:
    """Return one column's line of each array. It depends only on each value's total weight."""
    is_gap = np.isnan(cells)
    values, places = np.unique(cells[~is_gap], return_inverse=True)
    shares = np.bincount(places, weights[~is_gap]) / weights[~is_gap].sum()
    if np.isnan(fill):
        fill = values[shares.cumsum().searchsorted(0.5)] if len(values) else 0.0
    if len(values) and values[-1] / 2 - values[0] / 2 > 1e300:
        raise ValueError("the distances between the rows of X overflow: scale X")
    head = min(len(values), 3), is_gap.any() and len(values) > 0, fill
    if len(values) < 3:
        ends = values if len(values) == 2 else np.array([0.0, 1.0])
        return *head, 0.0, 1.0, 1.0, _padded(ends), _padded(np.array([0.0, 1.0]))

    # Halfway between ranks by rows and by distinct values, so that a common value, such as zero,
    # leaves room for the others.
    ranks = (shares.cumsum() - shares / 2 + np.linspace(0, 1, len(values))) / 2
    low, centre, high = np.interp([0.25, 0.5, 0.75], ranks, values)
    spread = max(high - low, 1e-300)
    deviation = _deviation(_levelled(values, centre, spread), shares)
    chosen = np.unique(ranks.searchsorted(np.linspace(0, 1, KNOTS)).clip(max=len(values) - 1))
    ranks = (ranks - 0.5) / _deviation(ranks, shares)
    return *head, centre, spread, deviation, _padded(values[chosen]), _padded(ranks[chosen])


def _deviation(values: Floats, shares: Floats) -> float:
    return max(float(np.sqrt(np.sum(shares * (values - np.sum(shares * values)) ** 2))), 1e-3)


def _padded(points: Floats) -> Floats:
    return np.append(points, points[-1:].repeat(KNOTS - len(points)))
