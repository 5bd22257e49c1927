"""Dates and times as people write them, read as seconds since 1970 in UTC.

What one cell leaves open, such as the century of a year of two digits, its column may settle.
"""

import math
import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api import types

from widemargin._tables.read import names
from widemargin._tables.read.cells import (
    NO_VALUE,
    Form,
    Scan,
    ends_of,
    flags,
    matching,
    plain_numbers,
    read_plainly,
    text_of,
    words_of,
)

SECONDS_A_DAY = 86_400
_LONGEST = 64
FIRST_YEAR = 1969  # of two digits, as POSIX has it, until a column's own years tell better
_EPOCH = date(1970, 1, 1).toordinal()
# English, German, French, Spanish, Italian, Portuguese and Dutch. Any start of a name will do.
_MONTHS = [
    names.split()
    for names in (
        "january januar jänner janvier enero gennaio janeiro januari",
        "february februar février febrero febbraio fevereiro februari",
        "march märz mrz mars marzo março maart mrt",
        "april avril abril aprile",
        "may mai mayo maggio maio mei",
        "june juni juin junio giugno junho",
        "july juli juillet julio luglio julho",
        "august août agosto augustus",
        "september septembre septiembre settembre setembro",
        "october oktober octobre octubre ottobre outubro",
        "november novembre noviembre novembro",
        "december dezember décembre diciembre dicembre dezembro",
    )
]
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:^|t| at |,? +)(?P<clock>[0-9]{1,2}:[0-9]{2}.*))?$"
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
_WEEKDAY = re.compile(rf"^(?:{_WEEKDAYS})[a-z]*,? ")
_DATE_START = rf"[^a-z]|[qt]\d|{_WEEKDAYS}|{'|'.join({n[:3] for one in _MONTHS for n in one})}"
_MAY_BE_DATE = rf"(?s)^(?:(?:{_DATE_START}).*)?\d\d"  # the two digits of a year or of minutes
_YEAR, _DAY = r"(?P<year>[0-9]{4}|[0-9]{2})", r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_NAME = r"(?P<month>[^\W\d_]{3,10})\.?"
_CENTURY_YEAR = r"(?P<year>(?:19|20)[0-9]{2})"
_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<year>[0-9]{4})([-/.])(?P<month>[0-9]{1,2})\2(?P<day>[0-9]{1,2})",
        r"(?P<year>[0-9]{4})[年년] ?(?P<month>[0-9]{1,2})[月월] ?(?:(?P<day>[0-9]{1,2})[日일])?",
        rf"{_CENTURY_YEAR}[-/m](?P<month>[0-9]{{2}})",
        rf"(?P<month>[0-9]{{1,2}})/{_CENTURY_YEAR}",
        rf"{_CENTURY_YEAR}[- ]?q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[-/ ]{_CENTURY_YEAR}",
        rf"{_CENTURY_YEAR}-?w(?P<week>[0-9]{{2}})",
        rf"{_DAY}(?: de)?[-/ ]?{_NAME}(?: de)?[-/, ]*{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
        rf"{_NAME}[- ](?P<year>[0-9]{{4}})",
        rf"{_CENTURY_YEAR}[-/ ]{_NAME}[-/ ]{_DAY}",
        # Nobody writes the month first with points. 1.2.10 is more likely a version.
        rf"(?=[0-9]{{2}}\.[0-9]{{2}}|.*[0-9]{{4}}){_DAY}\. ?(?P<month>[0-9]{{1,2}})\. ?{_YEAR}",
    )
]
_EITHER_ORDER = re.compile(rf"([0-9]{{1,2}})([-/])([0-9]{{1,2}})\2{_YEAR}")
_CLOCK = re.compile(
    r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))? ?(?:([ap])m)? ?"
    r"(?:z|utc|gmt|([+-])([0-9]{2}):?([0-9]{2})?)?"
)
# Forms without separators, and those of logs, each with a way to write it that the above can read.
_YMD = r"^(19\d\d|20\d\d|9999)(0[1-9]|1[0-2])([0-3]\d)"
_REWRITTEN = {
    _YMD + r"[t_ ]?([0-2]\d)([0-5]\d)([0-5]\d)(z?)$": r"\1-\2-\3 \4:\5:\6\7",
    _YMD + r"[t_ ]?([0-2]\d)([0-5]\d)$": r"\1-\2-\3 \4:\5",
    _YMD + r"[t_ ]?([0-2]\d)$": r"\1-\2-\3 \4:00",
    _YMD + r"($|[t ].*:)": r"\1-\2-\3\4",
    r"^(19\d\d|20\d\d)(0[1-9]|1[0-2])$": r"\1-\2",
    r"^([0-3]?\d)([0-3]\d)(19\d\d|20\d\d)$": r"\1/\2/\3",
    r"^([a-z]{3} [a-z]{3}) +(\d\d?) (\d\d:.*) (\d{4})$": r"\1 \2 \4 \3",
    r"^(\d\d/?[a-z]{3}/?\d{4}):": r"\1 ",
    r"^(\d{4})[: _](\d\d)[: _](\d\d)\b": r"\1-\2-\3",
    r"^(\d{4}-\d\d-\d\d)[t_ ](\d\d)-(\d\d)-(\d\d)$": r"\1 \2:\3:\4",
    r"^(\S{8,10}) (\d\d?)\.(\d\d)\.(\d\d)$": r"\1 \2:\3:\4",
    r"^(\S{8,10}) (\d\d?)\.(\d\d)$": r"\1 \2:\3",
    r"(:\d\d),(\d+)": r"\1.\2",
}
# Spreadsheets count days from the end of 1899. These are the years 1927 to 2118.
_SERIALS, _SERIAL_OF_EPOCH = (10_000, 80_000), 25_569
_FIRST_MONTH, _FIRST_DAY = 190001, 19000101
_YEARS_AHEAD = 10  # that a table's dates may be, and still be no surprise


