"""What a table's later rows, which are surely data, tell of the rows at its top."""

import math
import re
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from widemargin._tables.read.cells import NO_VALUE
from widemargin._tables.read.date_cells import is_date
from widemargin._tables.read.number_cells import read_number

_MOST_JUDGED_COLUMNS = 200
_PLAIN = re.compile(r"-?[0-9]{1,30}(?:[.,][0-9]{1,30})?")
_IN_BRACKETS = re.compile(r"\(.*\)|\[.*\]")
_UNIT = re.compile(
    r"[kcmnµμd]?(?:g|m|l|s|w|v|pa|hz|j)[23²³]?|in|ft|lbs?|oz|h|min|sec|days?|y(?:ea)?rs?|°[cf]?|deg"
    r"|[%$€£¥]|usd|eur|gbp|ppm|units?|count|\S{1,4}/\S{1,4}",
    re.IGNORECASE,
)
_NO_UNIT = {"-", "–", "—"}


class Row(NamedTuple):
    line: int
    cells: list[Any]


class Body:
    def __init__(self, filled: list[Row]) -> None:
        later = filled[len(filled) // 2 :]
        lengths = Counter(len(row.cells) for row in later)
        self.length = max(lengths, key=lambda length: (lengths[length], length))
        self._later = [row.cells for row in later if len(row.cells) == self.length]
        self._columns = list(zip(*self._later, strict=True))
        self._used = [at for at, cells in enumerate(self._columns) if any(cells)]
        self.width = self._used[-1] + 1
        self._filled = filled
        self._shapes: dict[int, str] = {}  # of the columns of numbers or dates
        self.worded = []  # the other columns
        for at in self._used[:_MOST_JUDGED_COLUMNS]:
            shapes: Counter[str | None] = Counter()
            for cell, count in Counter(filter(_is_given, self._columns[at][:40])).items():
                shapes[shape(cell)] += count
            if shapes and (usual := max(shapes, key=lambda one: (shapes[one], one is not None))):
                self._shapes[at] = usual
            elif shapes:
                self.worded.append(at)

    def spans(self, row: Row) -> bool:
        return len(row.cells) >= self.width

    def share(self, cells: list[str]) -> float:
        """The share of the table's columns to which these cells give a name of their own."""
        return min(1.0, len(set(cells) - {""}) / len(self._used))

    def is_data(self, row: Row) -> bool | None:
        """None if nothing tells."""
        if not self.spans(row):
            return False
        given = [at for at in self._shapes if _is_given(row.cells[at])]
        valued = [at for at in given if shape(row.cells[at]) in ("1", self._shapes[at])]
        if not valued and given:
            return False
        if self._recurs(row):
            return True
        if not valued:
            return None
        return 2 * len(valued) > len(given) and not self._are_names(row, valued, valued != given)

    def has_units(self, row: Row) -> bool:
        if not (self._shapes and self.spans(row)) or any(map(shape, row.cells)):
            return False
        cells = [cell for cell in row.cells if _is_given(cell)]
        n_units = sum(_is_given(row.cells[at]) for at in self._shapes)
        is_blank = not any(_is_given(row.cells[at]) for at in self.worded)
        if not cells:  # dashes say that numbers have no unit, unless they mark gaps below too
            others = (one.cells for one in self._filled if one.line > row.line)
            has_dashes = {*row.cells} - {""} <= _NO_UNIT and all(map(_NO_UNIT.isdisjoint, others))
            return has_dashes and not any(row.cells[at] for at in self.worded)
        if n_units and all(map(_IN_BRACKETS.fullmatch, cells)):
            return True
        if 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells):
            return n_units > 0 if is_blank else n_units > 1 and not self._recurs(row)
        return is_blank and bool(self.worded) and n_units > 1 and len({*cells}) > 1

    def names_all_values(self, row: Row) -> bool:
        """Whether it has words above several columns of values: too many for slips in data."""
        if len(self._shapes) < 2 or not self.spans(row) or self.has_units(row):
            return False
        return all(_is_given(row.cells[at]) and not shape(row.cells[at]) for at in self._shapes)

    def _recurs(self, row: Row) -> bool:
        """Whether its words turn up again in their columns, as categories do and names do not."""
        others = [one.cells for one in self._filled if self.spans(one) and one.cells != row.cells]
        again = sum(
            _is_given(row.cells[at]) and any(cells[at] == row.cells[at] for cells in others)
            for at in self.worded
        )
        return 2 * again >= len(self.worded) > 0

    def _are_names(self, row: Row, valued: list[int], has_words: bool) -> bool:
        """Positions, years and wavelengths do serve as column names."""
        # Its words above columns of a few categories, which are none of them.
        few = [at for at in self.worded if 3 * len({*self._columns[at]}) < len(self._later)]
        words = [row.cells[at] for at in few if _is_given(row.cells[at])]
        words = [word for word in words if not any(word in self._columns[at] for at in few)]
        if len(words) > 3 or len(words) > len({*words}):
            return True
        cells = [row.cells[at] for at in valued]
        steps = np.diff(values := _numbers(cells))
        if not len(steps) or np.isnan(steps).any() or _order(steps) < 0.8:
            return False
        if has_words and steps.min() > 0 and all(map(str.isdigit, cells)):
            return True
        if (steps == -1).all() and cells[0].isdigit() and values[-1] > 1000:  # years
            return True
        if (steps == 1).all() and cells[0].isdigit():
            seen = {cell for at in self._shapes for cell in self._columns[at]}
            if not any(map(str.isdigit, seen)) or values[0] > 1000:
                return True
            return len(steps) >= (2 if cells[0] == "0" else 4) and not seen.issuperset(cells)
        others = [one for one in self._later[-40:] if one is not row.cells]
        below = np.array([_numbers([one[at] for at in valued]) for one in others or [row.cells]])
        low, high = np.fmin.reduce(below), np.fmax.reduce(below)
        is_outside = abs(values - (low + high) / 2) > 2 * (high - low)
        is_far = len(others) > 2 and is_outside.mean() > 0.7
        is_unlike = is_far or not (_order(np.diff(below)) == 1).any()
        if len(steps) >= 8:  # a spectrum may join several ranges
            return bool(is_far or (is_unlike and _order(steps) == 1))
        is_even = np.ptp(steps) <= 0.02 * abs(steps.mean())
        is_named = has_words or bool(words)
        is_series = len(steps) > 1 and _order(steps) == 1
        return bool(is_series and ((is_unlike and is_named) or (is_far and is_even)))


def shape(cell: str) -> str | None:
    """Return "1" for a number, "1mm" for one with a unit, "date", or None for words."""
    point, comma, unit = (0, 0, "") if _PLAIN.fullmatch(cell) else read_number(cell)
    if not (math.isnan(point) and math.isnan(comma)):
        return "1" + unit * unit[:1].isalpha()
    return "date" if is_date(cell) else None


def _is_given(cell: str) -> bool:
    return cell.lower() not in NO_VALUE


def _numbers(cells: list[str]) -> np.ndarray:
    """Where a cell reads in two ways, as 1.234 does, its mark is taken for a decimal one."""
    readings = np.array([read_number(cell)[:2] for cell in cells])
    smaller = np.where(abs(readings[:, 1]) < abs(readings[:, 0]), readings[:, 1], readings[:, 0])
    numbers = np.where(np.isnan(smaller), readings[:, 1], smaller)
    return np.where(abs(numbers) < 1e300, numbers, np.nan)


def _order(steps: np.ndarray) -> Any:
    """Return the share of each row's steps that go the same way."""
    return np.maximum((steps > 0).mean(axis=-1), (steps < 0).mean(axis=-1))
