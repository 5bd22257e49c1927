"""Bringing numeric columns to comparable sizes, by one rule for dense and sparse rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from widemargin._model.state import State

# Below this share of non-zeros, columns are counts or weights of words, pixels or the like. Their
# relative sizes carry meaning: equalising tf-idf columns took a news20 sample from 91% to 59%.
_SPARSE_SHARE = 0.25
# Past this width, and past the number of non-zeros, columns that are all zero are left out.
_WIDE = 2**16


@dataclass(frozen=True)
class Scaling:
    """Output column ``j`` is ``(X[:, kept[j]] - centre[j]) / divisor[j]``."""

    width: int
    kept: np.ndarray  # increasing
    centre: np.ndarray
    divisor: np.ndarray  # infinite for a constant column, which thus stays zero whatever comes

    @classmethod
    def identity(cls, X: Any) -> Self:
        """Leave the values alone, but never let the width decide how much memory is used."""
        width = X.shape[1]
        is_wide = sparse.issparse(X) and width > max(_WIDE, X.nnz)
        kept = np.unique(X.indices).astype(np.int64) if is_wide else np.arange(width)
        return cls(width, kept, np.zeros(len(kept)), np.ones(len(kept)))

    @classmethod
    def learn(cls, X: Any, weights: np.ndarray) -> Self:
        """Standardise the columns that are mostly filled, and divide the rest into [-1, 1]."""
        identity = cls.identity(X)
        return identity.suited_to(column_statistics(identity.apply(X), weights))

    def suited_to(self, statistics: np.ndarray) -> Self:
        """Return the scaling of the same columns that their `column_statistics` call for."""
        filled, is_used, thin_divisor, centre, divisor = statistics
        if filled.sum() < _SPARSE_SHARE * is_used.sum():
            return replace(self, centre=np.zeros(len(filled)), divisor=thin_divisor)
        return replace(self, centre=centre, divisor=divisor)

    def apply(self, X: Any) -> Any:
        """Return new rows, which are sparse if `X` is."""
        # A value that overflows here is refused by the estimator.
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(X):
                return self._apply_sparse(X)
            X = X if len(self.kept) == self.width else X[:, self.kept]
            rows = np.subtract(X, self.centre, order="C")
            rows /= self.divisor
            return rows

    def _apply_sparse(self, X: Any) -> Any:
        rows = self._kept_columns(X)
        if self.centre.any():
            ones = sparse.csr_array(np.ones((X.shape[0], 1)))
            rows = rows - ones @ sparse.csr_array(self.centre[np.newaxis])
        rows.data /= self.divisor[rows.indices]
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return rows

    def _kept_columns(self, X: Any) -> Any:
        if len(self.kept) == self.width:
            return sparse.csr_array(X, copy=True)
        # SciPy's own column indexing allocates an array as long as the matrix is wide.
        position = np.searchsorted(self.kept, X.indices)
        found = np.append(self.kept, [-1])[position] == X.indices
        row_starts = np.append([0], np.cumsum(found))[X.indptr]
        index = np.int32 if max(X.nnz, len(self.kept)) < 2**31 else np.int64
        parts = X.data[found], position[found].astype(index), row_starts.astype(index)
        return sparse.csr_array(parts, shape=(X.shape[0], len(self.kept)))

    def export(self) -> State:
        return dict(vars(self))

    @classmethod
    def restore(cls, state: State) -> Self:
        width, kept = int(state["width"]), np.asarray(state["kept"], np.int64)
        centre, divisor = (np.asarray(state[key], np.float64) for key in ("centre", "divisor"))
        if not (
            kept.shape == centre.shape == divisor.shape == (kept.size,)
            and 0 <= width < 2**63
            and (np.diff(np.r_[-1, kept, width]) > 0).all()
            and np.isfinite(centre).all()
            and (divisor > 0).all()
        ):
            raise ValueError("the scaling of the columns is inconsistent")
        return cls(width, kept, centre, divisor)


def column_statistics(X: Any, weights: np.ndarray) -> np.ndarray:
    """Return what `Scaling.suited_to` needs, with a column that depends on each of X's alone."""
    rows = sparse.csr_array(X)
    if not (weights > 0).all():
        rows, weights = rows[weights > 0], weights[weights > 0]
    rows.eliminate_zeros()
    n_rows, width = rows.shape
    column = rows.indices
    weight = np.repeat(weights, np.diff(rows.indptr))

    def mean_of(values: Any) -> np.ndarray:
        return np.bincount(column, weight * values, width) / weights.sum()

    count = np.bincount(column, minlength=width)
    high, low = np.full(width, -np.inf), np.full(width, np.inf)
    np.maximum.at(high, column, rows.data)
    np.minimum.at(low, column, rows.data)
    largest = np.where(count > 0, np.maximum(high, -low), 1.0)
    is_constant = (count == 0) | ((count == n_rows) & (high == low))
    filled = np.where(count == n_rows, 1.0, mean_of(1.0))
    thin_divisor = np.where(is_constant, np.inf, np.maximum(largest, 1.0))

    # In units of the largest value, so that no square overflows.
    values = rows.data / largest[column]
    mean = mean_of(values)
    variance = mean_of((values - mean[column]) ** 2) + np.maximum(1 - filled, 0) * mean**2
    deviation = np.sqrt(variance) * largest
    # Centring fills a column's zeros: with over half of it filled, that at most doubles it.
    # A column with one non-zero value is an indicator, and stays one.
    standardised = (filled > 0.5) & (high > low) & (deviation > 0)
    centre = np.where(standardised, mean * largest, 0.0)
    divisor = np.where(is_constant, np.inf, np.where(standardised, deviation, largest))
    return np.array([filled, count > 0, thin_divisor, centre, divisor])