def scan_dates(cells: pd.Series, first_year: int = FIRST_YEAR, *, serials: bool = False) -> Scan:
    """With `serials`, a number such as 45322 is a date that has lost its format."""
    if types.is_datetime64_any_dtype(cells.dtype):
        seconds = as_seconds(flags(pa.array(cells)))  # Arrow's are in UTC
        return Scan(cells, "date", (seconds, seconds), np.isnan(seconds))

    values, forms = read_plainly(text := text_of(cells))
    seconds = np.tile(np.where(forms == Form.DATE, values, np.nan), (2, 1))
    if len(rest := np.flatnonzero(forms & (Form.GAP | Form.DATE | Form.WORD) == 0)):
        rest = rest[matching(pc.utf8_lower(text.take(rest)), _MAY_BE_DATE)]
    if len(rest):
        words, codes = words_of(pc.utf8_lower(text.take(rest)))
        read = _read(words, first_year)
        if (unread := np.isnan(read).all(axis=0) & matching(words, r"[0-9]{4}")).any():
            words = words.filter(unread)
            for pattern, replacement in _REWRITTEN.items():
                words = pc.replace_substring_regex(words, pattern, replacement)
            read[:, unread] = _read(words, first_year)
        seconds[:, rest] = read[:, codes]
    if serials:
        is_serial = are_serials(numbers := plain_numbers(text))
        seconds[:, is_serial] = (numbers[is_serial] - _SERIAL_OF_EPOCH) * SECONDS_A_DAY
    return Scan(cells, "date", (seconds[0], seconds[1]), forms == Form.GAP)


def are_serials(numbers: np.ndarray) -> np.ndarray:
    return (_SERIALS[0] <= numbers) & (numbers <= _SERIALS[1])


def is_date(cell: str) -> bool:
    parts = re.match(_DAY_AND_CLOCK, cell.lower()) if 0 < len(cell) <= _LONGEST else None
    if parts is None or math.isnan(_read_clock(parts["clock"] or "")):
        return False
    return not all(map(math.isnan, _read_day(parts["day"], FIRST_YEAR)))


def as_moments(seconds: np.ndarray) -> np.ndarray:
    return np.rint(seconds * 1e6).astype("datetime64[us]")


def as_seconds(moments: np.ndarray) -> np.ndarray:
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _read(text: Any, first_year: int) -> np.ndarray:
    parts = pc.extract_regex(text, _DAY_AND_CLOCK)
    days = _each(partial(_read_day, first_year=first_year), parts.field("day"))
    return days.T * SECONDS_A_DAY + _each(_read_clock, parts.field("clock"))


def _each(read: Callable[[str], Any], text: Any) -> np.ndarray:
    encoded = text.dictionary_encode()
    return np.array([*map(read, encoded.dictionary.to_pylist())], float)[flags(encoded.indices)]


def _read_day(text: str, first_year: int) -> tuple[float, float]:
    """Return the days since 1970 if the day comes first, and if the month does."""
    if not text:  # a time of day alone
        return 0, 0
    text = _WEEKDAY.sub("", text[: _LONGEST + 1])
    if found := _EITHER_ORDER.fullmatch(text):
        in_year = partial(_days, first_year, found["year"])
        return in_year(found[3], found[1]), in_year(found[1], found[3])
    for form in _FORMS:
        if found := form.fullmatch(text):
            days = _days(first_year, **found.groupdict("1"))
            return days, days
    return math.nan, math.nan


def _days(
    first_year: int, year: str, month: str = "", day: str = "1", quarter: str = "", week: str = ""
) -> float:
    number = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
    try:
        if week:
            return date.fromisocalendar(number, int(week), 1).toordinal() - _EPOCH
        in_year = 3 * int(quarter) - 2 if quarter else _month(month)
        return date(number, in_year, int(day)).toordinal() - _EPOCH
    except ValueError:
        return math.nan


