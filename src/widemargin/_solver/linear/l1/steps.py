"""The Newton step of the L1 problem: a lasso on a working set of columns."""

import math

import numpy as np
from scipy import linalg, sparse

from widemargin._data.linalg import gram, updated_root
from widemargin._native import core
from widemargin._solver.linear.columns import centred, column_squares, scaled_rows
from widemargin._support.arrays import Floats, Integers, Rows

# Past this many columns in a working set, no matrix is formed.
_MOST_PIVOTED = 3000
# Multiplications below which the surest method costs nothing to speak of.
_CHEAP = 2e6
# Shares of each column's norm that keep a root regular: what its method cannot resolve anyway.
_QR_RIDGE, _CHOLESKY_RIDGE = 1e-13, 1e-6


class Design:
    """The columns that the classes' problems share. The last is the intercept's, if any."""

    def __init__(self, X: Rows, costs: Floats, scaling: float) -> None:
        self.features, self.scaling = X.shape[1], scaling
        self.centre = np.zeros(self.features)
        if math.isinf(scaling):
            X, self.centre = centred(X, costs)
        self.is_sparse = sparse.issparse(X)
        self.penalties = np.ones(self.features)
        if scaling:
            self.penalties = np.append(self.penalties, 1 / scaling)
            parts = [X, np.ones((X.shape[0], 1))]
            X = sparse.hstack(parts, format="csr") if self.is_sparse else np.hstack(parts)
        self.rows = sparse.csr_array(X) if self.is_sparse else X
        self.columns = self.rows.tocsc() if self.is_sparse else X
        shares = costs / costs.sum()
        squares, means = column_squares(self.rows, shares), self.rows.T @ shares
        self.norms = np.sqrt(squares)
        # Products of such columns lose what tells them apart.
        self.has_offsets = (squares - means**2 < 1e-5 * squares).sum() > 1

    def correlations(self, duals: Floats) -> Floats:
        """Return Xᵀβ."""
        support = np.flatnonzero(duals)
        if 4 * len(support) < len(duals):
            return self.rows[support].T @ duals[support]
        return self.rows.T @ duals


class Stepper:
    """Takes coordinate steps while those are cheaper than exact ones, and then exact ones."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._core = core()
        self._pool = self._core.ThreadPool(1)
        self._sweeps_pay = design.is_sparse
        self.is_careful = design.has_offsets

    def step(
        self, chosen: Integers, weights: Floats, gradient: Floats, curvatures: Floats, tol: float
    ) -> tuple[Floats, Floats]:
        """Return the change in the chosen weights, of which the free ones come first, and in f."""
        design, size = self._design, len(chosen)
        step, curved = np.zeros(size), np.flatnonzero(curvatures)
        penalties = design.penalties[chosen]
        lasso = (self._pool, gradient, penalties, weights, step)
        part = design.columns[:, chosen] if design.is_sparse else None
        can_pivot, is_done = size <= _MOST_PIVOTED, False
        is_cheap = (len(curved) + size) * size**2 < _CHEAP
        if not can_pivot or (self._sweeps_pay and not is_cheap):
            columns = sparse.csc_array(design.rows[:, chosen]) if part is None else part
            # About what the exact step would cost.
            work = 20 * columns.nnz + columns.nnz**2 / len(curvatures) + size**3 / 10
            is_done = self._sweeps_pay = self._core.sweep_lasso(
                *lasso,
                columns.data,
                columns.indices.astype(np.int64, copy=False),
                columns.indptr.astype(np.int64, copy=False),
                curvatures,
                tol,
                min(work, 3e8),
            )
        if can_pivot and not is_done:
            rows = design.rows[curved].take(chosen, 1) if part is None else part.tocsr()[curved]
            rows = scaled_rows(rows, np.sqrt(curvatures[curved]))
            norms = design.norms[chosen] * math.sqrt(curvatures.sum() or 1)
            root = _root(rows, np.where(norms > 0, norms, 1), self.is_careful or is_cheap)
            free = np.count_nonzero((weights != 0) | (penalties == 0))
            self._core.pivot_lasso(*lasso, root, free, min(10 * size + 50, 10**9 // size**2))
        if part is not None:
            return step, part @ step
        whole = np.zeros(len(design.penalties))
        whole[chosen] = step
        return step, design.rows @ whole


def _root(rows: Rows, norms: Floats, is_careful: bool) -> Floats:
    """Return an upper triangular R with RᵀR = rowsᵀrows, but for a ridge."""
    if not is_careful:
        matrix = gram(rows)
        matrix.flat[:: len(norms) + 1] += (_CHOLESKY_RIDGE * norms) ** 2
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return np.ascontiguousarray(factor.T)
    return np.ascontiguousarray(updated_root(np.diag(_QR_RIDGE * norms), rows))
