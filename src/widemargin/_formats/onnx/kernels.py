"""The built-in kernels in standard operators, against a model's dense or sparse vectors."""

from collections.abc import Callable
from typing import cast

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._formats.onnx.graph import Value
from widemargin._kernels.base import BuiltIn, Called, Combination, Constant
from widemargin._kernels.distance import RBF, VANISHED, Radial
from widemargin._kernels.features import FeatureMap, Linear, Spectrum
from widemargin._kernels.per_feature import columns_of
from widemargin._kernels.plan import Leaf, only_leaf
from widemargin._kernels.precomputed import Precomputed
from widemargin._kernels.products import Cosine, _unit_rows
from widemargin._support.arrays import Floats, Rows

# Past this value of gamma |z|², expanding |x - z|² into products loses over five digits.
_FAR = 1e5
_OBSTACLES: dict[type, str] = {
    Called: "its kernel is Python code, which ONNX cannot hold",
    FeatureMap: "its FeatureMap is Python code, which ONNX cannot hold. Map the rows first, and "
    "fit a linear kernel",
    Spectrum: "its Spectrum kernel counts substrings, which no ONNX operator does",
    Precomputed: "its kernel is precomputed, so it has no formula to export",
}
# Gathering an entry costs about as much as this many entries of a dense product.
_GATHERING_COST = 32
# Up to this size a dense matrix is kept, however empty.
_SMALL_CELLS = 2**18


def require_expressible(kernel: BuiltIn) -> None:
    if isinstance(kernel, Combination):
        for part in kernel._parts():
            require_expressible(part)
    elif type(kernel) in _OBSTACLES:
        raise ValueError(_OBSTACLES[type(kernel)])


def kernel_matrix(kernel: BuiltIn, X: Value, Z: Rows) -> Value:
    """Return k(x, z), (rows, vectors)."""
    match kernel:
        case Combination():
            first, second = (kernel_matrix(part, X, Z) for part in kernel._parts())
            return first + second if kernel._operator == "+" else first * second
        case Constant():
            return X.take([0], axis=1) * 0 + np.full(Z.shape[0], kernel.constant_value)
        # The plans of these three embed the rows by Python code.
        case Linear():
            return products(X, Z)
        case Cosine():
            return _cosine(X, Z)
        case RBF():
            return _gaussian(kernel, X, Z)
        case Radial():
            t = _scaled_distances(kernel, X, Z)
            return cast(Value, kernel._profile(t, (-t).op("Exp")))
    leaf = only_leaf(kernel._plan(Z))
    match None if leaf.embeds else leaf.kind:
        case "polynomial":
            return _power(_argument(leaf, X, Z), leaf.degree)
        case "sigmoid":
            return _argument(leaf, X, Z).op("Tanh")
        case "spline":
            return _spline(leaf, X, Z)
        case "tanimoto":
            return _tanimoto(X, Z)
    raise ValueError(f"its {type(kernel).__name__} kernel has no form in ONNX")


def _argument(leaf: Leaf, X: Value, Z: Rows) -> Value:
    # Inside the vectors, because ONNX Runtime rounds a product's factor to float32.
    return products(X, Z * leaf.gamma) + np.full(Z.shape[0], leaf.coef0)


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
            Z = _dense(X, Z)
        return (-fold_differences(X, Z, lambda d: _sum_of_squares(d * stretch))).op("Exp")
    if (origin != 0).sum():
        X = X - batches.dense(origin)
    own = (X * X * gammas).sum(1, keep=True)
    return (products(X, 2 * weighted) - lengths - own).at_most(0).op("Exp")


def _scaled_distances(kernel: Radial, X: Value, Z: Rows) -> Value:
    leaf, gammas = only_leaf(kernel._plan(Z)), np.asarray(kernel.gamma, np.float64)
    if gammas.ndim:
        used = np.flatnonzero(gammas) if gammas.any() else np.arange(1)
        Z = _dense(X, columns_of(Z, used))
        centre = batches.centre(Z)
        X, Z = (X.take(used, axis=1) - centre) * gammas[used], (Z - centre) * gammas[used]
    # From differences, because a square root would double the digits that products lose.
    if leaf.degree == 1:
        distances = fold_differences(X, Z, lambda d: d.op("Abs").sum(2))
    else:
        distances = fold_differences(X, Z, _sum_of_squares).op("Sqrt")
    return (distances * leaf.gamma).at_most(VANISHED)


