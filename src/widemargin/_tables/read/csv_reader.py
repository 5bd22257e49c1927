"""Separated text as chunks of cells, indexed by the line on which each row starts.

Arrow parses the blocks that are one row a line. The others, with blank lines, cells of several
lines or faults, are read row by row, so that each line is accounted for.
"""

import csv
import re
from collections.abc import Iterator
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from widemargin._tables.read.body import Row, shape
from widemargin._tables.read.cells import counted, listed, warn
from widemargin._tables.read.dialect import find_dialect
from widemargin._tables.read.layout import SAMPLE_ROWS, Expected, find_layout
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import LONGEST_LINE, MOST_COLUMNS, require_few_columns
from widemargin._tables.read.text_file import TextFile

_TEXT = pd.StringDtype("pyarrow")
_MOST_SAMPLE_LINES, _MOST_FOOTER_LINES = 2**20, 20
_MOST_KNOWN = 50
_WORD = re.compile(r"[^\W\d][\w.-]*")
# In C4.5's files, a full stop ends a row and a bar starts a comment.
_C45_COMMENT = re.compile(r"(,[^,|]+,[^,|]+)\.\| ?\d+\s*$")


class CsvTable:
    """With `verbatim`, cells keep the spaces that they start with."""

    def __init__(
        self, file: TextFile, options: TableOptions, expected: Expected, *, verbatim: bool
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        self._blocks: Iterator[list[str]] = iter(file)
        self._options, self._verbatim = options, verbatim
        self._footer: list[Row] = []
        self._last_line = 0  # of the data so far
        self._lines, self._line = next(self._blocks, []), 1  # those read ahead, and the first one's
        count = self._sample_size()
        if all(map(_C45_COMMENT.search, self._lines[count // 2 : count - 1] or [""])):
            self._lines = _without_comments(self._lines)
            self._blocks = map(_without_comments, self._blocks)
        self.dialect = find_dialect(self._lines[:count], options, expected)
        separator = self.dialect.separator
        self._padded_quote = re.compile(rf'(?:^|{re.escape(separator)}) +"', re.MULTILINE)
        lines = [line for line in self._lines[:count] if line.strip()]
        widest = max((line.count(separator) for line in lines[:2]), default=0)
        if widest > 2 * MOST_COLUMNS and separator != " ":  # before the time to parse it is spent
            require_few_columns(widest + 1)
        plain = [line.split(separator) for line in lines if '"' not in line]
        self._length = max(mode([*self.dialect.lengths(lines), 1]), mode([*map(len, plain), 1]))
        # The cells that each column is known to hold, with any number standing for all.
        plain = [cells[:_MOST_KNOWN] for cells in plain if len(cells) == self._length]
        self._known = [{*map(_pattern, cells)} for cells in zip(*plain, strict=True)]

        sample = list(self._rows(count, tolerant=True))
        self.layout = find_layout(sample, options, expected, separator)
        body = [row for row in sample if row.line >= self.layout.first_line]
        self._advance(body[0].line - 1 if body else count)
        self._length = len(self.layout.names)
        self._width = max(at for at, name in enumerate(self.layout.names) if name) + 1
        self._labels = {_pattern(row.cells[0]) for row in body if len(row.cells) >= self._width}

    def chunks(self) -> Iterator[pd.DataFrame]:
        while self._lines or self._read_ahead():
            lines, columns = self._plain_block() or self._any_block()
            if len(lines):
                named = zip(self.layout.names, columns, strict=False)
                arrays = {name: _TEXT.__from_arrow__(cells) for name, cells in named if name}
                yield pd.DataFrame(arrays, pd.Index(lines, name="line"))
        if self._footer:
            line, note = self._footer[0].line, listed(self._footer[0].cells, 2)
            warn(f"line {line} is taken for a note below the table, and skipped ({note})")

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
        keys, separator = list(map(str, range(self._length))), self.dialect.separator
        # A quote that is left open swallows this last row, and the count shows it.
        text = "\n".join([*self._lines, separator.join(keys)])
        is_odd = separator == " " or not separator.isascii() or text.startswith("\ufeff")
        if is_odd or self._footer or (' "' in text and self._padded_quote.search(text)):
            return None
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
        if len(table) != (count := len(self._lines)) + 1:
            return None
        self._advance(count)
        self._last_line = self._line - 1
        return np.arange(self._line - count, self._line), table[:count].columns

    def _any_block(self) -> tuple[np.ndarray, list[pa.Array]]:
        lines, rows, width = [], [], self._width
        for row in self._rows(len(self._lines)):
            if (len(row.cells) != width or self._footer) and not self._belongs(row):
                continue
            lines.append(row.line)
            self._last_line = row.line
            rows.append(row.cells[:width] + [""] * (width - len(row.cells)))
        self._advance(self._n_taken)
        columns = [pa.array(cells, pa.large_string()) for cells in zip(*rows, strict=True)]
        return np.array(lines, np.int64), columns

    def _belongs(self, row: Row) -> bool:
        """Whether a row is of the table. Raise ValueError if it is neither that nor harmless."""
        n_filled = sum(bool(cell.strip()) for cell in row.cells)
        if not n_filled:
            return not self._footer and (len(row.cells) > 1 or self._width == 1)
        is_short = len(row.cells) < self._width
        if is_short and not self._is_like_data(row):
            if row.cells[0].lstrip().startswith("#"):
                return False
            is_note = len(row.cells) == 1 or self.dialect.separator == " "
            if is_note and len(self._footer) < _MOST_FOOTER_LINES:
                self._footer.append(row)
                return False
        if self._footer or is_short or any(map(str.strip, row.cells[self._length :])):
            raise self._uneven(self._footer[0] if self._footer else row)
        return True

    def _is_like_data(self, row: Row) -> bool:
        """Whether a short row may be one that was cut off, and so is no comment and no note."""
        first, *others = (cell.strip() for cell in row.cells)
        if _pattern(first) in self._labels or re.match(r"#?[-+.]*\d", first):
            return True
        if re.match(r"#\w", first) and any(label.startswith("#") for label in self._labels):
            return True
        if others:
            return not first.startswith("# ") and first != "#" and all(map(shape, others))
        # One word, straight below a column of such words.
        is_next = row.line == self._last_line + 1
        return is_next and bool(_WORD.fullmatch(first)) and any(map(_WORD.fullmatch, self._labels))

    def _uneven(self, row: Row) -> ValueError:
        header, spell = self.layout.header_line, self._options.spell
        model = f"the header (line {header})" if header else "the table"
        return ValueError(
            f"line {row.line} has {counted(len(row.cells), 'cell')} between "
            f"{self.dialect.name}, but {model} has {self._width:,}. Correct or quote its cells, "
            f"or settle the layout with {spell('separator')} or {spell('header')}."
        )

    def _rows(self, count: int, *, tolerant: bool = False) -> Iterator[Row]:
        """Yield the rows that start on the next `count` lines, and set `_n_taken`."""
        self._n_taken = 0
        while (at := self._n_taken) < count:
            cells, n_lines = self._row(at, tolerant)
            if self.dialect.separator == "\t" and any(cells[self._length :]):
                # Some files pad a short number with a second tab.
                filled = list(filter(None, cells))
                cells = filled if len(filled) == self._length and self._n_new(filled) < 2 else cells
            self._n_taken += n_lines
            yield Row(self._line + at, cells)

    def _row(self, at: int, tolerant: bool) -> tuple[list[str], int]:
        """Return the cells of the row that starts on a line, and the number of its lines."""
        line, separator = self._lines[at], self.dialect.separator
        padded = self._verbatim and not self._padded_quote.search(line)
        reader = self.dialect.reader(self._lines_from(at), padded=padded)
        try:
            cells, fault = next(reader), None
        except csv.Error as error:
            fault = error
        if reader.line_num == 1 and not fault:
            return cells, 1
        if reader.line_num == 1 and line.count('"') % 2 == 0:  # text after a closing quote
            return next(self.dialect.reader([line], strict=False, padded=padded)), 1
        if self._is_stray_quote(self._lines[at : at + reader.line_num], bool(fault)):
            return line.split(separator), 1
        if not fault:
            return cells, reader.line_num
        if tolerant:  # it may be a title
            return line.split(separator), 1
        raise ValueError(f"line {self._line + at}: not valid CSV ({fault}). Check its quotes.")

    def _lines_from(self, at: int) -> Iterator[str]:
        size = 0
        while size <= LONGEST_LINE and (at < len(self._lines) or self._read_ahead()):
            yield self._lines[at] + "\n"
            at, size = at + 1, size + len(self._lines[at]) + 1

    def _is_stray_quote(self, lines: list[str], is_broken: bool) -> bool:
        """Whether the lines that a quote spans are each a row, so that it is part of the text."""
        separator = self.dialect.separator
        rows = [line.split(separator) for line in lines[: 3 if is_broken else None] if line]
        if separator == " " or self._length < 2 or any(len(row) != self._length for row in rows):
            return False
        # Hardly any text has just the right number of tabs on each line, or of commas on many.
        if separator == "\t" or (len(rows) - 1) * (self._length - 1) > 5:
            return True
        return len(rows) > 1 and 2 * max(map(self._n_new, rows)) <= len(self._known) > 0

    def _n_new(self, cells: list[str]) -> int:
        return sum(
            _pattern(cell) not in known for cell, known in zip(cells, self._known, strict=False)
        )


def _without_comments(lines: list[str]) -> list[str]:
    return [_C45_COMMENT.sub(r"\1", line) for line in lines]


def _pattern(cell: str) -> str:
    return re.sub(r"-?\d[\d.]*", "0", cell.strip())
