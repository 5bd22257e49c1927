"""The spread of all the cells of sharded rows, measured where they lie."""

from functools import partial

import numpy as np
from scipy import sparse

from widemargin._data.cluster.rows import ShardedRows
from widemargin._support.arrays import Floats, Rows

_CELLS_AT_A_TIME = 2**18


def variance(X: ShardedRows, shares: Floats) -> float:
    """Return the variance of all cells, with each row counted by its share."""

    def moment(origin: float, power: int) -> float:
        return sum(X.map(partial(_moment, origin, power), shares))

    # The mean is measured from one of the cells, so that constant data gives exactly zero.
    origin = float(X[np.flatnonzero(shares)[:1]][0, 0])
    return moment(origin + moment(origin, 1), 2)


def extremes(X: ShardedRows, weights: Floats) -> Floats:
    """Return each shard's least and greatest cell, among the rows that have weight."""
    return np.concatenate(X.map(_extremes, weights))


def _moment(origin: float, power: int, rows: Rows, shares: Floats) -> float:
    kept, width, total = np.flatnonzero(shares), rows.shape[1], 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for part in np.array_split(kept, rows.size // _CELLS_AT_A_TIME + 1):
            cells = rows[part]
            if sparse.issparse(cells):
                cells.data = (cells.data - origin) ** power
                zeros = width - np.diff(cells.indptr)
                sums = cells.sum(axis=1) + zeros * np.float64(-origin) ** power
            else:
                sums = ((cells - origin) ** power).sum(axis=1)
            total += float((sums * shares[part]).sum())
    return total / width


def _extremes(rows: Rows, weights: Floats) -> list[float]:
    counted = rows[np.flatnonzero(weights)]
    return [counted.min(), counted.max()] if counted.shape[0] else []
