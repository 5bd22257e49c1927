"""Settling how one table writes its numbers and dates, and reading them that way throughout."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from widemargin._tables.read.bulk import Bulk, read_in_bulk
from widemargin._tables.read.cells import (
    NOTATIONS,
    Form,
    Scan,
    StrayTextError,
    counted,
    ends_of,
    first_of,
    row_name,
    warn,
)
from widemargin._tables.read.column import Column, labels_of
from widemargin._tables.read.date_cells import as_moments, has_year_first, scan_dates
from widemargin._tables.read.missing_codes import (
    ask_about_codes,
    ask_about_new_codes,
    codes_for,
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
from widemargin._tables.read.text_table import Table, TextTable
from widemargin._tables.read.typed import Schema, Typed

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

    def read_as(self, table: Table, schema: Schema) -> Typed:
        """Read the schema's columns, under their names in it."""
        labels, places = labels_of(table, schema.names)
        # pandas hands out a whole row sooner than a few of its columns.
        row = None
        if len(table) == 1 and schema.others and not isinstance(table, TextTable):
            row = table.iloc[0].to_numpy()[np.newaxis]
        bulk = read_in_bulk(table, places[schema.is_numeric], row)
        is_plain = bulk.is_read & schema.is_literal
        if is_plain.any():
            low, high = ends_of(bulk.numbers)
            is_plain &= ~((low < schema.very_far[0]) | (high > schema.very_far[1]))
        trained = compress(schema.numeric, bulk.proves & is_plain) if bulk.mark else ()
        is_open = ~self.accept(
            bulk, is_plain, schema.numeric_names, {one.notation for one in trained}
        )
        unread = ~schema.is_numeric
        unread[schema.is_numeric] = is_open
        scans, others = [], {}
        for at in unread.nonzero()[0].tolist():
            column = schema.columns[at]
            is_as_given = column.kind == "category" and not (column.na or self.options.na)
            # A row keeps its text as it is, but may change the type of a number.
            if is_as_given and row is not None and isinstance(row[0, places[at]], str | np.bool_):
                others[column.name] = row[:, places[at]]
                continue
            cells = self.without_codes(table[labels[at]], column)
            if column.is_numeric:
                scans.append((column, scan_as(column, cells)))
            else:
                others[column.name] = cells
        return Typed(table.index, bulk.numbers, others).with_values(
            is_open.nonzero()[0], self.read(scans)
        )

    def accept(
        self, bulk: Bulk, is_plain: np.ndarray, names: list[str], trained: set[str | None]
    ) -> np.ndarray:
        """Take note of what the plain columns prove, and return which of them are thereby read.

        None is, if anything speaks for the other mark. `trained` has their notations in training.
        """
        marks = {*trained, self.options.decimal, *self._proven.values(), *self._relied_on.values()}
        if self.options.na or (bulk.mark and {".": ",", ",": "."}[bulk.mark] in marks):
            return np.zeros_like(is_plain)
        if bulk.mark and (proves := bulk.proves & is_plain).any():
            self._proven |= dict.fromkeys(compress(names, proves), bulk.mark)
            relies = proves & (bulk.forms & Form.GROUPED > 0)
            self._relied_on |= dict.fromkeys(compress(names, relies), bulk.mark)
            self._news |= {bulk.mark} if None in trained else set()
        return is_plain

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
        return scan.values(
            self.options.decimal or self._shown(column.name, scan.kind) or column.notation
        )

    def decimal_marks(self) -> dict[str, str | None]:
        """Return the notation of any column that was read in bulk."""
        given, usual = self.options.decimal, self._shown(None, "number")
        return defaultdict(lambda: given or usual, {} if given else self._proven)

    def report(self) -> None:
        """Warn of the stray cells that were taken as missing."""
        for count, first in self._strays.values():
            others = f", as are {counted(count - 1, 'other cell')} of the column" * (count > 1)
            warn(f"{first}, and is taken as missing{others}")

    def _read(self, column: Column, scan: Scan) -> tuple[Column, np.ndarray]:
        notation = self._notation(column, scan)
        values = scan.values(notation)
        stray = ~(np.isfinite(values) | scan.missing)
        if scan.units is not None:
            stray |= _has_other_unit(scan, scan.units, column)
        if n_stray := np.count_nonzero(stray):
            self._meet_strays(column, scan, stray, notation)
            values = np.where(stray, np.nan, values)
        ask_about_new_codes(column, scan.cells, values, self.options)
        column = column.but(notation=notation, n_stray=int(n_stray))
        return column, as_moments(values) if column.kind == "date" else values

    def _notation(self, column: Column, scan: Scan) -> str | None:
        if given := self.options.date_order if scan.kind == "date" else self.options.decimal:
            return given
        if column.kind == "date" and column.low is None and has_year_first(scan):
            raise ValueError(
                f"{first_of(scan.cells, scan.readable)} seems to have the year first. Write its "
                f"years with four digits, or if they come last, pass {self._choices('date')}."
            )
        notation, earlier = self._shown(column.name, scan.kind), self._relied_on.get(column.name)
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

    def _shown(self, name: Any, kind: str) -> str | None:
        news = self._news.intersection(NOTATIONS[kind])
        return self._proven.get(name) or (news.pop() if len(news) == 1 else None)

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
    return replace(scan, readings=(seconds, seconds)) if duration_unit(scan) else scan


def _has_other_unit(scan: Scan, units: np.ndarray, column: Column) -> np.ndarray:
    # A spreadsheet adds these signs to the numbers that it saves, and takes them off again.
    unit = column.unit
    allowed = [unit, ""] if unit else ["", *CURRENCIES, "%", unit_in(column.name)]
    is_other = ~pd.Series(units).isin(allowed).to_numpy(bool)
    if (is_percent := units == "%").any():
        # Beside 12%, a bare 15 may mean 15% or 1500%.
        is_bare = (units == "") & scan.readable & (scan.readings[0] != 0)
        if is_bare.any():
            is_other |= is_bare if unit == "%" else is_percent
    return is_other
