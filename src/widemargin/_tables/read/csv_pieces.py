"""Blocks of lines, with the rows that the core can split into cells without a look at the rest."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from widemargin._native import core
from widemargin._tables.read.text_file import count_bytes

_MOST_MOVED_LINES = 1000


class Line:
    """What a line is, as in `native/text/lines.hpp`."""

    ODD = 0  # blank, of another length, or with quotes that leave a doubt
    ROW = 1
    LAX_ROW = 2  # with a quote that does not enclose a whole cell
    REST_OF_ROW = 3  # after a line break in a cell


class Piece(NamedTuple):
    block: bytes
    kinds: np.ndarray  # of its lines
    starts: np.ndarray  # the first line of each row
    cells: Any  # one column after another


def split(block: bytes, separator: str, length: int) -> Piece:
    """Find the rows of `length` cells. Between spaces, every line is odd."""
    kinds = np.full(count_bytes(block, "\n"), Line.ODD, np.uint8)
    text = np.frombuffer(block if separator != " " and separator.isascii() else b"", np.uint8)
    most_cells = min(len(kinds) * length, len(text))
    offsets, data = pa.allocate_buffer(8 * most_cells + 8), pa.allocate_buffer(len(text))
    room = np.frombuffer(offsets, np.int64), np.frombuffer(data, np.uint8)
    core().split_lines(text, ord(separator), length, kinds, *room)
    starts = np.flatnonzero((kinds == Line.ROW) | (kinds == Line.LAX_ROW))
    cells = pa.LargeStringArray.from_buffers(len(starts) * length, offsets, data)
    return Piece(block, kinds, starts, cells)


def cut_between_rows(blocks: Iterator[bytes], separator: str, length: int) -> Iterator[bytes]:
    """Move a row that seems to run on to the next block. A wrong guess costs only time."""
    block = next(blocks, b"")
    for following in blocks:
        last = block[block.rfind(b"\n", 0, -1) + 1 :]
        is_row = last.count(separator.encode()) + 1 >= length and last.count(b'"') % 2 == 0
        end = len(block) if is_row else _outside_quotes(block) or len(block)
        yield block[:end]
        block = block[end:] + following
    if block:
        yield block


def _outside_quotes(block: bytes) -> int:
    """Return the end of the last line that leaves no quote open, or 0 if none is near."""
    end, n_quotes = len(block), count_bytes(block, '"')
    for _ in range(_MOST_MOVED_LINES):
        if n_quotes % 2 == 0:
            return end
        start = block.rfind(b"\n", 0, end - 1) + 1
        end, n_quotes = start, n_quotes - block.count(b'"', start, end)
    return 0
