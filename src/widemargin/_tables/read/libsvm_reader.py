"""LIBSVM data files as the ``widemargin`` commands take them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any, Self

import pandas as pd

from widemargin._data import libsvm_records as records
from widemargin._data.libsvm_blocks import blocks_of
from widemargin._tables.read.cells import NUMBER

_FIRST_ITEM = re.compile(r'(?:(?:[^\s,;|"]+|[0-9,]+)\s+)?(?:qid|-?[0-9]+):[^\s,;|]*(?:\s|$)')
_NUMBER = re.compile(NUMBER)
_LINES_AT_A_TIME = 2**12


@dataclass(frozen=True)
class LibsvmData:
    rows: Any  # CSR, in which each item's column is its index as written
    labels: pd.Series  # as written, by line number; "" where a line has none

    @classmethod
    def of(cls, found: records.Records) -> Self:
        return cls(found.matrix(0, max(found.highest_index, 1) + 1), labels_of(found))

    @property
    def first_index(self) -> int:
        """Indices start at 1, unless the file uses 0, as scikit-learn's files do."""
        return 0 if (self.rows.indices == 0).any() else 1

    def columns(self, first_index: int, width: int | None = None) -> Any:
        """Return `width` columns, or all, from `first_index` on. Absent ones are zero."""
        rows = self.rows[:, first_index : None if width is None else first_index + width]
        if width is not None:
            rows.resize((rows.shape[0], width))
        return rows


def labels_of(found: records.Records) -> pd.Series:
    spelled = found.spellings.tobytes().decode().split("\n")[:-1]
    return pd.Series(spelled, pd.Index(found.lines, name="line"), object, "label")


def is_libsvm(lines: list[str]) -> bool:
    """Judge by the first line that is more than a label or a comment."""
    for line in lines:
        content = line.partition("#")[0].strip()
        if content and not _NUMBER.fullmatch(content):
            return _FIRST_ITEM.match(content) is not None
    return True


def read_records(source: IO[Any] | Iterable[str]) -> records.Records:
    """Read an open file, which is fastest if it is binary, or lines of text."""
    found = records.read_all(_blocks(source))
    if not len(found):
        raise ValueError("the file has only comments")
    return found


def parse_libsvm_chunks(source: IO[Any] | Iterable[str]) -> Iterator[LibsvmData]:
    """Yield the rows of `read_records` a few at a time. Each chunk has its own width."""
    is_empty = True
    for found in records.read_chunks(_blocks(source)):
        is_empty = False
        yield LibsvmData.of(found)
    if is_empty:
        raise ValueError("the file has only comments")


def _blocks(source: Any) -> Iterator[bytes]:
    if hasattr(source, "read"):
        yield from blocks_of(source)
        return
    lines = iter(source)
    while some := [line.rstrip("\r\n") for line in islice(lines, _LINES_AT_A_TIME)]:
        yield "\n".join([*some, ""]).encode(errors="replace")
