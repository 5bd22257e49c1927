"""Codes such as -9999, which stand in a column of measurements for "not measured"."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from widemargin._tables.read.cells import counted, ends_of, first_of, flags, listed, text_of
from widemargin._tables.read.column import Column, name_key, resolve
from widemargin._tables.read.date_cells import SECONDS_A_DAY, as_moments, is_date, scan_dates
from widemargin._tables.read.names import says_price
from widemargin._tables.read.number_cells import scan_numbers
from widemargin._tables.read.options import TableOptions

_NINES = re.compile(r"-?(?:9+[789]|9+\.9+|999\.25|[67]999|88+|77+)")
_ROUND_NEGATIVE = re.compile(r"-[1-9]0*")
_POWERS = [2**bits for bits in (15, 16, 31, 32)]
_INTEGER_LIMITS = {limit for power in _POWERS for limit in (power - 1, -power, 1 - power)}
_HUGE = 1e20
_FIRST_AND_LAST_DAYS = (
    *("0001-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01"),
    *("2099-12-31", "2999-12-31", "9999-01-01", "9999-12-31"),
)
_MOST_CODES_AN_END = 3
# A code is this many times the range of the other values away from them, or once if well known.
_FAR, _VERY_FAR = 2, 8
_MANY_VALUES = 10
_DEAR = 1000


def codes_for(options: TableOptions, name: object) -> list[str]:
    """Return the codes that the user gave for this column, or for all of them."""
    pairs = (entry.rpartition("=") for entry in options.na or ())
    return [code for own, _, code in pairs if not own or name_key(own) == name_key(str(name))]


def with_code_columns(options: TableOptions, names: Sequence[str]) -> TableOptions:
    """Put the table's own names into each COLUMN=CODE, or raise if it has no such column."""
    if not options.na:
        return options
    pairs = (entry.rpartition("=") for entry in options.na)
    entries = [f"{resolve([own], names)[0]}={code}" if own else code for own, _, code in pairs]
    return replace(options, na=entries)


def without_codes(cells: pd.Series, codes: Sequence[str] | None) -> pd.Series:
    """Return the cells with these emptied. A code matches in any case or notation."""
    if not codes:
        return cells
    found = np.zeros(len(cells), bool)
    numbers, days = coded_values(tuple(codes))
    if len(numbers):
        found |= np.isin(scan_numbers(cells).readings, numbers).any(axis=0)
    if len(days):
        found |= np.isin(np.floor(scan_dates(cells).readings[0] / SECONDS_A_DAY), days)
    if not types.is_numeric_dtype(cells):
        words = pa.array([code.lower() for code in codes])
        found |= flags(pc.is_in(pc.utf8_lower(text_of(cells)), words))
    return cells.mask(found) if found.any() else cells


