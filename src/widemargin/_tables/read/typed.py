"""A table whose columns have been read. Its numbers are one matrix, since it may have thousands."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widemargin._tables.read.column import Column
from widemargin._tables.read.date_cells import SECONDS_A_DAY, as_seconds
from widemargin._tables.read.missing_codes import very_far

_LARGEST = np.finfo(float).max


class Schema:
    """Columns, with what is needed of the numeric ones as arrays."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns, self.names = columns, [one.name for one in columns]
        self.is_numeric = np.array([one.is_numeric for one in columns], bool)
        self.numeric = numeric = [one for one in columns if one.is_numeric]
        self.numeric_names = [one.name for one in numeric]
        self.others = [one for one in columns if not one.is_numeric]
        low = np.array([one.low for one in numeric], float)
        high = np.array([one.high for one in numeric], float)
        self.fill = np.array([one.fill for one in numeric], float)
        # Far is further from the training range than that range is long.
        with np.errstate(over="ignore"):
            span = np.where(low < high, high - low, np.inf)
            self._far = _limits(low - span, high + span)
        # That misses kilograms in a column of grams. So positive numbers get the same rule on a
        # logarithmic scale too, on which a column that comes near zero has a long range.
        is_number = np.array([one.kind == "number" for one in numeric], bool)
        with np.errstate(all="ignore"):
            tiny = low * np.minimum(low / high, 0.1)
        self._tiny = np.where(is_number & (low > 0) & (low < high), tiny, -np.inf)
        self.usual = np.maximum(self._far[0], self._tiny), self._far[1]
        self.very_far = _limits(*very_far(low, high))
        # Whether a float in it can only mean that number.
        self.is_literal = np.array([one.kind == "number" and not one.na for one in numeric], bool)

    def is_far(self, numbers: np.ndarray) -> np.ndarray:
        # No change of units gives a zero, and it is a natural neighbour of small counts.
        is_tiny = (numbers > 0) & (numbers < self._tiny)
        far: np.ndarray = (numbers < self._far[0]) | (numbers > self._far[1]) | is_tiny
        return far


def _limits(least: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Infinity is beyond them, even where nothing else is."""
    return np.nan_to_num(least, nan=-_LARGEST), np.nan_to_num(most, nan=_LARGEST)


class Typed(NamedTuple):
    rows: pd.Index
    numbers: np.ndarray  # the numeric columns, with dates as days. It may be the user's own
    others: dict[str, Any]  # dates as datetime64, and the other columns as they came

    def frame(self, columns: Sequence[Column]) -> pd.DataFrame:
        numeric = [one.name for one in columns if one.is_numeric]
        table = pd.DataFrame(self.numbers, self.rows, numeric, copy=False)
        if not self.others:
            return table
        arrays = {name: getattr(one, "array", one) for name, one in self.others.items()}
        parts = [table.drop(columns=[*arrays], errors="ignore"), pd.DataFrame(arrays, self.rows)]
        return pd.concat(parts, axis=1)[[one.name for one in columns]]

    def with_values(self, places: np.ndarray, read: Sequence[tuple[Column, Any]]) -> "Typed":
        """Return it with what `CellReader.read` gave at these places among the numbers."""
        numbers, dates = self.numbers.copy("K") if read else self.numbers, {}
        for at, (column, values) in zip(places, read, strict=True):
            if column.kind == "date":
                dates[column.name], values = values, as_seconds(values) / SECONDS_A_DAY
            numbers[:, at] = values
        return Typed(self.rows, numbers, self.others | dates)
