"""Coordinates for a few points' images in the feature space, and how far to trust them."""

import math
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit, Linear
from widemargin._kernels.precomputed import matrix_on
from widemargin._kernels.products import Polynomial
from widemargin._support.arrays import Floats

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
_MOST_MONOMIALS = 2000


@dataclass(frozen=True)
class Images:
    coordinates: Floats  # (points, at most as many axes)
    noise: float  # what rounding could add to a distance between hulls, or take from it


def to_scale(kernel: BuiltIn, X: Any, distance: float) -> Images:
    """Return images at their true distances. The noise is that of a length near `distance`."""
    features = _features(kernel, X)
    if features is None:
        axes, squares, error = _spectrum(kernel, X)
        return Images(axes * np.sqrt(squares), 2 * error / distance)
    moved = features - features[0]
    # The rows themselves are exact, but features that were computed from them are not.
    size = np.abs(moved if isinstance(kernel, Linear) else features).max(axis=0)
    axes, lengths, _ = np.linalg.svd(moved, full_matrices=False)
    return Images(axes * lengths, 16 * DOUBLE * math.hypot(*size))


def evened(kernel: BuiltIn, X: Any, precision: float) -> Images:
    """Return images stretched to the same extent in all directions that exceed rounding.

    Which labellings have a hyperplane is the same after any invertible affine map.
    """
    if _has_few_monomials(kernel, X) and min(kernel.coef0, kernel.gamma, kernel.degree) > 0:
        # Such a kernel spans all polynomials of its degree, wherever the origin and whatever the
        # units, and the monomials of centred points are far less alike.
        X = _unit_columns(batches.dense(X))
        X = X - X.mean(axis=0)
        extents = np.ptp(X, axis=0)
        varies = extents > 4 * precision
        if not varies.any():
            return Images(X[:, :0], math.inf)
        precision /= extents[varies].min(initial=1)
        kernel, X = Polynomial(kernel.degree), _unit_columns(X * varies)
    features = _features(kernel, X)
    if features is None:
        axes, extents, error = _spectrum(kernel, X)
        coincide = error == 0
    else:
        features = _unit_columns(features)
        error = 2 * precision * math.sqrt(features.size) * max(getattr(kernel, "degree", 1), 1)
        moved = features - features[0]
        axes, extents, _ = np.linalg.svd(moved - moved.mean(axis=0), full_matrices=False)
        error += 4 * DOUBLE * extents.max(initial=0)
        coincide = not moved.any()
    real = extents > error
    if not (real.any() or coincide):
        # Nothing is left to show that rounding is small beside the figure.
        return Images(axes[:, real], math.inf)
    return Images(axes[:, real], float(2 * error / extents[real].min(initial=np.inf)))


def used_columns(X: Any) -> Floats:
    """Return a few rows as an array, however wide a sparse matrix they come from."""
    return batches.dense(batches.without_empty_columns(X)[0] if sparse.issparse(X) else X)


def _features(kernel: BuiltIn, X: Any) -> Floats | None:
    """Return explicit features if there are any: they show twice the digits that products do."""
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(kernel, Explicit):
            return used_columns(kernel._features(X))
        return _finite(kernel.feature_map(X)) if _has_few_monomials(kernel, X) else None


def _has_few_monomials(kernel: BuiltIn, X: Any) -> TypeGuard[Polynomial]:
    if not isinstance(kernel, Polynomial) or kernel.coef0 < 0 or kernel.degree > 100:
        return False
    return math.comb(X.shape[1] + kernel.degree, kernel.degree) <= _MOST_MONOMIALS


def _spectrum(kernel: BuiltIn, X: Any) -> tuple[Floats, Floats, float]:
    """Return the centred Gram matrix's eigenvectors and eigenvalues, and the latter's error."""
    with np.errstate(over="ignore", invalid="ignore"):
        K = _finite(matrix_on(kernel, X, np.arange(batches.count(X))))
        # Entries that all fit float32 were most likely computed in it, unless they are counts.
        is_single = (K.astype(np.float32) == K).all() and (K * 1024 % 1).any()
    error = 4 * len(K) * (SINGLE if is_single else DOUBLE) * np.abs(K).max()
    asymmetry = np.abs(K - K.T).max()
    K = K - K.mean(axis=0)
    squares, axes = np.linalg.eigh(K - K.mean(axis=1)[:, None])
    flaw = max(-squares[0], asymmetry)
    if flaw > 1000 * error:
        raise ValueError(
            "the kernel is not symmetric and positive semidefinite on these points, so they have "
            "no images for a hyperplane to separate: see check_mercer"
        )
    return axes, np.maximum(squares, 0), float(max(error, 4 * flaw))


def _unit_columns(matrix: Floats) -> Floats:
    sizes = np.abs(matrix).max(axis=0)
    return matrix / np.where(sizes > 0, sizes, 1)


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ValueError("the kernel overflows on these points: scale them")
    return values
