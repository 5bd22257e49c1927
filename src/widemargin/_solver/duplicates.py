"""Finding equal rows, and whether they are copies or separate observations of discrete data.

Their counts cannot tell, since resampling repeats rows just as chance does. But chance repeats rows
only if the columns allow few combinations, and then a good share of those occur.
"""

from collections.abc import Iterator
from hashlib import blake2b
from numbers import Number
from typing import Any
from uuid import uuid4

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._data.tensors import on_host
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed, matrix_on
from widemargin._support.arrays import Floats, Integers

_CELLS_AT_A_TIME = 2**18
# How far rounding may part two copies' kernel values, as a share of the range of those values.
_ROUNDING = 1e-9
_LEAST_MEAN_REPEATS = 2
_LEAST_SHARE_OF_COMBINATIONS = 1 / 3
# A lone column with more values is taken for a measurement.
_MOST_LEVELS = 20
_MOST_CELLS = 2**22
# Under so many distinct rows cannot fill the folds, and with so many copies each are not meant to.
_FEWEST_DISTINCT, _MANY_COPIES = 10, 4


def duplicate_groups(kernel: BuiltIn, X: Any, rows: Integers) -> Integers:
    """Return a number for each of these rows of X, which is the same just for copies."""
    if isinstance(kernel, Precomputed):
        keys = _first_equal_rows(X)
    elif _is_native(X):
        core = _native.core()
        return core.first_copies(core.ThreadPool(1), rows, *batches.native_parts(X)).astype(np.intp)
    else:
        keys = batches.for_each_row(X, _digests)
    return np.unique(keys[rows], return_inverse=True)[1]


def _is_native(X: Any) -> bool:
    is_csr = sparse.issparse(X) and X.format == "csr" and X.has_canonical_format
    return (is_csr or type(X) is np.ndarray) and X.ndim == 2 and X.dtype == np.float64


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


def is_discrete(kernel: BuiltIn, X: Any, distinct: Integers, count: int) -> bool:
    """Whether new rows will mostly equal these `distinct` rows of X, which occur `count` times."""
    if count < _LEAST_MEAN_REPEATS * len(distinct):
        return False
    if isinstance(kernel, Precomputed):
        return len(distinct) ** 2 <= _MOST_CELLS and _is_lattice(matrix_on(kernel, X, distinct))
    cells = _cells(X, distinct)
    if cells is None:
        return False
    return _is_one_category(cells) or _share_of_combinations(cells) >= _LEAST_SHARE_OF_COMBINATIONS


def _cells(X: Any, rows: Integers) -> Floats | None:
    """Return the columns that vary, unless they are too many or are not numbers."""
    first = batches.take(X, rows[:1])
    if len(getattr(first, "shape", ())) != 2:
        return None
    if len(rows) * (first.nnz if sparse.issparse(first) else first.shape[1]) > _MOST_CELLS:
        return None
    cells = batches.take(X, rows)
    if sparse.issparse(cells):
        (cells,) = batches.without_empty_columns(cells)
        if len(rows) * cells.shape[1] > _MOST_CELLS:
            return None
    cells = np.asarray(batches.dense(cells))
    return cells[:, (cells != cells[0]).any(axis=0)] if cells.dtype.kind in "biuf" else None


def _is_lattice(K: Floats) -> bool:
    """Whether rows mostly have several neighbours at the least distance that there is."""
    squares = (K.diagonal()[:, None] + K.diagonal() - 2 * K)[~np.eye(len(K), dtype=bool)]
    is_least = np.isclose(squares, squares.min(initial=np.inf), rtol=1e-6, atol=0)
    # A narrow kernel puts nearly all rows at one distance, however they lie.
    return bool(2 * len(K) <= is_least.sum() < len(squares) / 2)


def _is_one_category(cells: Floats) -> bool:
    """Whether they are one variable, as a column of few values or one-hot encoded."""
    if cells.shape[1] <= 1:
        return len(cells) <= _MOST_LEVELS
    ordered = np.sort(cells, axis=0)
    is_unusual = cells != ordered[len(cells) // 2]
    return bool(is_unusual.sum(axis=0).max() == is_unusual.sum(axis=1).max() == 1)


def _share_of_combinations(cells: Floats) -> float:
    """Cut the rows in two. Return how many pairings of the parts occur, at the best cut."""
    heads, tails = _distinct_heads(cells), _distinct_heads(cells[:, ::-1])[::-1]
    # So many pairings occur in any data.
    least = np.maximum(heads, tails)
    return float(((len(cells) - least) / (heads * tails - least)).max(initial=0))


def _distinct_heads(cells: Floats) -> Integers:
    """Count the distinct rows of the first column, the first two, and so on to all but one."""
    ordered = cells[np.lexsort(cells.T[::-1])]
    parting = (ordered[1:] != ordered[:-1]).argmax(axis=1)
    return 1 + np.bincount(parting, minlength=cells.shape[1]).cumsum()[:-1]


def first_copies(kernel: BuiltIn, X: Any, rows: Integers, classes: Integers) -> Integers:
    """Return, for each of `rows`, the place among them of the first that it is a copy of.

    A row stands for itself where its copies are the only way to learn it: in discrete data, which
    new rows will repeat, and in a class that has no other rows.
    """
    _, firsts, codes = np.unique(
        duplicate_groups(kernel, X, rows), return_index=True, return_inverse=True
    )
    places = np.arange(len(rows))
    is_few = len(firsts) < _FEWEST_DISTINCT and len(rows) >= _MANY_COPIES * len(firsts)
    if is_few or is_discrete(kernel, X, rows[firsts], len(rows)):
        return places
    distinct = np.bincount(np.unique(classes * len(firsts) + codes) // len(firsts))
    return np.where(distinct[classes] > 1, firsts[codes], places)
