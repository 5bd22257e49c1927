"""How the built-in kernels change with their continuous parameters.

A rule takes a kernel, two batches, their matrix K and a matrix W of the same shape. It returns the
gradient of Σ W ∘ K in the kernel's parameters, so no array has an axis for pairs and for features.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import interpolate, sparse

from widemargin._data import batches
from widemargin._kernels.base import Constant
from widemargin._kernels.distance import RBF, BSpline, Laplacian, _fold_differences
from widemargin._kernels.products import Polynomial, Sigmoid
from widemargin._support.arrays import Floats, Rows


def _constant(kernel: Constant, X: Any, Z: Any, K: Floats, W: Floats) -> Any:
    return [W.sum()]


def _exponential(kernel: Any, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
    if np.ndim(kernel.gamma):
        return -_weighted_squares(X, Z, W * K)
    # The distance is -log(K) / gamma. A gamma of zero is never moved.
    return [np.vdot(W * K, np.log(np.maximum(K, 1e-300))) / (kernel.gamma or 1)]


def _weighted_squares(X: Rows, Z: Rows, M: Floats) -> Floats:
    """Return Σᵢₖ Mᵢₖ (Xᵢⱼ - Zₖⱼ)² for each feature j."""
    X, origin = batches.centred(X)
    if not sparse.issparse(X):
        Z = Z - origin
        crossed = np.einsum("ij,ij->j", X, M @ Z)
    else:
        Z = batches.shifted(Z, origin)
        shared, crossed = np.intersect1d(X.indices, Z.indices), np.zeros(X.shape[1])
        for part in np.array_split(shared, len(shared) // 2048 + 1):
            crossed[part] = (X[:, part] * (M @ Z[:, part])).sum(axis=0)
    return M.sum(axis=1) @ (X * X) + M.sum(axis=0) @ (Z * Z) - 2 * crossed


def _polynomial(kernel: Polynomial, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
    products = batches.products(X, Z)
    lower = (kernel.gamma * products + kernel.coef0) ** max(kernel.degree - 1, 0)
    slopes = kernel.degree * lower * W
    return [np.vdot(slopes, products), slopes.sum()]


def _sigmoid(kernel: Sigmoid, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
    slopes = (1 - K * K) * W
    return [np.vdot(slopes, batches.products(X, Z)), slopes.sum()]


def _spline(kernel: BSpline, X: Rows, Z: Rows, K: Floats, W: Floats) -> Any:
    reach = (kernel.degree + 1) / 2
    spline = interpolate.BSpline.basis_element(np.arange(-reach, reach + 1))

    def elasticity(differences: Floats) -> Floats:
        at = -np.minimum(np.abs(differences) / kernel.width, reach)
        height = spline(at)
        return np.divide(-at * spline(at, 1), height, out=np.zeros_like(at), where=height > 0)

    return [np.vdot(W * K, _fold_differences(X, Z, np.add, elasticity)) / kernel.width]


class Rule(NamedTuple):
    names: tuple[str, ...]
    gradient: Callable[[Any, Any, Any, Floats, Floats], Any]


# Every other kernel has no continuous parameter, or is the user's code.
# Stored histories list their values in the order of these names, so an entry must never change.
RULES: dict[type, Rule] = {
    Constant: Rule(("constant_value",), _constant),
    RBF: Rule(("gamma",), _exponential),
    Laplacian: Rule(("gamma",), _exponential),
    Polynomial: Rule(("gamma", "coef0"), _polynomial),
    Sigmoid: Rule(("gamma", "coef0"), _sigmoid),
    BSpline: Rule(("width",), _spline),
}