@lru_cache
def _month(text: str) -> int:
    """Raise ValueError unless it is a number, or starts the names of just one month."""
    if text.isdecimal():
        return int(text)
    (number,) = (
        at for at, names in enumerate(_MONTHS, 1) if any(one.startswith(text) for one in names)
    )
    return number


def _read_clock(text: str) -> float:
    if not text:
        return 0
    if not (found := _CLOCK.fullmatch(text)):
        return math.nan
    hour, minute, second, half, sign, zone_hours, zone_minutes = found.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "p")
    zone = (60 * int(zone_hours) + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return 60 * (60 * hours + int(minute) - zone) + float(second)


def has_compact_dates(numbers: Scan) -> bool:
    """Whether 20240131 and 2024Q1 are dates. Hardly any other numbers are valid throughout."""
    if numbers.units is not None and any(unit[:1].isalpha() for unit in set(numbers.units)):
        return bool(scan_dates(numbers.cells[numbers.readable]).readable.all())
    values = numbers.readings[0][np.isfinite(numbers.readings[0])]
    if not len(values) or values.max() < _FIRST_MONTH or (np.floor(values) < values).any():
        return False
    name, first = numbers.cells.name, values.min()
    is_named = names.says_time(name) or names.says_birth(name)
    if not is_named and (first < _FIRST_MONTH or names.says_id(name)):
        return False
    cells = numbers.cells[~numbers.missing]
    if is_named:
        return bool(scan_dates(cells).readable.mean() >= 0.9)
    if len(np.unique(values)) < (3 if first >= _FIRST_DAY else 8):
        return False
    return all(scan_dates(part).readable.all() for part in (cells.iloc[:10], cells))


def has_serial_dates(numbers: Scan) -> bool:
    """Whether a column named for dates holds numbers such as 45322, as spreadsheets count."""
    values, name = numbers.readings[0][~numbers.missing], numbers.cells.name
    is_named = names.says_date(name) and not names.says_id(name)
    return bool(is_named and numbers.units is None and len(values) and are_serials(values).all())


def may_be_dates(low: np.ndarray, high: np.ndarray, is_whole: np.ndarray) -> np.ndarray:
    """For columns of numbers: False where they have neither compact nor serial dates."""
    return (is_whole & (high >= _FIRST_MONTH)) | (are_serials(low) & are_serials(high))


def has_seasons(dates: Scan) -> bool:
    """Whether 2010-11 is a season or a financial year, as 2011-12 and 2012-13 beside it show."""
    parts = _parts(dates, r"[0-9]{2}([0-9]{2})[-/]([0-9]{2})")
    return len(parts) > 1 and all((first + 1) % 100 == second for first, second in parts)


def has_year_first(dates: Scan) -> bool:
    """Whether 24-01-31 is year, month and day: a few first parts, and last ones from 1 to 31."""
    if dates.cells.dtype.kind == "M":
        return False
    parts = _parts(dates, r"([0-9]{2})[-/.](0[1-9]|1[0-2])[-/.]([0-9]{2})(?:[ T].*)?")
    firsts, lasts = {one[0] for one in parts}, {one[2] for one in parts}
    return len(lasts) >= max(15, 2 * len(firsts)) and min(lasts) >= 1 and 28 <= max(lasts) <= 31


def _parts(dates: Scan, form: str) -> list[tuple[int, ...]]:
    """Return the numbers in each different cell, or nothing unless all are of this form."""
    parts = []
    for word in map(str, dates.words.text):
        if found := re.fullmatch(form, word):
            parts.append(tuple(map(int, found.groups())))
        elif word.lower() not in NO_VALUE:
            return []
    return parts


def first_year_of(dates: Scan) -> int:
    """Return the start of the century in which the column's dates lie together, in the middle."""
    now, (first, last) = date.today().year, _years(np.array(ends_of(np.fmin(*dates.readings))))
    if names.says_birth(dates.cells.name):
        return now - 99
    if last > now + _YEARS_AHEAD:
        earlier = scan_dates(dates.cells, FIRST_YEAR - 400)
        years, others = (_years(np.fmin(*one.readings)) for one in (dates, earlier))
        if (is_short := years != others).any():
            return _around_the_widest_gap(np.unique(years[is_short]), now)
    return int(first + last) // 2 - 49 if last - first < 98 else FIRST_YEAR


def _around_the_widest_gap(years: np.ndarray, now: int) -> int:
    gaps = np.diff(years, prepend=years[-1] - 100)
    start, gap = int(years[gaps.argmax()]), int(gaps.max())
    if gap < 3:  # they fill a century, which can only be the past one
        return now - 99
    # A table may reach far ahead, as loans do, but it does not begin there.
    is_ahead = start > now + 3 or start + 100 - gap > FIRST_YEAR + 100
    return start - 100 * is_ahead - gap // 2


def _years(seconds: np.ndarray) -> np.ndarray:
    moments = as_moments(np.where(np.isnan(seconds), np.nanmin(seconds), seconds))
    return moments.astype("datetime64[Y]").astype(np.int64) + 1970
