"""Settling how one table writes its numbers and dates, and reading them that way throughout."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from widemargin._tables.read.cells import (
    NOTATIONS,
    Scan,
    StrayTextError,
    counted,
    first_of,
    row_name,
    warn,
)
from widemargin._tables.read.column import Column, find
from widemargin._tables.read.date_cells import as_moments, has_year_first, scan_dates
from widemargin._tables.read.missing_codes import (
    ask_about_codes,
    ask_about_new_codes,
    codes_for,
    is_very_far,
    without_codes,
)
from widemargin._tables.read.names import unit_in
from widemargin._tables.read.number_cells import (
    CURRENCIES,
    DURATION_UNITS,
    HOURS,
    duration_unit,
    scan_durations,
    scan_numbers,
)
from widemargin._tables.read.options import TableOptions

_OPTION = {"number": "decimal", "date": "date_order"}
NOTATION_NAMES = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}
_USUAL_MARK = {",": ".", ";": ","}
_MOST_LISTED_ROWS = 5


class CellReader:
    """Reads one table, whole or in chunks. A column's notation is the first of these:

    1. the user's option;
    2. what its own cells prove, unless they are very few and 3 or 4 says otherwise;
    3. what the other columns prove, where that is news since training;
    4. the column's notation in training;
    5. what is usual with this separator.

    Once a cell that could be read both ways has been read, the notation never changes.
    """

    def __init__(
        self, options: TableOptions, separator: str | None = None, trained_with: str | None = None
    ) -> None:
        """`trained_with` is the separator of the training file."""
        self.options, self._separator, self._trained_with = options, separator, trained_with
        self._proven: dict[str, str] = {}
        self._news: set[str] = set()
        self._relied_on: dict[str, str] = {}
        self._strays: dict[str, tuple[int, str]] = {}

    def typed(self, table: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
        """Return the columns under their training names, with numbers and dates as such."""
        names = [column.name for column in columns]
        if table.columns.tolist() == names and not self.options.na and _is_typed(table, columns):
            return table
        found = find(table, names)
        cells = {column.name: self.without_codes(found[column.name], column) for column in columns}
        scans = [(one, scan_as(one, cells[one.name])) for one in columns if one.is_numeric]
        arrays = {name: one.array for name, one in cells.items()}
        arrays.update((column.name, values) for column, values in self.read(scans))
        return pd.DataFrame(arrays, table.index)

    def without_codes(self, cells: pd.Series, column: Column) -> pd.Series:
        """Empty the cells that hold a code for a missing value, of training or of this table."""
        return without_codes(cells, [*(column.na or ()), *codes_for(self.options, column.name)])

    def ask_about_codes(self, scans: Sequence[tuple[Column, Scan]]) -> None:
        read = [(column, scan.cells, self.loosely(column, scan)) for column, scan in scans]
        ask_about_codes(read, self.options)

    def read(self, scans: Sequence[tuple[Column, Scan]]) -> list[tuple[Column, np.ndarray]]:
        """Return each column as it was read here, and its values, with NaN or NaT if missing."""
        self.observe(scans)
        return [self._read(column, scan) for column, scan in scans]

    def observe(self, scans: Sequence[tuple[Column, Scan]]) -> None:
        """Learn what these cells prove of the table's notation."""
        proofs = [(column, scan, one) for column, scan in scans if (one := scan.evidence)]
        for column, scan, notation in sorted(proofs, key=lambda proof: proof[1].is_evidence_thin):
            held = self._news.intersection(NOTATIONS[scan.kind]) or {column.notation or notation}
            if column.name in self._proven or (notation not in held and scan.is_evidence_thin):
                continue
            self._proven[column.name] = notation
            if notation != column.notation:
                self._news.add(notation)

    def loosely(self, column: Column, scan: Scan) -> np.ndarray:
        """Return values that are only for a score: NaN, and no error, where a cell has none."""
        return scan.values(self.options.decimal or self._shown(column, scan) or column.notation)

    def report(self) -> None:
        """Warn of the stray cells that were taken as missing."""
        for count, first in self._strays.values():
            others = f", as are {counted(count - 1, 'other cell')} of the column" * (count > 1)
            warn(f"{first}, and is taken as missing{others}")

    def _read(self, column: Column, scan: Scan) -> tuple[Column, np.ndarray]:
        notation = self._notation(column, scan)
        values = scan.values(notation)
        stray = ~(np.isfinite(values) | scan.missing) | _has_other_unit(scan, column)
        if stray.any():
            self._meet_strays(column, scan, stray, notation)
            values = np.where(stray, np.nan, values)
        ask_about_new_codes(column, scan.cells, values, self.options)
        column = replace(column, notation=notation, n_stray=int(stray.sum()))
        return column, as_moments(values) if column.kind == "date" else values

    def _notation(self, column: Column, scan: Scan) -> str | None:
        if given := self.options.date_order if scan.kind == "date" else self.options.decimal:
            return given
        if column.kind == "date" and column.low is None and has_year_first(scan.cells):
            raise ValueError(
                f"{first_of(scan.cells, scan.readable)} seems to have the year first. Write its "
                f"years with four digits, or if they come last, pass {self._choices('date')}."
            )
        notation, earlier = self._shown(column, scan), self._relied_on.get(column.name)
        if earlier and notation and notation != earlier and column.name in self._proven:
            raise ValueError(
                f"{first_of(scan.cells, np.isnan(scan.values(earlier)) & scan.readable)} has "
                f"{NOTATION_NAMES[notation]}, but earlier rows were read with "
                f"{NOTATION_NAMES[earlier]}. Pass {self._choices(scan.kind)}."
            )
        if earlier or not (ambiguous := scan.ambiguous).any():
            return earlier or notation
        notation = notation or self._assumed(column, scan)
        if notation is None:
            first, second = (NOTATION_NAMES[one] for one in NOTATIONS[scan.kind])
            raise ValueError(
                f"{first_of(scan.cells, ambiguous)} may have {first} or {second}, and no other "
                f"cell tells which. Pass {self._choices(scan.kind)}."
            )
        if column.notation not in (None, notation):
            warn(
                f"{first_of(scan.cells, ambiguous)} is read with {NOTATION_NAMES[notation]}, as "
                f"other cells here are, though training had {NOTATION_NAMES[column.notation]}. "
                f"{self.options.spell(_OPTION[scan.kind])} overrides that."
            )
        self._relied_on[column.name] = notation
        return notation

    def _shown(self, column: Column, scan: Scan) -> str | None:
        news = self._news.intersection(NOTATIONS[scan.kind])
        return self._proven.get(column.name) or (news.pop() if len(news) == 1 else None)

    def _assumed(self, column: Column, scan: Scan) -> str | None:
        if scan.kind == "date":
            return column.notation
        usual = _USUAL_MARK.get(self._separator or "")
        if column.notation:
            is_another_dialect = usual and self._separator != self._trained_with
            return None if is_another_dialect and usual != column.notation else column.notation
        # 1.234 is taken at face value, except in the dialect whose thousands are so written.
        ambiguous = scan.ambiguous
        has_points = (abs(scan.readings[0][ambiguous]) < abs(scan.readings[1][ambiguous])).all()
        return "." if usual == "." or (has_points and usual is None) else None

    def _choices(self, kind: str) -> str:
        return " or ".join(self.options.spell(_OPTION[kind], one) for one in NOTATIONS[kind])

    def _meet_strays(
        self, column: Column, scan: Scan, stray: np.ndarray, notation: str | None
    ) -> None:
        wanted = "a date" if column.kind == "date" else "a finite number"
        wanted += f" in {column.unit}" * bool(column.unit)
        wanted = "a duration" if column.unit in DURATION_UNITS else wanted
        cells, at = scan.cells, stray.argmax()
        reads_otherwise = scan.readable[at] and np.isnan(scan.values(notation)[at])
        if notation and reads_otherwise:
            wanted += f" with {NOTATION_NAMES[notation]}"
        problem, count = f"{first_of(cells, stray)} is not {wanted}", int(stray.sum())
        if self.options.stray == "missing":
            before, first = self._strays.get(column.name, (0, problem))
            self._strays[column.name] = before + count, first
            return
        rows = [row_name(cells.index, one) for one in np.flatnonzero(stray)[1:_MOST_LISTED_ROWS]]
        more = f" and {count - _MOST_LISTED_ROWS:,} more" * (count > _MOST_LISTED_ROWS)
        others = f" (likewise {', '.join(rows)}{more})" * bool(rows)
        remedy = f"{self.options.spell('stray', 'missing')} to take such cells as missing"
        if reads_otherwise:
            remedy += f", or {self.options.spell(_OPTION[scan.kind])} to read all the other way"
        elif column.low is None and column.reason:  # its kind is not yet fixed by a model
            remedy += f", or {self.options.spell('categorical', column.name)} for categories"
        raise StrayTextError(
            f"{problem}, and this is a column of {column.kind}s{others}. "
            f"Correct it, or pass {remedy}."
        )


