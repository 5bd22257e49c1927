"""A folder of Parquet files as one table, whose rows are numbered from 1 through all of them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pandas as pd

from widemargin._tables.read.cells import listed
from widemargin._tables.read.delta_log import delta_files
from widemargin._tables.read.layout import Layout
from widemargin._tables.read.parquet_reader import ParquetTable
from widemargin._tables.read.source import is_parquet, require_size

_SUFFIXES = (".parquet", ".parq", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_OTHER_TABLES = {"metadata/*.metadata.json*": "an Iceberg", ".hoodie": "a Hudi"}
_CELLS_A_PART = 2**23


@dataclass(frozen=True)
class FolderPart:
    """Some row groups of one file. It holds no data, so it can be read in another process."""

    path: Path
    name: str  # for messages
    groups: range
    rows: range  # their numbers in the table
    constants: dict[str, str]  # the columns that the names of its folders give

    def chunks(self, names: Sequence[str]) -> Iterator[pd.DataFrame]:
        stored = [name for name in names if name not in self.constants]
        constants = {name: self.constants[name] for name in names if name in self.constants}
        if not stored:
            yield pd.DataFrame(constants, pd.RangeIndex.from_range(self.rows, name="row"))
            return
        with _opened(self.path, self.name) as table:
            for chunk in table.chunks(stored, self.groups, self.rows.start):
                yield chunk.assign(**constants)[list(names)] if constants else chunk


class ParquetFolder:
    def __init__(self, folder: Path, *, whole: bool) -> None:
        """`folder` may also be a single file. With `whole`, the size is limited."""
        self.parts: list[FolderPart] = []
        self._whole, self._packed, self.n_rows = whole, 0, 0
        names: list[str] = []
        files = dict(_files(folder, {}, {*folder.resolve().parents}))
        # part.2 comes before part.10.
        for path in sorted(
            files, key=lambda one: re.sub(r"\d+", lambda n: n[0].zfill(20), str(one))
        ):
            name = str(path.relative_to(folder)) if path != folder else ""
            with _opened(path, name) as table:
                constants = {k: v for k, v in files[path].items() if k not in table.layout.names}
                own = [*constants, *table.layout.names]
                names = names or own
                if differing := sorted({*own} ^ {*names}):
                    raise ValueError(
                        f"it and the first file differ in columns: {listed(differing)}"
                    )
            self._packed += path.stat().st_size
            for groups, count in _runs(table.group_sizes, _CELLS_A_PART // len(names)):
                rows = range(self.n_rows + 1, self.n_rows + count + 1)
                self.parts.append(FolderPart(path.absolute(), name, groups, rows, constants))
                self.n_rows += count
        if not names:
            raise ValueError("the folder has no Parquet files")
        self.layout = Layout(names, 1, None)

    def chunks(self, names: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        size = 0
        for part in self.parts:
            for chunk in part.chunks(self.layout.names if names is None else names):
                if self._whole:
                    # As a table, a cell takes a few times what the limit counts for it.
                    size += int(chunk.memory_usage().sum()) // 4
                    require_size(size, self._packed, whole=True)
                yield chunk


def _files(
    path: Path, constants: dict[str, str], seen: set[Path]
) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield each Parquet file, with the columns that its folders give."""
    if not path.is_dir():
        if path.suffix.lower() in _SUFFIXES or is_parquet(path):
            yield path, constants
        return
    if (real := path.resolve()) in seen:  # a link could go round in circles, or give rows twice
        return
    seen.add(real)
    for pattern, kind in _OTHER_TABLES.items():
        if any(path.glob(pattern)):
            raise ValueError(
                f"{path.name} is {kind} table, which also keeps deleted rows in its files. "
                "Export it as plain Parquet files."
            )
    if (path / "_delta_log").is_dir():
        yield from ((file, constants | own) for file, own in delta_files(path).items())
        return
    for child in sorted(path.iterdir(), key=lambda one: (one.is_symlink(), one)):
        # Spark and Dask keep a column that they partition by in folders named ``column=value``.
        column, is_assignment, value = map(unquote, child.name.partition("="))
        if is_assignment and child.is_dir():
            yield from _files(child, constants | {column: value * (value != _NO_VALUE)}, seen)
        elif not child.name.startswith(("_", ".")):  # writers' own records
            yield from _files(child, constants, seen)


def _runs(sizes: list[int], most_rows: int) -> Iterator[tuple[range, int]]:
    first, rows = 0, 0
    for stop, size in enumerate(sizes, 1):
        rows += size
        if rows >= most_rows or (rows and stop == len(sizes)):
            yield range(first, stop), rows
            first, rows = stop, 0


@contextmanager
def _opened(path: Path, name: str) -> Iterator[ParquetTable]:
    try:
        with path.open("rb") as file:
            yield ParquetTable(file, whole=False)
    except ValueError as error:
        raise ValueError(f"{name}: {error}" if name else str(error)) from None
