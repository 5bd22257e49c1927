"""The CPU engine for a linear kernel, which works in the feature space where that is cheaper.

Kernel sums go through the weights. A problem on which SMO proves slow starts again from the
primal solution of Newton's method, and the loop then finishes and certifies it like any other.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._engines.base import Advance, Descent
from widemargin._engines.cpu import CpuEngine
from widemargin._engines.problem import Problems
from widemargin._native import Design, ThreadPool, core
from widemargin._solver.linear import calls
from widemargin._solver.linear.problem import Limits, Loss
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.deadline import Deadline

# A problem of fewer rows is a single block.
_LEAST_ROWS = 256
# Newton's method factors no more columns than this.
_MOST_COLUMNS = 4095
_NEWTON_STEPS, _MOST_NEWTON_STEPS = 60, 400
# SMO may spend this share of Newton's cost first. Near the optimum, its rounds are the cheaper.
_SMO_SHARE = 0.25
# The kernel matrix of so few wide rows costs less than the rounds would through the weights.
_MOST_WIDE_ROWS = 1000
_NEWTON_TOL = 1e-7


class FeatureSpaceEngine(CpuEngine):
    """For a linear kernel or a feature map."""

    def __init__(self, *data: Any, deadline: Deadline, **settings: Any) -> None:
        self._deadline = deadline
        self._newton_design: Design | None = None
        super().__init__(*data, **settings)

    def _linear_gram(self, features: Rows, rows: Integers, far: float, sums_to_zero: bool) -> Any:
        tiles = super()._linear_gram(features, rows, far, sums_to_zero)
        width = features.shape[1]
        # Weights that outnumber the data's entries would cost more than the kernel does.
        if len(rows) <= _LEAST_ROWS or (sparse.issparse(features) and width > features.nnz):
            return tiles
        if len(rows) <= min(width, _MOST_WIDE_ROWS) and not sparse.issparse(features):
            return tiles
        shifts = self._shifted[1] if self._shifted else np.zeros(width)
        design = calls.design_of(features, self._pool, shifts)
        if sums_to_zero and width <= _MOST_COLUMNS and 16 * width**2 <= self._cache_bytes:
            self._newton_design = design
        return self._core.feature_gram(tiles, design)

    def start(self, problems: Problems, tol: Floats) -> Descent:
        design = self._newton_design
        if design and problems.groups == 1 and np.isfinite(problems.high - problems.low).all():
            return _NewtonStartDescent(
                super().start, problems, tol, design, self._pool, self._deadline
            )
        return super().start(problems, tol)


class _NewtonStartDescent:
    def __init__(
        self,
        start: Any,
        problems: Problems,
        tol: Floats,
        design: Design,
        pool: ThreadPool,
        deadline: Deadline,
    ) -> None:
        self._start, self._problems, self._tol = start, problems, tol
        self._design, self._pool, self._deadline = design, pool, deadline
        self._descent: Descent = start(problems, tol)
        # In cycles, as counted work: a clock would make the model depend on the machine's load.
        sizes, terms = problems.sizes.astype(np.float64), design.entries / design.size
        self._block = np.minimum(sizes, np.clip(sizes / 16, 128, 1024))
        self._round_cycles = sizes * (2 * terms + 60) + self._block**2 * (terms / 8 + 2) + 1e5
        factoring = design.width**3 / 20 + design.width * terms * min(terms, design.width / 10)
        step_cycles = sizes * (4 * terms + 30) + factoring + 5e4
        self._allowance = _SMO_SHARE * _NEWTON_STEPS * step_cycles
        self._allowance[sizes <= _LEAST_ROWS] = math.inf

    def __getattr__(self, step: str) -> Any:
        return getattr(self._descent, step)

    def solve_blocks(self, chosen: Integers, tol: Floats, most_steps: Integers) -> Advance:
        affordable = np.maximum(self._allowance[chosen], 0) / self._block[chosen] + 1000
        most_steps = np.where(affordable < most_steps, affordable, most_steps).astype(np.int64)
        advance = self._descent.solve_blocks(chosen, tol, most_steps)
        self._allowance[chosen] -= self._round_cycles[chosen] + advance.steps * self._block[chosen]
        return advance

    def update(self, chosen: Integers) -> None:
        self._descent.update(chosen)
        due = chosen[self._allowance[chosen] <= 0]
        if due.size == 0:
            return
        self._allowance[due] = math.inf
        problems, beta = self._problems, self._descent.point().beta.copy()
        for number in due.tolist():
            own = slice(*problems.starts[number : number + 2])
            beta[own] = self._newton_start(own, beta[own])
        self._descent = self._start(replace(problems, start=beta, known=None), self._tol)

    def _newton_start(self, own: slice, beta: Floats) -> Floats:
        """Return the better of β and the duals of the same problem, posed as a loss."""
        problems = self._problems
        low, high, targets = problems.low[own], problems.high[own], -problems.linear[own]
        is_first = np.diff(problems.rows[own], prepend=-1) != 0
        # A quantile's two sides have different costs, so each is a row of the loss by itself.
        is_first[1:] |= np.diff(high - low) != 0
        firsts = np.flatnonzero(is_first)
        costs = np.maximum.reduceat(high - low, firsts)
        rows = problems.rows[own][firsts]
        kept = np.flatnonzero(costs)
        kept = kept[np.argsort(rows[kept])]
        lower = np.maximum.reduceat(np.where(high > 0, targets, -np.inf), firsts)
        upper = np.minimum.reduceat(np.where(low < 0, targets, np.inf), firsts)
        loss = Loss(lower[kept], upper[kept], costs[kept], squared=False)
        design, pool = self._design, self._pool
        if not np.array_equal(rows[kept], np.arange(design.size)):
            design = design.take(pool, rows[kept].astype(np.int32))
        limits = Limits(_NEWTON_TOL, _MOST_NEWTON_STEPS, self._deadline, threads=1)
        (found,) = calls.solve_each(core().solve_l2, design, pool, [loss], math.inf, limits)

        square = design.square_of_sum(pool, np.add.reduceat(beta, firsts)[kept])
        if not found.primal - found.gap > (targets * beta).sum() - square / 2:
            return beta
        duals = np.zeros(len(firsts))
        duals[kept] = found.duals
        return np.clip(duals[is_first.cumsum() - 1], low, high)
