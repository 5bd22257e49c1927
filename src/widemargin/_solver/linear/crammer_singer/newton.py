"""The way in to `native/linear/joint_newton.cpp`: its columns, its start and its model."""

import math

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._data.batches import dense
from widemargin._data.linalg import left_singular, row_blocks, updated_root
from widemargin._solver.linear.calls import design_of
from widemargin._solver.linear.crammer_singer.objective import Problem
from widemargin._support.arrays import Floats, Rows

# Past this many unknowns, no matrix is formed.
MOST_FACTORED = 3000
_MOST_SHARPNESS = 1e6
# Beside the penalty's, a curvature of this size leaves Newton's equations enough digits.
_HARMLESS_CURVATURE = 1e10
_MOST_ROTATED_SIDE, _MOST_ROTATED_CELLS = 1000, 2**26


class Newton:
    """`start` is the weights, the intercepts and the duals of a point near the optimum."""

    def __init__(
        self, problem: Problem, threads: int, start: tuple[Floats, Floats, Floats] | None
    ) -> None:
        self._problem = problem
        self._pool = _native.core().ThreadPool(threads)
        self._is_free = math.isinf(problem.scaling)
        # The first smoothed problem is close to one of least squares.
        size = problem.costs.mean() * batches.squares(problem.X).mean() + 1e-6
        sharpness, most_sharpness = min(0.3, 10 / size), _MOST_SHARPNESS / min(size, 1)
        X, self._axes = _design(problem, most_sharpness)
        # Each class's line ends with its intercept if that is free, and otherwise with a zero.
        self._point = np.zeros((problem.classes, X.shape[1] + 1))
        self.scores = np.zeros((X.shape[0], problem.classes))
        self.duals = np.zeros_like(self.scores)
        if start:
            self._start_from(*start)
            sharpness *= 30
        self._method = _native.core().JointNewton(
            self._pool,
            design_of(X, self._pool, np.zeros(X.shape[1])),
            problem.labels,
            problem.costs,
            self.duals,
            self._point,
            self.scores,
            sharpness,
            most_sharpness,
            self._is_free,
            MOST_FACTORED,
        )

    def _start_from(self, weights: Floats, intercepts: Floats, duals: Floats) -> None:
        if self._is_free:
            self._point[:, -1] = intercepts
        elif self._problem.scaling:
            weights = np.vstack([weights, intercepts / self._problem.scaling])
        self._point[:, :-1] = weights.T if self._axes is None else weights.T @ self._axes
        self.duals[:] = duals

    def advance(self, stopping: _native.LinearStopping, most_steps: int) -> None:
        self._method.advance(self._pool, stopping, most_steps)

    @property
    def is_advancing(self) -> bool:
        return self._method.is_advancing

    def model(self) -> tuple[Floats, Floats]:
        """Return the weights and the intercepts."""
        width, weights = self._problem.X.shape[1], self._point[:, :-1].T
        if self._axes is not None:
            weights = self._axes @ weights
        if self._is_free:
            return weights, self._point[:, -1]
        return weights[:width], self._problem.scaling * weights[width:].sum(axis=0)


def _design(problem: Problem, sharpness: float) -> tuple[Rows, Floats | None]:
    """Return the penalised columns, and the axes that they were turned onto, if any.

    Turning leaves the penalty as it is. On the principal axes, a large offset or a near copy of a
    column is a mere scale, which does the Newton equations no harm.
    """
    X, axes = problem.X, None
    if 0 < problem.scaling < math.inf:
        X = _with_constant(X, problem.scaling)
    is_harmless = sharpness * (problem.costs @ batches.squares(X)) < _HARMLESS_CURVATURE
    if is_harmless and X.shape[1] <= X.shape[0]:
        return X, None
    cells = X.shape[0] * X.shape[1]
    is_worth_expanding = not sparse.issparse(X) or cells <= max(50 * X.nnz, 2**20)
    if min(X.shape) <= _MOST_ROTATED_SIDE and cells <= _MOST_ROTATED_CELLS and is_worth_expanding:
        X = dense(X)
        axes = _principal_axes(X)
        X = np.vstack([block @ axes for block in row_blocks(X, least=256)])
    return X, axes


def _principal_axes(X: Floats) -> Floats:
    rows, width = X.shape
    short = X if rows < width else updated_root(np.zeros((width, width)), X)
    return left_singular(short.T.copy())[0]


def _with_constant(X: Rows, value: float) -> Rows:
    parts = [X, np.full((X.shape[0], 1), value)]
    if sparse.issparse(X):
        return sparse.csr_array(sparse.hstack(parts, format="csr"))
    return np.hstack(parts)
