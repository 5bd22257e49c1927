"""Weka's ARFF as chunks of cells, indexed by line. Nominal attributes become categoricals."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import pandas as pd

from widemargin._tables.read.cells import first_of, quoted
from widemargin._tables.read.layout import Layout, require_distinct
from widemargin._tables.read.source import require_few_columns, require_size
from widemargin._tables.read.text_file import TextFile, lines_of

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_WORD = re.compile(rf"%.*|{_QUOTED}|[{{}},]|[^\s{{}},]+")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's date patterns, by their first letters.
_DAY = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d"}
_CLOCK = {"H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f", "a": "%p"}
_STRFTIME = _DAY | _CLOCK | {"Z": "%z", "X": "%z", "z": "%Z"}
_CELLS_A_CHUNK = 2**18


def is_arff(lines: list[str]) -> bool:
    first = next((line for line in map(str.strip, lines) if line[:1] not in ("", "%")), "")
    return first.lower().split()[:1] == ["@relation"]


class ArffTable:
    def __init__(self, file: TextFile, *, whole: bool) -> None:
        lines = enumerate(map(_words, chain.from_iterable(map(lines_of, file))), 1)
        self._lines, self._whole = ((line, words) for line, words in lines if words), whole
        names, line = [], 0
        self._types: list[Any] = []  # the categories, a date's format, or None
        self._zeros: list[str] = []  # what a sparse row leaves out
        for line, (keyword, *words) in self._lines:
            if keyword.lower() == "@data":
                break
            if keyword.lower() != "@attribute":
                continue
            if len(words) < 2 or words[1].lower() == "relational":
                raise ValueError(
                    f"line {line}: an attribute needs a name and a type of plain cells"
                )
            name, kind, *rest = map(_unquoted, words)
            levels = [*dict.fromkeys(map(_unquoted, _values(words[2:-1])))] if kind == "{" else []
            pattern = _strftime(" ".join(rest)) if kind.lower() == "date" else None
            names.append(name)
            self._types.append(levels or pattern)
            self._zeros.append(levels[0] if levels else "" if kind.lower() == "string" else "0")
            require_few_columns(len(names))
        if not names or "" in names:
            raise ValueError("the ARFF file has no attributes, or one without a name")
        require_distinct(names)
        self.layout = Layout(names, line + 1, line)

    def chunks(self) -> Iterator[pd.DataFrame]:
        names, size = self.layout.names, 0
        while some := list(islice(self._lines, _CELLS_A_CHUNK // len(names) + 1)):
            size += 2 * len(some) * len(names)
            require_size(size, size, whole=self._whole)
            lines = pd.Index([line for line, _ in some], name="line")
            table = pd.DataFrame([self._row(*one) for one in some], lines, names, "string[pyarrow]")
            yield pd.concat(map(_as_declared, map(table.get, names), self._types), axis=1)

    def _row(self, line: int, words: list[str]) -> list[str]:
        if "{" in words[1:]:
            raise ValueError(f"line {line} has a weight in braces. Make the weights an attribute.")
        cells = self._zeros.copy()
        if words[0] == "{" and words[-1] == "}":
            for item in _between_commas(words[1:-1]):
                index, _, cell = item.partition(" ")
                if not (index.isdecimal() and int(index) < len(cells) and cell):
                    raise ValueError(f"line {line}: {quoted(item)} is not an index and a value")
                cells[int(index)] = cell
        elif len(cells := _values(words)) != len(self._zeros):
            raise ValueError(f"line {line} has {len(cells):,} cells, not {len(self._zeros):,}")
        return ["" if cell in ("?", "<null>") else _unquoted(cell) for cell in cells]


def _words(line: str) -> list[str]:
    words = _WORD.findall(line)
    return words[:-1] if words and words[-1].startswith("%") else words


def _values(words: list[str]) -> list[str]:
    return _between_commas(words) if "," in words else words


def _between_commas(words: list[str]) -> list[str]:
    cells = [""]
    for word in words:
        if word == ",":
            cells.append("")
        else:
            cells[-1] = f"{cells[-1]} {word}".lstrip()
    return cells if words else []


def _unquoted(word: str) -> str:
    if len(word) < 2 or word[0] not in "'\"" or word[-1] != word[0]:
        return word
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), word[1:-1])


def _strftime(pattern: str) -> str:
    def directive(found: re.Match[str]) -> str:
        return found[1] or _STRFTIME.get(found[0]) or _STRFTIME.get(found[2], found[0])

    return re.sub(r"'([^']+)'|([a-zA-Z])\2*", directive, pattern) or "ISO8601"


def _as_declared(cells: pd.Series, kind: list[str] | str | None) -> pd.Series:
    if kind is None:
        return cells
    if isinstance(kind, str):
        typed = pd.to_datetime(cells, format=kind, errors="coerce", utc=True)
    else:
        typed = cells.where(cells.isin(kind)).astype(object).astype(pd.CategoricalDtype(kind))
    if (bad := (typed.isna() & (cells != "")).to_numpy(bool)).any():
        raise ValueError(f"{first_of(cells, bad)} is not what its @attribute line declares")
    return typed
