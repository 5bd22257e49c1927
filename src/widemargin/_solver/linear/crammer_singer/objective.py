"""The Crammer-Singer problem and its two objectives, in plain NumPy.

    primal   ½|W|² + ½|b / scaling|² + Σᵢ costs[i] maxₖ ([k ≠ yᵢ] + fₖ(xᵢ) - f_yᵢ(xᵢ))
    dual     Σᵢ α[i, yᵢ] - ½|Xᵀα|² - ½|scaling Σᵢ α[i]|²

Each row of α sums to zero, α[i, yᵢ] ≤ costs[i], and the other entries are at most zero. A free
intercept needs each column to sum to zero as well.
"""

import math
from dataclasses import dataclass

import numpy as np

from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.forks import cached_property


@dataclass(frozen=True)
class Problem:
    X: Rows
    labels: Integers  # int64, from 0
    costs: Floats  # positive
    classes: int
    scaling: float  # as in `_solver/linear/problem.py`

    @cached_property
    def own(self) -> tuple[Integers, Integers]:
        """The index of each row's own class, in an array of rows × classes."""
        return np.arange(len(self.labels)), self.labels

    def scores(self, weights: Floats, intercepts: Floats) -> Floats:
        """Return f, for weights of shape (features, classes)."""
        scores = self.X @ weights
        scores += intercepts
        return scores

    def losses(self, scores: Floats) -> Floats:
        """Return what each class would cost each row, which is 0 for its own."""
        losses = scores + (1 - scores[self.own])[:, None]
        losses[self.own] = 0
        return losses

    def penalty(self, weights: Floats, intercepts: Floats) -> float:
        constant = intercepts / self.scaling if self.scaling else np.zeros(1)
        return float(np.einsum("ij,ij", weights, weights) + constant @ constant) / 2

    def primal(self, weights: Floats, intercepts: Floats) -> float:
        losses = self.losses(self.scores(weights, intercepts))
        return self.penalty(weights, intercepts) + float(self.costs @ losses.max(axis=1))

    def feasible(self, duals: Floats) -> Floats:
        """Return `duals`, shrunk as far as it takes to meet the constraints."""
        duals = np.minimum(duals, 0)
        duals[self.own] = 0
        totals = -duals.sum(axis=1)
        duals[self.own] = totals
        shares = self.costs / np.maximum(totals, self.costs)
        if math.isinf(self.scaling):
            shares *= self._balancing(duals * shares[:, None])[self.labels]
        return duals * shares[:, None]

    def dual(self, duals: Floats) -> float:
        """Return the objective of feasible duals."""
        support = np.flatnonzero(duals[self.own])
        is_few = 4 * len(support) < len(duals)
        weights = self.X[support].T @ duals[support] if is_few else self.X.T @ duals
        constant = duals.sum(axis=0) * (self.scaling if math.isfinite(self.scaling) else 0)
        squares = np.einsum("ij,ij", weights, weights) + constant @ constant
        return float(duals[self.own].sum() - squares / 2)

    def _balancing(self, duals: Floats) -> Floats:
        """Return a factor of at most 1 for each class's rows, after which columns sum to zero."""
        flows = np.array([np.bincount(self.labels, column, self.classes) for column in duals.T])
        factors = 1 - np.linalg.lstsq(flows, flows.sum(axis=1), rcond=1e-12)[0]
        factors = np.maximum(factors, 0) / max(factors.max(), 1)
        is_balanced = np.abs(flows @ factors).sum() <= 1e-12 * flows.diagonal() @ factors
        return factors * is_balanced
