"""Dates and times as people write them, read as seconds since 1970 in UTC."""

import math
import re
from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api import types

from widemargin._tables.cells import NO_VALUE, distinct, is_among, plain_numbers, text_of
from widemargin._tables.scan import Scan

SECONDS_A_DAY = 86_400
_LONGEST = 64
_EPOCH = date(1970, 1, 1).toordinal()
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_DAY_AND_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:^|t|,? +)(?P<clock>[0-9]{1,2}:[0-9]{2}.*))?$"
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR, _DAY = r"(?P<year>[0-9]{4}|[0-9]{2})", r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_NAME = r"(?P<month>[a-z]{3,9})\.?"
_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<year>[0-9]{4})([-/.])(?P<month>[0-9]{1,2})\2(?P<day>[0-9]{1,2})",
        r"(?P<year>(?:19|20)[0-9]{2})-(?P<month>[0-9]{2})",
        rf"{_DAY}[-/ ]?{_NAME}[-/, ]*{_YEAR}",
        rf"{_NAME} {_DAY},? {_YEAR}",
        rf"{_NAME}[- ](?P<year>[0-9]{{4}})",
        # Nobody writes the month first with points. 1.2.10 is more likely a version.
        rf"(?=[0-9]{{2}}\.[0-9]{{2}}|.*[0-9]{{4}}){_DAY}\. ?(?P<month>[0-9]{{1,2}})\. ?{_YEAR}",
    )
]
_EITHER_ORDER = re.compile(rf"([0-9]{{1,2}})([-/])([0-9]{{1,2}})\2{_YEAR}")
_CLOCK = re.compile(
    r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))? ?(?:([ap])m)? ?"
    r"(?:z|utc|gmt|([+-])([0-9]{2}):?([0-9]{2})?)?"
)
# Spreadsheets count days from the end of 1899. These are the years 1927 to 2118.
_SERIALS, _SERIAL_OF_EPOCH = (10_000, 80_000), 25_569


def scan_dates(cells: pd.Series, *, serials: bool = False) -> Scan:
    """With `serials`, a number such as 45322 is a date that has lost its format."""
    if types.is_datetime64_any_dtype(cells):
        moments = pd.to_datetime(cells, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
        seconds = np.where(np.isnat(moments), np.nan, moments.view(np.int64) / 1e6)
        return Scan(cells, "date", (seconds, seconds), np.isnan(seconds))

    text = text_of(cells)
    parts = pc.extract_regex(pc.ascii_lower(text), _DAY_AND_CLOCK)
    days = _each(_read_day, parts.field("day")).reshape(-1, 2)
    seconds = days * SECONDS_A_DAY + _each(_read_clock, parts.field("clock"))[:, np.newaxis]
    missing = is_among(text, NO_VALUE)
    seconds[missing] = np.nan
    if serials:
        numbers = plain_numbers(text)
        is_serial = (_SERIALS[0] <= numbers) & (numbers <= _SERIALS[1])
        seconds[is_serial] = (numbers[is_serial, np.newaxis] - _SERIAL_OF_EPOCH) * SECONDS_A_DAY
    return Scan(cells, "date", (seconds[:, 0], seconds[:, 1]), missing)


def is_date(cell: str) -> bool:
    parts = re.match(_DAY_AND_CLOCK, cell.lower()) if 0 < len(cell) <= _LONGEST else None
    if parts is None or math.isnan(_read_clock(parts["clock"] or "")):
        return False
    return not all(map(math.isnan, _read_day(parts["day"])))


def as_moments(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("datetime64[us]")


def _each(read: Callable[[str], Any], text: Any) -> np.ndarray:
    words, codes = distinct(text)
    return np.array([read(word) for word in words], np.float64)[codes]


def _read_day(text: str) -> tuple[float, float]:
    """Return the days since 1970 if the day comes first, and if the month does."""
    if not text:  # a time of day alone
        return 0, 0
    text = _WEEKDAY.sub("", text[: _LONGEST + 1])
    if found := _EITHER_ORDER.fullmatch(text):
        return _days(found["year"], found[3], found[1]), _days(found["year"], found[1], found[3])
    for form in _FORMS:
        if found := form.fullmatch(text):
            days = _days(**found.groupdict())
            return days, days
    return math.nan, math.nan


def _days(year: str, month: str, day: str = "1") -> float:
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    named = (number for number, name in enumerate(_MONTHS, 1) if name.startswith(month))
    try:
        return (
            date(century + int(year), next(named, 0) or int(month), int(day)).toordinal() - _EPOCH
        )
    except ValueError:
        return math.nan


def _read_clock(text: str) -> float:
    if not text:
        return 0
    if not (found := _CLOCK.fullmatch(text)):
        return math.nan
    hour, minute, second, half, sign, zone_hours, zone_minutes = found.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "p")
    zone = (60 * int(zone_hours) + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return 60 * (60 * hours + int(minute) - zone) + float(second)
