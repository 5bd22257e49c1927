"""The cells of one column as text, which of them are missing, and how messages point at them.

A row is named by the table's index: "line 7" if the index is named "line", else "row 7".
"""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n")
# Among words these may be values. Among numbers or dates they can only mean that there is none.
NO_VALUE = (*MISSING, "-", "--", "–", "—", ".", "..", "none", "nat", "missing", "n.a.")
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
NOTATIONS = {"number": (".", ","), "date": ("dmy", "mdy")}
_AMBIGUOUS_A_PROOF = 20


class TableWarning(UserWarning):
    """Something in a table was left out, imputed or merged, and its owner should know.

    ``warnings.simplefilter("error", TableWarning)`` makes each such decision an error.
    """

    __module__ = "widemargin"


class StrayTextError(ValueError):
    """A column of numbers or dates has a cell that is not one."""


def warn(message: str) -> None:
    warnings.warn(message, TableWarning, stacklevel=3)


def text_of(cells: pd.Series) -> Any:
    """Return an Arrow array of the cells without padding, and "" where there is nothing."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        names = text_of(pd.Series(cells.cat.categories))
        codes = cells.cat.codes.to_numpy()
        return names.take(pa.array(codes, mask=codes < 0)).fill_null("")
    if isinstance(cells.dtype, pd.StringDtype):
        text = pa.array(cells.array, pa.large_string())
    else:
        text = pa.array(map(spelled, cells.tolist()), pa.large_string(), size=len(cells))
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    return pc.utf8_trim(text.fill_null(""), _PADDING)


def spelled(cell: Any) -> str:
    """Return a cell of any type as a text file would have it."""
    if isinstance(cell, str):
        return cell
    if types.is_scalar(cell) and pd.isna(cell):
        return ""
    # One missing cell is enough for pandas to turn a column of 7s into 7.0s.
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def as_written(cells: pd.Series) -> pd.Series:
    return pd.Series(text_of(cells).to_numpy(zero_copy_only=False), cells.index, object, cells.name)


def distinct(text: Any) -> tuple[list[str], np.ndarray]:
    """Return the different values of an Arrow array, and each cell's position among them."""
    encoded = text.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def flags(truths: Any) -> np.ndarray:
    return truths.to_numpy(zero_copy_only=False)


def is_among(text: Any, marks: Collection[str]) -> np.ndarray:
    return flags(pc.is_in(pc.ascii_lower(text), pa.array(marks, text.type)))


def is_missing(cells: pd.Series) -> np.ndarray:
    return is_among(text_of(cells), MISSING)


def level_of(spelling: str) -> str:
    """Spellings that differ only in case or Unicode form are one level."""
    return normalize("NFKC", spelling).casefold()


def numbers_or_nan(cells: pd.Series) -> np.ndarray:
    """Read only numbers that are written like -1234.5."""
    if types.is_any_real_numeric_dtype(cells):
        return cells.to_numpy(np.float64, na_value=np.nan)
    return plain_numbers(text_of(cells))


def plain_numbers(text: Any) -> np.ndarray:
    try:
        numbers = text.cast(pa.float64())
    except pa.ArrowInvalid:
        is_number = pc.match_substring_regex(text, f"^{NUMBER}$")
        numbers = pc.if_else(is_number, text, None).cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False, writable=True)


def quoted(text: str) -> str:
    """Short, and with control characters made visible."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def listed(names: Collection[Any], limit: int = 12) -> str:
    shown = ", ".join(quoted(str(name)) for name in list(names)[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def row_name(index: pd.Index, position: Any) -> str:
    return f"{'line' if index.name == 'line' else 'row'} {index[position]}"


def place(cells: pd.Series, bad: np.ndarray) -> str:
    return f"{row_name(cells.index, bad.argmax())}, column {str(cells.name)!r}"


def first_of(cells: pd.Series, bad: np.ndarray) -> str:
    """Return the first bad cell, after its place."""
    return f"{place(cells, bad)}: {quoted(spelled(cells.iloc[bad.argmax()]).strip())}"


@dataclass(frozen=True)
class Scan:
    cells: pd.Series
    kind: str  # "number" or "date"
    # The values under each of the kind's notations. NaN where a cell cannot be read that way.
    readings: tuple[np.ndarray, np.ndarray]
    missing: np.ndarray
    units: np.ndarray | None = None  # such as "mm", "$" or "%"; "" for a bare number

    @property
    def readable(self) -> np.ndarray:
        return np.isfinite(self.readings[0]) | np.isfinite(self.readings[1])

    @property
    def ambiguous(self) -> np.ndarray:
        first, second = self.readings
        return np.isfinite(first) & np.isfinite(second) & (first != second)

    @property
    def evidence(self) -> str | None:
        """The notation under which more of the cells can be read, if there is one."""
        first, second = (np.count_nonzero(np.isfinite(values)) for values in self.readings)
        return None if first == second else NOTATIONS[self.kind][int(second > first)]

    @property
    def is_evidence_thin(self) -> bool:
        """Whether a slip or two would settle what many cells mean."""
        first, second = (np.count_nonzero(np.isfinite(values)) for values in self.readings)
        return bool(_AMBIGUOUS_A_PROOF * abs(first - second) < self.ambiguous.sum())

    def values(self, notation: str | None) -> np.ndarray:
        return self.readings[int(notation == NOTATIONS[self.kind][1])]
