"""A stream of bytes as blocks of lines, whatever its encoding and its line ends."""

import codecs
import io
import re
from collections.abc import Iterator

import chardet
import numpy as np

from widemargin._tables.read.cells import warn
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import BLOCK_SIZE, LONGEST_LINE, Content, require_size

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Western languages put accents here and there. Other scripts and UTF-8, misread, put them together.
_GARBLED = re.compile(r"[^\0-\x7f]{3}|[ÂÃ][^\0-\x7f]")


def _encoding_of(data: bytes) -> str | None:
    """None for plain ASCII, which leaves the matter open for the rest of the file."""
    if data.isascii() and 0 not in data:
        return None
    return chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]


def first_lines(content: Content, options: TableOptions) -> list[str]:
    """Return a rough look at the start, without reading on."""
    start = content.head[: 2**18]
    text = start.decode(options.encoding or _encoding_of(start) or "utf-8", "replace")
    return text.lstrip("\ufeff").splitlines()


def lines_of(block: bytes) -> list[str]:
    return block.decode().split("\n")[:-1]


def count_bytes(block: bytes, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


class TextFile:
    """Yields blocks of UTF-8, in which each line ends with a line feed."""

    def __init__(self, content: Content, options: TableOptions, *, whole: bool) -> None:
        self._file, self._options, self.whole = content.file, options, whole
        self.encoding, self._n_lines = options.encoding, 0
        self._remedy = f"name its encoding, as in {options.spell('encoding', 'cp1251')}"
        self._decoder = codecs.getincrementaldecoder(options.encoding or "utf-8")()
        self._newlines = io.IncrementalNewlineDecoder(None, translate=True)
        self._is_plain = True  # ASCII with line feeds so far, which needs no change
        self._garbled: re.Match[str] | None = None

    def __iter__(self) -> Iterator[bytes]:
        rest, size, piece = b"", 0, b"start"
        while piece:
            # To the end of a line, so that chardet does not see half a character.
            piece = self._file.read(BLOCK_SIZE) + self._file.readline(BLOCK_SIZE)
            text = rest + self._as_utf8(piece, is_first=not size)
            size += len(piece)
            require_size(size, size, whole=self.whole)
            if len(text) > LONGEST_LINE and b"\n" not in text[: LONGEST_LINE + 1]:
                raise ValueError(
                    f"line {self._n_lines + 1} is longer than the limit of {LONGEST_LINE >> 20} MiB"
                )
            if not piece and text.rpartition(b"\n")[2].strip(b"\x1a"):  # DOS ends its files so
                text += b"\n"
            end = text.rfind(b"\n") + 1
            block, rest = text[:end], text[end:]
            self._n_lines += count_bytes(block, "\n")
            if block:
                yield block
        if odd := self._garbled:
            warn(f"read as Windows-1252, the file has {odd[0]!r}. If wrong, {self._remedy}.")

    def _as_utf8(self, piece: bytes, *, is_first: bool) -> bytes:
        if not self.encoding and (found := _encoding_of(piece)):
            self.encoding, self._decoder = found, codecs.getincrementaldecoder(found)()
        self._is_plain &= not self.encoding and b"\r" not in piece
        if self._is_plain:
            return piece
        text = self._newlines.decode(self._decode(piece), final=not piece)
        if self.encoding == "Windows-1252" and not self._options.encoding:
            self._garbled = self._garbled or _GARBLED.search(text)
        return (text.lstrip("\ufeff") if is_first else text).encode()

    def _decode(self, piece: bytes) -> str:
        try:
            return self._decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            line = self._n_lines + piece[: getattr(error, "start", 0)].count(b"\n") + 1
            name = (self.encoding or "utf-8").replace("utf", "UTF")
            raise ValueError(
                f"line {line} is not {name} text. If the file is text, {self._remedy}."
            ) from None
