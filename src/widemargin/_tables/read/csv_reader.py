"""Separated text as chunks of cells, indexed by the line on which each row starts.

The core splits the rows that leave no doubt. Blank lines, stray quotes and faults are read one by
one, so that each line is accounted for.
"""

import csv
import re
from bisect import bisect
from collections.abc import Iterator
from itertools import chain, islice
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from widemargin._support.forks import cached_property
from widemargin._tables.read.body import Row, shape
from widemargin._tables.read.cells import counted, in_threads, listed, warn
from widemargin._tables.read.csv_pieces import Line, Piece, cut_between_rows, split
from widemargin._tables.read.dialect import find_dialect
from widemargin._tables.read.layout import SAMPLE_ROWS, Expected, find_layout
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import LONGEST_LINE, MOST_COLUMNS, require_few_columns
from widemargin._tables.read.text_file import TextFile, lines_of
from widemargin._tables.read.text_table import TextTable

_MOST_SAMPLE_LINES, _MOST_FOOTER_LINES = 2**20, 20
_MOST_KNOWN = 50
_COLUMNS_A_BLOCK, _MOST_BLOCKS = 32, 4
_BYTES_AHEAD, _PIECES_AHEAD = 2**15, 16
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
        self._unread = b""  # the rest of their block
        count = self._sample_size()
        if all(map(_C45_COMMENT.search, self._lines[count // 2 : count - 1] or [""])):
            self._lines = lines_of(_without_comments(_block_of(self._lines)))
            self._unread = _without_comments(self._unread)
            self._blocks = map(_without_comments, self._blocks)
        self.dialect = find_dialect(self._lines[:count], options, expected)
        separator = self.dialect.separator
        self._padded_quote = re.compile(rf'(?:^|{re.escape(separator)}) +"', re.MULTILINE)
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
        pieces = self._pieces(chain(filter(None, [self._take_back()]), self._blocks))
        self._blocks = (piece.block for piece in pieces)  # for a cell that runs on
        places = {name: at for at, name in enumerate(self.layout.names) if name}
        while piece := self._split(rest) if (rest := self._take_back()) else next(pieces, None):
            lines, cells = self._rows(piece)
            yield TextTable(pd.Index(lines, name="line"), places, self._length, [cells])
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
        block = self._unread or next(self._blocks, b"")
        end = block.find(b"\n", _BYTES_AHEAD) + 1 or len(block)
        self._lines += lines_of(block[:end])
        self._unread = block[end:]
        return bool(block)

    def _take_back(self) -> bytes:
        """Return as a block all that was read ahead."""
        block = _block_of(self._lines) + self._unread
        self._lines, self._unread = [], b""
        return block

    def _advance(self, count: int) -> None:
        self._lines, self._line = self._lines[count:], self._line + count

    def _pieces(self, blocks: Iterator[bytes]) -> Iterator[Piece]:
        # Each column of a piece takes time, so that of a wide table has several blocks.
        size = min(self._length // _COLUMNS_A_BLOCK + 1, _MOST_BLOCKS)
        joined = iter(lambda: b"".join(islice(blocks, size)), b"")
        if not self._whole:
            yield from map(self._split, joined)
            return
        cut = cut_between_rows(joined, self.dialect.separator, self._length)
        while some := in_threads(self._split, islice(cut, _PIECES_AHEAD // size), is_large=True):
            yield from some

    def _split(self, block: bytes) -> Piece:
        return split(block, self.dialect.separator, self._length)

    def _rows(self, piece: Piece) -> tuple[np.ndarray, Any]:
        """Return the line of each row, and the cells, one column after another."""
        (block, kinds, starts, cells), first, length = piece, self._line, self._length
        count = len(kinds)
        if not (self._footer or Line.ODD in kinds or self._has_doubtful_quotes(piece)):
            self._line, self._last_line = first + count, first + starts[-1]
            return first + starts, cells
        ranks = np.full(count, -1)  # each line's row, among the piece's and then the others
        ranks[starts] = np.where(kinds[starts] == Line.ROW, np.arange(len(starts)), -1)
        odd = [*np.flatnonzero((ranks < 0) & (kinds != Line.REST_OF_ROW)).tolist(), count]
        self._lines, others, at = lines_of(block), list[list[str]](), 0
        while at < count:
            if ranks[at] >= 0 and not self._footer:
                at = odd[bisect(odd, at)]
                self._last_line = first + starts[starts.searchsorted(at) - 1]
                continue
            row, n_lines = self._row(at)
            ranks[at : at + n_lines] = -1
            if (len(row.cells) == self._width and not self._footer) or self._belongs(row):
                ranks[at], self._last_line = len(starts) + len(others), row.line
                others.append((row.cells + [""] * length)[:length])
            at += n_lines
        self._advance(at)
        given = np.arange(len(cells)).reshape(length, -1)
        read = len(cells) + np.arange(len(others) * length).reshape(-1, length).T
        cells = pa.concat_arrays([cells, pa.array([*chain(*others)], cells.type)])
        (kept,) = (ranks >= 0).nonzero()
        return first + kept, cells.take(np.hstack([given, read]).take(ranks[kept], axis=1).ravel())

    def _has_doubtful_quotes(self, piece: Piece) -> bool:
        """Beside a padded quote or a cell of several lines, one within a cell may be a fault."""
        if Line.LAX_ROW not in piece.kinds:
            return False
        is_padded = b' "' in piece.block and self._padded_quote.search(piece.block.decode())
        return bool(is_padded) or Line.REST_OF_ROW in piece.kinds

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


def _without_comments(block: bytes) -> bytes:
    return _block_of([_C45_COMMENT.sub(r"\1", line) for line in lines_of(block)])


def _pattern(cell: str) -> str:
    return re.sub(r"-?\d[\d.]*", "0", cell.strip())
