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
    """The result of `check_mercer`. In an ``if``, it counts as true if `ok` is.

    Attributes
    ----------
    ok : bool
        Whether the kernel matrix K is symmetric and positive semidefinite, to within rounding.
    symmetric : bool
        Whether K is symmetric.
    min_eigenvalue : float
        The smallest eigenvalue of the symmetric part of K.
    tolerance : float
        How far rounding could take an eigenvalue below zero, or K from its transpose.
    vector : ndarray of shape (n_samples,) or None
        If K is not positive semidefinite, a unit vector v with ``v @ K @ v < 0``.
    pair : tuple of two ints or None
        If K is not symmetric, two rows i and j with ``K[i, j] != K[j, i]``.

    Examples
    --------
    >>> from widemargin.kernels import Sigmoid, check_mercer
    >>> X = [[1], [2]]
    >>> found = check_mercer(Sigmoid(), X)
    >>> found.ok, found.symmetric, round(found.min_eigenvalue, 3)
    (False, True, -0.091)
    >>> print((found.vector @ Sigmoid()(X) @ found.vector).round(3))
    -0.091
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
    """Test whether a function is a valid kernel on some rows, by Mercer's condition.

    The condition is that the kernel matrix is symmetric and positive semidefinite. A sample of rows
    can show that a kernel breaks it, but cannot prove that it holds for all rows.

    Parameters
    ----------
    kernel : kernel object or callable
        The kernel to test.
    X : batch of rows
        From 1 to 5,000 rows, in any form that the kernel takes.

    Returns
    -------
    MercerCheck
        The verdict, with a counterexample if the kernel fails.

    Examples
    --------
    >>> from widemargin.kernels import RBF, Sigmoid, check_mercer
    >>> X = [[1], [2], [3]]
    >>> check_mercer(RBF(), X).ok, check_mercer(Sigmoid(), X).ok
    (True, False)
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
