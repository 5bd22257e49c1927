"""Dates and times as people write them, read as seconds since 1970 in UTC."""

import math
import re
from collections.abc import Callable
from datetime import date
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api import types

from widemargin._tables.read.cells import (
    NO_VALUE,
    distinct,
    flags,
    is_among,
    plain_numbers,
    text_of,
)
from widemargin._tables.read.scan import Scan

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
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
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


def scan_dates(cells: pd.Series, first_year: int = FIRST_YEAR, *, serials: bool = False) -> Scan:
    """With `serials`, a number such as 45322 is a date that has lost its format."""
    if types.is_datetime64_any_dtype(cells):
        moments = pd.to_datetime(cells, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        seconds = np.where(np.isnat(moments), np.nan, moments.view(np.int64) / 1e6)
        return Scan(cells, "date", (seconds, seconds), np.isnan(seconds))

    text = text_of(cells)
    seconds = _read(lower := pc.utf8_lower(text), first_year)
    unread = np.isnan(seconds).all(axis=1) & flags(pc.match_substring_regex(lower, r"\d{4}"))
    if unread.any():
        lower = lower.filter(unread)
        for pattern, replacement in _REWRITTEN.items():
            lower = pc.replace_substring_regex(lower, pattern, replacement)
        seconds[unread] = _read(lower, first_year)
    missing = is_among(text, NO_VALUE)
    seconds[missing] = np.nan
    if serials:
        numbers = plain_numbers(text)
        is_serial = are_serials(numbers)
        seconds[is_serial] = (numbers[is_serial, np.newaxis] - _SERIAL_OF_EPOCH) * SECONDS_A_DAY
    return Scan(cells, "date", (seconds[:, 0], seconds[:, 1]), missing)


def are_serials(numbers: np.ndarray) -> np.ndarray:
    return (_SERIALS[0] <= numbers) & (numbers <= _SERIALS[1])


def is_date(cell: str) -> bool:
    parts = re.match(_DAY_AND_CLOCK, cell.lower()) if 0 < len(cell) <= _LONGEST else None
    if parts is None or math.isnan(_read_clock(parts["clock"] or "")):
        return False
    return not all(map(math.isnan, _read_day(parts["day"], FIRST_YEAR)))


def as_moments(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("datetime64[us]")


def _read(text: Any, first_year: int) -> np.ndarray:
    parts = pc.extract_regex(text, _DAY_AND_CLOCK)
    days = _each(partial(_read_day, first_year=first_year), parts.field("day")).reshape(-1, 2)
    return days * SECONDS_A_DAY + _each(_read_clock, parts.field("clock"))[:, np.newaxis]


def _each(read: Callable[[str], Any], text: Any) -> np.ndarray:
    words, codes = distinct(text)
    return np.array([read(word) for word in words], np.float64)[codes]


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
