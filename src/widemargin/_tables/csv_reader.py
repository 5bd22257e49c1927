"""Separated text as chunks of cells, indexed by the line on which each row starts.

Arrow parses the blocks that are one plain row a line. The csv module, which counts lines, takes
those with quotes, blank lines or faults.
"""

import csv
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from widemargin._tables.cells import listed, warn
from widemargin._tables.dialect import find_dialect
from widemargin._tables.layout import SAMPLE_ROWS, Expected, Row, find_layout
from widemargin._tables.options import TableOptions
from widemargin._tables.source import LONGEST_LINE, MOST_COLUMNS, require_few_columns
from widemargin._tables.text_file import TextFile

_TEXT = pd.StringDtype("pyarrow")
_MOST_SAMPLE_LINES, _MOST_FOOTER_LINES = 2**20, 20


class CsvTable:
    """With `verbatim`, cells keep the spaces that they start with."""

    def __init__(
        self, file: TextFile, options: TableOptions, expected: Expected, *, verbatim: bool
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        self._blocks, self._options, self._verbatim = iter(file), options, verbatim
        self._footer: list[Row] = []
        self._lines, self._line = next(self._blocks, []), 1  # those read ahead, and the first one's
        count = self._sample_size()
        self.dialect = find_dialect(self._lines[:count], options, expected)
        if not self.dialect.separator.isspace():
            widest = max(
                (line.count(self.dialect.separator) for line in self._lines[:2]), default=0
            )
            require_few_columns(widest + 1 if widest > 2 * MOST_COLUMNS else 0)
        sample = list(self._rows(count, tolerant=True))
        self.layout = find_layout(sample, options, expected)
        first = next((row.line for row in sample if row.line >= self.layout.first_line), count + 1)
        self._advance(first - 1)
        names = self.layout.names
        self._width = max(at for at, name in enumerate(names) if name) + 1

    def chunks(self) -> Iterator[pd.DataFrame]:
        while self._lines or self._read_ahead():
            lines, columns = self._plain_block() or self._any_block()
            if len(lines):
                named = zip(self.layout.names, columns, strict=False)
                arrays = {name: _TEXT.__from_arrow__(cells) for name, cells in named if name}
                yield pd.DataFrame(arrays, pd.Index(lines, name="line"))
        if self._footer:
            line, cells = self._footer[0]
            warn(
                f"line {line} is taken for a note below the table, and skipped ({listed(cells, 2)})"
            )

    def _sample_size(self) -> int:
        """Read ahead until there are enough lines with content, and return how many that takes."""
        wanted, at, size = SAMPLE_ROWS + (self._options.header or 0), 0, 0
        while wanted and at < _MOST_SAMPLE_LINES and (size < 2**21 or at < 4):
            if at == len(self._lines) and not self._read_ahead():
                break
            wanted, size = wanted - bool(self._lines[at].strip()), size + len(self._lines[at])
            at += 1
        return at

    def _read_ahead(self) -> bool:
        self._lines += (more := next(self._blocks, []))
        return bool(more)

    def _advance(self, count: int) -> None:
        self._lines, self._line = self._lines[count:], self._line + count

    def _plain_block(self) -> tuple[np.ndarray, list[pa.Array]] | None:
        text, separator = "\n".join([*self._lines, ""]), self.dialect.separator
        if '"' in text or self._footer or separator == " " or not separator.isascii():
            return None
        keys = list(map(str, range(len(self.layout.names))))
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(content := text.encode()),
                arrow_csv.ReadOptions(
                    use_threads=False, block_size=len(content) + 1, column_names=keys
                ),
                arrow_csv.ParseOptions(delimiter=separator),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(self._lines):
            return None
        self._advance(len(table))
        return np.arange(self._line - len(table), self._line), table.columns

    def _any_block(self) -> tuple[np.ndarray, list[pa.Array]]:
        lines, rows, width = [], [], self._width
        for row in self._rows(len(self._lines)):
            if (len(row.cells) != width or self._footer) and not self._belongs(row):
                continue
            lines.append(row.line)
            rows.append(
                row.cells if len(row.cells) == width else [*row.cells, *[""] * width][:width]
            )
        self._advance(self._n_taken)
        columns = [pa.array(cells, pa.large_string()) for cells in zip(*rows, strict=True)]
        return np.array(lines, np.int64), columns

    def _belongs(self, row: Row) -> bool:
        """Whether a row is of the table. Raise ValueError if it is neither that nor harmless."""
        n_filled = sum(bool(cell.strip()) for cell in row.cells)
        if not n_filled:
            return not self._footer and (len(row.cells) > 1 or self._width == 1)
        is_short = len(row.cells) < self._width
        if is_short and row.cells[0].startswith("#"):
            return False
        is_note = is_short and (len(row.cells) == 1 or self.dialect.separator == " ")
        if (
            is_note
            and not row.cells[0].lstrip("+-.")[:1].isdigit()
            and len(self._footer) < _MOST_FOOTER_LINES
        ):
            self._footer.append(row)
            return False
        if self._footer or is_short or any(map(str.strip, row.cells[len(self.layout.names) :])):
            raise self._uneven(self._footer[0] if self._footer else row)
        return True

    def _uneven(self, row: Row) -> ValueError:
        header, spell = self.layout.header_line, self._options.spell
        model = f"the header (line {header})" if header else "the table"
        return ValueError(
            f"line {row.line} has {len(row.cells):,} cell{'s' * (len(row.cells) != 1)} between "
            f"{self.dialect.name}, but {model} has {self._width:,}. Correct or quote its cells, "
            f"or settle the layout with {spell('separator')} or {spell('header')}."
        )

    def _rows(self, count: int, *, tolerant: bool = False) -> Iterator[Row]:
        """Yield the rows that start on the next `count` lines, and set `_n_taken`."""
        start = 0

        def overrun() -> Iterator[str]:
            """A quoted cell may go on past these lines."""
            at, size = count, 0
            while size <= LONGEST_LINE and (at < len(self._lines) or self._read_ahead()):
                yield self._lines[at] + "\n"
                at, size = at + 1, size + len(self._lines[at]) + 1

        reader = self.dialect.reader(
            chain([line + "\n" for line in self._lines[:count]], overrun())
        )
        while start < count:
            try:
                cells = next(reader)
            except csv.Error as error:
                cells = self._mended(start, reader.line_num, error, tolerant)
            if self._verbatim and not tolerant:
                cells = self._with_padding(cells, self._lines[start : reader.line_num])
            yield Row(self._line + start, cells)
            start = reader.line_num
        self._n_taken = start

    def _mended(self, start: int, end: int, error: csv.Error, tolerant: bool) -> list[str]:
        """Text after a closing quote does no harm. A quote left open swallows rows."""
        line = self._lines[start]
        if end == start + 1 and (tolerant or line.count('"') % 2 == 0):
            return next(self.dialect.reader([line], strict=False))
        raise ValueError(
            f"line {self._line + start}: not valid CSV ({error}). Check its quotes."
        ) from None

    def _with_padding(self, cells: list[str], lines: list[str]) -> list[str]:
        # A space before an opening quote is layout, and this reader misreads such rows.
        raw: list[str] = next(
            self.dialect.reader(["\n".join(lines)], strict=False, padded=True), []
        )
        if len(raw) != len(cells):
            return cells
        return [
            one if one.lstrip(" ") == cell else cell for one, cell in zip(raw, cells, strict=True)
        ]
