"""Quantities as people write them: 1.234,5 and $1,200 and (35) and 12% and 39 mm.

Lengths of time, such as 37:15, 1:02:03 and 1h 30m, are read as seconds.
"""

import math
import re
from decimal import Decimal
from numbers import Real
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api import types

from widemargin._tables.read.cells import (
    NO_VALUE,
    Form,
    Scan,
    is_among,
    matching,
    plain_numbers,
    read_plainly,
    stored_text,
    trimmed,
    words_of,
)

CURRENCIES = "$€£¥₹₩₽"
_SPELLED_CURRENCY = r"(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|Rs)(?= )|Rs\.|(?:US|R|A|C)\$"
_WRITTEN = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<currency>(?:{_SPELLED_CURRENCY}|[{CURRENCIES}])?) ?"
    r"(?P<late_sign>[+-]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?P<exponent>[eE][+-]?[0-9]{1,4})?"
    rf"(?P<last_sign>-?) ?(?P<unit>[%{CURRENCIES}]|(?:sq\.? ?|[^\W\d_]|°)[\w°/]{{0,7}})?"
)
_DIGITS = {
    mark: re.compile(
        # Thousands, or India's lakhs.
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other}' ])(?:[0-9]{{2,3}}(?P=gap))*"
        rf"[0-9]{{3}})(?:[{mark}](?P<fraction>[0-9]*))?"
    )
    for mark, other in (".,", ",.")
}
# Words, phrases, dates and IDs, of which a column may have too many to try `_WRITTEN` on each.
_PLAINLY_NO_NUMBER = r"^(?:[0-9]+[-/:][0-9]|[a-z]|[A-Z][a-z]{2}|[A-Z]+[-_0-9]|.*[a-z]{3},? [a-z])"
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "’": "'"})
_LONGEST = 64
_NOT_A_NUMBER = math.nan, math.nan, ""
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
_DURATION_START = r"^(?:P|-?[0-9.]+(?::| ?[dhms]))"


def scan_numbers(cells: pd.Series) -> Scan:
    if _is_quantity(cells):
        numbers = cells.dt.total_seconds() if cells.dtype.kind == "m" else cells
        values = numbers.to_numpy(np.float64, na_value=np.nan)
        return Scan(cells, "number", (values, values), np.isnan(values))

    values, forms = read_plainly(text := stored_text(cells))
    if (forms == Form.OTHER).any():  # perhaps only for its padding
        values, forms = read_plainly(text := trimmed(text))
    point, comma = (_with_mark(values, forms, mark) for mark in (Form.POINT, Form.COMMA))
    units = None
    if len(rest := np.flatnonzero(forms == Form.OTHER)):
        rest = rest[~matching(text.take(rest), _PLAINLY_NO_NUMBER)]
        words, codes = words_of(text.take(rest))
        read = [*map(read_number, words.to_pylist())]
        if any(one is not _NOT_A_NUMBER for one in read):
            units = np.full(len(text), "", object)
            point[rest], comma[rest], units[rest] = np.array(read, object)[codes].T
    if cells.dtype == object:
        # A workbook mixes text with true numbers, which have no notation.
        is_true = np.array([isinstance(cell, Real | Decimal) for cell in cells], bool)
        comma[is_true] = point[is_true]
    return Scan(cells, "number", (point, comma), forms == Form.GAP, units, Form.CODE in forms)


def _with_mark(values: np.ndarray, forms: np.ndarray, mark: int) -> np.ndarray:
    """Return the plain numbers if this is the decimal mark, and the other parts thousands."""
    other = Form.POINT + Form.COMMA - mark
    numbers = np.where(forms & (Form.NUMERAL | other) == Form.NUMERAL, values, np.nan)
    is_grouped = forms == Form.NUMERAL | other | Form.GROUPED
    numbers[is_grouped] = np.rint(1000 * values[is_grouped])
    return numbers


def _is_quantity(cells: pd.Series) -> bool:
    return types.is_timedelta64_dtype(cells.dtype) or types.is_any_real_numeric_dtype(cells.dtype)


def read_number(cell: str) -> tuple[float, float, str]:
    """Return a cell's value with a decimal point, its value with a decimal comma, and its unit."""
    if len(cell) > _LONGEST:
        return _NOT_A_NUMBER
    # NFKC would turn 10² into 102.
    if not cell.isascii() and not re.search(r"[0-9][²³¹⁰-⁹]", cell):
        cell = normalize("NFKC", cell).translate(_TYPOGRAPHY)
    if cell.startswith("(") and cell.endswith(")"):
        cell = "-" + cell[1:-1].strip()
    found = _WRITTEN.fullmatch(cell)
    if not found or len(sign := found["sign"] + found["late_sign"] + found["last_sign"]) > 1:
        return _NOT_A_NUMBER
    unit = found["currency"] + (found["unit"] or "")
    exponent = int((found["exponent"] or "e0")[1:]) - 2 * (unit == "%")

    def value(mark: str) -> float:
        if not (parts := _DIGITS[mark].fullmatch(found["digits"])):
            return math.nan
        whole = parts["whole"].replace(parts["gap"] or " ", "")
        return float(f"{sign}{whole}.{parts['fraction'] or ''}e{exponent}")

    return value("."), value(","), unit


def scan_durations(cells: pd.Series, unit: str) -> Scan:
    """A bare number counts as seconds, unless it is text among durations."""
    if _is_quantity(cells):
        return scan_numbers(cells)
    words, codes = words_of(stored_text(cells))
    values = np.array([_seconds(word, unit) for word in words.to_pylist()], np.float64)[codes]
    bare = plain_numbers(words)[codes]
    is_seconds = (bare == 0) | np.isnan(values).all()
    if types.is_object_dtype(cells):
        is_seconds |= np.array([isinstance(cell, Real) for cell in cells], bool)
    values = np.where(is_seconds, bare, values)
    return Scan(cells, "number", (values, values), is_among(words, NO_VALUE)[codes])


def duration_unit(scan: Scan) -> str | None:
    """Return the unit of a column that is mostly durations, or else None."""
    if types.is_timedelta64_dtype(scan.cells):
        return HOURS
    text = scan.words.text[:2000]
    text = text.filter(~is_among(text, NO_VALUE))[:1000]
    if 2 * matching(text, _DURATION_START).sum() <= len(text):
        return None
    words = text.to_pylist()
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
