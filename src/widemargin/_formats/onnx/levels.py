"""A text column's indicators, however the model lets its cells be spelled.

ONNX cannot trim or fold text, but it has regular expressions. There is one for each binary digit of
a level's number, which matches the levels that have that digit set.
"""

from collections.abc import Iterator
from decimal import Decimal
from itertools import product
from unicodedata import normalize

import numpy as np
import pandas as pd

from widemargin._formats.onnx.graph import DOUBLE, Value
from widemargin._tables.encode.levels import (
    _SHORT_NUMBER,
    ABSENT,
    UNSEEN,
    LevelCodes,
    other_spellings,
)
from widemargin._tables.read.cells import _PADDING, MISSING
from widemargin._tables.read.column import Column
from widemargin._tables.read.missing_codes import without_codes

# Far within the memory that RE2 allows a pattern.
_MOST_PATTERN_LENGTH = 20_000


def indicators(cells: Value, column: Column) -> Value:
    """Return (rows, column.width), with NaN for a missing cell that cannot be imputed."""
    levels = column.levels or []
    values = {Decimal(one) for one in (*levels, *(column.na or ())) if _SHORT_NUMBER.fullmatch(one)}
    # Other rare levels need no pattern, since they are treated as unseen ones are.
    duplicates = [
        one for one in column.pooled if _SHORT_NUMBER.fullmatch(one) and Decimal(one) in values
    ]
    words = {*levels, *column.spellings, *MISSING, *(column.na or ()), *duplicates}
    words.update(*map(other_spellings, levels))
    if column.match_case:
        words.update(
            *(map("".join, product(*zip(one, one.upper(), strict=True))) for one in MISSING)
        )
    words |= {normalize("NFD", word) for word in words}

    number = _matched(cells, column, {_literal(word): word for word in sorted(words)})
    if values:
        by_value = _matched(cells, column, dict(map(_any_spelling, sorted(values))))
        number = by_value.unless(number > 0, number)
    if column.pooled:
        number = number.unless(number.op("Equal", 0.0), column.width)
    one_hot = number.op("Equal", np.arange(1.0, column.width + 1)).cast(DOUBLE)
    return one_hot.unless(number > column.width, np.nan) if column.fill is None else one_hot


def _matched(cells: Value, column: Column, examples: dict[str, str]) -> Value:
    """Return, from 1, the indicator of the pattern that each cell matches, or 0.

    The model says which indicator that is, for the example that comes with each pattern.
    """
    written = pd.Series(list(examples.values()), dtype=object)
    codes = LevelCodes(column).of(without_codes(written, column.na))
    levels = column.levels or []
    fill = column.width if column.fill is None else levels.index(str(column.fill))
    numbers = np.where(codes == UNSEEN, 0, np.where(codes == ABSENT, fill, codes) + 1)
    padding = f"[{_literal(_PADDING)}]*"
    terms, case = [], "" if column.match_case else "(?i)"
    for digit in (2**power for power in range(int(numbers.max()).bit_length())):
        chosen = [one for one, number in zip(examples, numbers, strict=True) if number & digit]
        found = None
        for choice in _alternatives(chosen):
            here = cells.op("RegexFullMatch", pattern=f"{case}{padding}(?:{choice}){padding}")
            found = here if found is None else found.op("Or", here)
        if found is not None:
            terms.append(found.cast(DOUBLE) * digit)
    return sum(terms[1:], terms[0])


def _alternatives(patterns: list[str]) -> Iterator[str]:
    groups = np.cumsum([len(pattern) + 1 for pattern in patterns]) // _MOST_PATTERN_LENGTH
    for group in np.unique(groups):
        yield "|".join(patterns[at] for at in np.flatnonzero(groups == group))


def _literal(text: str) -> str:
    return "".join(sign if sign.isalnum() else f"\\x{{{ord(sign):x}}}" for sign in text)


def _any_spelling(value: Decimal) -> tuple[str, str]:
    """Return a pattern for 7, 007 and 7.0 alike, and such a spelling that no level has."""
    whole, _, fraction = f"{value.copy_abs():f}".partition(".")
    whole, fraction, zeros = whole.lstrip("0"), fraction.rstrip("0"), "0" * 30
    example = f"{'-' * (value < 0)}{zeros}{whole}.{fraction}{zeros}"
    if not value:
        return r"[+-]?(?:0+\.?0*|\.0+)", example
    tail = rf"\.{fraction}0*" if fraction else r"(?:\.0*)?"
    return ("-" if value < 0 else r"\+?") + f"0*{whole}{tail}", example
