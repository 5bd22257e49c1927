"""A linear model's rows in the native core, and products with them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._support.arrays import Floats, Integers, Rows

_SAMPLE_ROWS = 63


@dataclass(frozen=True)
class Design:
    """The matrix A whose rows are (x - shifts, 1).

    Parameters for it are w and then b + w·shifts. One thread at a time may use a Design.
    """

    native: _native.Design
    shifts: Floats
    core: _native.Core
    pool: _native.ThreadPool

    @classmethod
    def of(cls, X: Rows, shifts: Floats, pool: _native.ThreadPool) -> "Design":
        core = _native.core()
        if not sparse.issparse(X):
            return cls(core.Design(pool, X, shifts), shifts, core, pool)
        columns, starts = (np.ascontiguousarray(a, np.int64) for a in (X.indices, X.indptr))
        native = core.Design(pool, np.ascontiguousarray(X.data), columns, starts, shifts)
        return cls(native, shifts, core, pool)

    @property
    def size(self) -> int:
        return self.native.size

    @property
    def width(self) -> int:
        return self.native.width

    @property
    def entries(self) -> int:
        return self.native.entries

    def on_threads(self, threads: int) -> "Design":
        return replace(self, pool=self.core.ThreadPool(threads))

    def take(self, rows: Integers) -> "Design":
        return replace(self, native=self.native.take(self.pool, rows.astype(np.int32)))

    def times(self, parameters: Floats) -> Floats:
        out = np.empty(self.size)
        self.native.times(self.pool, parameters, out)
        return out

    def transposed_times(self, factors: Floats, *, squared: bool = False) -> Floats:
        out = np.empty(self.width)
        self.native.transposed_times(self.pool, factors, squared, out)
        return out

    def squares(self) -> Floats:
        out = np.empty(self.size)
        self.native.squares(out)
        return out

    def blank_products(self) -> Floats:
        """Return a zero matrix for `add_outer_products`, whose lines are padded."""
        return np.zeros((self.width, self.native.stride))

    def add_outer_products(self, rows: Integers, factors: Floats, matrix: Floats) -> None:
        """Add Σ factors[k] aaᵀ over these rows a. Only the upper triangle is meaningful."""
        self.native.add_outer_products(self.pool, rows.astype(np.int32), factors, matrix)

    def row_products(self) -> Floats:
        """Return the product of every two rows, without their 1."""
        columns = replace(self, native=self.native.transposed(self.pool))
        matrix = columns.blank_products()
        columns.add_outer_products(np.arange(columns.size), np.ones(columns.size), matrix)
        upper = np.triu(matrix[: self.size, : self.size])
        return upper + np.triu(upper, 1).T


def medians(X: Rows) -> Floats:
    """Return shifts that keep products from cancelling, and that leave sparse columns alone."""
    sample = X[:: X.shape[0] // _SAMPLE_ROWS + 1]
    shifts, middle = np.zeros(X.shape[1]), sample.shape[0] // 2
    common: Any = slice(None)
    if sparse.issparse(X):
        common = np.flatnonzero(np.bincount(sample.indices) > middle)
        sample = sample[:, common].toarray()
    shifts[common] = np.sort(sample, axis=0)[middle]
    return shifts


def dot(a: Floats, b: Floats) -> float:
    """Not BLAS, whose result can depend on its number of threads."""
    return float(np.einsum("i,i->", a, b))
