"""The kernel whose values the caller brings."""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import ASSUMED, BuiltIn, Definiteness
from widemargin._support.arrays import Floats, Integers, Rows

# Leaves room for a matrix that was computed in float32.
SYMMETRY_TOLERANCE = 1e-4


class Precomputed(BuiltIn):
    """A row holds its values against all training rows, and a model's vector is just a position."""

    def _evaluate(self, X: Floats, Z: Integers) -> Floats:
        return X[:, Z]

    def _definiteness(self) -> Definiteness:
        return ASSUMED


def vectors_of(kernel: BuiltIn, X: Any, rows: Any) -> Any:
    """Return what a model keeps of these training rows, to evaluate the kernel against."""
    return rows if isinstance(kernel, Precomputed) else batches.take(X, rows)


def matrix_on(kernel: BuiltIn, X: Any, rows: Integers) -> Floats:
    """Return the kernel matrix of some training rows."""
    return kernel._evaluate(batches.take(X, rows), vectors_of(kernel, X, rows))


def require_symmetric(K: Floats, rows: Integers) -> None:
    """Check the matrix that a kernel gave for these training rows."""
    mismatch = np.abs(K - K.T)
    if mismatch.max() > SYMMETRY_TOLERANCE * np.abs(K).max():
        i, j = np.unravel_index(mismatch.argmax(), K.shape)
        raise ValueError(
            f"the kernel is not symmetric: on rows {rows[i]} and {rows[j]} it gives "
            f"{K[i, j]:.6g} one way and {K[j, i]:.6g} the other"
        )


def require_dense(X: Any) -> None:
    if sparse.issparse(X):
        raise TypeError("Sparse precomputed kernels are not supported: pass X.toarray()")


def require_gram_matrix(K: Rows) -> None:
    require_dense(K)
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix, but its shape is {K.shape}")
    allowed = SYMMETRY_TOLERANCE * (np.abs(K.diagonal()).max() or np.abs(K[0]).max())
    side = 256
    for top in range(0, len(K), side):
        for left in range(0, top + 1, side):
            rows, columns = slice(top, top + side), slice(left, left + side)
            mismatch = np.abs(K[rows, columns] - K[columns, rows].T)
            if mismatch.max() > allowed:
                i, j = np.add(np.unravel_index(mismatch.argmax(), mismatch.shape), (top, left))
                raise ValueError(
                    f"the precomputed kernel is not symmetric: X[{i}, {j}] is {K[i, j]:.6g} but "
                    f"X[{j}, {i}] is {K[j, i]:.6g}. If it is meant to be, pass (X + X.T) / 2"
                )
