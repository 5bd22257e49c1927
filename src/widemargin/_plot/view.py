"""The line or plane, through the space of the features, that a picture shows."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin._support.arrays import Floats
from widemargin._tables.frames import as_pandas

_CELLS_AT_A_TIME = 2**21
_ROWS_AT_A_TIME = 2**13
_MOST_LISTED = 6


class View:
    """`count` features vary, and each of the others is held at a typical value.

    Attributes
    ----------
    points : the rows' values of the features that vary, (rows, count)
    names : those features' names
    limits : the range to show of each
    """

    def __init__(self, X: Any, y: Any, features: Any, count: int, known_names: Any = None) -> None:
        X = as_pandas(X)
        self._has_names = isinstance(X, pd.DataFrame)
        self._table = table = _as_table(X)
        self._width = table.shape[1]
        self._labels = list(table.columns) if self._has_names else None
        if self._labels is None and known_names is not None and len(known_names) == self._width:
            self._labels = list(known_names)
        if features is None:
            self._shown = self._most_relevant(count, y)
        else:
            self._shown = self._chosen(features, count)
        self.names = [self._name(place) for place in self._shown]
        self.points = np.column_stack([self._numbers(place) for place in self._shown])
        self.limits = [_padded(column) for column in self.points.T]
        self._held = _typical_row(table)

    @property
    def is_all_numeric(self) -> bool:
        return all(map(self._is_numeric, range(self._width)))

    def grid(self, steps: int) -> list[Floats]:
        """Return each varying feature's values on a regular grid."""
        return list(np.meshgrid(*(np.linspace(*limits, steps) for limits in self.limits)))

    def evaluate(self, function: Callable[[Any], Any], grid: list[Floats]) -> Any:
        """Call a model's method on the grid. The result's first axes are the grid's."""
        places = np.column_stack([values.ravel() for values in grid])
        cells = self._held.nnz if sparse.issparse(self._held) else self._width
        step = int(np.clip(_CELLS_AT_A_TIME // max(cells, 1), 1, _ROWS_AT_A_TIME))
        parts = (self._rows_at(places[at : at + step]) for at in range(0, len(places), step))
        values = np.concatenate([np.asarray(function(part)) for part in parts])
        return values.reshape(grid[0].shape + values.shape[1:])

    def notes(self, warning: str) -> list[str]:
        """Return the sentences that say which slice this is. `warning` is what may mislead."""
        others = self._width - len(self._shown)
        if not others:
            return []
        if others > _MOST_LISTED:
            held = f"with the other {others:,} features at their medians"
            if not self.is_all_numeric:
                held += " or commonest values"
        else:
            places = (place for place in range(self._width) if place not in self._shown)
            held = "at " + ", ".join(map(self._setting, places))
        return [f"Slice {held}.", f"Rows are projected onto it, so {warning}."]

    def _setting(self, place: int) -> str:
        value = self._held[0, place] if sparse.issparse(self._held) else self._held.iloc[0, place]
        shown = f"{value:.5g}" if isinstance(value, Real) and self._is_numeric(place) else value
        return f"{self._name(place)} = {shown}"

    def _rows_at(self, places: Floats) -> Any:
        """Return whole rows, of the same kind as X."""
        first = np.zeros(len(places), int)
        if sparse.issparse(self._held):
            kept = self._held.copy()
            kept.data[np.isin(kept.indices, self._shown)] = 0
            lines = np.arange(len(places), dtype=np.int32).repeat(len(self._shown))
            columns = np.tile(np.array(self._shown, np.int32), len(places))
            shape = (len(places), self._width)
            return kept[first] + sparse.csr_array((places.ravel(), (lines, columns)), shape=shape)
        rows = self._held.iloc[first].reset_index(drop=True)
        for place, values in zip(self._shown, places.T, strict=True):
            rows.isetitem(place, values)
        return rows if self._has_names else rows.to_numpy()

    def _name(self, place: int) -> str:
        return f"feature {place}" if self._labels is None else str(self._labels[place])

    def _is_numeric(self, place: int) -> bool:
        return sparse.issparse(self._table) or _holds_numbers(self._table.iloc[:, place])

    def _numbers(self, place: int) -> Floats:
        if sparse.issparse(self._table):
            return self._table[:, [place]].toarray().ravel()
        return self._table.iloc[:, place].to_numpy(np.float64, na_value=np.nan)

    def _most_relevant(self, count: int, y: Any) -> list[int]:
        if sparse.issparse(self._table):
            places, numbers = np.arange(self._width), self._table
        else:
            places = np.flatnonzero([self._is_numeric(place) for place in range(self._width)])
            numbers = self._table.iloc[:, places].to_numpy(np.float64, na_value=np.nan)
        if len(places) < count:
            raise ValueError(
                f"this picture needs {'two numeric features' if count > 1 else 'a numeric feature'}"
                f", and X has {len(places)}. For a classifier, margin_histogram needs none"
            )
        if len(places) > count:
            y = None if y is None else one_per_row(y, numbers.shape[0])
            # The one picture with a single feature is of a regression.
            scores = _relevance(numbers, y, is_quantity=count == 1)
            places = places[np.argsort(-scores, kind="stable")[:count]]
        return sorted(places.tolist())

    def _chosen(self, features: Any, count: int) -> list[int]:
        asked = [features] if isinstance(features, str) or not np.iterable(features) else features
        places = [self._place(feature) for feature in asked]
        if len(places) != count or len(set(places)) != count:
            wanted = "two different features" if count > 1 else "one feature"
            raise ValueError(f"this picture shows {wanted}, but it was given {features!r}")
        for place in places:
            if not self._is_numeric(place):
                raise ValueError(f"{self._name(place)!r} is not numeric, so it cannot be an axis")
        return places

    def _place(self, feature: Any) -> int:
        if self._labels is not None and feature in self._labels:
            return self._labels.index(feature)
        if isinstance(feature, Integral) and -self._width <= int(feature) < self._width:
            return int(feature) % self._width
        names = "" if self._labels is None else f", or a name from {self._labels!r:.200}"
        raise ValueError(
            f"X has no feature {feature!r}: give a position from 0 to {self._width - 1}{names}"
        )


def one_per_row(y: Any, rows: int) -> Any:
    values = np.asarray(y)
    if values.shape not in ((rows,), (rows, 1)):
        raise ValueError(f"y must have one value for each of {rows} rows, not shape {values.shape}")
    return values.ravel()


def _padded(values: Floats) -> tuple[float, float]:
    """Return a range that holds the values with some room to spare."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        raise ValueError("a feature on an axis has no finite values")
    low, high = float(finite.min()), float(finite.max())
    room = 0.1 * ((high - low) or abs(high) or 10)
    return low - room, high + room


def _as_table(X: Any) -> Any:
    """Return a DataFrame or a CSR array."""
    if sparse.issparse(X):
        table = sparse.csr_array(X, dtype=np.float64)
    elif isinstance(X, pd.DataFrame):
        table = X.infer_objects()
    else:
        try:
            cells = np.asarray(X)
        except ValueError:  # rows of different lengths
            cells = np.empty(len(X), object)
        if cells.ndim != 2:
            raise ValueError(
                f"X has shape {cells.shape}, but a picture needs rows of numeric features: strings "
                "and other objects have no axes. For a classifier, margin_histogram takes any rows"
                if cells.dtype.kind in "OUS"
                else f"X must have shape (n_samples, n_features), not {cells.shape}"
            )
        table = pd.DataFrame(cells.astype(float) if cells.dtype == bool else cells).infer_objects()
    if table.shape[0] == 0:
        raise ValueError("X has no rows")
    return table


def _holds_numbers(cells: pd.Series) -> bool:
    return cells.dtype.kind in "iuf"


def _typical_row(table: Any) -> Any:
    """Return each column's lower median or commonest value. Both occur, so encoders know them."""
    if sparse.issparse(table):
        rows, width = table.shape
        crowded = np.flatnonzero(2 * np.bincount(table.indices, minlength=width) >= rows)
        medians = np.zeros((1, width))
        medians[0, crowded] = np.sort(table[:, crowded].toarray(), axis=0)[(rows - 1) // 2]
        return sparse.csr_array(medians)
    typical = []
    for _, cells in table.items():
        known = cells.dropna() if cells.notna().any() else cells
        if _holds_numbers(cells):
            cell = known.sort_values().iloc[[(len(known) - 1) // 2]]
        else:
            codes, _ = pd.factorize(known, use_na_sentinel=False)
            cell = known.iloc[[np.bincount(codes)[codes].argmax()]]
        typical.append(cell.reset_index(drop=True))
    # The copy merges the columns into blocks, which is far quicker to repeat.
    return pd.concat(typical, axis=1).copy()


def _relevance(numbers: Any, y: Any, is_quantity: bool) -> Floats:
    """Return the share of each column's variance that y explains, or -1 if it has none.

    The first columns of wide data often say little, and no boundary crosses their slice.
    """
    rows = numbers.shape[0]
    if not sparse.issparse(numbers):
        table = pd.DataFrame(np.where(np.isfinite(numbers), numbers, np.nan))
        numbers = (table - table.median()).fillna(0).to_numpy()
    means = numbers.sum(axis=0) / rows
    total = (numbers * numbers).sum(axis=0) - rows * means**2
    varies = total > 1e-12 * rows * means**2
    if y is None:
        explained = np.zeros_like(total)
    elif is_quantity:
        centred = y.astype(np.float64) - y.astype(np.float64).mean()
        explained = (centred @ numbers) ** 2 / (centred @ centred or 1)
    else:
        codes, _ = pd.factorize(y, use_na_sentinel=False)
        members = sparse.csr_array((np.bincount(codes)[codes] ** -0.5, (codes, np.arange(rows))))
        sums = members @ numbers
        explained = (sums * sums).sum(axis=0) - rows * means**2
    return np.divide(explained, total, out=np.full_like(total, -1), where=varies)
