"""Kernels that are functions of the difference between two rows."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import scipy  # its slower modules load on first use
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import (
    DEFINITE,
    SEMIDEFINITE,
    BuiltIn,
    Definiteness,
    is_number,
    is_whole,
)
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Floats, Rows

# Past this value of gamma |x|², expanding |x - z|² into products loses over four digits.
_FAR = 1e4
# Higher degrees are all but Gaussian, and their formula cancels away its own digits.
_MOST_SPLINE_DEGREE = 15


class RBF(BuiltIn, public=True):
    """The Gaussian kernel, k(x, z) = exp(-Σⱼ gammaⱼ (xⱼ - zⱼ)²).

    Parameters
    ----------
    gamma : float or sequence of floats, default=1
        One for all features, or one for each. A larger gamma gives a finer boundary, and zero
        switches a feature off.
    """

    def __init__(self, gamma: float | Sequence[float] | Floats = 1) -> None:
        self.gamma = gamma

    def __repr__(self) -> str:
        # NumPy would shorten the gammas, and the text could not be pasted back.
        given: Any = self.gamma
        if isinstance(given, list) or getattr(given, "ndim", 0) == 1:
            gammas = [g.tolist() if hasattr(g, "tolist") else g for g in given]
            return f"{type(self).__name__}(gamma={gammas})"
        return super().__repr__()

    def _validate(self) -> None:
        gammas = np.asarray(self.gamma, dtype=object)
        holds = gammas.ndim <= 1 and all(is_number(g) and g >= 0 for g in gammas.flat)
        self._require("gamma", holds, "a finite number, zero or more, or one for each feature")

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        (leaf,) = self._plan(Z)
        assert isinstance(leaf, Leaf)
        return np.exp(-leaf.gamma * squared_distances(leaf.embed(X), leaf.embed(Z), leaf.gamma))

    def _plan(self, reference: Rows) -> Plan:
        gammas = np.asarray(self.gamma, dtype=np.float64)
        if gammas.ndim == 0:
            return [Leaf("gaussian", float(gammas))]
        if len(gammas) != reference.shape[1]:
            raise ValueError(
                f"RBF has {len(gammas)} values of gamma, but X has {reference.shape[1]} features"
            )
        # Centred first, because stretching would round away what a large offset leaves.
        centre = None if sparse.issparse(reference) else batches.centre(reference)
        return [Leaf("gaussian", embed=partial(_stretched, centre=centre, by=np.sqrt(gammas)))]

    def _definiteness(self) -> Definiteness:
        least = self.gamma if isinstance(self.gamma, float) else np.min(self.gamma, initial=1)
        return DEFINITE if least > 0 else SEMIDEFINITE


class Laplacian(BuiltIn, public=True):
    """k(x, z) = exp(-gamma |x - z|).

    Parameters
    ----------
    gamma : float, default=1
    norm : {2, 1}, default=2
        The Euclidean distance, or the Manhattan distance as in scikit-learn's
        ``laplacian_kernel``.
    """

    def __init__(self, gamma: float = 1, norm: int = 2) -> None:
        self.gamma = gamma
        self.norm = norm

    def _validate(self) -> None:
        holds = is_number(self.gamma) and self.gamma >= 0
        self._require("gamma", holds, "a finite number, zero or more")
        self._require("norm", is_number(self.norm) and self.norm in (1, 2), "1 or 2")

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        if not (sparse.issparse(X) or sparse.issparse(Z)):
            distances = scipy.spatial.distance.cdist(
                X, Z, "euclidean" if self.norm == 2 else "cityblock"
            )
        else:
            powers = _fold_differences(X, Z, np.add, lambda d: np.abs(d) ** self.norm)
            distances = powers ** (1 / self.norm)
        return np.exp(-self.gamma * distances)

    def _plan(self, reference: Rows) -> Plan:
        return [Leaf("laplacian", float(self.gamma), degree=int(self.norm))]

    def _definiteness(self) -> Definiteness:
        return DEFINITE if self.gamma > 0 else SEMIDEFINITE


class BSpline(BuiltIn, public=True):
    """k(x, z) = Πⱼ B((xⱼ - zⱼ) / width) / B(0), where B is the centred B-spline.

    It is zero once any feature differs by ``width * (degree + 1) / 2``.

    Parameters
    ----------
    degree : int, default=3
        Odd, from 1 to 15. Even degrees are not positive semidefinite.
    width : float, default=1
    """

    def __init__(self, degree: int = 3, width: float = 1) -> None:
        self.degree = degree
        self.width = width

    def _validate(self) -> None:
        holds = (
            is_whole(self.degree) and self.degree % 2 == 1 and self.degree <= _MOST_SPLINE_DEGREE
        )
        self._require("degree", holds, f"an odd number from 1 to {_MOST_SPLINE_DEGREE}")
        holds = is_number(self.width) and self.width > 1e-300
        self._require("width", holds, "a finite number above zero")

    def _evaluate(self, X: Rows, Z: Rows) -> Floats:
        reach = (self.degree + 1) / 2
        spline = scipy.interpolate.BSpline.basis_element(np.arange(-reach, reach + 1))

        def factor(differences: Floats) -> Floats:
            distance = np.abs(differences) / self.width
            return spline(-np.minimum(distance, reach)) / spline(0)

        return _fold_differences(X, Z, np.multiply, factor)

    def _plan(self, reference: Rows) -> Plan:
        return [Leaf("spline", 1 / float(self.width), degree=int(self.degree))]

    def _definiteness(self) -> Definiteness:
        return DEFINITE


def _stretched(X: Rows, centre: Floats | None, by: Floats) -> Rows:
    if centre is not None:
        return (batches.dense(X) - centre) * by
    if not sparse.issparse(X):
        return X * by
    return sparse.csr_array((X.data * by[X.indices], X.indices, X.indptr), shape=X.shape)


def squared_distances(X: Rows, Z: Rows, gamma: float) -> Floats:
    if sparse.issparse(X) or sparse.issparse(Z):
        if gamma * batches.squares(Z).max(initial=0) > _FAR:
            return _fold_differences(X, Z, np.add, np.square)
    else:
        centre = batches.centre(Z)
        if gamma * batches.squares(Z - centre).max(initial=0) > _FAR:
            return scipy.spatial.distance.cdist(X, Z, "sqeuclidean")
        X, Z = X - centre, Z - centre
    distances = batches.products(X, -2 * Z)
    distances += batches.squares(X)[:, None]
    distances += batches.squares(Z)
    return np.maximum(distances, 0, out=distances)


def _fold_differences(X: Rows, Z: Rows, fold: Any, term: Callable[[Floats], Floats]) -> Floats:
    """Fold term(xⱼ - zⱼ) over the features j, where term(0) is the fold's identity."""
    result = np.full((X.shape[0], Z.shape[0]), float(fold.identity))
    if not (sparse.issparse(X) or sparse.issparse(Z)):
        for x, z in zip(X.T, Z.T, strict=True):
            fold(result, term(x[:, None] - z), out=result)
        return result
    X, Z = batches.without_empty_columns(sparse.csr_array(X), sparse.csr_array(Z))
    for j in range(Z.shape[0]):
        differences = X - Z[np.full(X.shape[0], j)]
        filled = np.flatnonzero(np.diff(differences.indptr))
        result[filled, j] = fold.reduceat(term(differences.data), differences.indptr[filled])
    return result
