"""A file or a pipe as a stream of bytes, unpacked, and the limits on its size."""

import io
import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from widemargin._support.compression import (
    MOST_EXPANSION,
    damage_explained,
    opener_for,
    require_modest_expansion,
)
from widemargin._support.limits import memory

Source = str | os.PathLike[str] | IO[Any]

LONGEST_LINE = 2**24
MOST_COLUMNS = 100_000
# A file that is streamed costs only time, so it gets more room.
MOST_STREAMED_EXPANSION = 500
BLOCK_SIZE = 2**21

_OTHER_FORMATS = {
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"ARROW1": "an Arrow file",
    b"%PDF-": "a PDF",
    **dict.fromkeys([b'[{"', b'{"', b"[\n", b"{\n"], "JSON"),
    **dict.fromkeys([b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"], "a web page or XML"),
}
_INDEXED = {rb"PAR1(?![0-9A-Za-z])": "Parquet", rb"PK\x03\x04": "zip", rb"\xd0\xcf\x11\xe0": "xls"}
_WORKBOOK_PARTS = {"[Content_Types].xml": "xlsx", "content.xml": "ods"}


@dataclass(frozen=True)
class Content:
    format: str  # "text", "Parquet", "xlsx", "xls" or "ods"
    file: IO[bytes]  # at its start; seekable unless it is text
    head: bytes = b""  # the first block of text
    folder: Path | None = None  # of Parquet files, in place of `file`


def most_bytes() -> int:
    """The most content that is read whole. As a table it takes a few times as much memory."""
    return memory() // 8


def require_size(size: int, packed: int, *, whole: bool) -> None:
    """Refuse content of `size` bytes, of which `packed` were stored."""
    require_modest_expansion(size, packed, MOST_EXPANSION if whole else MOST_STREAMED_EXPANSION)
    if whole and size > most_bytes():
        raise ValueError(
            f"the table holds over {most_bytes() / 1e9:,.1f} GB, and the limit for one that is "
            "read whole is that much: an eighth of this machine's memory"
        )


def require_few_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise ValueError(
            f"the table has {count:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "LIBSVM's format takes more."
        )


def is_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


@contextmanager
def opened(source: Source, *, whole: bool) -> Iterator[Content]:
    """Tell the format from the content. The path "-" is standard input."""
    with ExitStack() as stack:
        if not isinstance(source, str | os.PathLike):
            yield _content(source, stack, whole)
        elif os.fspath(source) == "-":
            yield _content(sys.stdin.buffer, stack, whole)
        elif os.path.isdir(source):
            yield Content("Parquet", io.BytesIO(), folder=Path(source))
        else:
            yield _content(stack.enter_context(open(source, "rb")), stack, whole)


def _content(file: IO[Any], stack: ExitStack, whole: bool) -> Content:
    original = file if file.seekable() and file.tell() == 0 else None
    stream = stored = _Stream(file)
    if opener := opener_for(stream.head):
        stream, original = _Stream(stack.enter_context(opener(stored)), stored, whole), None
    for magic, what in _OTHER_FORMATS.items():
        if stream.head.startswith(magic):
            raise ValueError(f"the file is {what}. Save it as CSV, xlsx or Parquet.")
    kind = next((kind for magic, kind in _INDEXED.items() if re.match(magic, stream.head)), None)
    if kind is None:
        return Content("text", io.BufferedReader(stream), stream.head)

    # These formats cannot be read from start to end.
    if original is None:
        original = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, original)
    require_size(original.seek(0, os.SEEK_END), max(stored.taken, original.tell()), whole=whole)
    original.seek(0)
    return _zipped(original, stack, whole) if kind == "zip" else Content(kind, original)


def _zipped(file: IO[bytes], stack: ExitStack, whole: bool) -> Content:
    """Return a workbook, or the one file that an archive holds."""
    with damage_explained("zip, ods or xlsx file"):
        archive = stack.enter_context(zipfile.ZipFile(file))
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if "xl/workbook.bin" in names:
        raise ValueError("the file is a binary workbook (xlsb). Save it as xlsx or CSV.")
    kind = next((kind for part, kind in _WORKBOOK_PARTS.items() if part in names), None)
    # The zipfile module never gives more than the size that a member declares.
    size = sum(one.file_size for one in archive.infolist())
    require_size(size, file.seek(0, os.SEEK_END), whole=whole or bool(kind))
    if kind:
        file.seek(0)
        return Content(kind, file)
    if len(names) != 1:
        raise ValueError(
            f"the zip archive holds {len(names)} files. Unpack the one with the table."
        )
    with damage_explained():
        stream = _Stream(stack.enter_context(archive.open(names[0])))
    return Content("text", io.BufferedReader(stream), stream.head)


class _Stream(io.RawIOBase):
    """A file whose first block can be seen before it is read, and whose growth is watched."""

    def __init__(self, file: IO[Any], packed: "_Stream | None" = None, whole: bool = False) -> None:
        self._file, self._packed, self._whole, self.taken = file, packed, whole, 0
        self.head = b""
        # An unbuffered pipe gives whatever it has so far.
        while len(self.head) < BLOCK_SIZE and (more := self._next()):
            self.head += more
        self._unread = memoryview(self.head)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._unread:
            self._unread = memoryview(self._next())
        count = min(len(buffer), len(self._unread))
        buffer[:count], self._unread = self._unread[:count], self._unread[count:]
        self.taken += count
        if self._packed:
            require_size(self.taken, self._packed.taken, whole=self._whole)
        return count

    def _next(self) -> bytes:
        with damage_explained():
            piece = self._file.read(BLOCK_SIZE)
        return piece.encode() if isinstance(piece, str) else piece
