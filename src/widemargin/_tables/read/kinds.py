"""Deciding what each column of a table holds."""

import re
from collections import Counter

import numpy as np
import pandas as pd
from pandas.api import types

from widemargin._tables.read.cells import Scan
from widemargin._tables.read.column import ASKED, BY_TYPE, Column, resolve
from widemargin._tables.read.date_cells import (
    FIRST_YEAR,
    first_year_of,
    has_compact_dates,
    has_seasons,
    has_serial_dates,
    scan_dates,
)
from widemargin._tables.read.names import says_time
from widemargin._tables.read.number_cells import HOURS, duration_unit, scan_durations, scan_numbers
from widemargin._tables.read.options import TableOptions

_MANY = 20  # different values
_MANY_ROWS = 10_000
_FEWEST_DURATIONS = 8  # fewer, such as 50:50 and 60:40, may be categories
_BAND = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|[a-d]|(?:or )?more|[-–] ?\d+)|more")
_FEWEST_ROWS_A_BAND = 5
NUMBERS = "its cells are numbers"
_ORDINALS = ("st", "nd", "rd", "th")


def asked_kinds(names: list[str], options: TableOptions) -> dict[str, str]:
    """Return the option that names each column, of those that some option names."""
    asked: dict[str, str] = {}
    for option in ("categorical", "numeric", "text", "drop"):
        for name in resolve(getattr(options, option), names):
            if asked.setdefault(name, option) != option:
                first, second = options.spell(asked[name]), options.spell(option)
                raise ValueError(f"column {name!r} is named by both {first} and {second}")
    for name in resolve(options.keep, names):
        if asked.get(name) == "drop":
            first, second = options.spell("keep"), options.spell("drop")
            raise ValueError(f"column {name!r} is named by both {first} and {second}")
    return asked


def kind_of(cells: pd.Series, asked: str | None = None) -> tuple[Column, Scan | None]:
    """Return the column's kind, and its cells as scanned if they are numbers or dates."""
    name = str(cells.name)
    if asked == "categorical":
        return Column(name, "category", ASKED, levels=[]), None
    if asked == "text":
        return Column(name, "words", ASKED, levels=[]), None
    if (dtype := cells.dtype).kind == "c":
        raise ValueError(f"column {name!r} holds complex numbers: split them into real ones")
    if not asked and (isinstance(dtype, pd.CategoricalDtype) or dtype.kind == "b"):
        return Column(name, "category", BY_TYPE, levels=[]), None
    if dtype.kind == "M":
        return Column(name, "date", BY_TYPE), scan_dates(cells)
    if dtype.kind == "m" and types.is_timedelta64_dtype(dtype):
        return _as_durations(cells, HOURS)

    as_text = Column(name, "category", "its cells are text", levels=[]), None
    if not asked and len(cells) > _MANY_ROWS and _has_only_text(cells):
        return as_text

    numbers = scan_numbers(cells)
    if not asked and has_serial_dates(numbers):
        column = Column(name, "date", "its cells are a spreadsheet's dates")
        return column, scan_dates(cells, serials=True)
    unit = _common_unit(numbers)
    clock = _duration_unit(numbers, unit, bool(asked))
    if clock and asked:
        return _as_durations(cells, clock)
    if asked or (not clock and _holds_numbers(numbers, unit) and not has_compact_dates(numbers)):
        reason = ASKED if asked else NUMBERS
        return Column(name, "number", reason, unit=unit), numbers
    dates = scan_dates(cells)
    if clock and (clock != HOURS or (scan_durations(cells, clock).readable > dates.readable).any()):
        return _as_durations(cells, clock)
    if _is_mostly(dates, dates.readable) and not has_seasons(dates):
        column = Column(name, "date", "its cells are dates", first_year=first_year_of(dates))
        if column.first_year != FIRST_YEAR:
            dates = scan_dates(cells, column.first_year)
        return column, dates
    return as_text


def _has_only_text(cells: pd.Series) -> bool:
    """Whether no cell is a number, a date or a duration. Each different one is read once."""
    if not isinstance(cells.dtype, pd.StringDtype):
        return False
    for some in (cells.iloc[:_MANY], cells):
        numbers = scan_numbers(words := pd.Series(some.unique()))
        if numbers.readable.any() or scan_dates(words).readable.any():
            return False
    return not (numbers.missing.all() or duration_unit(scan_numbers(words.iloc[:_MANY_ROWS])))


def _as_durations(cells: pd.Series, unit: str) -> tuple[Column, Scan]:
    column = Column(str(cells.name), "number", "its cells are durations", unit=unit)
    return column, scan_durations(cells, unit)


def _duration_unit(numbers: Scan, unit: str, is_asked: bool) -> str | None:
    """Numbers that all have one unit, such as 5 min, stay in that unit."""
    is_plain = numbers.missing | numbers.readable
    if numbers.units is not None:
        is_plain &= (numbers.units == unit) | (numbers.units == "")
    if is_plain.all() or (unit and is_plain.mean() >= 0.9):
        return None
    is_varied = is_asked or len(numbers.words.text) >= _FEWEST_DURATIONS
    return duration_unit(numbers) if is_varied or says_time(numbers.cells.name) else None


def _common_unit(scan: Scan) -> str:
    """Return the unit that most of the numbers have. The o of one 3o is a slip, not a unit."""
    if scan.units is None or not (readable := scan.readable).any():
        return ""
    ((unit, count),) = Counter(scan.units[readable]).most_common(1)
    is_common = count > max(1, readable.sum() / 2)
    return unit if is_common and unit not in _ORDINALS and not re.search(r"\d\d", unit) else ""


def _holds_numbers(scan: Scan, unit: str) -> bool:
    """Whether the column is meant as numbers, even if some of its cells are not."""
    if (scan.is_clean and scan.units is None) or types.is_numeric_dtype(scan.cells):
        return True
    if not (is_number := scan.readable).any():
        return False
    words, codes = scan.words.text.to_pylist(), scan.words.codes
    has_fractions = (np.fmin(*map(abs, scan.readings))[is_number] % 1 != 0).any()
    if scan.units is not None:
        # A few values such as 2B or 3rd are categories. Many are measurements in mixed units.
        has_letters = np.array([one[:1].isalpha() for one in scan.units], bool)
        is_odd = has_letters & (scan.units != unit)
        is_few = len(np.unique(codes[is_number & has_letters])) <= _MANY
        if is_few and is_odd.any() and not has_fractions:
            is_number = is_number & ~has_letters
        elif not (unit or has_fractions):
            is_number = is_number & ~is_odd
    # Whole numbers among many codes such as PC 17599 are codes themselves.
    others = np.unique(codes[~is_number & ~scan.missing])
    n_codes = sum(bool(re.search(r"\d", words[at])) for at in others)
    if n_codes > max(_MANY, len(words) / 10) and not has_fractions:
        return False
    # So are 0, 1, 2 and 3+, if the last is on too many rows to be a slip.
    is_band = [_BAND.fullmatch(words[at]) for at in others]
    if len(words) <= _MANY and others.size and all(is_band):
        is_number = is_number & (np.bincount(codes)[others].max() < _FEWEST_ROWS_A_BAND)
    return _is_mostly(scan, is_number)


def _is_mostly(scan: Scan, chosen: np.ndarray) -> bool:
    """Whether half of the filled cells are chosen, or most of their different values."""
    if not chosen.any():
        return False
    if 2 * chosen.sum() >= (~scan.missing).sum():
        return True
    codes = scan.words.codes
    return 2 * len(np.unique(codes[chosen])) > len(np.unique(codes[~scan.missing]))
