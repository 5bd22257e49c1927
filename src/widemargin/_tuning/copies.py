"""Which copies of a row a fold must keep together."""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin._arrays import Integers
from widemargin._estimators.duplicates import duplicate_groups
from widemargin._kernels import batches
from widemargin._kernels.base import BuiltIn

# Rows that take at most so many values, this often each, may be categories.
_FEW_VALUES, _MANY_COPIES = 100, 4
# Fewer distinct rows differ in every column by chance.
_FEWEST_MEASURED = 10


def first_copies(kernel: BuiltIn, X: Any, rows: Integers, classes: Integers) -> Integers:
    """Return, for each of `rows`, the place among them of the first that it is a copy of.

    A row stands for itself where its copies are the only way to learn it: among categories, which
    new rows will repeat, and in a class that has no other rows.
    """
    _, firsts, codes = np.unique(
        duplicate_groups(kernel, X, rows), return_index=True, return_inverse=True
    )
    places = np.arange(len(rows))
    is_few = len(firsts) <= min(_FEW_VALUES, len(rows) / _MANY_COPIES)
    if is_few and not _are_measurements(X, rows[firsts]):
        return places
    distinct = np.bincount(np.unique(classes * len(firsts) + codes) // len(firsts))
    return np.where(distinct[classes] > 1, firsts[codes], places)


def _are_measurements(X: Any, distinct: Integers) -> bool:
    """Whether several columns each tell most rows apart, as no column of categories does."""
    cells = batches.take(X, distinct)
    if sparse.issparse(cells):
        cells = batches.without_empty_columns(cells)[0].toarray()
    has_numbers = isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf"
    if not has_numbers or len(distinct) < _FEWEST_MEASURED:
        return False
    values = 1 + np.count_nonzero(np.diff(np.sort(cells, axis=0), axis=0), axis=0)
    return int(np.count_nonzero(2 * values > len(distinct))) > 1
