"""Batches of rows, and the questions that every kind of them answers.

The entrance (`_estimators/kernel_input.py`) turns whatever the user has into a float64 array, a CSR
matrix, a sequence of objects, or `RemoteRows`. The first three stay bare, so that a small call pays
for no wrapper. Later steps call `count`, `take`, `select`, `as_given`, `for_each_row`, `variance`
and `is_constant`, and need not know which kind they have.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._support.arrays import Floats, Integers, Rows

ARRAY_CHECKS: dict[str, Any] = {"accept_sparse": "csr", "dtype": np.float64, "order": "C"}

_MOST_INDICES = 2**31 - 2
_FEW_PRODUCTS = 2**20
# From this many times their spread, values lose digits that matter in their products.
_FAR = 64
_GOLDEN = 0.6180339887


class RemoteRows:
    """Rows that stay on a GPU or on a cluster's workers. Indexing copies just those rows here."""

    @property
    def shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    def __getitem__(self, rows: Any) -> Any:
        raise NotImplementedError

    def select(self, rows: Integers | slice) -> Any:
        return self[rows]

    def as_given(self, rows: Integers) -> Any:
        return self[rows]

    def for_each_row(self, function: Callable[[Any], Any]) -> Any:
        return function(self)

    def moment(self, origin: float, power: int, shares: Floats) -> float:
        """Return the mean of (cell - origin) ** power, with each row counted by its share."""
        raise NotImplementedError

    def extremes(self, weights: Floats) -> Any:
        """Return cells that include the least and the greatest of the rows that have weight."""
        return self[np.flatnonzero(weights)]


def count(batch: Any) -> int:
    return batch.shape[0] if hasattr(batch, "shape") else len(batch)


def shape_of(X: Any) -> tuple[int, ...]:
    return tuple(X.shape) if has_columns(X) else (count(X),)


def has_columns(X: Any) -> bool:
    return len(getattr(X, "shape", ())) == 2


def has_few_products(X: Any, others: int) -> bool:
    """Whether X's kernel values against so many rows would not repay starting a thread."""
    # A callable's rows may be in any container, whose `size` need not be a count.
    size = getattr(X, "size", None)
    return isinstance(size, int) and others * size <= _FEW_PRODUCTS


def take(batch: Any, rows: Integers | slice) -> Any:
    """Return these rows, in this process's memory."""
    # Faster than indexing, unless `take` would first copy the whole array into C order.
    if type(batch) is np.ndarray and batch.flags.c_contiguous and isinstance(rows, np.ndarray):
        return batch.take(rows, axis=0) if rows.dtype.kind == "i" else batch[rows]
    if hasattr(batch, "iloc"):
        return batch.iloc[rows]
    if isinstance(batch, list) and not isinstance(rows, slice):
        return [batch[row] for row in rows.tolist()]
    return batch[rows]


def select(batch: Any, rows: Integers | slice) -> Any:
    """Like `take`, but rows on a GPU stay there."""
    return batch.select(rows) if isinstance(batch, RemoteRows) else take(batch, rows)


def as_given(batch: Any, rows: Integers) -> Any:
    """Like `select`, in a form for the user's own code: a tensor's rows are a tensor."""
    return batch.as_given(rows) if isinstance(batch, RemoteRows) else take(batch, rows)


def for_each_row(batch: Any, function: Callable[[Any], Any]) -> Any:
    """Return `function(batch)`, an array with an entry for each row, computed where they lie."""
    return batch.for_each_row(function) if isinstance(batch, RemoteRows) else function(batch)


def variance(X: Rows, shares: Floats) -> float:
    """Return the variance of all cells, as if each row were repeated in proportion to its share."""
    # The mean is measured from one of the cells, so that constant data gives exactly zero.
    width = X.shape[1]
    if isinstance(X, RemoteRows):
        origin = float(X[np.flatnonzero(shares)[:1]][0, 0])
        return X.moment(origin + X.moment(origin, 1, shares), 2, shares)
    if sparse.issparse(X):
        cell_shares = shares.repeat(np.diff(X.indptr)) / width
        values = np.where(cell_shares > 0, X.data, 0)
        zeros = (shares * (width - np.diff(X.indptr))).sum() / width
        origin = values[cell_shares.argmax()] if zeros == 0 else 0
        mean = origin + (cell_shares * (values - origin)).sum()
        return float((cell_shares * (values - mean) ** 2).sum() + zeros * mean**2)
    core = _native.core()
    return core.variance(core.ThreadPool(1), X, shares)


