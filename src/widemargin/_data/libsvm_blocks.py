"""A text file as blocks of whole lines, in memory that does not grow with the file."""

import codecs
import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any

from widemargin._support.compression import damage_explained, opener_for, require_modest_expansion

Source = str | os.PathLike[str] | IO[Any]

LONGEST_LINE = 2**26
_BLOCK_SIZE = 2**20


class LongLineError(ValueError):
    """The line after the last block is too long. Whoever counts the lines gives its number."""

    def at(self, line: int) -> ValueError:
        return ValueError(f"line {line} is longer than the limit of {LONGEST_LINE >> 20} MiB")


@contextmanager
def opened(source: Source) -> Iterator[Iterator[bytes]]:
    """Yield the blocks of a file. A ValueError that is raised meanwhile gets the file's name."""
    if not isinstance(source, str | os.PathLike):
        yield blocks_of(source)
        return
    with open(source, "rb") as file:
        try:
            yield blocks_of(file)
        except ValueError as error:
            raise ValueError(f"{os.fspath(source)}: {error}") from None


def blocks_of(file: IO[Any]) -> Iterator[bytes]:
    """Yield UTF-8 blocks that each end with a line end. The file may be compressed, or a pipe."""
    if isinstance(file.read(0), str):
        pieces = iter(lambda: file.read(_BLOCK_SIZE).encode(errors="replace"), b"")
    else:
        pieces = _decompressed(file)
    return whole_lines(_as_utf8(pieces))


def whole_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    rest: list[bytes] = []
    waiting = 0
    for piece in pieces:
        # A closing \r may be half of a \r\n.
        cut = max(piece.rfind(b"\n"), piece.rfind(b"\r", 0, -1)) + 1
        if cut:
            yield b"".join([*rest, memoryview(piece)[:cut]])
            rest, waiting = [], 0
        rest.append(piece[cut:])
        waiting += len(piece) - cut
        if waiting > LONGEST_LINE:
            raise LongLineError
    if waiting:
        yield b"".join([*rest, b"\n"])


def shown(word: bytes | bytearray) -> str:
    """Quote part of a file for a message."""
    return repr(word[:40].decode(errors="replace") + "..." * (len(word) > 40))


class _Counted(io.RawIOBase):
    """A file with its first bytes put back, which counts what is taken from it."""

    def __init__(self, start: bytes, file: IO[bytes]) -> None:
        self._start, self._file, self.taken = io.BytesIO(start), file, 0

    def read(self, size: int = -1) -> bytes:
        piece = self._start.read(size) or self._file.read(size)
        self.taken += len(piece)
        return piece


def _decompressed(file: IO[bytes]) -> Iterator[bytes]:
    start = file.read(_BLOCK_SIZE)
    opener = opener_for(start)
    if opener is None:
        yield start
        yield from iter(partial(file.read, _BLOCK_SIZE), b"")
        return
    packed, size = _Counted(start, file), 0
    with damage_explained(), opener(packed) as unpacked:
        while piece := unpacked.read(_BLOCK_SIZE):
            size += len(piece)
            require_modest_expansion(size, packed.taken)
            yield piece


def _as_utf8(pieces: Iterator[bytes]) -> Iterator[bytes]:
    """PowerShell's ``>`` writes UTF-16. Other encodings differ from ASCII in comments only."""
    start = next(pieces, b"")
    if not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return chain([start.removeprefix(codecs.BOM_UTF8)], pieces)
    return map(str.encode, codecs.iterdecode(chain([start], pieces), "utf-16", "replace"))
