"""`read_libsvm` and `write_libsvm`."""

import bz2
import gzip
import lzma
import os
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import libsvm_records as records
from widemargin._data.libsvm_blocks import Source, opened
from widemargin._data.libsvm_records import MOST_INDEX, Records
from widemargin._support.arrays import Floats
from widemargin._support.atomic import atomic_output

_COMPRESSORS: dict[str, Any] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": partial(bz2.open, mode="wb"),
    ".xz": partial(lzma.open, mode="wb"),
}


def read_libsvm(
    source: Source,
    n_features: int | None = None,
    *,
    zero_based: bool = False,
    query_id: bool = False,
) -> tuple[Any, ...]:
    """Read a data file in LIBSVM's format, which is also called the svmlight format.

    Each line has a label and then ``index:value`` items. Index 1 is column 0, whichever indices a
    file happens to use, so the columns of a training file and a test file agree. Comments, blank
    lines, ``qid`` items and unsorted indices are accepted.

    Parameters
    ----------
    source : str, path-like or open file
        The data file. It may be compressed with gzip, bzip2 or xz.
    n_features : int, default=None
        The number of columns. None means as many as the highest index needs. For a test file, pass
        the number of columns in the training data.
    zero_based : bool, default=False
        Whether index 0 is column 0, as in the files that scikit-learn writes by default.
    query_id : bool, default=False
        Whether to return each row's ``qid`` too.

    Returns
    -------
    X : scipy.sparse.csr_array of shape (n_samples, n_features)
        The rows.
    y : ndarray of shape (n_samples,)
        The labels, in float64. They are all NaN if no line has one.
    qid : ndarray of shape (n_samples,)
        The query IDs, which are returned only with `query_id`. A line that has none gets -1.

    Raises
    ------
    ValueError
        If a line is malformed, or has an index outside the columns. The message gives its number.

    Examples
    --------
    >>> from io import StringIO
    >>> from widemargin.io import read_libsvm
    >>> X, y = read_libsvm(StringIO("+1 1:0.5 3:2\\n-1 2:1\\n"))
    >>> X.toarray().tolist(), y.tolist()
    ([[0.5, 0.0, 2.0], [0.0, 1.0, 0.0]], [1.0, -1.0])
    """
    with opened(source) as blocks:
        found = records.read_all(blocks)
        if not len(found):
            raise ValueError("the file has no rows")
        X = columns_of(found, n_features, zero_based)
        y = found.leading[:, 0] if np.isnan(found.leading).all() else found.labels()
    return (X, y, found.queries) if query_id else (X, y)


def columns_of(found: Records, n_features: int | None, zero_based: bool) -> Any:
    first = first_index_of(zero_based)
    if first and found.uses_index_zero:
        raise ValueError(
            f"line {found.line_of(found.indices.argmin())} has index 0, but indices start at 1. "
            "If they start at 0, pass zero_based=True, for the training and the test file alike. "
            "For a precomputed kernel, column 0 then holds the rows' serial numbers"
        )
    if n_features is None:
        return found.matrix(first)
    if not (isinstance(n_features, Integral) and 0 < n_features <= MOST_INDEX + 1):
        raise ValueError(f"n_features must be from 1 to {MOST_INDEX + 1:,}, not {n_features!r}")
    if found.highest_index - first >= n_features:
        raise ValueError(
            f"line {found.line_of(found.indices.argmax())} has index {found.highest_index}, which "
            f"needs n_features={found.highest_index + 1 - first}, not {n_features}"
        )
    return found.matrix(first, int(n_features))


def write_libsvm(path: str | os.PathLike[str], X: Any, y: Any, *, zero_based: bool = False) -> None:
    """Write a data file in LIBSVM's format.

    Zeros are left out, and every other number has enough digits to be read back exactly. If writing
    fails, an existing file stays as it was.

    Parameters
    ----------
    path : str or path-like
        The file to write. A name that ends in ``.gz``, ``.bz2`` or ``.xz`` is compressed.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows.
    y : array-like of shape (n_samples,)
        The labels or targets, which must be numbers.
    zero_based : bool, default=False
        Whether column 0 gets index 0 instead of index 1.

    Examples
    --------
    >>> from pathlib import Path
    >>> from widemargin.io import write_libsvm
    >>> write_libsvm("tiny.txt", [[0.5, 0, 2], [0, 1, 0]], [1, -1])
    >>> print(Path("tiny.txt").read_text(), end="")
    1 1:0.5 3:2
    -1 2:1
    """
    # These import scikit-learn, which reading can do without.
    from widemargin._data.batches import numbers
    from widemargin._data.cluster.alignment import aligned

    if isinstance(X, str | os.PathLike) or not isinstance(path, str | os.PathLike):
        raise TypeError("the path comes first: write_libsvm(path, X, y)")
    X, y = aligned(X, y=y)
    first, rows = first_index_of(zero_based), numbers(X)
    labels = _checked_labels(y, rows.shape[0])
    compressor = _COMPRESSORS.get(Path(path).suffix, nullcontext)
    with atomic_output(Path(path)) as file, compressor(file) as packed:
        for text in lines_of(labels[:, None], rows, first):
            packed.write(text.replace(b" \n", b"\n"))


def lines_of(leading: Floats, rows: Any, first_index: int, style: str = "%r") -> Iterator[bytes]:
    """Yield blocks of lines: a line of `leading` in that style, and then a row's non-zeros."""
    places = np.arange(len(leading) + 1)
    items = rows.indptr if sparse.issparse(rows) else places * rows.shape[1]
    head = " ".join([style] * leading.shape[1])
    for part in records.stretches(items + places * leading.shape[1]):
        block = sparse.csr_array(rows[part], copy=True)
        block.eliminate_zeros()
        heads = (head % tuple(numbers) for numbers in leading[part].tolist())
        indices = block.indices.astype(np.int64) + first_index
        yield records.written(heads, block.indptr, indices, block.data)


def first_index_of(zero_based: bool) -> int:
    if zero_based not in (False, True):
        raise ValueError(
            f"zero_based must be True or False, not {zero_based!r}: a guess could differ between "
            "the training and the test file, and shift their columns"
        )
    return 0 if zero_based else 1


def _checked_labels(y: Any, count: int) -> Floats:
    given = np.asarray(y)
    if given.shape not in ((count,), (count, 1)):
        raise ValueError(f"y has shape {given.shape}, but X has {count} rows")
    given = np.array(given.tolist()) if given.dtype == object else given
    if given.dtype.kind not in "biuf":
        raise ValueError("LIBSVM's labels are numbers, and y is not: number its classes first")
    labels = given.astype(np.float64).ravel()
    if not np.isfinite(labels).all():
        raise ValueError(f"y is not finite in row {np.isfinite(labels).argmin()}")
    if given.dtype.kind in "iu" and (np.abs(labels) >= 2**53).any():
        raise ValueError("LIBSVM's labels are float64, which cannot tell integers from 2**53 apart")
    return labels
