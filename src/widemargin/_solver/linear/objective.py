"""The objective under the L2 penalty, and the duality gap that bounds its excess."""

import math

import numpy as np

from widemargin._data.batches import dense
from widemargin._solver.certificate import STALLED
from widemargin._solver.linear.design import Design, dot, medians
from widemargin._solver.linear.problem import LinearSolution, Loss
from widemargin._support.arrays import Floats, Rows


def primal_and_gap(
    X: Rows, loss: Loss, intercept_scaling: float, weights: Floats, intercept: float, duals: Floats
) -> tuple[float, float]:
    """Evaluate a model with NumPy alone. Any duals will do: they are made feasible first."""
    duals = feasible(loss, intercept_scaling, duals)
    values = X @ weights + intercept
    pulled, shifts = X.T @ duals, medians(X)
    # Where a column is far from zero, rounding would swamp its sum.
    for column in np.flatnonzero(1e-16 * np.abs(shifts) * np.abs(duals).sum() > 1e-8).tolist():
        pulled[column] = dot(dense(X[:, [column]]).ravel() - shifts[column], duals)
        pulled[column] += 0 if math.isinf(intercept_scaling) else duals.sum() * shifts[column]
    return _objectives(loss, intercept_scaling, weights, intercept, duals, values, pulled)


def judged(
    design: Design, loss: Loss, scaling: float, weights: Floats, intercept: float, duals: Floats
) -> LinearSolution:
    """Evaluate a model from scratch, leaving its steps and status to the caller."""
    duals = feasible(loss, scaling, duals)
    values = design.times(np.append(weights, intercept + dot(weights, design.shifts)))
    sums = design.transposed_times(duals)
    pulled = sums[:-1] if math.isinf(scaling) else sums[:-1] + sums[-1] * design.shifts
    primal, gap = _objectives(loss, scaling, weights, intercept, duals, values, pulled)
    return LinearSolution(weights, intercept, duals, primal, gap, 0, STALLED)


def feasible(loss: Loss, scaling: float, duals: Floats) -> Floats:
    cap = np.inf if loss.squared else loss.costs
    ups = np.where(loss.lower > -np.inf, np.minimum(np.maximum(duals, 0), cap), 0)
    downs = np.where(loss.upper < np.inf, np.minimum(np.maximum(-duals, 0), cap), 0)
    if math.isinf(scaling):
        # A free intercept needs duals that sum to zero.
        excess = ups.sum() - downs.sum()
        _take_from(ups if excess > 0 else downs, abs(excess), cap)
    return ups - downs


def _take_from(sizes: Floats, amount: float, cap: Floats | float) -> None:
    """Lower their sum, leaving those at the cap there if possible."""
    givers = np.where(sizes < cap, sizes, 0)
    if givers.sum() < amount:
        givers = sizes
    if amount > 0:
        sizes -= givers * min(amount / givers.sum(), 1)


def _objectives(
    loss: Loss,
    scaling: float,
    weights: Floats,
    intercept: float,
    duals: Floats,
    values: Floats,
    pulled: Floats,
) -> tuple[float, float]:
    """The gap is summed from terms that are never negative, so that nothing cancels."""
    below, above = loss.lower - values, values - loss.upper
    distances = np.maximum(np.maximum(below, above), 0)
    losses = loss.costs * distances
    earned = np.abs(duals) * np.where(duals > 0, below, np.where(duals < 0, above, 0))
    if loss.squared:
        losses *= distances
        earned -= duals * duals / (4 * loss.costs)
    excess = weights - pulled
    primal = dot(weights, weights) / 2 + losses.sum()
    gap = dot(excess, excess) / 2 + np.maximum(losses - earned, 0).sum()
    if 0 < scaling < np.inf:
        primal += np.square(intercept / scaling) / 2
        gap += np.square(intercept / scaling - scaling * duals.sum()) / 2
    return float(primal), float(gap)