def native_parts(X: Rows) -> tuple[Any, ...]:
    """Return the arguments in which the core takes these rows: an array, or CSR's three."""
    if not sparse.issparse(X):
        return (X,)
    columns, starts = (np.ascontiguousarray(part, np.int64) for part in (X.indices, X.indptr))
    return np.ascontiguousarray(X.data), columns, starts


class Columns(NamedTuple):
    """A summary of each column, in no order. Sparse rows leave out those that are empty."""

    numbers: Integers
    non_zeros: Integers
    means: Floats
    deviations: Floats
    ranges: Floats

    @classmethod
    def of(cls, X: Rows, rows: Integers) -> "Columns":
        if type(X) is not np.ndarray:
            X, rows = X[rows], np.arange(len(rows))
        return cls(*_native.core().summarise_columns(rows, *native_parts(X)))


def spread_out(rows: Integers, most: int) -> Integers:
    """Return at most so many of the rows, at even steps."""
    return rows[np.arange(0, most * len(rows), len(rows)) // most] if len(rows) > most else rows


def scattered(total: int, most: int, weights: Floats | None = None) -> Integers:
    """Return at most so many row numbers, one from each equal stretch of the rows or their weight.

    Even steps could fall in time with a table's own rhythm, so the golden ratio offsets them.
    """
    if total <= most and (weights is None or not np.ptp(weights)):
        return np.arange(total)
    places = np.arange(most)
    shares = (places + (0.5 + places * _GOLDEN) % 1) / most
    if weights is None:
        return (shares * total).astype(np.intp)
    return np.searchsorted(weights.cumsum(), shares * weights.sum())


def is_constant(X: Rows, weights: Floats) -> bool:
    """Whether all cells are equal in the rows that have weight."""
    cells = X.extremes(weights) if isinstance(X, RemoteRows) else X[np.flatnonzero(weights)]
    return bool(cells.min() == cells.max())


def are_same(vectors: Any, kept: Any) -> bool:
    if sparse.issparse(vectors) or sparse.issparse(kept):
        return (sparse.csr_array(vectors) != sparse.csr_array(kept)).nnz == 0
    if isinstance(vectors, np.ndarray) and vectors.dtype.kind in "biuf":
        return np.array_equal(vectors, kept, equal_nan=True)
    # Other objects need not define equality.
    return not all(isinstance(row, str) for row in vectors) or list(vectors) == list(kept)


def holds_dicts(X: Any) -> bool:
    first = X[0] if isinstance(X, list | tuple) and X else X
    return isinstance(first, Mapping) and not hasattr(first, "shape")  # a dok_array is a dict too


def refuse_dicts(X: Any) -> None:
    if holds_dicts(X):
        raise TypeError(
            "X is a dict or a list of dicts, where rows of numbers are needed. A TableModel that "
            "was fitted on a DataFrame, such as pandas.DataFrame(records), predicts from records"
        )


def numbers(batch: Any, name: str = "X") -> Rows:
    return canonical(_converted(batch, input_name=name, ensure_min_samples=0))


def canonical(X: Any) -> Rows:
    """Return rows that have passed ARRAY_CHECKS in the one form that engines take."""
    if max(X.shape) > _MOST_INDICES:
        raise ValueError(f"X has shape {X.shape}, and the limit is {_MOST_INDICES:,} on each side")
    return _tidied(X)


def numbers_of_any_width(batch: Any) -> Rows:
    """Like `numbers`, for a caller that will leave out the empty columns."""
    return _tidied(_converted(batch, input_name="X"))


def _converted(batch: Any, **options: Any) -> Any:
    # Only a user's containers come here, so the LIBSVM programs never pay for this import.
    from sklearn.utils import check_array

    refuse_dicts(batch)
    return check_array(batch, **options, **ARRAY_CHECKS)


def _tidied(X: Any) -> Rows:
    if not sparse.issparse(X):
        return X if X.flags.aligned else X.copy()
    # A new wrapper, since SciPy caches its verdict on the object and that can go stale.
    X = sparse.csr_array((X.data, X.indices, X.indptr), shape=X.shape)
    try:
        # SciPy leaves this unchecked if the last entry is not positive.
        if (X.indptr[1:] < X.indptr[:-1]).any():
            raise ValueError("indptr must be a non-decreasing sequence")
        X.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"X is a malformed sparse matrix: {error}") from None
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def objects(batch: Any) -> Any:
    """Return a batch that `take` can index, changing it as little as possible."""
    # A kernel computed on float32 rows would be too noisy to certify.
    if getattr(batch, "dtype", None) in (np.float16, np.float32):
        batch = batch.astype(np.float64)
    if sparse.issparse(batch):
        return batch.tocsr()
    if isinstance(batch, str | bytes) or not hasattr(batch, "__len__"):
        raise TypeError(f"X must be a batch of rows, such as a list, not a {type(batch).__name__}")
    if hasattr(batch, "column_names"):  # an Arrow table, whose indexing picks columns
        return batch.to_pandas()
    if hasattr(batch, "shape"):
        return batch
    rows = list(batch)
    if all(isinstance(row, list | np.ndarray) for row in rows):
        try:
            array = np.asarray(rows)
        except ValueError:
            return rows
        if array.ndim == 2 and array.dtype.kind in "biuf":
            return objects(array)
    return rows


