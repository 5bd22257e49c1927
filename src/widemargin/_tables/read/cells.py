"""The cells of one column as text, which of them are missing, and how messages point at them.

A row is named by the table's index: "line 7" if the index is named "line", else "row 7".
"""

from collections.abc import Callable, Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from widemargin._native import core, thread_count
from widemargin._support.forks import cached_property
from widemargin._support.warning import warn_caller

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = ("", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n")
# Among words these may be values. Among numbers or dates they can only mean that there is none.
NO_VALUE = (*MISSING, "-", "--", "–", "—", ".", "..", "none", "nat", "missing", "n.a.")
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
EMPTY = 0x7F  # a byte that is neither padding nor the start of a word
NOTATIONS = {"number": (".", ","), "date": ("dmy", "mdy")}
AMBIGUOUS_A_PROOF = 20
# Python goes through so many cells in the time that it takes to set up a few calls of Arrow.
FEW = 50
MANY = 2**18  # cells, which repay the start of threads


class Form:
    """The bits that say how a cell is written, as in `native/text/cells.hpp`."""

    NUMERAL, POINT, COMMA = 1, 2, 4
    GROUPED = 8  # as 1.234 is, whose mark may also part the thousands
    GAP, DATE, WORD, OTHER = 16, 32, 64, 128  # a date as ISO has it; a word that is nothing else
    CODE = NUMERAL | OTHER  # such as 007, which as a number would lose digits


class TableWarning(UserWarning):
    """A warning that something in a table was left out, imputed or merged.

    ``warnings.simplefilter("error", TableWarning)`` makes each such decision an error, and
    ``"ignore"`` silences them.

    Examples
    --------
    >>> import warnings
    >>> import pandas as pd
    >>> from widemargin import TableModel, TableWarning
    >>> table = pd.DataFrame({"grams": [3200, 3400, 5100, 5500], "notes": None})
    >>> with warnings.catch_warnings(record=True, action="always", category=TableWarning) as caught:
    ...     model = TableModel().fit(table, ["Adelie", "Adelie", "Gentoo", "Gentoo"])
    >>> print(caught[0].message)
    column 'notes' is left out: it is empty. keep=['notes'] keeps it.
    """

    __module__ = "widemargin"


class StrayTextError(ValueError):
    """A column of numbers or dates has a cell that is not one."""


def warn(message: str) -> None:
    warn_caller(message, TableWarning)


def in_threads(work: Callable[[Any], Any], items: Iterable[Any], *, is_large: bool) -> list[Any]:
    if not is_large:
        return [*map(work, items)]
    with ThreadPoolExecutor(thread_count(None)) as pool:
        return [*pool.map(work, items)]


def stored_text(cells: pd.Series) -> Any:
    """Return the cells in Arrow, perhaps in chunks, with "" where there is nothing."""
    if isinstance(cells.dtype, pd.StringDtype):
        text = pa.array(cells.array, pa.large_string())
    elif isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy()
        text = text_of(pd.Series(cells.cat.categories)).take(pa.array(codes, mask=codes < 0))
    else:
        text = pa.array(map(spelled, cells.tolist()), pa.large_string(), size=len(cells))
    return text.fill_null("") if text.null_count else text


def text_of(cells: pd.Series) -> Any:
    """Return the cells as one Arrow array, without padding."""
    return trimmed(stored_text(cells))


def trimmed(text: Any) -> Any:
    """Return one Arrow array. To see that it has no padding is far quicker than to trim it."""
    offsets, data = _buffers(text := _whole(text))
    ends = (data.take(places, mode="clip") for places in (offsets[:-1], offsets[1:] - 1))
    if len(text) > FEW and len(data) and not any(may_be_padding(some).any() for some in ends):
        return text
    return pc.utf8_trim(text, _PADDING)


def first_bytes(text: Any) -> np.ndarray:
    """An empty cell gives `EMPTY`."""
    offsets, data = _buffers(_whole(text))
    found = data.take(offsets[:-1], mode="clip") if len(data) else np.empty(len(text), np.uint8)
    found[np.flatnonzero(offsets[:-1] == offsets[1:])] = EMPTY
    return found


def may_be_padding(ends: np.ndarray) -> np.ndarray:
    return (ends <= ord(" ")) | (ends > EMPTY)


def _buffers(text: Any) -> tuple[np.ndarray, np.ndarray]:
    if not len(text):  # then it may have none
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    _, offsets, data = text.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(text) + 1, 8 * text.offset)
    return offsets, np.frombuffer(data, np.uint8)