def _is_typed(table: pd.DataFrame, columns: Sequence[Column]) -> bool:
    """A check in bulk, since going through thousands of columns one by one takes seconds."""
    numeric = np.array([column.is_numeric for column in columns], bool)
    if any(column.kind == "date" or column.na for column in columns):
        return False
    if not all(dtype in (np.float64, np.int64) for dtype in table.dtypes[numeric]):
        return False
    values = table.iloc[:, numeric].to_numpy(np.float64)
    low, high = np.array([(one.low, one.high) for one in columns], float)[numeric].T
    return not (np.isinf(values) | is_very_far(values, low, high)).any()


def scan_as(column: Column, cells: pd.Series) -> Scan:
    """Scan new cells for a column whose kind is settled."""
    if column.unit in DURATION_UNITS:
        return scan_durations(cells, column.unit)
    if column.kind != "date":
        return scan_numbers(cells)
    scan = scan_dates(cells, column.first_year, serials=True)
    # Durations that were all under a day looked like times of day.
    if column.low is None or not 0 <= column.low <= (column.high or 0) < 1:
        return scan
    seconds = np.where(scan.readable, scan.readings[0], scan_durations(cells, HOURS).readings[0])
    return replace(scan, readings=(seconds, seconds)) if duration_unit(cells) else scan


def _has_other_unit(scan: Scan, column: Column) -> np.ndarray:
    if scan.units is None:
        return np.zeros(len(scan.cells), bool)
    # A spreadsheet adds these signs to the numbers that it saves, and takes them off again.
    unit = column.unit
    allowed = [unit, ""] if unit else ["", *CURRENCIES, "%", unit_in(column.name)]
    is_other = ~pd.Series(scan.units).isin(allowed).to_numpy(bool)
    if (is_percent := scan.units == "%").any():
        # Beside 12%, a bare 15 may mean 15% or 1500%.
        is_bare = (scan.units == "") & scan.readable & (scan.readings[0] != 0)
        if is_bare.any():
            is_other |= is_bare if unit == "%" else is_percent
    return is_other
