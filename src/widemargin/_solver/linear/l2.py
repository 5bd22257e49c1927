"""Linear models under the L2 penalty: minimise ½‖w‖² + a loss.

The solver is `native/linear/l2.cpp`. Here are the way in, and a check that shares no code with it.
"""

import math
from collections.abc import Sequence

import numpy as np

from widemargin import _native
from widemargin._data.batches import dense
from widemargin._solver.linear.calls import design_of, solve_each
from widemargin._solver.linear.problem import Limits, LinearSolution, Loss
from widemargin._support.arrays import Floats, Rows


def solve(X: Rows, losses: Sequence[Loss], scaling: float, limits: Limits) -> list[LinearSolution]:
    """Solve one problem for each loss, over the same rows."""
    pool = _native.core().ThreadPool(limits.threads)
    return solve_each(_native.core().solve_l2, design_of(X, pool), pool, losses, scaling, limits)


def primal_and_gap(
    X: Rows, loss: Loss, scaling: float, weights: Floats, intercept: float, duals: Floats
) -> tuple[float, float]:
    """Evaluate a model with NumPy alone. Any duals will do: they are made feasible first.

    The gap is summed from terms that are never negative, so that nothing cancels.
    """
    duals, values = _feasible(loss, scaling, duals), X @ weights + intercept
    below, above = loss.lower - values, values - loss.upper
    distances = np.maximum(np.maximum(below, above), 0)
    losses = loss.costs * distances
    earned = np.abs(duals) * np.where(duals > 0, below, np.where(duals < 0, above, 0))
    if loss.squared:
        losses *= distances
        earned -= duals * duals / (4 * loss.costs)
    excess = weights - _weights_of(X, duals, 0 if math.isinf(scaling) else duals.sum())
    primal = weights @ weights / 2 + losses.sum()
    gap = excess @ excess / 2 + np.maximum(losses - earned, 0).sum()
    if 0 < scaling < np.inf:
        primal += np.square(intercept / scaling) / 2
        gap += np.square(intercept / scaling - scaling * duals.sum()) / 2
    return float(primal), float(gap)


def _weights_of(X: Rows, duals: Floats, total: float) -> Floats:
    """Return Xᵀβ, given Σβ. Where a column is far from zero, rounding would swamp a plain sum."""
    weights, means = X.T @ duals, X.T @ np.full(len(duals), 1 / len(duals))
    for column in np.flatnonzero(1e-16 * np.abs(means) * np.abs(duals).sum() > 1e-8).tolist():
        cells = dense(X[:, [column]]).ravel()
        middle = np.median(cells)
        weights[column] = (cells - middle) @ duals + total * middle
    return weights


def _feasible(loss: Loss, scaling: float, duals: Floats) -> Floats:
    cap = np.inf if loss.squared else loss.costs
    ups = np.where(loss.lower > -np.inf, np.clip(duals, 0, cap), 0)
    downs = np.where(loss.upper < np.inf, np.clip(-duals, 0, cap), 0)
    # A free intercept needs duals that sum to zero. Those at the cap stay there if possible.
    if math.isinf(scaling) and (excess := ups.sum() - downs.sum()):
        sizes = ups if excess > 0 else downs
        givers = np.where(sizes < cap, sizes, 0)
        givers = sizes if givers.sum() < abs(excess) else givers
        sizes -= givers * min(abs(excess) / givers.sum(), 1)
    return ups - downs
