"""The squared hinge loss under an L1 penalty.

    primal   |w|₁ + |b| / scaling + Σ costs × max(0, 1 - y f(x))²
    dual     Σ a - a² / (4 costs),  with β = y a,  a ≥ 0,  |Xᵀβ| ≤ 1  and  |Σβ| ≤ 1 / scaling

The solver is `native/linear/l1.cpp`. Here are the way in, and a check that shares no code with it.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from widemargin._native import core
from widemargin._solver.linear.calls import design_of, solve_each
from widemargin._solver.linear.problem import Limits, LinearSolution, Loss
from widemargin._support.arrays import Floats, Rows

# Past this many columns in a working set, no matrix is formed.
_MOST_PIVOTED = 3000


def solve(X: Rows, losses: Sequence[Loss], scaling: float, limits: Limits) -> list[LinearSolution]:
    """Minimise each squared hinge loss plus the L1 norm."""
    pool = core().ThreadPool(limits.threads)
    # Only a free intercept can absorb a shift of the columns.
    design = design_of(X, pool, None if math.isinf(scaling) else np.zeros(X.shape[1]))
    solver = partial(core().solve_l1, most_pivoted=_MOST_PIVOTED)
    return solve_each(solver, design, pool, losses, scaling, limits)


def signs_of(loss: Loss) -> Floats:
    return np.where(np.isfinite(loss.lower), 1.0, -1.0)


def primal_objective(
    X: Rows, loss: Loss, scaling: float, weights: Floats, intercept: float
) -> float:
    slack = np.maximum(1 - signs_of(loss) * (X @ weights + intercept), 0)
    penalty = np.abs(weights).sum() + (abs(intercept) / scaling if scaling else 0)
    return float(penalty + loss.costs @ slack**2)


def feasible(X: Rows, loss: Loss, scaling: float, duals: Floats) -> Floats:
    """Return `duals`, shrunk as far as it takes to meet the constraints."""
    signs = signs_of(loss)
    duals = balanced_duals(signs * np.maximum(signs * duals, 0), scaling)
    return duals / max(np.abs(X.T @ duals).max(), 1)


def balanced_duals(duals: Floats, scaling: float) -> Floats:
    """Shrink the heavier class's duals until their sum is one that the intercept allows."""
    total = duals.sum()
    excess = abs(total) - (1 / scaling if scaling else math.inf)
    if not excess > 0:
        return duals
    heavier = np.sign(duals) == np.sign(total)
    return np.where(heavier, duals * max(1 - excess / abs(duals[heavier].sum()), 0), duals)


def dual_objective(costs: Floats, duals: Floats) -> float:
    sizes = np.abs(duals)
    return float(sizes @ (1 - sizes / (4 * costs)))
