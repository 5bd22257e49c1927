"""Whether a column holds dates, and in which century its years of two digits lie."""

import re
from datetime import date

import numpy as np
import pandas as pd

from widemargin._tables.read import names
from widemargin._tables.read.cells import NO_VALUE, distinct, text_of
from widemargin._tables.read.date_cells import FIRST_YEAR, are_serials, as_moments, scan_dates
from widemargin._tables.read.scan import Scan

_FIRST_MONTH, _FIRST_DAY = 190001, 19000101
_YEARS_AHEAD = 10  # that a table's dates may be, and still be no surprise


def has_compact_dates(numbers: Scan) -> bool:
    """Whether 20240131 and 2024Q1 are dates. Hardly any other numbers are valid throughout."""
    if numbers.units is not None and any(unit[:1].isalpha() for unit in set(numbers.units)):
        return bool(scan_dates(numbers.cells[numbers.readable]).readable.all())
    values = numbers.readings[0][np.isfinite(numbers.readings[0])]
    if not len(values) or values.max() < _FIRST_MONTH or (values % 1).any():
        return False
    name, cells = numbers.cells.name, numbers.cells[~numbers.missing]
    if names.says_time(name) or names.says_birth(name):
        return bool(scan_dates(cells).readable.mean() >= 0.9)
    if names.says_id(name) or len(np.unique(values)) < (3 if values.min() >= _FIRST_DAY else 8):
        return False
    return all(scan_dates(part).readable.all() for part in (cells.iloc[:10], cells))


def has_serial_dates(numbers: Scan) -> bool:
    """Whether a column named for dates holds numbers such as 45322, as spreadsheets count."""
    values = numbers.readings[0][~numbers.missing]
    is_named = names.says_date(numbers.cells.name) and not names.says_id(numbers.cells.name)
    return bool(is_named and numbers.units is None and len(values) and are_serials(values).all())


def has_seasons(cells: pd.Series) -> bool:
    """Whether 2010-11 is a season or a financial year, as 2011-12 and 2012-13 beside it show."""
    parts = _parts(cells, r"[0-9]{2}([0-9]{2})[-/]([0-9]{2})")
    return len(parts) > 1 and all((first + 1) % 100 == second for first, second in parts)


def has_year_first(cells: pd.Series) -> bool:
    """Whether 24-01-31 is year, month and day: a few first parts, and last ones from 1 to 31."""
    if cells.dtype.kind == "M":
        return False
    parts = _parts(cells, r"([0-9]{2})[-/.](0[1-9]|1[0-2])[-/.]([0-9]{2})(?:[ T].*)?")
    firsts, lasts = {one[0] for one in parts}, {one[2] for one in parts}
    return len(lasts) >= max(15, 2 * len(firsts)) and min(lasts) >= 1 and 28 <= max(lasts) <= 31


def _parts(cells: pd.Series, form: str) -> list[tuple[int, ...]]:
    """Return the numbers in each different cell, or nothing unless all are of this form."""
    parts = []
    for word in distinct(text_of(cells))[0]:
        if found := re.fullmatch(form, word):
            parts.append(tuple(map(int, found.groups())))
        elif word.lower() not in NO_VALUE:
            return []
    return parts


def first_year_of(dates: Scan) -> int:
    """Return the start of the century in which the column's dates lie together, in the middle."""
    now, years = date.today().year, _years(dates)
    if names.says_birth(dates.cells.name):
        return now - 99
    if years.max() > now + _YEARS_AHEAD:
        is_short = years != _years(scan_dates(dates.cells, FIRST_YEAR - 400))
        if is_short.any():
            return _around_the_widest_gap(np.unique(years[is_short]), now)
    return int(years.min() + years.max()) // 2 - 49 if np.ptp(years) < 98 else FIRST_YEAR


def _around_the_widest_gap(years: np.ndarray, now: int) -> int:
    gaps = np.diff(years, prepend=years[-1] - 100)
    start, gap = int(years[gaps.argmax()]), int(gaps.max())
    if gap < 3:  # they fill a century, which can only be the past one
        return now - 99
    # A table may reach far ahead, as loans do, but it does not begin there.
    is_ahead = start > now + 3 or start + 100 - gap > FIRST_YEAR + 100
    return start - 100 * is_ahead - gap // 2


def _years(dates: Scan) -> np.ndarray:
    seconds = np.fmin(*dates.readings)
    moments = as_moments(np.where(np.isnan(seconds), np.nanmin(seconds), seconds))
    return moments.astype("datetime64[Y]").astype(np.int64) + 1970
