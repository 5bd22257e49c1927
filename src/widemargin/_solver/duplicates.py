"""Finding the training rows that are copies of one another."""

from collections.abc import Iterator
from hashlib import blake2b
from numbers import Number
from typing import Any
from uuid import uuid4

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._data.cluster.rows import ShardedRows
from widemargin._data.tensors import on_host
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed
from widemargin._support.arrays import Floats, Integers

_CELLS_AT_A_TIME = 2**18
# How far rounding may part two copies' kernel values, as a share of the range of those values.
_ROUNDING = 1e-9


def duplicate_groups(kernel: BuiltIn, X: Any, rows: Integers) -> Integers:
    """Return a number for each of these rows of X, which is the same just for copies."""
    if isinstance(kernel, Precomputed):
        keys = _first_equal_rows(X)
    elif isinstance(X, ShardedRows):
        keys = X.for_each_row(_digests)
    else:
        keys = _digests(X)
    return np.unique(keys[rows], return_inverse=True)[1]


def _blocks(X: Any) -> Iterator[tuple[int, Any]]:
    """Yield the rows a few at a time, each block after the number of its first."""
    shape = (batches.count(X), 64) if sparse.issparse(X) or not hasattr(X, "shape") else X.shape
    step = max(_CELLS_AT_A_TIME // max(int(np.prod(shape[1:])), 1), 1)
    for start in range(0, shape[0], step):
        yield start, batches.take(X, np.arange(start, min(start + step, shape[0])))


def _first_equal_rows(K: Any) -> Integers:
    """Return the first row of a kernel matrix that equals each, but for rounding."""
    diagonal: Floats = np.concatenate([block.diagonal(at).copy() for at, block in _blocks(K)])
    firsts = np.arange(len(diagonal))
    for start, block in _blocks(K):
        end, allowed = start + len(block), _ROUNDING * np.ptp(block, axis=1, keepdims=True)
        distances = diagonal[start:end, None] + diagonal[:end] - 2 * block[:, :end]
        nearest = (np.abs(distances) <= allowed).argmax(axis=1)
        # Under an indefinite kernel, rows at no distance from each other can still differ.
        later = np.flatnonzero(nearest < firsts[start:end])
        is_equal = (np.abs(K[nearest[later]] - block[later]) <= allowed[later]).all(axis=1)
        firsts[start + later[is_equal]] = nearest[later[is_equal]]
    return firsts


def _digests(X: Any) -> Any:
    """Return 16 bytes for each row, which can stand for it on another machine too."""
    salt = uuid4().hex
    contents = (content for _, block in _blocks(X) for content in _contents(block, salt))
    return np.array([blake2b(content, digest_size=16).digest() for content in contents], "S16")


def _contents(block: Any, salt: str) -> Iterator[bytes]:
    if sparse.issparse(block):
        block.eliminate_zeros()
        parts = map(slice, block.indptr[:-1], block.indptr[1:])
        columns = block.indices.astype(np.int64)
        return (columns[part].tobytes() + block.data[part].tobytes() for part in parts)
    block = block.to_numpy() if hasattr(block, "to_numpy") else on_host(block)
    if isinstance(block, np.ndarray) and block.dtype.kind in "biuf":
        return (row.tobytes() for row in block + 0)  # which turns -0.0 into 0.0
    return (_as_text(row, salt).encode() for row in block)


def _as_text(value: Any, salt: str) -> str:
    """Spell out plain data. Any other object is a copy only of itself."""
    value = on_host(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | bytes | Number):
        return repr(value)
    if isinstance(value, list | tuple):
        return f"[{','.join(_as_text(item, salt) for item in value)}]"
    if isinstance(value, set | frozenset | dict):
        items = value.items() if isinstance(value, dict) else value
        return f"{{{','.join(sorted(_as_text(item, salt) for item in items))}}}"
    return f"{salt}{id(value)}"
