"""Lengths of time, such as 37:15, 1:02:03 and 1h 30m, read as seconds."""

import math
import re
from numbers import Real

import numpy as np
import pandas as pd
from pandas.api import types

from widemargin._tables.read.cells import NO_VALUE, distinct, is_among, plain_numbers, text_of
from widemargin._tables.read.scan import Scan

# A column of durations has one of these for its unit. It says what 2:30 means.
HOURS, MINUTES = DURATION_UNITS = ("h:mm", "m:ss")
_CLOCK = re.compile(
    r"(?:(?P<days>-?[0-9]{1,6}) days?,? \+?|(?P<sign>-))?"
    r"(?P<first>[0-9]{1,6}):(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?(?P<fraction>[.,][0-9]+)?"
)
_WITH_UNITS = re.compile(
    r"P(?:[0-9]+[DW])?(?:T[0-9.HMS]+)?(?<=[DWHMS])|"
    r"(?:[0-9]+(?:\.[0-9]+)? ?(?:days?|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s) ?){1,4}"
)
_LONGEST = 64


def scan_durations(cells: pd.Series, unit: str) -> Scan:
    """A bare number counts as seconds, unless it is text among durations."""
    if types.is_timedelta64_dtype(cells) or types.is_any_real_numeric_dtype(cells):
        numbers = cells.dt.total_seconds() if types.is_timedelta64_dtype(cells) else cells
        values = numbers.to_numpy(np.float64, na_value=np.nan)
        return Scan(cells, "number", (values, values), np.isnan(values))
    text = text_of(cells)
    words, codes = distinct(text)
    values = np.array([_seconds(word, unit) for word in words], np.float64)[codes]
    bare = plain_numbers(text)
    is_seconds = (bare == 0) | np.isnan(values).all()
    if types.is_object_dtype(cells):
        is_seconds |= np.array([isinstance(cell, Real) for cell in cells], bool)
    values = np.where(is_seconds, bare, values)
    return Scan(cells, "number", (values, values), is_among(text, NO_VALUE))


def duration_unit(cells: pd.Series) -> str | None:
    """Return the unit of a column that is mostly durations, or else None."""
    if types.is_timedelta64_dtype(cells):
        return HOURS
    words = [word for word in distinct(text_of(cells))[0] if word.lower() not in NO_VALUE][:1000]
    seconds = np.array([_seconds(word, HOURS) for word in words])
    # 5m is as likely metres or months, so another cell must show that it is minutes.
    read = [word for word, one in zip(words, seconds, strict=True) if not math.isnan(one)]
    if 2 * len(read) <= len(words) or all(re.fullmatch(r"[0-9.]+ ?m", word) for word in read):
        return None
    # Beside 1:02:03, 59:30 is in minutes. Beside 7:45:10, 8:30 is in hours.
    colons = np.array([word.count(":") for word in words])
    short, long = (abs(seconds[(colons == count) & np.isfinite(seconds)]) for count in (1, 2))
    is_too_long = len(short) and len(long) and np.median(short) > 60**0.5 * np.median(long)
    return MINUTES if is_too_long else HOURS


def _seconds(cell: str, unit: str) -> float:
    if len(cell) > _LONGEST:
        return math.nan
    if found := _CLOCK.fullmatch(cell):
        parts = [int(found[part]) for part in ("first", "second", "third") if found[part]]
        seconds = sum(part * 60**power for power, part in enumerate(reversed(parts)))
        # Only seconds are written with a fraction.
        if len(parts) == 2 and unit == HOURS and not found["fraction"]:
            seconds *= 60
        seconds += float((found["fraction"] or "0").replace(",", "."))
        return -seconds if found["sign"] else seconds + 86_400 * int(found["days"] or 0)
    if not _WITH_UNITS.fullmatch(cell):
        return math.nan
    try:
        return pd.Timedelta(re.sub("(hr|min|sec)s", r"\1", cell)).total_seconds()
    except (ValueError, OverflowError):
        return math.nan
