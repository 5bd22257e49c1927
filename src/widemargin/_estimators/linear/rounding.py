"""How a linear model's values respond to rounding its rows to float32.

The model keeps no rows, so a fit measures this for the exports that follow.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from widemargin._support.arrays import Floats, Rows

_LEAST_ROWS, _MOST_ROWS = 32, 1024
_MOST_PRODUCTS = 2**22


class Rounding(NamedTuple):
    """Each has an entry for each output."""

    spreads: Floats  # of the values
    shares: Floats  # the most that a value moves, over the spread plus its distance from the median

    @classmethod
    def of(cls, X: Rows, weights: Floats, intercepts: Floats) -> Self:
        """Measure on a sample of X. `weights` is (outputs, features)."""
        affordable = _MOST_PRODUCTS * X.shape[0] // max(X.size * len(weights), 1)
        count = min(max(affordable, _LEAST_ROWS), _MOST_ROWS)
        X = X[:: -(-X.shape[0] // count)]
        errors = X.copy()
        cells = errors.data if sparse.issparse(X) else errors
        with np.errstate(all="ignore"):
            cells -= cells.astype(np.float32)
            values = _times(X, weights) + intercepts
            distances = np.abs(values - _quantile(values, 0.5))
            spreads = spreads_of(values)
            moves = np.abs(_times(errors, weights))
            # If all rows have one value, only its size is left to compare with.
            sizes = np.where(spreads > 0, spreads + distances, np.abs(values))
            shares = np.where(moves == 0, 0, moves / sizes).max(axis=0)
        # NaN comes from a number that is too large for float32.
        return cls(spreads, np.fmin(shares, 1))


def spreads_of(values: Floats) -> Floats:
    """Return each column's mean distance from its median, unless a few far rows inflate that."""
    mean, usual = np.abs(values - _quantile(values, 0.5)).mean(axis=0), _quantile(abs(values), 0.75)
    return np.where(usual > 0, np.minimum(mean, 10 * usual), mean)


def _quantile(values: Floats, share: float) -> Floats:
    """NumPy's takes as long as a small fit."""
    place = int(share * len(values))
    return np.partition(values, place, axis=0)[place]


def _times(X: Rows, weights: Floats) -> Floats:
    """Not BLAS, whose result can depend on its number of threads."""
    if not sparse.issparse(X):
        return np.einsum("ij,kj->ik", X, weights)
    return np.column_stack([X @ line for line in weights])
