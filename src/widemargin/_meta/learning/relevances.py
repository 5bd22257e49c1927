"""How much a model's decision values depend on each feature."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin._engines.sums import KernelSums
from widemargin._support.arrays import Floats, Integers, Rows

# Rows are sampled until they give about so many changed rows, within these limits.
_CHANGED_ROWS, _LEAST_ROWS, _MOST_ROWS = 20_000, 32, 400
_CELLS_AT_A_TIME = 2**21


class Relevances(NamedTuple):
    """Features that are not listed have none. Sparse rows may have billions."""

    features: Integers
    shares: Floats

    def of_all(self, width: int) -> Floats:
        return np.bincount(self.features, self.shares, width).astype(np.float64)


def relevances(model: KernelSums, X: Rows, weights: Floats, threads: int) -> Relevances:
    """Return shares of the squared change in the model's values when one feature is replaced.

    The new value comes from another row, so this estimates Sobol's total indices. Only cells that
    differ cost anything, which keeps wide sparse rows affordable.
    """
    cells = max(X.nnz if sparse.issparse(X) else np.count_nonzero(X), 1) / X.shape[0]
    count = int(np.clip(_CHANGED_ROWS / cells, _LEAST_ROWS, _MOST_ROWS))
    # RandomState's stream never changes.
    draws = np.random.RandomState(0).choice(len(weights), (2, count), p=weights / weights.sum())
    rows = X[draws[0]]
    changes = sparse.coo_array(X[draws[1]] - rows)
    outputs = len(model(rows[:1], threads)[0])
    stored = cells if sparse.issparse(X) else X.shape[1]
    step = max(int(_CELLS_AT_A_TIME // max(outputs, stored)), 1)
    squares = np.zeros(changes.nnz)
    for first in range(0, changes.nnz, step):
        part = slice(first, first + step)
        lines, columns, amounts = changes.row[part], changes.col[part], changes.data[part]
        shape = (len(lines), X.shape[1])
        moves: Any = sparse.csr_array((amounts, columns, np.arange(len(lines) + 1)), shape)
        distinct, place = np.unique(lines, return_inverse=True)
        before = model(rows[distinct], threads)[0][:, place]
        after = model(rows[lines] + moves, threads)[0]
        squares[part] = ((after - before) ** 2).sum(axis=0)
    features, places = np.unique(changes.col.astype(np.int64), return_inverse=True)
    return Relevances(features, np.bincount(places, squares) / (squares.sum() or 1.0))
