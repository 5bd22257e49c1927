"""One sheet of a workbook as chunks of cells, indexed by the sheet's row numbers."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd

from widemargin._tables.read import calamine_process
from widemargin._tables.read.body import Row
from widemargin._tables.read.cells import listed, place, spelled
from widemargin._tables.read.column import match_names, name_key
from widemargin._tables.read.layout import SAMPLE_ROWS, Expected, find_layout
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import Content, most_bytes, require_size
from widemargin._tables.read.workbook_marks import MARKS, UNCALCULATED, Mark

_CELLS_A_CHUNK = 2**18
_FREE_MEMORY, _MEMORY_A_BYTE = 2**30, 400


class Sheet:
    def __init__(self, content: Content, options: TableOptions, expected: Expected) -> None:
        self._data, self._format = content.file.read(), content.format
        self._options, self._expected = options, expected
        sheets = self._calamine(None)
        candidates, best = _candidates(sheets, options), None
        for number in candidates:
            position, title, _ = sheets[number]
            cells = self._cells(position, number)
            sample = _sample(cells, SAMPLE_ROWS + (options.header or 0))
            merit = _merit(sample, set(map(name_key, expected.names)))
            if not best or merit > best[0]:
                best = merit, title, sample, cells
            if all(merit[:2]):
                break
        assert best is not None
        _, title, sample, self._table = best
        self.layout = find_layout(sample, options, expected)
        if len(candidates) > 1:
            self.layout.notes.insert(0, f"sheet {title!r} of {len(candidates)}")

    def chunks(self) -> Iterator[pd.DataFrame]:
        named = {name: at for at, name in enumerate(self.layout.names) if name}
        wanted = self._expected.names if self._expected.orders else named
        used = {*match_names(wanted, list(named)).values()} - {*self._options.drop}
        step = _CELLS_A_CHUNK // len(named) + 1
        for start in range(self.layout.first_line - 1, len(self._table), step):
            cells = self._table[start : start + step, list(named.values())]
            rows = pd.RangeIndex(start + 1, start + len(cells) + 1, name="row")
            table = pd.DataFrame(cells, rows, list(named), object)
            for name, bad in zip(named, (cells == UNCALCULATED).T, strict=True):
                if name == UNCALCULATED or (name in used and bad.any()):
                    raise ValueError(
                        f"{place(table[name], bad)} has a formula that was never calculated. Open "
                        "the workbook in a spreadsheet program, recalculate it, and save it."
                    )
            # An empty row is a sheet's blank line.
            yield table[(cells != "").any(axis=1) | (len(named) == 1)]

    def _cells(self, position: int, number: int) -> np.ndarray:
        """Return a sheet from A1 on. It is the `number`th of those that are not charts."""
        rows, merged = self._calamine(position)
        at = position if self._format == "xlsx" else number
        try:
            marks = list(MARKS[self._format](self._data, at))
        except Exception as error:  # a damaged file fails in any way
            raise _unreadable(str(error)) from None
        marks += [Mark(top, left, None, bottom - top + 1) for (top, left), (bottom, _) in merged]
        texts = [one for one in marks if one.text]
        height = max([len(rows), *(one.row + one.height for one in texts)])
        width = max([*map(len, rows[:1]), 1, *(one.column + one.width for one in texts)])
        size = sum(len(cell) for row in rows for cell in row if type(cell) is str)
        size += sum(min(one.height, height) * one.width for one in marks)
        require_size(size + height * width, len(self._data), whole=True)

        cells = np.full((height, width), "", object)
        for at, row in enumerate(rows):
            cells[at, : len(row)] = [c.total_seconds() if type(c) is timedelta else c for c in row]
        for top, left, text, n_rows, n_columns in texts:
            cells[top : top + n_rows, left : left + n_columns] = text
        # Only the first row of a merged cell stores its value. Give it to the others in use.
        in_use = (cells != "").any(axis=1)
        for top, left, text, n_rows, _ in marks:
            if text is None and top < height and left < width:
                cells[top : top + n_rows, left][in_use[top : top + n_rows]] = cells[top, left]
        return cells

    def _calamine(self, position: int | None) -> Any:
        limit = min(_FREE_MEMORY + _MEMORY_A_BYTE * len(self._data), 4 * most_bytes())
        # calamine cannot read an ODS sheet's merged cells, so `ods_marks` finds those.
        request = self._data, position, self._format != "ods"
        done = subprocess.run(
            [sys.executable, "-P", "-S", calamine_process.__file__],
            input=pickle.dumps((sys.path, limit, request)),
            capture_output=True,
        )
        said = done.stderr.decode(errors="replace").strip()
        if done.returncode < 0 or "MemoryError" in said or "limit exceeded" in said:
            raise ValueError(
                f"the workbook expands to over {limit >> 20:,} MiB, which is the limit. Delete any "
                "cells far outside its table, or save the table as CSV."
            )
        if done.returncode:
            raise _unreadable(said.rpartition("\n")[2].partition(": ")[2])
        return pickle.loads(done.stdout)


def _unreadable(cause: str) -> ValueError:
    return ValueError(f"the workbook is damaged, or has a password: {cause[:200]}")


def _sample(cells: np.ndarray, count: int) -> list[Row]:
    """Return the first `count` rows with content, and an empty row for each gap between them."""
    is_filled = (cells != "").any(axis=1)
    wanted = np.flatnonzero(is_filled | np.roll(is_filled, 1))
    rows = wanted[np.cumsum(is_filled[wanted]) <= count]
    return [Row(int(at) + 1, [*map(spelled, cells[at])]) for at in rows]


def _merit(sample: list[Row], wanted: set[str]) -> tuple[bool, bool, bool, int]:
    """A cover sheet has one cell a row, or a few lines such as "Author" and a name."""
    widths = [len(row.cells) - row.cells.count("") for row in sample]
    n_rows = sum(width > 1 for width in widths)
    has_names = not wanted or any(
        wanted <= {name_key(cell) for cell in row.cells} for row in sample[:100]
    )
    is_table = n_rows > 10 or (n_rows > 1 and (max(widths) > 2 or (has_names and bool(wanted))))
    return has_names, is_table, n_rows > 1, 0 if n_rows > 1 else len(sample)


def _candidates(sheets: list[tuple[int, str, bool]], options: TableOptions) -> list[int]:
    """Return the number, from 0, of the sheet that was asked for, or else of the visible ones."""
    if not sheets:
        raise ValueError("the workbook has no sheet")
    titles, wanted = [title for _, title, _ in sheets], str(options.sheet)
    if options.sheet is None:
        return [at for at, (*_, is_shown) in enumerate(sheets) if is_shown] or [*range(len(sheets))]
    if isinstance(options.sheet, str) and (found := match_names([wanted], titles)):
        return [titles.index(found[wanted])]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return [int(wanted) - 1]
    raise ValueError(f"there is no sheet {options.sheet!r}. The sheets are {listed(titles)}.")
