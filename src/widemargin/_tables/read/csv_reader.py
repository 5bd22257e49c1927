"""Separated text as chunks of cells, indexed by the line on which each row starts.

Arrow parses a block at a time. If a block is not one row a line, then its blank lines, cells of
several lines and faults are first read one by one, so that each line is accounted for.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from widemargin._support.forks import cached_property
from widemargin._tables.read.body import Row, shape
from widemargin._tables.read.cells import counted, in_threads, listed, warn
from widemargin._tables.read.dialect import find_dialect
from widemargin._tables.read.layout import SAMPLE_ROWS, Expected, find_layout
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import LONGEST_LINE, MOST_COLUMNS, require_few_columns
from widemargin._tables.read.text_file import TextFile, count_lines, lines_of
from widemargin._tables.read.text_table import TextTable

_MOST_SAMPLE_LINES, _MOST_FOOTER_LINES = 2**20, 20
_MOST_KNOWN = 50
_COLUMNS_A_BLOCK = 32
_WORD = re.compile(r"[^\W\d][\w.-]*")
# In C4.5's files, a full stop ends a row and a bar starts a comment.
_C45_COMMENT = re.compile(r"(,[^,|]+,[^,|]+)\.\| ?\d+\s*$")


class CsvTable:
    """With `verbatim`, cells keep the spaces that they start with."""

    def __init__(
        self, file: TextFile, options: TableOptions, expected: Expected, *, verbatim: bool
    ) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
        self._blocks: Iterator[bytes] = iter(file)
        self._options, self._verbatim, self._whole = options, verbatim, file.whole
        self._footer: list[Row] = []
        self._last_line = 0  # of the data so far
        self._lines, self._line = list[str](), 1  # those read ahead, and the first one's
        count = self._sample_size()
        if all(map(_C45_COMMENT.search, self._lines[count // 2 : count - 1] or [""])):
            self._lines = lines_of(_without_comments(_block_of(self._lines)))
            self._blocks = map(_without_comments, self._blocks)
        self.dialect = find_dialect(self._lines[:count], options, expected)
        separator = self.dialect.separator
        self._padded_quote = re.compile(rf'(?:^|{re.escape(separator)}) +"', re.MULTILINE)
        edge = f"[^{re.escape(separator)}]"
        self._quoted_cell = re.compile(rf'"(?<!{edge}")[^"]*+(?:""[^"]*+)*+"(?!{edge})')
        self._is_for_arrow = separator != " " and separator.isascii()
        lines = [line for line in self._lines[:count] if line.strip()]
        widest = max((line.count(separator) for line in lines[:2]), default=0)
        if widest > 2 * MOST_COLUMNS and separator != " ":  # before the time to parse it is spent
            require_few_columns(widest + 1)
        plain = [line for line in lines if '"' not in line]
        lengths = [line.count(separator) + 1 for line in plain]
        self._length = max(mode([*self.dialect.lengths(lines), 1]), mode([*lengths, 1]))
        self._even = [line for line, n in zip(plain, lengths, strict=True) if n == self._length]

        sample, at = [], 0
        while at < count:
            row, n_lines = self._row(at, tolerant=True)
            sample.append(row)
            at += n_lines
        self.layout = find_layout(sample, options, expected, separator)
        body = [row for row in sample if row.line >= self.layout.first_line]
        self._advance(body[0].line - 1 if body else count)
        self._length = len(self.layout.names)
        self._width = max(at for at, name in enumerate(self.layout.names) if name) + 1
        self._labels = {_pattern(row.cells[0]) for row in body if len(row.cells) >= self._width}

    def chunks(self) -> Iterator[TextTable]:
        first = [_block_of(self._lines)] if self._lines else []
        pieces, self._lines = self._pieces(chain(first, self._blocks)), []
        self._blocks = (piece for piece, _ in pieces)  # for a cell that runs on
        for piece, table in pieces:
            if table is None or self._footer:
                self._lines = lines_of(piece)
            else:
                first_line, self._line = self._line, self._line + len(table)
                self._last_line = self._line - 1
                yield self._chunk(np.arange(first_line, self._line), table)
            while self._lines:
                yield self._chunk(*self._any_rows())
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
        self._lines += (more := lines_of(next(self._blocks, b"")))
        return bool(more)

    def _advance(self, count: int) -> None:
        self._lines, self._line = self._lines[count:], self._line + count

    def _chunk(self, lines: np.ndarray, table: pa.Table) -> TextTable:
        named = zip(self.layout.names, table.columns, strict=True)
        return TextTable(pd.Index(lines, name="line"), {k: v for k, v in named if k})

    def _pieces(self, blocks: Iterator[bytes]) -> Iterator[tuple[bytes, pa.Table | None]]:
        """Yield the text a piece at a time, with its cells if it is one row a line."""
        most_blocks, at_once = (16, 4) if self._whole else (4, 1)
        # Each column of a piece takes time, so that of a wide table has several blocks.
        size = min(self._length // _COLUMNS_A_BLOCK + 1, most_blocks)
        pieces = iter(lambda: b"".join(islice(blocks, size)), b"")
        while some := [*islice(pieces, at_once)]:
            tables = in_threads(self._if_plain, some, is_large=len(some) > 1)
            yield from zip(some, tables, strict=True)

    def _if_plain(self, piece: bytes) -> pa.Table | None:
        if not self._is_for_arrow or self._pads_quotes(piece):
            return None
        try:
            table = self._parsed(piece, self.dialect.separator)
        except pa.ArrowInvalid:
            return None
        return table if len(table) == count_lines(piece) else None

    def _pads_quotes(self, block: bytes) -> bool:
        """Arrow takes a quote for text if spaces come before it at the start of a cell."""
        if b'"' not in block or b" " not in block:
            return False
        text = np.frombuffer(block, np.uint8)
        before = text[np.flatnonzero((text[:-1] == ord(" ")) & (text[1:] == ord('"'))) - 1]
        may = np.isin(before, [*f" \n{self.dialect.separator}".encode()]).any()
        return bool(may and self._padded_quote.search(block.decode()))  # which is slow

    def _any_rows(self) -> tuple[np.ndarray, pa.Table]:
        """Write the rows that are not plain anew, so that Arrow can parse them with the others."""
        separator, length = self.dialect.separator if self._is_for_arrow else ",", self._length
        numbers, lines, at, count = [], [], 0, len(self._lines)
        while at < count:
            line, number, n_lines = self._lines[at], self._line + at, 1
            bare = self._quoted_cell.sub("", line) if '"' in line else line
            is_even = line and '"' not in bare and bare.count(separator) + 1 == length
            if self._footer or not (is_even and self._is_for_arrow):
                row, n_lines = self._row(at)
                cells = (row.cells + [""] * length)[:length]
                is_kept = (len(row.cells) == self._width and not self._footer) or self._belongs(row)
                line = _quoted_line(cells, separator) if is_kept else ""
            if line:
                lines.append(line)
                numbers.append(number)
                self._last_line = number
            at += n_lines
        self._advance(at)
        return np.array(numbers, np.int64), self._parsed(_block_of(lines), separator)

    def _parsed(self, block: bytes, separator: str) -> pa.Table:
        types = dict.fromkeys(map(str, range(self._length)), pa.large_string())
        header = _quoted_line(types, separator).encode() + b"\n"
        # A quote that is left open swallows the last row, and the count shows it.
        content = b"".join([header, block, header])
        return arrow_csv.read_csv(
            pa.py_buffer(content),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(check_utf8=False, column_types=types),
        )[:-1]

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

    def _row(self, at: int, *, tolerant: bool = False) -> tuple[Row, int]:
        cells, n_lines = self._cells(at, tolerant)
        if self.dialect.separator == "\t" and any(cells[self._length :]):
            # Some files pad a short number with a second tab.
            filled = list(filter(None, cells))
            cells = filled if len(filled) == self._length and self._n_new(filled) < 2 else cells
        return Row(self._line + at, cells), n_lines

    def _cells(self, at: int, tolerant: bool) -> tuple[list[str], int]:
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

    @cached_property
    def _known(self) -> list[set[str]]:
        """The cells that each column is known to hold, with any number standing for all."""
        rows = (line.split(self.dialect.separator)[:_MOST_KNOWN] for line in self._even)
        return [{*map(_pattern, cells)} for cells in zip(*rows, strict=True)]

    def _n_new(self, cells: list[str]) -> int:
        return sum(
            _pattern(cell) not in known for cell, known in zip(cells, self._known, strict=False)
        )


def _block_of(lines: list[str]) -> bytes:
    return "\n".join([*lines, ""]).encode()


def _quoted_line(cells: Iterable[str], separator: str) -> str:
    return '"' + f'"{separator}"'.join([cell.replace('"', '""') for cell in cells]) + '"'


def _without_comments(block: bytes) -> bytes:
    return _block_of([_C45_COMMENT.sub(r"\1", line) for line in lines_of(block)])


def _pattern(cell: str) -> str:
    return re.sub(r"-?\d[\d.]*", "0", cell.strip())