def dense(X: Rows) -> Floats:
    return X.toarray() if sparse.issparse(X) else X


def looks_like_float32(values: Floats) -> bool:
    """Values that all fit float32 were most likely computed in it, unless they are round."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    # Of the 24 binary digits that float32 has, counts and halves leave the last few unused.
    return bool((single == values).all() and (single.view(np.uint32) & 7).any())


def centre(X: Floats) -> Floats:
    """Return a point among the rows that no outlier can drag away."""
    return np.median(X[:: len(X) // 16 + 1], axis=0) if len(X) else np.zeros(X.shape[1])


def far_centre(X: Rows, spreads: float = _FAR) -> Rows:
    """Return a sparse row: the `centre` of sparse X in the columns that lie far from zero.

    Such columns, timestamps for one, are mostly filled, so shifting them keeps X sparse.
    """
    sample = X[:: X.shape[0] // 16 + 1]
    used, counts = np.unique(sample.indices, return_counts=True)
    filled = 2 * counts > sample.shape[0]
    values = without_empty_columns(sample)[0][:, filled].toarray()
    middle = centre(values)
    far = np.abs(middle) > np.maximum(spreads * centre(np.abs(values - middle)), spreads / _FAR)
    return sparse.csr_array((middle[far], used[filled][far], [0, far.sum()]), (1, X.shape[1]))


def centred(X: Rows) -> tuple[Rows, Rows]:
    """Return X measured from a point among its rows, and that point as a row of X's kind."""
    if not sparse.issparse(X):
        origin = centre(X)[None]
        return X - origin, origin
    origin = far_centre(X)
    return shifted(X, origin), origin


def shifted(X: Rows, origin: Rows) -> Rows:
    """Return sparse X less a sparse row."""
    return X - origin[np.zeros(X.shape[0], np.intp)] if origin.nnz else X


def products(X: Rows, Z: Rows) -> Floats:
    if sparse.issparse(X) and sparse.issparse(Z) and X.shape[1] > X.nnz + Z.nnz:
        X, Z = without_empty_columns(X, Z)
    return dense(X @ Z.T)


def squares(X: Rows) -> Floats:
    if sparse.issparse(X):
        return np.asarray(X.power(2).sum(axis=1)).ravel()
    return np.einsum("ij,ij->i", X, X)


def without_empty_columns(*matrices: Rows) -> list[Rows]:
    """Renumber the columns that are in use, because SciPy's products allocate by the column."""
    used = np.unique(np.concatenate([matrix.indices for matrix in matrices]))
    return [
        sparse.csr_array(
            (matrix.data, np.searchsorted(used, matrix.indices), matrix.indptr),
            shape=(matrix.shape[0], len(used)),
        )
        for matrix in matrices
    ]


def unshared(vectors: Any) -> Any:
    """Copy rows that are containers of their own, which the caller may go on to change."""
    if not isinstance(vectors, list):
        return vectors
    return [row.copy() if type(row) in (np.ndarray, list, set, dict) else row for row in vectors]
