"""How much a model's decision values depend on each feature."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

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


def relevances(
    values: Callable[[Rows], Floats], X: Rows, weights: Floats, columns: Integers | None = None
) -> Relevances:
    """Return shares of the squared change in a model's values when one feature is replaced.

    The new value comes from another row, so this estimates Sobol's total indices. Only cells that
    differ cost anything, which keeps wide sparse rows affordable. If `columns` says which
    column each feature comes from, whole columns are replaced, and the shares are theirs.
    """
    cells = max(X.nnz if sparse.issparse(X) else np.count_nonzero(X), 1) / X.shape[0]
    count = int(np.clip(_CHANGED_ROWS / cells, _LEAST_ROWS, _MOST_ROWS))
    # RandomState's stream never changes.
    draws = np.random.RandomState(0).choice(len(weights), (2, count), p=weights / weights.sum())
    rows = X[draws[0]]
    changes = sparse.coo_array(X[draws[1]] - rows)
    owners = changes.col.astype(np.int64) if columns is None else columns[changes.col]
    # A trial is a row with one column replaced.
    keys, trial = np.unique(
        owners + changes.row.astype(np.int64) * (owners.max(initial=0) + 1), return_inverse=True
    )
    lines, owners = np.divmod(keys, owners.max(initial=0) + 1)
    moves: Any = sparse.csr_array((changes.data, (trial, changes.col)), (len(keys), X.shape[1]))
    stored = cells if sparse.issparse(X) else X.shape[1]
    step = max(int(_CELLS_AT_A_TIME // max(len(values(rows[:1])), stored)), 1)
    squares = np.zeros(len(keys))
    for first in range(0, len(keys), step):
        part = slice(first, first + step)
        distinct, place = np.unique(lines[part], return_inverse=True)
        before, after = values(rows[distinct])[:, place], values(rows[lines[part]] + moves[part])
        squares[part] = ((after - before) ** 2).sum(axis=0)
    features, places = np.unique(owners, return_inverse=True)
    return Relevances(features, np.bincount(places, squares) / (squares.sum() or 1.0))
