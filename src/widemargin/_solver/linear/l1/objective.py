"""The L1 problem's two objectives, in plain NumPy.

primal   |w|₁ + |b| / scaling + Σ costs × max(0, 1 - y f(x))²
dual     Σ a - a² / (4 costs),  with β = y a,  a ≥ 0,  |Xᵀβ| ≤ 1  and  |Σβ| ≤ 1 / scaling
"""

import math

import numpy as np

from widemargin._solver.linear.problem import Loss
from widemargin._support.arrays import Floats, Rows


def signs_of(loss: Loss) -> Floats:
    return np.where(np.isfinite(loss.lower), 1.0, -1.0)


def primal(X: Rows, loss: Loss, scaling: float, weights: Floats, intercept: float) -> float:
    slack = np.maximum(1 - signs_of(loss) * (X @ weights + intercept), 0)
    penalty = np.abs(weights).sum() + (abs(intercept) / scaling if scaling else 0)
    return float(penalty + loss.costs @ slack**2)


def feasible(X: Rows, loss: Loss, scaling: float, duals: Floats) -> Floats:
    """Return `duals`, shrunk as far as it takes to meet the constraints."""
    signs = signs_of(loss)
    duals = balanced(signs * np.maximum(signs * duals, 0), scaling)
    return duals / max(np.abs(X.T @ duals).max(), 1)


def balanced(duals: Floats, scaling: float) -> Floats:
    """Shrink the heavier class's duals until their sum is one that the intercept allows."""
    total = duals.sum()
    excess = abs(total) - (1 / scaling if scaling else math.inf)
    if not excess > 0:
        return duals
    heavier = np.sign(duals) == np.sign(total)
    return np.where(heavier, duals * max(1 - excess / abs(duals[heavier].sum()), 0), duals)


def dual(costs: Floats, duals: Floats) -> float:
    sizes = np.abs(duals)
    return float(sizes @ (1 - sizes / (4 * costs)))
