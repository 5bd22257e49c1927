"""Rows of a table that are not data: empty ones, and the totals at its end."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from widemargin._tables.read.cells import (
    NO_VALUE,
    Scan,
    flags,
    is_among,
    quoted,
    row_name,
    spelled,
    text_of,
    warn,
)
from widemargin._tables.read.number_cells import scan_numbers

_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:total[set]?|totaal|sum|summe)(?: général| general| \(.*\))?"
    r"|(?:ins)?gesamt|gesamt(?:summe|ergebnis)"
)
_ONLY_TOTALS = re.compile(r"grand .*|.* g[eé]n[eé]ral|gesamt(?:summe|ergebnis)")  # nobody's name
_NOTE = re.compile(r"(?:sources?|notes?|quelle|exported|generated)\b.*:.*|[*©#] .*")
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
    """Cut the end of a table at its totals or notes, below which only statistics may follow."""
    filled, cut = np.flatnonzero(~empty_rows(chunk)), None
    for at in filled[:0:-1][:_MOST_CLOSING_ROWS]:
        part = chunk.iloc[: at + 1]
        last = part.iloc[-1].map(spelled).astype(object)
        last = last[~is_among(text_of(last), NO_VALUE)].str.strip()
        if last.empty:
            break
        is_lone = len(last) == 1 < len(chunk.columns)
        if _says_total(part, last, is_whole) or (is_whole and _adds_up(part, last)):
            cut = at, f"totals ({quoted(last.iloc[0])})"
        elif is_lone and last.index[0] == chunk.columns[0] and _is_note(part.iloc[:, 0], last):
            cut = at, f"a note ({quoted(last.iloc[0])})"
        elif _label(last) not in _STATISTICS and not is_lone:
            break
    if cut is None:
        return chunk
    at, what = cut
    below = " with all below it" * bool(at < filled[-1])
    warn(f"{row_name(chunk.index, at)} is taken for {what}, and skipped{below}")
    return chunk.iloc[: filled[filled < at].max(initial=-1) + 1]


def _is_note(column: pd.Series, last: pd.Series) -> bool:
    first = spelled(column.iloc[0]).lower()
    return bool(_NOTE.fullmatch(_label(last))) and not _NOTE.fullmatch(first)


def _label(cells: pd.Series) -> str:
    return str(cells.iloc[0]).lower().removesuffix(":")


def _says_total(chunk: pd.DataFrame, last: pd.Series, is_whole: bool) -> bool:
    """A row may be named "Total" and be data, so its numbers must bear the word out."""
    label = _label(last)
    if len(last) < 2 or not (_TOTAL.fullmatch(label) or label in _AVERAGE):
        return False
    if (chunk[last.index[0]].iloc[:-1] == last.iloc[0]).any():
        return False
    is_subtotal = flags(
        pc.match_substring(text_of(chunk[last.index[0]]), "total", ignore_case=True)
    )
    summed = chunk[np.r_[~is_subtotal[:-1], True]]
    scans = [scan_numbers(summed[name]) for name in last.index[1:]]
    if not all(scan.readable[-1] for scan in scans):
        return False
    is_sum, is_mean, is_beyond, is_large = np.array([*map(_compared, scans)]).T
    if label in _AVERAGE:
        return bool(is_mean.all())
    if _ONLY_TOTALS.fullmatch(label) or (is_sum | is_mean).all() or (is_sum & is_beyond).any():
        return True
    if is_large.mean() >= 0.5 and is_whole:
        raise ValueError(
            f"{row_name(chunk.index, -1)} says {quoted(last.iloc[0])} and has large numbers, but "
            "they are not the sums of their columns. Delete it, or if it is data, rename it."
        )
    return bool(is_large.mean() >= 0.5)  # the rows that it sums have gone by


def _compared(scan: Scan) -> tuple[bool, bool, bool, bool]:
    """Whether the last value is the others' sum, their mean, beyond them all, and twice any."""
    values = scan.values(scan.evidence)
    above, last = values[:-1][np.isfinite(values[:-1])], values[-1]
    with np.errstate(over="ignore", invalid="ignore"):
        is_sum = abs(last - above.sum()) <= 0.015 * abs(last)
        is_mean = len(above) > 2 and abs(last - above.mean()) <= 0.02 * np.ptp(above)
    largest = abs(above).max(initial=0)
    return is_sum, is_mean, abs(last) > largest, abs(last) / 2 > largest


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
