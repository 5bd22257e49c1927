"""What the page may repeat of the data. People share it, so it singles out no row.

Messages come from many places, and all of them put a file's text in quotes. So the page keeps only
the quotations that are known to be harmless, whichever message they are in.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from widemargin._tables.read.cells import quoted
from widemargin._tables.read.column import Column

# A string as `repr` writes it. An apostrophe follows a letter, and opens nothing.
_QUOTATION = re.compile(r"""(?<!\w)(sheet )?(b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))""")


class Redactor:
    def __init__(self, harmless: Iterable[str]) -> None:
        self._harmless = {spell(text) for text in harmless for spell in (repr, quoted)}

    def __call__(self, message: str) -> str:
        return _QUOTATION.sub(self._kept, message)

    def _kept(self, found: re.Match[str]) -> str:
        is_sheet, text = found.groups()
        is_mark = not any(map(str.isalnum, text))  # such as a separator
        return found[0] if is_sheet or is_mark or text in self._harmless else "'…'"


def without_lone_classes(names: list[str], sizes: Iterable[int]) -> list[str]:
    """Return the names, with a number in place of each class that has one row."""
    numbers = iter(range(1, len(names) + 1))
    return [
        name if size > 1 else f"(rare class {next(numbers)})"
        for name, size in zip(names, sizes, strict=True)
    ]


def rounded(column: Column) -> Column:
    """A column's least, greatest and median values may each be one row's."""
    if column.low is None or column.high is None:
        return column
    low, high, fill = column.low, column.high, column.fill
    is_median = isinstance(fill, float) and column.fill_rule != "given"
    if column.kind == "date":
        fill = _first_of_month(float(fill or 0)) if is_median else fill
        return replace(column, low=_first_of_month(low), high=_first_of_month(high, 1), fill=fill)

    def to_two_digits(value: float, direction: np.ufunc) -> float:
        """Of the value or, where that would be coarser, of the range."""
        size = min(abs(value), high - low)
        if not 1e-300 < size < 1e300:
            return value
        step = 10.0 ** (math.floor(math.log10(size)) - 1)
        return float(direction(round(value / step, 6)) * step)

    fill = to_two_digits(float(fill or 0), np.rint) if is_median else fill
    return replace(
        column, low=to_two_digits(low, np.floor), high=to_two_digits(high, np.ceil), fill=fill
    )


def _first_of_month(days: float, months_later: int = 0) -> float:
    month = np.datetime64(math.floor(days), "D").astype("datetime64[M]") + months_later
    return float(month.astype("datetime64[D]").astype(np.int64))
