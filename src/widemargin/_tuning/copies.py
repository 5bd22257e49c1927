"""Finding the rows that are copies of each other."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._arrays import Integers, Rows
from widemargin._kernels import batches
from widemargin._solver.engines.devices import CardRows

# Rows that take at most so many values, this often each, may be categories.
_FEW_VALUES, _MANY_COPIES = 100, 4
# Fewer distinct rows differ in every column by chance.
_FEWEST_MEASURED = 10
_ROWS_AT_A_TIME = 1024


def fingerprints(X: Any, rows: Integers) -> Integers:
    """Return numbers that look random, and are equal for equal rows, be they dense or sparse."""
    digests = (blake2b(content, digest_size=8).digest() for content in _contents(X, rows))
    return np.frombuffer(b"".join(digests), "<i8")


def first_copies(X: Any, rows: Integers, classes: Integers) -> Integers:
    """Return, for each of `rows`, the place among them of the first that it is a copy of.

    A row stands for itself where its copies are the only way to learn it: among categories, which
    new rows will repeat, and in a class that has no other rows.
    """
    _, firsts, codes = np.unique(fingerprints(X, rows), return_index=True, return_inverse=True)
    places = np.arange(len(rows))
    is_few = len(firsts) <= min(_FEW_VALUES, len(rows) / _MANY_COPIES)
    if is_few and not _are_measurements(X, rows[firsts]):
        return places
    distinct = np.bincount(np.unique(classes * len(firsts) + codes) // len(firsts))
    return np.where(distinct[classes] > 1, firsts[codes], places)


def _are_measurements(X: Any, distinct: Integers) -> bool:
    """Whether several columns each tell most rows apart, as no column of categories does."""
    if not _has_numbers(X) or len(distinct) < _FEWEST_MEASURED:
        return False
    cells = batches.without_empty_columns(_as_sparse(X, distinct))[0].toarray()
    values = 1 + np.count_nonzero(np.diff(np.sort(cells, axis=0), axis=0), axis=0)
    return int(np.count_nonzero(2 * values > len(distinct))) > 1


def _contents(X: Any, rows: Integers) -> Iterator[bytes]:
    if not _has_numbers(X):
        objects = batches.take(X, rows) if isinstance(X, list) else rows.tolist()
        # Objects other than strings need not define equality, so each counts as distinct.
        yield from (ascii(r if isinstance(r, str) else at).encode() for at, r in enumerate(objects))
        return
    for first in range(0, len(rows), _ROWS_AT_A_TIME):
        part = _as_sparse(X, rows[first : first + _ROWS_AT_A_TIME])
        cells = np.column_stack([part.indices, part.data]).astype("<f8")
        yield from (row.tobytes() for row in np.split(cells, part.indptr[1:-1]))


def _has_numbers(X: Any) -> bool:
    if isinstance(X, np.ndarray):
        return X.ndim > 1 and X.dtype.kind in "biuf"
    return sparse.issparse(X) or isinstance(X, CardRows)


def _as_sparse(X: Any, rows: Integers) -> Rows:
    part = batches.take(X, rows)
    part = sparse.csr_array(part if part.ndim == 2 else part.reshape(len(rows), -1), dtype=float)
    part.eliminate_zeros()
    return part
