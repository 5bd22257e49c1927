"""Whether equal rows are copies, or separate observations of discrete data.

Their counts cannot tell, since resampling repeats rows just as chance does. But chance repeats rows
only if the columns allow few combinations, and then a good share of those occur.
"""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed, matrix_on
from widemargin._support.arrays import Floats, Integers

_LEAST_MEAN_REPEATS = 2
_LEAST_SHARE_OF_COMBINATIONS = 1 / 3
# A lone column with more values is taken for a measurement.
_MOST_LEVELS = 20
_MOST_CELLS = 2**22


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
