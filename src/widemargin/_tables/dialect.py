"""How a text file parts its cells: by a separator, by runs of spaces, or at fixed positions."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._tables.column import name_key
from widemargin._tables.layout import Expected
from widemargin._tables.options import TableOptions

# In order of trust: a file with semicolons may also have a decimal comma in each row.
_SEPARATORS = "\t;|,"
_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_DECLARED = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
_SPACED_NUMBERS = re.compile(r"\s*[-+]?\d[\d.,eE+-]*(?<!,)(?:\s+[-+]?\d[\d.,eE+-]*(?<!,))+\s*")
_LONGEST_JUDGED = 2**20


@dataclass(frozen=True)
class Dialect:
    separator: str  # " " stands for any run of spaces and tabs
    starts: tuple[int, ...] = ()  # of fixed columns, whose cells may be blank or have spaces

    @property
    def name(self) -> str:
        return _NAMES.get(self.separator, repr(self.separator))

    def reader(self, lines: Iterable[str], *, strict: bool = True, padded: bool = False) -> Any:
        """Return a `csv.reader`, or something like one. With `padded`, cells keep their spaces."""
        if self.starts:
            return csv.reader(map(self._cut, lines), delimiter="\0", quoting=csv.QUOTE_NONE)
        if self.separator == " ":
            lines, padded = (line.replace("\t", " ").strip() for line in lines), False
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=not padded, strict=strict
        )

    def _cut(self, line: str) -> str:
        # A word across a border is not of this table. The row's length will show it.
        if not line.strip() or any(line[at - 1 : at].strip() for at in self.starts[1:]):
            return "\0".join(line.split())
        ends = (*self.starts[1:], None)
        return "\0".join(line[at:end].strip() for at, end in zip(self.starts, ends, strict=True))


def find_dialect(lines: list[str], options: TableOptions, expected: Expected) -> Dialect:
    """Choose the separator that gives most of the first `lines` one number of cells."""
    lines = [line[:_LONGEST_JUDGED] for line in lines[max(0, (options.header or 0) - 1) :]]
    lines = [line for line in lines if line.strip()]
    declared = _DECLARED.fullmatch(lines[0].strip(" ")) if lines else None
    if separator := options.separator or (declared and declared[1]):
        return _spaced(lines)[0] if separator == " " else Dialect(separator)
    if not lines:
        return Dialect(",")

    scores = {Dialect(one): _agreement(Dialect(one), lines) for one in _SEPARATORS}
    best = max(scores, key=lambda dialect: scores[dialect])
    if len(expected.names) == 1 and name_key(lines[0]) == name_key(expected.names[0]):
        return Dialect("\x1f")  # one column, whose cells may have commas and spaces
    spaced, score = _spaced(lines)
    has_decimal_commas = best.separator == "," and _SPACED_NUMBERS.fullmatch(lines[-1][:1000])
    if score >= scores[best] and has_decimal_commas:
        return spaced
    if scores[best] >= 0.5 or (scores[best] and score <= scores[best]):
        return best
    return spaced if score > 0.5 else Dialect(",")


def _spaced(lines: list[str]) -> tuple[Dialect, float]:
    """Columns at fixed positions are tried only if splitting at spaces leaves rows uneven."""
    loose = Dialect(" ")
    later = lines[len(lines) // 4 :]
    counts = set(_lengths(loose, later))
    width = max(map(len, later), default=0)
    if 0 < width <= 2**14 and not any("\t" in line for line in later):
        for sample in (lines, lines[1:], later):
            inked = np.zeros(width + 1, bool)
            for line in sample:
                inked[1 : len(line) + 1] |= np.array([char != " " for char in line[:width]], bool)
            starts = np.flatnonzero(inked[1:] & ~inked[:-1])
            is_even = counts == {len(starts)} or (len(counts) == 1 and sample is not lines)
            if is_even:
                break
            if len(starts) > 1 and len(counts) > 1 and len(starts) >= min(counts):
                fixed = Dialect(" ", (0, *map(int, starts[1:])))
                return fixed, _agreement(fixed, lines)
    return loose, _agreement(loose, lines)


def _agreement(dialect: Dialect, lines: list[str]) -> float:
    lengths = list(_lengths(dialect, lines))
    counts = Counter(length for length in lengths if length > 1)
    return max(counts.values(), default=0) / max(len(lengths), 1)


def _lengths(dialect: Dialect, lines: list[str]) -> Iterator[int]:
    try:
        yield from map(len, dialect.reader(lines, strict=False))
    except csv.Error:
        return
