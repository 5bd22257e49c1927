"""The kernel whose values the caller brings."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._kernels.base import ASSUMED, BuiltIn, Definiteness
from widemargin._support.arrays import Floats, Integers, Rows

# Leaves room for a matrix that was computed in float32.
SYMMETRY_TOLERANCE = 1e-4


class Precomputed(BuiltIn):
    """A row holds its values against all training rows, and a model's vector is just a position."""

    # The greatest |K[i, j] - K[j, i]| of the training matrix, once that has been measured.
    asymmetry = math.inf

    @classmethod
    def symmetric(cls) -> "Precomputed":
        kernel = cls()
        kernel.asymmetry = 0.0
        return kernel

    def _evaluate(self, X: Floats, Z: Integers) -> Floats:
        return X[:, Z]

    def _definiteness(self) -> Definiteness:
        return ASSUMED


def vectors_of(kernel: BuiltIn, X: Any, rows: Any) -> Any:
    """Return what a model keeps of these training rows, to evaluate the kernel against."""
    return rows if isinstance(kernel, Precomputed) else batches.take(X, rows)


def matrix_on(kernel: BuiltIn, X: Any, rows: Integers) -> Floats:
    """Return the kernel matrix of some training rows."""
    if isinstance(kernel, Precomputed) and type(X) is np.ndarray:
        return X.ravel().take(len(X[0]) * rows.astype(np.intp)[:, None] + rows)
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


def require_square(K: Rows) -> None:
    require_dense(K)
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"Precomputed matrix must be a square matrix, but its shape is {K.shape}")


def kernel_of(K: Rows, threads: int = 1) -> Precomputed:
    """Return the kernel of a finite training matrix, which must be square and symmetric."""
    require_square(K)
    kernel, core = Precomputed(), _native.core()
    kernel.asymmetry = core.asymmetry(core.ThreadPool(threads), K)
    allowed = SYMMETRY_TOLERANCE * (np.abs(K.diagonal()).max() or np.abs(K[0]).max())
    if kernel.asymmetry > allowed:
        i = next(i for i, line in enumerate(K) if np.abs(line - K[:, i]).max() > allowed)
        j = np.abs(K[i] - K[:, i]).argmax()
        raise ValueError(
            f"the precomputed kernel is not symmetric: X[{i}, {j}] is {K[i, j]:.6g} but "
            f"X[{j}, {i}] is {K[j, i]:.6g}. If it is meant to be, pass (X + X.T) / 2"
        )
    return kernel
