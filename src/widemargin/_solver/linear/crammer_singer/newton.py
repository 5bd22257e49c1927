"""The method of multipliers with Newton steps, which cares little for C or the columns' scales.

Around the last duals, the loss is smoothed over a width of 1 / sharpness. Newton's method
minimises that; its slopes become the new duals, and the width shrinks.
"""

import math

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._data.batches import dense
from widemargin._data.linalg import left_singular, row_blocks, updated_root
from widemargin._native import core
from widemargin._solver.linear.crammer_singer.hessian import solve_newton
from widemargin._solver.linear.crammer_singer.objective import Problem
from widemargin._solver.newton_parts import line_search
from widemargin._support.arrays import Flags, Floats, Rows

_MOST_SHARPNESS = 1e6
_MOST_STEPS_AT_ONE_WIDTH = 100
_MOST_ROTATED_SIDE, _MOST_ROTATED_CELLS = 1000, 2**26


class Newton:
    _is_solved: bool  # the smoothed problem, well enough to move on
    _stiffness: Floats  # sharpness × costs

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._core = core()
        self._pool = self._core.ThreadPool(1)
        self._is_free = math.isinf(problem.scaling)
        self._X, self._axes = _design(problem)
        self._penalties = np.ones(self._X.shape[1])
        self._penalties[-1] = not self._is_free
        self._point = np.zeros((self._X.shape[1], problem.classes))
        self._scores = np.zeros((self._X.shape[0], problem.classes))
        self.duals = np.zeros_like(self._scores)
        # The first smoothed problem is close to one of least squares.
        size = problem.costs.mean() * batches.squares(problem.X).mean() + 1e-6
        self._sharpness = min(0.3, 10 / size)
        self._most_sharpness = _MOST_SHARPNESS / min(size, 1)
        self._smooth()

    def start_from(self, weights: Floats, intercepts: Floats, duals: Floats) -> None:
        """Go on from a point that is already near the optimum."""
        problem = self._problem
        if problem.scaling and not self._is_free:
            weights = np.vstack([weights, intercepts / problem.scaling])
        if self._axes is not None:
            weights = self._axes.T @ weights
        self._point = np.vstack([weights, intercepts]) if self._is_free else weights.copy()
        self._scores, self.duals = self._X @ self._point, duals
        self._sharpness = min(30 * self._sharpness, 10)
        self._smooth()

    def model(self) -> tuple[Floats, Floats]:
        """Return the weights and the intercepts."""
        problem, point = self._problem, self._point
        width, turned = problem.X.shape[1], len(point) - self._is_free
        if self._axes is not None:
            point = np.vstack([self._axes @ point[:turned], point[turned:]])
        unit = 1 if self._is_free else problem.scaling
        return point[:width].copy(), unit * point[width:].sum(axis=0)

    def step(self) -> Floats:
        """Advance, and return the scores."""
        if self._is_solved:
            self._sharpen()
        X, stiffness, ties = self._X, self._stiffness, self._ties()
        tied = np.flatnonzero(ties.sum(axis=1) > 1)
        descent = X.T @ self.duals - self._penalties[:, None] * self._point
        # A free intercept has no curvature of its own, and is lent a little.
        ridge = np.where(self._penalties > 0, 1, 1e-9 * stiffness.sum())
        direction = solve_newton(X[tied], ties[tied], stiffness[tied], ridge, descent)
        # What all classes share is of no use to any, and only rounding puts it there.
        direction -= direction.mean(axis=1, keepdims=True)
        promise = float(np.vdot(descent, direction))
        length = self._move(direction, X @ direction, promise) if promise > 0 else 0.0

        self._steps_here += 1
        moved = batches.squares(self.duals - self._anchor) @ (1 / stiffness)
        self._is_solved = bool(
            length == 0
            or promise <= 0.1 * moved
            or (length == 1 and np.array_equal(self._ties(), ties))
            or self._steps_here >= _MOST_STEPS_AT_ONE_WIDTH
        )
        return self._scores

    @property
    def is_advancing(self) -> bool:
        return self._sharpness < self._most_sharpness

    def _ties(self) -> Flags:
        """Return which duals are below their bounds: the classes that share a row's loss."""
        ties, own = self.duals < 0, self._problem.own
        ties[own] = self.duals[own] < self._problem.costs
        return ties

    def _sharpen(self) -> None:
        growth = 10 if self._steps_here <= 2 else 3 if self._steps_here <= 8 else 1.5
        self._sharpness = min(growth * self._sharpness, self._most_sharpness)
        self._smooth()

    def _smooth(self) -> None:
        self._anchor, self._steps_here, self._is_solved = self.duals, 0, False
        self._stiffness = self._sharpness * self._problem.costs
        losses = self._problem.losses(self._scores)
        # The wishes follow the steps from here on, and so keep more digits than the scores have.
        self._wishes = self._anchor - self._stiffness[:, None] * losses
        self.duals = self._project(self._wishes)

    def _project(self, wishes: Floats) -> Floats:
        problem, duals = self._problem, np.empty_like(wishes)
        self._core.project_class_duals(self._pool, problem.labels, problem.costs, duals, wishes)
        return duals

    def _move(self, direction: Floats, change: Floats, promise: float) -> float:
        """Go to about the least value along the direction, and return the share of it taken."""
        push = self._stiffness[:, None] * change
        curvature = np.vdot(direction, self._penalties[:, None] * direction)
        trial: dict[float, tuple[Floats, Floats]] = {}

        def slope(t: float) -> float:
            wishes = self._wishes - t * push
            duals = self._project(wishes)
            trial.clear()
            trial[t] = wishes, duals
            return float(t * curvature - promise - np.vdot(duals - self.duals, change))

        last = slope(1.0)
        length = 1.0 if last <= 0.1 * promise else line_search(slope, -promise, last)
        if length not in trial:
            slope(length)
        self._wishes, self.duals = trial[length]
        self._point += length * direction
        self._scores += length * change
        return length


def _design(problem: Problem) -> tuple[Rows, Floats | None]:
    """Return the columns with the intercept's, and the axes that they were turned onto, if any.

    Turning leaves the penalty as it is. On the principal axes, a large offset or a near copy of a
    column is a mere scale, which does the Newton equations no harm.
    """
    X, axes, is_free = problem.X, None, math.isinf(problem.scaling)
    if problem.scaling and not is_free:
        X = _with_constant(X, problem.scaling)
    cells = X.shape[0] * X.shape[1]
    is_worth_expanding = not sparse.issparse(X) or cells <= max(50 * X.nnz, 2**20)
    if min(X.shape) <= _MOST_ROTATED_SIDE and cells <= _MOST_ROTATED_CELLS and is_worth_expanding:
        X = dense(X)
        axes = _principal_axes(X)
        X = np.vstack([block @ axes for block in row_blocks(X, least=256)])
    return (_with_constant(X, 1.0) if is_free else X), axes


def _principal_axes(X: Floats) -> Floats:
    rows, width = X.shape
    short = X if rows < width else updated_root(np.zeros((width, width)), X)
    return left_singular(short.T.copy())[0]


def _with_constant(X: Rows, value: float) -> Rows:
    parts = [X, np.full((X.shape[0], 1), value)]
    if sparse.issparse(X):
        return sparse.csr_array(sparse.hstack(parts, format="csr"))
    return np.hstack(parts)
