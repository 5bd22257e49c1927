"""Finding the table among a file's first rows: its column names, and where its data starts."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

from widemargin._tables.cells import NO_VALUE, NUMBER, listed, spelled, warn
from widemargin._tables.column import match_names, name_key
from widemargin._tables.date_cells import is_date
from widemargin._tables.number_cells import read_number
from widemargin._tables.options import TableOptions
from widemargin._tables.source import require_few_columns

SAMPLE_ROWS = 300
ROW_LABELS = "Unnamed: 0"  # as pandas calls that column
_MOST_TITLE_ROWS, _MOST_JUDGED_COLUMNS = 100, 200
_IN_BRACKETS = re.compile(r"\(.*\)|\[.*\]")
_UNIT = re.compile(
    r"[kcmnµμd]?(?:g|m|l|s|w|v|pa|hz|j)[23²³]?|in|ft|lbs?|oz|h|min|sec|days?|y(?:ea)?rs?|°[cf]?|deg"
    r"|[%$€£]|usd|eur|gbp|ppm|units?|count|\S{1,4}/\S{1,4}",
    re.IGNORECASE,
)
_DASHES = re.compile(r"[-=]{3}")


class Row(NamedTuple):
    line: int
    cells: list[Any]


@dataclass(frozen=True)
class Expected:
    """What the caller knows of the columns."""

    names: Sequence[str] = ()  # some that a header would have
    orders: Sequence[Sequence[str]] = ()  # ways to name the columns of a file without one
    had_header: bool = True


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" for a column that has neither a name nor data
    first_line: int  # of the data
    header_line: int | None
    notes: list[str] = field(default_factory=list)  # what was inferred, for a summary


def find_layout(rows: list[Row], options: TableOptions, expected: Expected) -> Layout:
    rows = [Row(line, [spelled(cell).strip() for cell in cells]) for line, cells in rows]
    require_few_columns(max((len(row.cells) for row in rows), default=0))
    filled = [row for row in rows if any(row.cells) and not _is_rule(row)]
    if not filled:
        raise ValueError("the file is empty")
    body = _Body(filled)
    if options.header is None:
        header, start = _find_header(rows, filled, body, expected)
    elif options.header == 0:
        header, start = None, next((row.line for row in filled if body.spans(row)), 1)
    else:
        header = next((row for row in filled if row.line == options.header), None)
        if header is None:
            raise ValueError(f"line {options.header} should hold the column names, but has none")
        start = header.line + 1

    notes = []
    if titles := sum(row.line < (header.line if header else start) for row in filled):
        lines = f"line {filled[0].line}" + f" to {filled[titles - 1].line}" * (titles > 1)
        notes.append(f"{lines} skipped, above the table")
        if header is None:  # they may have been meant as data
            warn(f"{notes[-1]} ({listed(filled[0].cells, 2)})")
    below = [row for row in filled if row.line >= start]
    top = start if header else 0
    rules = [row for row in rows if below and top <= row.line < below[0].line and _is_rule(row)]
    # Dashes also stand for missing values, so one with a cell for each column may be data.
    if lookalikes := [row.line for row in rules if body.spans(row)]:
        first, last = lookalikes[0], lookalikes[-1]
        lines = f"line {first} is" if first == last else f"lines {first} to {last} are"
        warn(f"{lines} taken for a rule of dashes above the data, and skipped")
    if rules:
        start = max(start, rules[-1].line + 1)
    if header and len(below) > 1 and body.has_units(below[0]):
        warn(f"line {below[0].line} is taken for a row of units, and skipped")
        start, below = below[1].line, below[1:]
    if header is None:
        notes.append(f"no header, so the columns are column1 to column{body.width}")
        return Layout(_by_position(below, body, expected), start, None, notes)
    return Layout(_names(header, below, body, expected, options), start, header.line, notes)


class _Body:
    """The later rows of the sample, which are surely data."""

    def __init__(self, filled: list[Row]) -> None:
        later = filled[len(filled) // 2 :]
        lengths = Counter(len(row.cells) for row in later)
        self.length = max(lengths, key=lambda length: (lengths[length], length))
        columns = list(zip(*(r.cells for r in later if len(r.cells) == self.length), strict=True))
        self._used = [at for at, cells in enumerate(columns) if any(cells)]
        self.width = self._used[-1] + 1
        self._filled = filled
        self._shapes: dict[int, str] = {}
        self._worded = []
        for at in self._used[:_MOST_JUDGED_COLUMNS]:
            shapes = Counter(_shape(cell) for cell in columns[at][:40] if _is_given(cell))
            if shapes and (shape := max(shapes, key=lambda one: (shapes[one], one is not None))):
                self._shapes[at] = shape
            elif shapes:
                self._worded.append(at)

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
        values = [row.cells[at] for at in given if _shape(row.cells[at]) in ("1", self._shapes[at])]
        if not values and given:
            return False
        if self._recurs(row):
            return True
        if not values:
            return None
        has_words = len(values) < len(given)
        return not (self._is_series(values, has_words) or 2 * len(values) <= len(given))

    def has_units(self, row: Row) -> bool:
        cells = [cell for cell in row.cells if _is_given(cell)]
        if not (cells and self._shapes and self.spans(row)) or any(map(_shape, cells)):
            return False
        if all(map(_IN_BRACKETS.fullmatch, cells)):
            return True
        n_units = sum(_is_given(row.cells[at]) for at in self._shapes)
        is_known = 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
        return n_units > 1 and is_known and not self._recurs(row)

    def names_all_values(self, row: Row) -> bool:
        """Whether it has words above several columns of values: too many for slips in data."""
        if len(self._shapes) < 2 or not self.spans(row) or self.has_units(row):
            return False
        return all(_is_given(row.cells[at]) and not _shape(row.cells[at]) for at in self._shapes)

    def _recurs(self, row: Row) -> bool:
        """Whether its words turn up again in their columns, as categories do and names do not."""
        others = [one.cells for one in self._filled if self.spans(one) and one.cells != row.cells]
        again = sum(
            _is_given(row.cells[at]) and any(cells[at] == row.cells[at] for cells in others)
            for at in self._worded
        )
        return 2 * again >= len(self._worded) > 0

    def _is_series(self, values: list[str], has_words: bool) -> bool:
        """Positions, years and wavelengths do serve as column names."""
        if not all(re.fullmatch(NUMBER, value) for value in values):
            return False
        steps = _steps(values)
        if has_words:
            return min(steps, default=1) > 0 and all(value.isdigit() for value in values)
        if not steps or min(steps) <= 0:
            return False
        later = [row.cells for row in self._filled[len(self._filled) // 2 :] if self.spans(row)]
        seen = {cells[at] for cells in later for at in self._shapes}
        if max(steps) == min(steps) == 1 and values[0].isdigit():
            if not any(cell.isdigit() for cell in seen) or int(values[0]) > 1000:
                return True
            return len(steps) >= (2 if values[0] == "0" else 4) and not seen.issuperset(values)
        also = [later[-1][at] for at in self._shapes if re.fullmatch(NUMBER, later[-1][at])]
        # Its word above a column of a few categories is none of them.
        has_name = any(3 * len({cells[at] for cells in later}) < len(later) for at in self._worded)
        return len(steps) >= (2 if has_name else 8) and min(_steps(also), default=0) <= 0


def _find_header(
    rows: list[Row], filled: list[Row], body: _Body, expected: Expected
) -> tuple[Row | None, int]:
    """Return the header, if there is one, and the line after it."""
    wanted, top = set(map(name_key, expected.names)), filled[:_MOST_TITLE_ROWS]
    above, start, is_sure = [], filled[0].line, False
    for row in top:
        if len(wanted) > 1 and wanted <= set(map(name_key, row.cells)):
            return row, row.line + 1
        verdict = body.is_data(row)
        # A padded line such as "Exported,2024,,," has a number too.
        if verdict and (2 * sum(map(bool, row.cells)) > body.width or row is filled[-1]):
            start, is_sure = row.line, True
            break
        # R leaves out the name of its column of row labels.
        if not verdict and len(row.cells) >= body.width - (body.width > 2):
            above.append((row, verdict))

    def merit(row: Row) -> tuple[bool, bool, float, int]:
        is_named = not wanted.isdisjoint(map(name_key, row.cells))
        share = body.share([*row.cells, *[ROW_LABELS] * (not row.cells[0])])
        n_filled = sum(map(bool, row.cells))
        # Between spaces, a title may have more words than the table has columns.
        excess = max(0, n_filled - body.length)
        return is_named, share >= 0.75, min(n_filled / body.width, 0.75), -excess

    candidates = [row for row, verdict in above if verdict is False or expected.had_header]
    candidates += [row for row, _ in above if merit(row)[0] and row not in candidates]
    if is_sure:
        # A blank row parts the details of an export from the table.
        gaps = [row.line for row in rows if not any(row.cells) and row.line < start]
        candidates = [
            row for row in candidates if not (merit(row)[3] and row.line < max(gaps, default=0))
        ]
        best = max(map(merit, candidates), default=None)
        candidates = [row for row in candidates if merit(row) == best]
        gap = max((line for line in gaps if candidates and line < candidates[-1].line), default=0)
        candidates = [row for row in candidates if row.line > gap]
        candidates = [row for row in candidates if body.names_all_values(row)][-1:] or candidates
    header = max(candidates, key=merit, default=None)
    if header and (merit(header)[0] or merit(header)[1] or merit(header)[2] > 0.5):
        return header, header.line + 1
    is_full = (row.line for row in top if len(row.cells) == body.length and body.is_data(row))
    return None, min(start, next(is_full, start))


def _names(
    header: Row, below: list[Row], body: _Body, expected: Expected, options: TableOptions
) -> list[str]:
    names = [" ".join(name.split()) if "\n" in name else name for name in header.cells]
    # NumPy writes its header as a comment.
    names = names[1:] if names[0] == "#" and len(names) > body.length else names
    names[0] = names[0].removeprefix("# ")
    if below and len(names) == body.length - 1 == body.width - 1:
        labels = [row.cells[0] for row in below]
        if len(set(labels)) == len(labels) > 1 and {len(row.cells) for row in below} == {
            body.width
        }:
            names.insert(0, "")
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(
            f"line {header.line}: more than one column is named {repeated[0]!r}. Rename one, or "
            f"if this line is not the header, pass {options.spell('header')}."
        )
    for at, name in enumerate(names):
        if not name and any(at < len(row.cells) and row.cells[at] for row in below):
            names[at] = f"column{at + 1}" if any(names[:at]) else ROW_LABELS
    if not expected.had_header and not match_names(expected.names, names):
        order = next((one for one in expected.orders if len(one) == sum(map(bool, names))), None)
        if order:
            warn("training had no column names, so the columns are matched by position")
            unused = iter(order)
            return [name and next(unused) for name in names]
    return names


def _by_position(rows: list[Row], body: _Body, expected: Expected) -> list[str]:
    full = [row.cells for row in rows if len(row.cells) == body.length]
    width = max((at + 1 for cells in full for at, cell in enumerate(cells) if cell), default=1)
    if not expected.orders:
        return [f"column{at + 1}" for at in range(width)]
    for order in expected.orders:
        if width <= len(order) <= body.length:
            if expected.had_header:
                warn("the file has no header, so its columns are taken in the order of training")
            return list(order)
    counts = " or ".join(map(str, dict.fromkeys(map(len, expected.orders))))
    raise ValueError(
        f"the file has no header, so its columns are matched by position, but it has {width:,} "
        f"and the model needs {counts}. Add a header with the names {listed(expected.names)}."
    )


def _is_rule(row: Row) -> bool:
    """A line of dashes, as below the names of a printed table."""
    text = " ".join(row.cells)
    return not text.strip("-=+:| ") and bool(_DASHES.search(text))


def _is_given(cell: str) -> bool:
    return cell.lower() not in NO_VALUE


def _shape(cell: str) -> str | None:
    """Return "1" for a number, "1mm" for one with a unit, "date", or None for words."""
    point, comma, unit = read_number(cell)
    if not (math.isnan(point) and math.isnan(comma)):
        return "1" + unit * unit[:1].isalpha()
    return "date" if is_date(cell) else None


def _steps(values: list[str]) -> list[float]:
    return [right - left for left, right in pairwise(map(float, values))]
