"""The graph's rows set against a model's fixed vectors, dense or sparse."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._formats.onnx.graph import Value
from widemargin._support.arrays import Floats, Rows

# Gathering an entry costs about as much as this many entries of a dense product.
_GATHERING_COST = 32
# Up to this size a dense matrix is kept, however empty.
_SMALL_CELLS = 2**18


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


def fold_differences(
    X: Value, Z: Rows, term: Callable[[Value], Value], fold: Callable[[Value], Value], join: str
) -> Value:
    """Fold term(xⱼ - zⱼ) over the last axis, where term(0) changes nothing.

    `join` is the operator that combines two such folds.
    """
    rest = None
    if sparse.issparse(Z) and 0 < len(used := np.unique(Z.indices)) < Z.shape[1]:
        is_unused = np.ones(Z.shape[1])
        is_unused[used] = 0
        rest = fold(term((X * is_unused).widened(1)))
        X, Z = X.take(used, axis=1), batches.without_empty_columns(Z)[0]
    X.graph.holds(Z.shape[0] * Z.shape[1])
    result = fold(term(X.widened(1) - _dense(X, Z)))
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
