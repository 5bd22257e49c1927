"""Rows of a table that are not data: empty ones, and the totals at its end."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from widemargin._tables.cells import (
    NO_VALUE,
    flags,
    is_among,
    quoted,
    row_name,
    spelled,
    text_of,
    warn,
)
from widemargin._tables.number_cells import scan_numbers

_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:total[set]?|totaal|sum|summe)(?: général| general| \(.*\))?"
    r"|(?:ins)?gesamt|gesamt(?:summe|ergebnis)"
)
_AVERAGE = ("average", "avg", "mean")
_FEWEST_SUMMED = 10
_STATISTICS = (*_AVERAGE, "mittelwert", "median", "min", "max", "count", "sd", "std")
_MOST_CLOSING_ROWS = 8


def empty_rows(chunk: pd.DataFrame) -> np.ndarray:
    return rows_like(chunk, [""] * chunk.shape[1])


def rows_like(chunk: pd.DataFrame, words: list[str]) -> np.ndarray:
    rows = np.arange(len(chunk))
    for (_, cells), word in zip(chunk.items(), words, strict=True):
        rows = rows[flags(pc.equal(text_of(cells.iloc[rows]), word))]
        if not len(rows):
            break
    found = np.zeros(len(chunk), bool)
    found[rows] = True
    return found


def without_totals(chunk: pd.DataFrame, *, is_whole: bool) -> pd.DataFrame:
    """Cut a table's last chunk at its totals, below which only statistics and notes may follow."""
    filled, cut = np.flatnonzero(~empty_rows(chunk)), None
    for at in filled[::-1][:_MOST_CLOSING_ROWS]:
        part = chunk.iloc[: at + 1]
        last = part.iloc[-1].map(spelled).astype(object)
        last = last[~is_among(text_of(last), NO_VALUE)].str.strip()
        if last.empty or (is_whole and at < 2):
            break
        if _says_total(part, last) or (is_whole and _adds_up(part, last)):
            cut = at, last.iloc[0]
        elif _label(last) not in _STATISTICS and (len(last) > 1 or len(chunk.columns) == 1):
            break
    if cut is None:
        return chunk
    at, label = cut
    below = " with all below it" * bool(at < filled[-1])
    warn(f"{row_name(chunk.index, at)} is taken for totals ({quoted(label)}), and skipped{below}")
    return chunk.iloc[: filled[filled < at].max(initial=-1) + 1]


def _label(cells: pd.Series) -> str:
    return str(cells.iloc[0]).lower().removesuffix(":")


def _says_total(chunk: pd.DataFrame, last: pd.Series) -> bool:
    """A last row of numbers after "Total" is not data, unless that is a usual value there."""
    label = _label(last)
    if len(last) < 2 or not (_TOTAL.fullmatch(label) or label in _AVERAGE):
        return False
    if (chunk[last.index[0]].iloc[:-1] == last.iloc[0]).any():
        return False
    scans = [scan_numbers(chunk[name]) for name in last.index[1:]]
    if not all(scan.readable[-1] for scan in scans):
        return False
    return label not in _AVERAGE or all(_ends_in_mean(one.values(one.evidence)) for one in scans)


def _adds_up(chunk: pd.DataFrame, last: pd.Series) -> bool:
    """Whether each cell is the sum of its column. The first of several may be any label."""
    stands_out = False
    for name in last.index[1:] if len(last) > 1 else last.index:
        scan = scan_numbers(chunk[name])
        values = scan.values(scan.evidence)
        above, total = values[:-1][np.isfinite(values[:-1])], values[-1]
        with np.errstate(over="ignore", invalid="ignore"):
            if len(above) < _FEWEST_SUMMED or not abs(total - above.sum()) <= 1e-4 * abs(total):
                return False
        # Zeros add up by chance.
        stands_out |= bool(abs(total) / 3 > abs(above).max())
    return stands_out


def _ends_in_mean(values: np.ndarray) -> bool:
    above = values[:-1][np.isfinite(values[:-1])]
    return len(above) > 2 and abs(values[-1] - above.mean()) <= 0.02 * np.ptp(above)
