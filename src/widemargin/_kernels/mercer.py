"""Testing Mercer's condition on a sample."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._data import linalg as _linalg
from widemargin._kernels.base import understood
from widemargin._support.arrays import Floats

INDEFINITE = "the kernel is not positive semidefinite on X"
USE_MERCER = (
    "Use a kernel that is, such as 'rbf'; widemargin.kernels.check_mercer shows where one fails"
)
MOST_ROWS = 5000


@dataclass(frozen=True, eq=False)
class MercerCheck:
    """What `check_mercer` found. It is true if `ok` is.

    Attributes
    ----------
    ok : bool
        Whether the sample fails to refute the kernel.
    symmetric : bool
    min_eigenvalue : float
        Of the symmetric part of the Gram matrix K.
    tolerance : float
        How far rounding could take an eigenvalue below zero, or K from its transpose.
    vector : ndarray of shape (n_samples,) or None
        A unit vector v with ``v @ K @ v < 0``, if there is one.
    pair : tuple of two ints or None
        Rows i and j with ``K[i, j] != K[j, i]``, if there are any.
    """

    __module__ = "widemargin.kernels"

    ok: bool
    symmetric: bool
    min_eigenvalue: float
    tolerance: float
    vector: Floats | None = field(repr=False)
    pair: tuple[int, int] | None

    def __bool__(self) -> bool:
        return self.ok


def check_mercer(kernel: Any, X: Any) -> MercerCheck:
    """Test whether a kernel is symmetric and positive semidefinite on the rows of X.

    A sample can refute Mercer's condition, but never prove it.

    Parameters
    ----------
    kernel : kernel or callable
    X : batch of at most 5,000 rows

    Returns
    -------
    MercerCheck
    """
    checked = understood(kernel)
    checked._validate()
    X = checked._check(X)
    rows = batches.count(X)
    if not 0 < rows <= MOST_ROWS:
        raise ValueError(f"check_mercer takes 1 to {MOST_ROWS:,} rows, not {rows:,}: pass a sample")
    with np.errstate(over="ignore", invalid="ignore"):
        K = checked._evaluate(X, X)
    if not np.isfinite(K).all():
        raise ValueError(f"the kernel {kernel!r} overflows on X: scale the features")

    eigenvalues, eigenvectors = _linalg.eigh((K + K.T) / 2)
    entry_error = 1e-6 if batches.looks_like_float32(K) else 1e-11
    tolerance = float(entry_error * np.sqrt(rows) * np.abs(K).max())
    tolerance += float(4e-16 * rows * np.abs(eigenvalues).max())
    mismatch = np.abs(K - K.T)
    symmetric, semidefinite = mismatch.max() <= tolerance, eigenvalues[0] >= -tolerance
    i, j = np.unravel_index(mismatch.argmax(), mismatch.shape)
    return MercerCheck(
        ok=bool(symmetric and semidefinite),
        symmetric=bool(symmetric),
        min_eigenvalue=float(eigenvalues[0]),
        tolerance=tolerance,
        vector=None if semidefinite else eigenvectors[:, 0].copy(),
        pair=None if symmetric else (int(i), int(j)),
    )
