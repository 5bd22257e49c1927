"""How a text file parts its cells: by a separator, by runs of spaces, or at fixed positions."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._tables.read.body import shape
from widemargin._tables.read.column import name_key
from widemargin._tables.read.layout import Expected
from widemargin._tables.read.options import TableOptions

# In order of trust: a file with semicolons may also have a decimal comma in each row.
_SEPARATORS = "\t;|,"
_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_DECLARED = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
_SPACED_NUMBERS = re.compile(r"\s*[-+]?\d[\d.,eE+-]*(?<!,)(?:\s+[-+]?\d[\d.,eE+-]*(?<!,))+\s*")
_LONGEST_JUDGED, _MOST_TITLES = 2**20, 10


@dataclass(frozen=True)
class Dialect:
    separator: str  # " " stands for any run of spaces and tabs
    starts: tuple[int, ...] = ()  # of fixed columns, whose cells may be blank or have spaces
    has_name: bool = False  # whether a last cell after a tab may have spaces without quotes

    @property
    def name(self) -> str:
        return _NAMES.get(self.separator, repr(self.separator))

    def reader(self, lines: Iterable[str], *, strict: bool = True, padded: bool = False) -> Any:
        """Return a `csv.reader`, or something like one. With `padded`, cells keep their spaces."""
        if self.starts:
            return csv.reader(map(self._cut, lines), delimiter="\0", quoting=csv.QUOTE_NONE)
        if self.has_name:
            lines = (re.sub(r'\t([^\t"\n]+)$', r' "\1"', line) for line in lines)
        if self.separator == " ":
            lines, padded = (line.replace("\t", " ").strip() for line in lines), False
        return csv.reader(
            lines, delimiter=self.separator, skipinitialspace=not padded, strict=strict
        )

    def lengths(self, lines: list[str]) -> Iterator[int]:
        marks = '" \t' if self.separator == " " else '"'
        if not (self.starts or any(mark in line for mark in marks for line in lines)):
            yield from (line.count(self.separator) + 1 for line in lines)
            return
        with suppress(csv.Error):
            yield from map(len, self.reader(lines, strict=False))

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

    used = [one for one in _SEPARATORS if one == "\t" or any(one in line for line in lines)]
    scores = {Dialect(one): _agreement(Dialect(one), lines) for one in used}
    best = max(scores, key=lambda dialect: scores[dialect])
    if len(expected.names) == 1 and name_key(lines[0]) == name_key(expected.names[0]):
        return Dialect("\x1f")  # one column, whose cells may have commas and spaces
    spaced, score = _spaced(lines)
    has_decimal_commas = best.separator == "," and _SPACED_NUMBERS.fullmatch(lines[-1][:1000])
    if has_decimal_commas and score >= scores[best]:
        return spaced
    if best.separator == "\t":
        # Numbers between spaces, and a tab before a name: no one number is written so.
        cells = [cell for line in lines[-5:] for cell in line[:1000].split("\t")]
        has_runs = any(_SPACED_NUMBERS.fullmatch(one) and not shape(one.strip()) for one in cells)
        named = Dialect(" ", has_name=True)
        if has_runs and score < scores[best] <= _agreement(named, lines):
            return named
        is_padded = "\t\t" in "".join(lines) and score == 1 > scores[best]
        if is_padded or (has_runs and score >= scores[best]):
            return spaced
    if scores[best] >= 0.5 or (scores[best] and score <= scores[best]):
        return best
    return spaced if score > 0.5 else Dialect("\t" if "\t" in lines[0] else ",")


def _spaced(lines: list[str]) -> tuple[Dialect, float]:
    """Columns at fixed positions are tried only if splitting at spaces leaves rows uneven."""
    dialect = Dialect(" ")
    n_top = (len(lines) + 3) // 4  # titles and the header are among these
    counts = set(dialect.lengths(lines[n_top:]))
    width = max(map(len, lines), default=0) + 2
    is_aligned = any("  " in line for line in lines) and not any("\t" in line for line in lines)
    if counts and width <= 2**14 and is_aligned:
        has_data = _occupied(lines[len(lines) // 2 :], width)
        tops = range(min(n_top, _MOST_TITLES) + 1)
        spans = [_spans(_occupied(lines[top:], width), has_data) for top in tops]
        # A title bridges some gaps, so the table starts where the most columns appear.
        top = max(tops, key=lambda at: sum(has_data[slice(*one)].any() for one in spans[at]))
        n_names = 0 if lines[top][0] == "#" else next(dialect.lengths(lines[top:]), 0)
        if len(spans[top]) >= max(2, min(counts)) and (len(counts) > 1 or n_names > max(counts)):
            dialect = Dialect(" ", (0, *spans[top][1:, 0].tolist()))
    return dialect, _agreement(dialect, lines)


def _spans(occupied: np.ndarray, has_data: np.ndarray) -> np.ndarray:
    """Return the start and the end of each run of positions at which some line has text."""
    for start, end in np.flatnonzero(np.diff(np.r_[False, occupied])).reshape(-1, 2):
        # A word with no data below it belongs to the name that is one space away.
        if not has_data[start:end].any():
            if occupied[end + 1]:
                occupied[end] = True
            elif start > 1 and occupied[start - 2]:
                occupied[start - 1] = True
    return np.flatnonzero(np.diff(np.r_[False, occupied])).reshape(-1, 2)


def _occupied(lines: list[str], width: int) -> np.ndarray:
    characters = np.array([line.ljust(width) for line in lines]).view(np.uint32)
    return np.asarray((characters.reshape(len(lines), width) != ord(" ")).any(axis=0))


def _agreement(dialect: Dialect, lines: list[str]) -> float:
    lengths = list(dialect.lengths(lines))
    counts = Counter(length for length in lengths if length > 1)
    return max(counts.values(), default=0) / max(len(lengths), 1)
