"""A stream of bytes as blocks of lines, whatever its encoding and its line ends."""

import codecs
import io
import re
from collections.abc import Iterator

from widemargin._tables.cells import warn
from widemargin._tables.options import TableOptions
from widemargin._tables.source import BLOCK_SIZE, LONGEST_LINE, Content, require_size

_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
    codecs.BOM_UTF8: "UTF-8",
}
_WINDOWS = "Windows-1252"
# Western languages put accents here and there. Other scripts, misread, are all accents.
_NOT_WESTERN = re.compile(r"[^\0-\x7f]{3}")
_CONTROLS = re.compile(rb"[\x01-\x08\x0e-\x19\x1c-\x1e]")


def encoding_of(head: bytes, options: TableOptions) -> str | None:
    """Return the encoding that is asked for or plain to see. None means UTF-8, if that works."""
    if options.encoding:
        return options.encoding
    if marked := next((name for mark, name in _MARKS.items() if head.startswith(mark)), None):
        return marked
    start = head[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 > 10 * min(even, odd):
        return "UTF-16-LE" if odd > even else "UTF-16-BE"
    if len(_CONTROLS.findall(start)) > len(start) / 20 or even + odd > len(start) / 2:
        raise ValueError("the file is binary. Save it as CSV, xlsx, Parquet or LIBSVM text.")
    return None


def first_lines(content: Content, options: TableOptions) -> list[str]:
    """Return a rough look at the start, without reading on."""
    text = content.head[: 2**16].decode(encoding_of(content.head, options) or "UTF-8", "replace")
    return text.lstrip("\ufeff").splitlines()


class TextFile:
    """Yields lists of lines without their ends."""

    def __init__(self, content: Content, options: TableOptions, *, whole: bool) -> None:
        self._file, self._options, self._whole = content.file, options, whole
        known = encoding_of(content.head, options)
        self.encoding, self._may_be_windows = known or "UTF-8", known is None
        self._decoder = codecs.getincrementaldecoder(self.encoding)()
        self._n_lines = 0

    def __iter__(self) -> Iterator[list[str]]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        rest, size = "", 0
        while True:
            piece = self._file.read(BLOCK_SIZE)
            text = newlines.decode(self._decode(piece), final=not piece)
            lines = (rest + (text if size else text.lstrip("\ufeff"))).split("\n")
            size += len(piece)
            require_size(size, size, whole=self._whole)
            if len(lines[0]) > LONGEST_LINE:
                raise ValueError(
                    f"line {self._n_lines + 1} is longer than the limit of {LONGEST_LINE >> 20} MiB"
                )
            rest = lines.pop()
            if not piece and rest.strip("\x1a"):  # DOS ends its files so
                lines.append(rest)
            self._n_lines += len(lines)
            if lines:
                yield lines
            if not piece:
                return

    def _decode(self, piece: bytes) -> str:
        try:
            text = self._decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            data, start = getattr(error, "object", piece), getattr(error, "start", 0)
            if self._may_be_windows and data[:start].isascii():
                return self._decode_as_windows(data)
            line = self._n_lines + data[:start].count(b"\n") + 1
            raise ValueError(
                f"line {line} is not {self.encoding} text. Name the file's encoding, as in "
                f"{self._options.spell('encoding', 'cp1251')}, or save it as UTF-8."
            ) from None
        self._may_be_windows &= text.isascii()
        return text

    def _decode_as_windows(self, piece: bytes) -> str:
        self.encoding, self._may_be_windows = _WINDOWS, False
        self._decoder = codecs.getincrementaldecoder(_WINDOWS)()
        text = self._decode(piece)
        if found := _NOT_WESTERN.search(text):
            example = self._options.spell("encoding", "cp1251")
            warn(
                f"the file is not UTF-8, and is read as {_WINDOWS}, which gives {found[0]!r}. If "
                f"that is wrong, name its encoding, as in {example}."
            )
        return text