def _sum_of_squares(differences: Value) -> Value:
    return differences.op("ReduceSumSquare", [2], keepdims=0)


def _spline(leaf: Leaf, X: Value, Z: Rows) -> Value:
    def product(differences: Value) -> Value:
        distance = differences.op("Abs") * leaf.gamma
        first, *rest = (
            _power((knot - distance).at_least(0), leaf.degree) * weight
            for knot, weight in reversed(leaf.spline_weights().items())
        )
        return sum(rest, first).op("ReduceProd", [2], keepdims=0)

    return fold_differences(X, Z, product, "Mul")


def _cosine(X: Value, Z: Rows) -> Value:
    tiny = np.finfo(np.float64).tiny
    # By the largest entry first, so that no square overflows or vanishes.
    X = X / X.op("Abs").op("ReduceMax", [1]).at_least(tiny)
    return products(X / squares(X).op("Sqrt").at_least(tiny), _unit_rows(Z))


def _tanimoto(X: Value, Z: Rows) -> Value:
    shared = products(X, Z)
    union = squares(X) + batches.squares(Z) - shared
    return (shared / union).unless((union > 0).op("Not"), 1)


def products(X: Value, Z: Rows) -> Value:
    """Return ``X @ Z.T``."""
    X.graph.holds(max(Z.shape))
    if sparse.issparse(Z) and Z.shape[0] * Z.shape[1] > _SMALL_CELLS and Z.nnz:
        Z = sparse.csr_array(Z)
        used = np.unique(Z.indices)
        if _GATHERING_COST * Z.nnz < Z.shape[0] * len(used):
            return _gathered_products(X, Z)
        if len(used) < Z.shape[1]:
            X, Z = X.take(used, axis=1), batches.without_empty_columns(Z)[0]
    return X @ _dense(X, Z).T


def squares(X: Value) -> Value:
    """Return each row's squared length, (rows, 1)."""
    return X.op("ReduceSumSquare", [1])


def fold_differences(X: Value, Z: Rows, fold: Callable[[Value], Value], join: str = "Add") -> Value:
    """Return fold(x - z), which folds the last axis, and to which zeros make no difference.

    `join` is the operator that combines two such folds.
    """
    rest = None
    if sparse.issparse(Z) and 0 < len(used := np.unique(Z.indices)) < Z.shape[1]:
        is_unused = np.ones(Z.shape[1])
        is_unused[used] = 0
        rest = fold((X * is_unused).widened(1))
        X, Z = X.take(used, axis=1), batches.without_empty_columns(Z)[0]
    X.graph.holds(Z.shape[0] * Z.shape[1])
    result = fold(X.widened(1) - _dense(X, Z))
    return result if rest is None else result.op(join, rest)


def _dense(X: Value, Z: Rows) -> Floats:
    if sparse.issparse(Z):
        X.graph.require_room(8 * Z.shape[0] * Z.shape[1])
    return np.asarray(batches.dense(Z), np.float64)


def _gathered_products(X: Value, Z: sparse.csr_array) -> Value:
    """ONNX has no sparse product. Vectors of like length are padded to one, and read from X."""
    lengths = np.diff(Z.indptr)
    bands = np.ceil(2 * np.log2(np.maximum(lengths, 1)))
    parts = []
    for band in np.unique(bands):
        members = np.flatnonzero(bands == band)
        offsets = np.arange(max(lengths[members].max(), 1))
        is_filled = offsets < lengths[members, None]
        entries = np.where(is_filled, Z.indptr[members, None] + offsets, 0)
        X.graph.holds(entries.size)
        cells = X.take(Z.indices[entries].astype(np.int32), axis=1)
        parts.append((cells * np.where(is_filled, Z.data[entries], 0)).sum(2))
    return X.graph.joined(parts, 1).take(np.argsort(bands, kind="stable").argsort(), axis=1)
