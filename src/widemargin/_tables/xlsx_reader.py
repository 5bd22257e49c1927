"""One sheet of a workbook as chunks of cells, indexed by the sheet's row numbers."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import IO, Any

import openpyxl
import pandas as pd
from openpyxl.utils import column_index_from_string

from widemargin._tables.cells import listed, spelled
from widemargin._tables.column import match_names, name_key
from widemargin._tables.layout import SAMPLE_ROWS, Expected, Row, find_layout
from widemargin._tables.options import TableOptions
from widemargin._tables.source import BLOCK_SIZE, require_size

_MOST_ROWS = 2**20  # as in Excel
_CELLS_A_CHUNK = 2**18
_MERGE = re.compile(
    rb"""<(?:\w+:)?mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']"""
)


class Sheet:
    def __init__(
        self, file: IO[bytes], options: TableOptions, expected: Expected, *, whole: bool
    ) -> None:
        self._packed, self._whole = file.seek(0, 2), whole
        with _openpyxl():
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        sheets = _candidates(book.worksheets, options)
        samples, wanted = [], set(map(name_key, expected.names))
        for sheet in sheets:
            rows = self._rows(sheet)
            sample = _sample(rows, SAMPLE_ROWS + (options.header or 0))
            samples.append((_merit(sample, wanted), sheet, sample, rows))
            if all(samples[-1][0][:2]):
                break
        _, sheet, sample, rest = max(samples, key=lambda one: one[0])

        width = max((len(row.cells) for row in sample), default=0)
        self.layout = find_layout([_padded(row, width) for row in sample], options, expected)
        if len(sheets) > 1:
            self.layout.notes.insert(0, f"sheet {sheet.title!r} of {len(sheets)}")
        self._body = (row for row in chain(sample, rest) if row.line >= self.layout.first_line)

    def chunks(self) -> Iterator[pd.DataFrame]:
        names = self.layout.names
        named = [at for at, name in enumerate(names) if name]
        while rows := list(islice(self._body, _CELLS_A_CHUNK // len(names) + 1)):
            table = pd.DataFrame(
                [_padded(row, len(names)).cells for row in rows],
                pd.Index([row.line for row in rows], name="row"),
                dtype=object,
            )
            yield table[named].set_axis([names[at] for at in named], axis=1)

    def _rows(self, sheet: Any) -> Iterator[Row]:
        """Yield rows up to the last that has a cell, and count what they expand to."""
        size = widest = last = 0
        for line, values in _unmerged(_stored_rows(sheet), _tall_cells(sheet)):
            if line > _MOST_ROWS:
                raise ValueError(f"the sheet has more than the limit of {_MOST_ROWS:,} rows")
            if not values:
                continue
            # Thousands of cells may all refer to one long text.
            size += sum(len(cell) for cell in values if type(cell) is str) + len(values)
            require_size(size + widest * line, self._packed, whole=self._whole)
            if values.count(None) == len(values):
                continue
            cells = list(values)
            while cells[-1] is None:
                cells.pop()
            yield from (Row(empty, []) for empty in range(last + 1, line))
            yield Row(line, cells)
            widest, last = max(widest, len(cells)), line


def _stored_rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    sheet.reset_dimensions()  # some writers state them wrongly
    rows = enumerate(sheet.iter_rows(values_only=True), start=1)
    while True:
        with _openpyxl():
            some = list(islice(rows, 100))
        if not some:
            return
        yield from some


def _tall_cells(sheet: Any) -> dict[int, dict[int, int]]:
    """Return the last row of each cell that is merged downwards, by its first row and column.

    openpyxl gives them only by loading the whole sheet, since they are listed after its rows.
    """
    found: dict[int, dict[int, int]] = {}
    with _openpyxl(), sheet._get_source() as xml:
        text = b""
        while more := xml.read(BLOCK_SIZE):
            text = text[-100:] + more
            for letters, first, last in _MERGE.findall(text) if b"mergeCell" in text else ():
                if int(last) > int(first):
                    column = column_index_from_string(letters.decode()) - 1
                    found.setdefault(int(first), {})[column] = int(last)
    return found


def _unmerged(
    rows: Iterator[tuple[int, Any]], tall: dict[int, dict[int, int]]
) -> Iterator[tuple[int, Any]]:
    """Only the first row of a merged cell stores its value. Give it to the others in use."""
    running: dict[int, tuple[int, Any]] = {}
    for line, values in rows:
        if running and values.count(None) < len(values):
            running = {at: pair for at, pair in running.items() if line <= pair[0]}
            values = [*values, *[None] * (max(running, default=0) + 1 - len(values))]
            for at, (_, value) in running.items():
                values[at] = value
        for at, last in tall.get(line, {}).items():
            if at < len(values) and values[at] is not None:
                running[at] = last, values[at]
        yield line, values


def _merit(sample: list[Row], wanted: set[str]) -> tuple[bool, bool, bool, int]:
    """A cover sheet has one cell a row, or a few lines such as "Author" and a name."""
    widths = [sum(cell is not None for cell in row.cells) for row in sample]
    n_rows = sum(width > 1 for width in widths)
    has_names = not wanted or any(
        wanted <= {name_key(spelled(cell)) for cell in row.cells} for row in sample[:100]
    )
    is_table = n_rows > 10 or (n_rows > 1 and (max(widths) > 2 or (has_names and bool(wanted))))
    return has_names, is_table, n_rows > 1, 0 if n_rows > 1 else len(sample)


def _candidates(sheets: list[Any], options: TableOptions) -> list[Any]:
    titles = [sheet.title for sheet in sheets]
    if not sheets:
        raise ValueError("the workbook has no sheet")
    if options.sheet is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    wanted = str(options.sheet)
    if isinstance(options.sheet, str) and (found := match_names([wanted], titles)):
        return [sheets[titles.index(found[wanted])]]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(sheets):
        return [sheets[int(wanted) - 1]]
    raise ValueError(f"there is no sheet {options.sheet!r}. The sheets are {listed(titles)}.")


def _sample(rows: Iterator[Row], count: int) -> list[Row]:
    """Take rows until `count` have content, or the sheet's content seems to have ended."""
    sample: list[Row] = []
    for row in rows:
        sample.append(row)
        count -= any(spelled(cell).strip() for cell in row.cells)
        if not count or len(sample) > 10 * SAMPLE_ROWS + count:
            break
    return sample


def _padded(row: Row, width: int) -> Row:
    return Row(row.line, [*row.cells[:width], *[None] * (width - len(row.cells))])


@contextmanager
def _openpyxl() -> Iterator[None]:
    """It warns of styles that it lacks, and fails on a damaged file with any kind of error."""
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    except MemoryError:
        raise
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        raise ValueError(f"the file is not a readable xlsx workbook: {cause}") from None
