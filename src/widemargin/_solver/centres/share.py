"""Passes over one share of a problem's rows. What each returns does not grow with the rows.

The corner of each hinge is rounded over a band of some `width` around it, in which a row's dual
goes linearly from zero to its bound. The rows inside the band are *curved*.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from widemargin._kernels.base import BuiltIn
from widemargin._solver.centres import basis
from widemargin._solver.centres.problem import Problem
from widemargin._support.arrays import Flags, Floats, Integers

_GOLDEN = (5**0.5 - 1) / 2
_ROWS_BETWEEN_CHECKPOINTS = 2**18


@dataclass(frozen=True)
class _Rows:
    problem: Problem
    values: Floats
    changes: Floats  # of the values, along the last step
    duals: Floats  # as the share's `pull` has counted them
    curvatures: Floats  # as its `gram` has

    def __getitem__(self, places: Any) -> Self:
        return type(self)(*(getattr(self, each.name)[places] for each in fields(self)))

    def parts(self) -> Iterator[Self]:
        """Yield views that are small enough for their temporaries to stay in the cache."""
        return (self[part] for part in basis.slices(len(self.values)))

    def duals_at(self, values: Floats, width: float, band: float) -> Floats:
        """With a `band` wider than `width`, the rows in it carry on past their bounds."""
        total: Any = 0
        for sign, short in self.problem.hinges(values):
            filled = 0.5 + short / width
            if band == width:
                total = total + sign * filled.clip(0, 1)
            else:
                total = total + sign * np.where(np.abs(short) < band / 2, filled, short > 0)
        return self.problem.costs * total

    def curvatures_at(self, values: Floats, band: float) -> Floats:
        """Return the second derivatives, times the width."""
        hinges = self.problem.hinges(values)
        return self.problem.costs * sum(np.abs(short) < band / 2 for _, short in hinges)

    def are_near(self, reach: float) -> Flags:
        hinges = self.problem.hinges(self.values)
        distances = np.minimum.reduce([np.abs(short) for _, short in hinges])
        return (distances < reach + np.abs(self.changes)) | (self.curvatures != 0)


class Share:
    """`problem.rows` are places in X, and `numbers` are those rows' places in all of the data."""

    def __init__(
        self,
        X: Any,
        threads: int,
        checkpoint: Callable[[], None],
        kernel: BuiltIn,
        centres: Any,
        problem: Problem,
        numbers: Integers,
    ) -> None:
        self._X, self._threads, self._checkpoint = X, threads, checkpoint
        self._kernel, self._centres = kernel, centres
        self._problem, self._numbers = problem, numbers
        self._whitening: Floats | None = None

    def begin(self, fraction: float, mean_cost: float, model: Floats, slack: float) -> None:
        """Turn to a sample of the rows. A model is the centres' coefficients and an intercept."""
        problem = self._problem
        if fraction < 1:
            # The golden ratio's multiples spread evenly, however the rows are ordered or shared.
            is_drawn = np.modf(self._numbers * _GOLDEN)[0] * mean_cost < fraction * problem.costs
            problem = problem[is_drawn]
            problem = replace(problem, costs=np.maximum(fraction * problem.costs, mean_cost))
        self._all = self._rows = _Rows(problem, *(np.zeros(len(problem)) for _ in range(4)))
        self._pull, self._gram = np.zeros(len(model)), np.empty((0, 0))
        self._evaluate(model, self._rows.values, slack)

    def _evaluate(self, model: Floats, out: Floats, slack: float) -> None:
        for part in basis.slices(len(out), _ROWS_BETWEEN_CHECKPOINTS):
            self._checkpoint()
            rows = self._X, self._rows.problem.rows[part], self._threads, slack
            out[part] = basis.values_at(self._kernel, self._centres, model[:-1], *rows) + model[-1]

    def measure(self, width: float, band: float) -> Floats:
        """Return four sums, and then Σ dual × k(centre, x) for each centre, and Σ dual.

        The four are the loss, the capped loss, the rows' part of the duality gap, and Σ |dual|.
        Only the rows whose duals have changed cost kernel values.
        """
        sums = np.zeros(4)
        for stretch in basis.slices(len(self._rows.values), _ROWS_BETWEEN_CHECKPOINTS):
            self._checkpoint()
            rows = self._rows[stretch]
            before = rows.duals.copy()
            for part in rows.parts():
                part.duals[:] = duals = part.duals_at(part.values, width, band)
                loss, capped = part.problem.losses(part.values)
                gap = loss - part.problem.earned(duals) + duals @ part.values
                sums += np.array([loss, capped, gap, np.abs(duals).sum()])
            changed = np.flatnonzero(rows.duals != before)
            moves = rows.duals[changed] - before[changed]
            where = self._X, rows.problem.rows[changed], self._threads
            self._pull[:-1] += basis.sums_over(self._kernel, self._centres, moves, *where)[0]
            self._pull[-1] += moves.sum()
        return np.append(sums, self._pull)

    def whiten(self, whitening: Floats) -> None:
        """Let `gram` be over the features from now on, instead of over the kernel's values."""
        self._whitening, self._gram = whitening, np.empty((0, 0))

    def gram(self, band: float) -> Floats:
        """Return Σ cost × v vᵀ over the curved rows, where v is a row's kernel values and a 1."""
        rows = self._rows
        wanted = np.concatenate([[], *(p.curvatures_at(p.values, band) for p in rows.parts())])
        changed = np.flatnonzero(wanted != rows.curvatures)
        if not self._gram.size or len(changed) >= np.count_nonzero(wanted):
            size = len(self._pull) if self._whitening is None else len(self._whitening) + 1
            self._gram, changed = np.zeros((size, size)), np.flatnonzero(wanted)
            rows.curvatures[:] = 0
        moves, gram, threads = wanted[changed] - rows.curvatures[changed], self._gram, self._threads
        where = self._X, rows.problem.rows[changed], threads
        for part, tile in basis.tiles(self._kernel, self._centres, *where):
            self._checkpoint()
            if self._whitening is not None:
                tile = basis.product(self._whitening, tile, threads)
            gram[:-1, :-1] += basis.weighted_gram(tile, moves[part], threads)
            gram[:-1, -1] += tile @ moves[part]
        gram[-1, :-1], gram[-1, -1] = gram[:-1, -1], wanted.sum()
        rows.curvatures[changed] = wanted[changed]
        return gram

    def aim(self, step: Floats, slack: float) -> Floats:
        """Find how a step changes the values. Return the changes' sum of squares and number."""
        changes = self._rows.changes
        self._evaluate(step, changes, slack)
        return np.array([changes @ changes, len(changes)])

    def slopes(self, length: float, width: float) -> Floats:
        """Return the loss's two derivatives along the step, less the slope that `pull` gives."""
        sums = np.zeros(2)
        for part in self._rows.parts():
            values = part.values + length * part.changes
            sums[0] -= (part.duals_at(values, width, width) - part.duals) @ part.changes
            sums[1] += part.curvatures_at(values, width) @ np.square(part.changes) / width
        return sums

    def move(self, length: float) -> None:
        for part in self._rows.parts():
            part.values[:] += length * part.changes

    def count_near(self, reach: float) -> int:
        """Find the rows within `reach` of a corner, and further if the last step moved them far."""
        are_near = [np.empty(0, bool), *(part.are_near(reach) for part in self._all.parts())]
        self._near = np.flatnonzero(np.concatenate(are_near))
        return len(self._near)

    def shrink(self) -> None:
        """Work on those rows alone. The others' duals stand still."""
        self._rows = self._all[self._near]

    def restore(self) -> None:
        """Work on all rows again, from the values that they had before `shrink`."""
        self._all.duals[self._near] = self._rows.duals
        self._all.curvatures[self._near] = self._rows.curvatures
        self._rows = self._all

    def duals(self) -> Floats:
        """The one answer that has an entry for each row. It ends a solve."""
        return self._all.duals