def _whole(text: Any) -> Any:
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text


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


class Words(NamedTuple):
    """A column's different cells without padding, in Arrow, and each cell's position among them."""

    text: Any
    codes: np.ndarray


def words_of(stored: Any) -> Words:
    encoded = _whole(stored.dictionary_encode())
    text, codes = trimmed(encoded.dictionary), encoded.indices.to_numpy()
    if not text.equals(encoded.dictionary):
        encoded = text.dictionary_encode()
        text, codes = encoded.dictionary, encoded.indices.to_numpy()[codes]
    return Words(text, codes.astype(np.intp))


def distinct(cells: pd.Series) -> tuple[list[str], np.ndarray]:
    """As `words_of`, with a list for the text."""
    if len(cells) > FEW:
        text, codes = words_of(stored_text(cells))
        return text.to_pylist(), codes
    seen: dict[str, int] = {}
    found = [seen.setdefault(spelled(cell).strip(_PADDING), len(seen)) for cell in cells.tolist()]
    return list(seen), np.array(found, np.intp)


def flags(truths: Any) -> np.ndarray:
    return truths.to_numpy(zero_copy_only=False)


def is_among(text: Any, marks: Collection[str]) -> np.ndarray:
    """The marks have up to seven bytes, in lower case. The cells may be in any case."""
    found = np.empty(len(text), np.uint8)
    core().find_words(*_buffers(_whole(text)), _keys(tuple(marks)), found)
    return found.view(bool)


@cache
def _keys(marks: tuple[str, ...]) -> np.ndarray:
    return np.array([int.from_bytes(mark.encode() + b"\1", "little") for mark in marks], np.int64)


def matching(text: Any, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(text, pattern))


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
    values, forms = read_plainly(text)
    return np.where(forms & (Form.NUMERAL | Form.COMMA) == Form.NUMERAL, values, np.nan)


def read_plainly(text: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's value and form. Any mark counts as decimal, and dates are in seconds."""
    values, forms = read_parts(getattr(text, "chunks", [text]), 1)
    return values[0], forms[0]


def read_parts(parts: list[Any], width: int) -> tuple[np.ndarray, np.ndarray]:
    """As `read_plainly`, with a row for each of the columns that lie end to end in each part."""
    ends = [0, *accumulate(len(part) // width for part in parts)]
    values, forms = np.empty((width, ends[-1])), np.empty((width, ends[-1]), np.uint8)

    def read(at: int) -> None:
        own = np.s_[:, ends[at] : ends[at + 1]]
        core().read_cells(*_buffers(parts[at]), _keys(NO_VALUE), values[own], forms[own])

    filled = [at for at, part in enumerate(parts) if len(part)]
    in_threads(read, filled, is_large=len(filled) > 1 and values.size > MANY)
    return values, forms


def ends_of(values: np.ndarray) -> tuple[Any, Any]:
    """Return the least and the greatest value of each column, or NaN if it has none."""
    return np.fmin.reduce(values, initial=np.nan), np.fmax.reduce(values, initial=np.nan)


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


@dataclass
class Scan:
    cells: pd.Series
    kind: str  # "number" or "date"
    # The values under each of the kind's notations. NaN where a cell cannot be read that way.
    readings: tuple[np.ndarray, np.ndarray]
    missing: np.ndarray
    units: np.ndarray | None = None  # such as "mm", "$" or "%"; "" for a bare number
    may_hold_codes: bool = False  # such as 007

    def __post_init__(self) -> None:
        first, second = map(np.isfinite, self.readings)
        self.readable = first | second
        self.ambiguous = first & second & (self.readings[0] != self.readings[1])
        self.is_clean = np.count_nonzero(self.readable | self.missing) == len(first)
        lead = np.count_nonzero(second) - np.count_nonzero(first)
        # The notation under which more of the cells can be read, if there is one.
        self.evidence = NOTATIONS[self.kind][int(lead > 0)] if lead else None
        # Whether a slip or two would settle what many cells mean.
        self.is_evidence_thin = AMBIGUOUS_A_PROOF * abs(lead) < np.count_nonzero(self.ambiguous)

    @cached_property
    def words(self) -> Words:
        return words_of(stored_text(self.cells))

    def values(self, notation: str | None) -> np.ndarray:
        return self.readings[int(notation == NOTATIONS[self.kind][1])]