@lru_cache
def coded_values(codes: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes that are numbers, also as they come out of float32, and those of days."""
    point, comma = scan_numbers(pd.Series(codes, dtype="string")).readings
    numbers = np.where(np.isnan(point), comma, point)
    with np.errstate(over="ignore"):
        numbers = np.union1d(numbers, numbers.astype(np.float32))
    dates = scan_dates(pd.Series([*filter(is_date, codes)], dtype="string"))
    return numbers[np.isfinite(numbers)], np.floor(dates.readings[0] / SECONDS_A_DAY)


def ask_about_codes(
    read: Sequence[tuple[Column, pd.Series, np.ndarray]], options: TableOptions
) -> None:
    """Raise ValueError for values that may be codes. It takes columns, cells and their values."""
    if options.na == ():
        return
    suspected = [(one, found) for one in read if (found := _suspects(one[0], one[2]))]
    if not suspected:
        return
    (column, cells, values), (code, *_) = suspected[0]
    name, written = column.name, _written(column, code)
    others = dict.fromkeys(_written(one[0], each) for one, found in suspected for each in found)
    rows = values == code
    accept = options.spell("numeric", name) if options.na else options.spell("na", ())
    also = f", and likewise in {listed([one[0].name for one, _ in suspected[1:]], 5)}"
    more = f" Also suspect: {listed(list(others)[1:], 5)}." * (len(others) > 1)
    raise ValueError(
        f"{first_of(cells, rows)} looks like a code for a missing value: it is on "
        f"{counted(int(rows.sum()), 'row')}, far from the other values{also * (len(suspected) > 1)}"
        f". Pass {options.spell('na', written)} to take it as missing, "
        f"{options.spell('na', f'{name}={written}')} to do so in this column only, or "
        f"{accept} if it is a true value.{more}"
    )


def ask_about_new_codes(
    column: Column, cells: pd.Series, values: np.ndarray, options: TableOptions
) -> None:
    """Raise ValueError for a well-known code in new rows, if training had nothing like it."""
    if column.na is None or column.low is None or column.kind != "number" or options.na == ():
        return
    least, most = very_far(column.low, column.high)
    far = np.unique(values[(values < least) | (values > most)])
    if codes := [float(value) for value in far if _is_well_known(value)]:
        raise ValueError(
            f"{first_of(cells, values == codes[0])} looks like a code for a missing value: "
            f"training had {column.low:.7g} to {column.high:.7g}. Pass "
            f"{options.spell('na', _written(column, codes[0]))} to take it as missing, or "
            f"{options.spell('na', ())} if it is a true value."
        )


def very_far(low: Any, high: Any) -> tuple[Any, Any]:
    """Return what new values must pass to be so. A negative one is, if training had none."""
    with np.errstate(over="ignore"):
        reach = _VERY_FAR * np.maximum(high - low, abs(high))
        return np.where(low < 0, low - reach, 0), high + reach


def have_suspects(numbers: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return which columns of a matrix `ask_about_codes` may ask about, given their ends."""
    is_low, is_high = _may_be_code(low), _may_be_code(high)
    (unsure,) = (is_low | is_high).nonzero()
    # Most are cleared by a few true values that are near their ends.
    top, low, high = numbers[:32, unsure], low[unsure], high[unsure]
    least, most = ends_of(np.where(_may_be_code(top), np.nan, top))
    is_near = (low >= 0) | ((least < 0) & (least / 2 - low / 2 <= most / 2 - least / 2))
    is_near = (is_near | ~is_low[unsure]) & ((high / 2 <= most) | ~is_high[unsure]) & (most > 0)
    found, column = np.zeros(len(is_low), bool), Column("", "number")
    for at in unsure[~is_near]:
        found[at] = bool(_suspects(column, numbers[:, at]))
    return found


def _may_be_code(values: np.ndarray) -> np.ndarray:
    """In bulk, and true of more values than `_looks_like_code` is."""
    size = np.clip(abs(values), 0.5, _HUGE)
    leading = size / 10 ** np.floor(np.log10(size))
    is_round = (values < 0) & (abs(leading - np.rint(leading)) < 1e-5)
    is_limit = np.isin(values, [*_INTEGER_LIMITS]) | (size == _HUGE)
    return (size > 0.99) & ((leading > 6.9) | (leading < 1) | is_round | is_limit)


def _suspects(column: Column, values: np.ndarray) -> list[float]:
    looks_so = _is_first_or_last_day if column.kind == "date" else _looks_like_code
    values = values[np.isfinite(values)]
    if not (len(values) and (looks_so(values.min()) or looks_so(values.max()))):
        return []
    found, counts = np.unique(values, return_counts=True)
    start, end = 0, len(found)
    while start < min(_MOST_CODES_AN_END, end) and looks_so(found[start]):
        start += 1
    while end > max(len(found) - _MOST_CODES_AN_END, start) and looks_so(found[end - 1]):
        end -= 1
    rest = found[start:end]
    if len(rest) < 2:  # with one other value, it serves as an indicator either way
        return []
    # Where most values are near the least, as with capital gains, the largest lie far apart.
    is_skewed = (
        end < len(found) and np.median(values[values <= rest[-1]]) < rest[0] + np.ptp(rest) / 10
    )
    return [
        float(found[at])
        for at in (*range(start), *range(end, len(found)))
        if _stands_apart(column.kind, found[at], counts[at], rest, bool(is_skewed))
        and not _is_a_price(column.name, found[at], rest)
    ]


def _is_a_price(name: str, value: float, rest: np.ndarray) -> bool:
    """Prices end in nines, as 99.99 does beside 4.99 and 19.99."""
    n_alike = sum(f"{one:.7g}".endswith("9") for one in rest)
    return 0 < value < _DEAR and (says_price(name) or 2 * n_alike > len(rest))


def _stands_apart(kind: str, code: float, rows: int, rest: np.ndarray, is_skewed: bool) -> bool:
    low, high = rest[0], rest[-1]
    gap, span = max(low - code, code - high), high - low
    if kind == "date":
        return bool(gap > (_VERY_FAR if rows == 1 or (is_skewed and code > 0) else _FAR) * span)
    if rows == 1 and not _is_well_known(code):
        return bool(code < 0 <= low and len(rest) >= _MANY_VALUES and gap > _VERY_FAR * span)
    ranges = 1 if _is_well_known(code) else _FAR
    is_far = bool(gap > (_VERY_FAR if code > 0 and (rows == 1 or is_skewed) else ranges) * span)
    if code > 0:
        return is_far and code > 2 * abs(rest).max()
    if _NINES.fullmatch(f"{code:.7g}") or _is_well_known(code):
        return is_far or bool(low >= 0)
    if len(rest) < _MANY_VALUES:  # scaling into [-1, 1] gives such columns too
        return is_far and bool(low >= 0 and -code != high)
    return is_far or bool(low >= 0 and rows > 2 and gap > rest[_MANY_VALUES - 1] - low)


@lru_cache
def _is_well_known(value: float) -> bool:
    text = f"{value:.7g}" if value % 1 else f"{value:.0f}"
    has_nines = not -99 < value < 100 and _NINES.fullmatch(text)
    return bool(has_nines or value in _INTEGER_LIMITS or _HUGE <= abs(value) < np.inf)


@lru_cache
def _looks_like_code(value: float) -> bool:
    text = f"{value:.7g}"
    return bool(_NINES.fullmatch(text) or _ROUND_NEGATIVE.fullmatch(text) or _is_well_known(value))


def _is_first_or_last_day(seconds: float) -> bool:
    return _day(seconds) in _FIRST_AND_LAST_DAYS


def _day(seconds: float) -> str:
    return str(as_moments(np.array(seconds)).astype("datetime64[D]"))


def _written(column: Column, code: float) -> str:
    return _day(code) if column.kind == "date" else repr(code).removesuffix(".0")
