"""The built-in kernels in standard operators."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._formats.onnx.graph import Value
from widemargin._formats.onnx.vectors import fold_differences, products, squares
from widemargin._kernels.base import BuiltIn, Called, Combination, Constant
from widemargin._kernels.distance import RBF, BSpline, Laplacian
from widemargin._kernels.features import FeatureMap, Linear, Spectrum
from widemargin._kernels.precomputed import Precomputed
from widemargin._kernels.products import Cosine, Polynomial, Sigmoid, Tanimoto, _unit_rows
from widemargin._support.arrays import Rows

# Past this value of gamma |z|², expanding |x - z|² into products loses over five digits.
_FAR = 1e5
_OBSTACLES: dict[type, str] = {
    Called: "its kernel is Python code, which ONNX cannot hold",
    FeatureMap: "its FeatureMap is Python code, which ONNX cannot hold. Map the rows first, and "
    "fit a linear kernel",
    Spectrum: "its Spectrum kernel counts substrings, which no ONNX operator does",
    Precomputed: "its kernel is precomputed, so it has no formula to export",
}


def require_expressible(kernel: BuiltIn) -> None:
    if isinstance(kernel, Combination):
        for part in kernel._parts():
            require_expressible(part)
    elif type(kernel) not in _FORMULAS:
        unknown = f"its {type(kernel).__name__} kernel has no form in ONNX"
        raise ValueError(_OBSTACLES.get(type(kernel), unknown))


def kernel_matrix(kernel: BuiltIn, X: Value, Z: Rows) -> Value:
    """Return k(x, z), (rows, vectors)."""
    if not isinstance(kernel, Combination):
        return _FORMULAS[type(kernel)](kernel, X, Z)
    first, second = (kernel_matrix(part, X, Z) for part in kernel._parts())
    return first + second if kernel._operator == "+" else first * second


def _constant(kernel: Constant, X: Value, Z: Rows) -> Value:
    return X.take([0], axis=1) * 0 + np.full(Z.shape[0], kernel.constant_value)


def _argument(kernel: Polynomial | Sigmoid, X: Value, Z: Rows) -> Value:
    # Inside the vectors, because ONNX Runtime rounds a product's factor to float32.
    return products(X, Z * float(kernel.gamma)) + np.full(Z.shape[0], kernel.coef0)


def _power(base: Value, degree: int) -> Value:
    if degree < 2:
        return base if degree else base * 0 + 1
    root = _power(base, degree // 2)
    return root * root * base if degree % 2 else root * root


def _gaussian(kernel: RBF, X: Value, Z: Rows) -> Value:
    gammas = np.asarray(kernel.gamma, np.float64)
    moved, origin = batches.centred(Z)
    weighted = moved @ sparse.diags_array(gammas) if gammas.ndim else moved * gammas
    lengths = np.asarray((weighted * moved).sum(axis=1)).ravel()
    if lengths.max() > _FAR:
        stretch = np.sqrt(gammas)
        if sparse.issparse(Z) and gammas.ndim:
            X.graph.require_room(8 * math.prod(Z.shape))
            Z = Z.toarray()
        distances = fold_differences(X, Z, lambda d: d * stretch, _sum_of_squares, "Add")
        return (-distances).op("Exp")
    if (origin != 0).sum():
        X = X - batches.dense(origin)
    own = (X * X * gammas).sum(1, keep=True)
    return (products(X, 2 * weighted) - lengths - own).at_most(0).op("Exp")


def _laplacian(kernel: Laplacian, X: Value, Z: Rows) -> Value:
    # From differences, because a square root would double the digits that products lose.
    if kernel.norm == 1:
        distances = fold_differences(X, Z, lambda d: d.op("Abs"), lambda d: d.sum(2), "Add")
    else:
        distances = fold_differences(X, Z, lambda d: d, _sum_of_squares, "Add").op("Sqrt")
    return (distances * -float(kernel.gamma)).op("Exp")


def _sum_of_squares(differences: Value) -> Value:
    return differences.op("ReduceSumSquare", [2], keepdims=0)


def _spline(kernel: BSpline, X: Value, Z: Rows) -> Value:
    degree = int(kernel.degree)
    reach = (degree + 1) // 2
    # Truncated powers, counted inward from the edge of the support.
    weights = {reach - k: (-1) ** k * math.comb(degree + 1, k) for k in range(reach)}
    peak = sum(weight * knot**degree for knot, weight in weights.items())

    def factor(differences: Value) -> Value:
        distance = differences.op("Abs") / float(kernel.width)
        first, *rest = (
            _power((knot - distance).at_least(0), degree) * (weight / peak)
            for knot, weight in weights.items()
        )
        return sum(rest, first)

    return fold_differences(X, Z, factor, lambda f: f.op("ReduceProd", [2], keepdims=0), "Mul")


def _cosine(kernel: Cosine, X: Value, Z: Rows) -> Value:
    tiny = np.finfo(np.float64).tiny
    # By the largest entry first, so that no square overflows or vanishes.
    X = X / X.op("Abs").op("ReduceMax", [1]).at_least(tiny)
    return products(X / squares(X).op("Sqrt").at_least(tiny), _unit_rows(Z))


def _tanimoto(kernel: Tanimoto, X: Value, Z: Rows) -> Value:
    shared = products(X, Z)
    union = squares(X) + batches.squares(Z) - shared
    return (shared / union).unless((union > 0).op("Not"), 1)


_FORMULAS: dict[type, Callable[[Any, Value, Rows], Value]] = {
    Constant: _constant,
    Linear: lambda kernel, X, Z: products(X, Z),
    Polynomial: lambda kernel, X, Z: _power(_argument(kernel, X, Z), int(kernel.degree)),
    Sigmoid: lambda kernel, X, Z: _argument(kernel, X, Z).op("Tanh"),
    RBF: _gaussian,
    Laplacian: _laplacian,
    BSpline: _spline,
    Cosine: _cosine,
    Tanimoto: _tanimoto,
}
