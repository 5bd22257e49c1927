"""Handing rows and losses to the core's linear solvers."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data.batches import native_parts
from widemargin._solver.linear.problem import Limits, LinearSolution, Loss
from widemargin._support.arrays import Floats, Rows


def design_of(X: Rows, pool: _native.ThreadPool, shifts: Floats | None = None) -> _native.Design:
    """Give the core the rows, less `shifts` or else the columns' medians."""
    parts = (
        (*native_parts(X), X.shape[1])
        if sparse.issparse(X)
        else (np.require(X, float, ["C", "A"]),)
    )
    return _native.core().Design(pool, shifts, *parts)


def solve_each(
    solver: Callable[..., None],
    design: _native.Design,
    pool: _native.ThreadPool,
    losses: Sequence[Loss],
    scaling: float,
    limits: Limits,
) -> list[LinearSolution]:
    weights, duals, figures = (
        np.empty((len(losses), size)) for size in (design.width - 1, design.size, 5)
    )
    solver(
        pool,
        design,
        [loss.lower for loss in losses],
        [loss.upper for loss in losses],
        [loss.costs for loss in losses],
        losses[0].squared,
        scaling,
        *native_limits(limits),
        weights,
        duals,
        figures,
    )
    return [
        LinearSolution(weights[k], intercept, duals[k], primal, gap, int(steps), int(status))
        for k, (intercept, primal, gap, steps, status) in enumerate(figures.tolist())
    ]


def native_limits(limits: Limits) -> tuple[float, int, float]:
    return limits.tol, min(limits.max_iter, 2**62), limits.deadline.seconds_left()
