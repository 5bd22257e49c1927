"""A folder of Parquet files as one table, whose rows are numbered from 1 through all of them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
from pyarrow import parquet

from widemargin._tables.read.cells import listed
from widemargin._tables.read.layout import Layout
from widemargin._tables.read.parquet_reader import ParquetTable
from widemargin._tables.read.source import is_parquet, require_size

_SUFFIXES = (".parquet", ".parq", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_OTHER_TABLES = {"metadata/*.metadata.json*": "an Iceberg", ".hoodie": "a Hudi"}
_CELLS_A_PART = 2**23
_DELTA_ENTRY = re.compile(r"(\d{20})\.(?:json|(checkpoint)(?:\.\d{10}\.(\d{10}))?\.parquet)")
# With any other feature, the rows or the names in the files are not those of the table.
_HARMLESS = {"timestampNtz", "deletionVectors", "columnMapping", "vacuumProtocolCheck"}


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
        yield from ((file, constants | own) for file, own in _delta_files(path).items())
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


def _delta_files(folder: Path) -> dict[Path, dict[str, str]]:
    """Return the files of a Delta table's latest version, with their partition columns' values."""
    added: dict[str, Any] = {}
    state: dict[str, Any] = {"metaData": {}, "protocol": {}}
    try:
        for entry in _entries(folder / "_delta_log"):
            for action in entry:
                added.pop(unquote((action.get("remove") or {}).get("path", "")), None)
                state |= {key: action[key] for key in state if action.get(key)}
            added |= {unquote(one["add"]["path"]): one["add"] for one in entry if one.get("add")}
        features = {*(state["protocol"].get("readerFeatures") or ())} - _HARMLESS
        settings = dict(state["metaData"].get("configuration") or ())
        values = {name: dict(one.get("partitionValues") or ()) for name, one in added.items()}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"the Delta table's log cannot be read: {error}") from None
    if settings.get("delta.columnMapping.mode", "none") != "none":
        features.add("column mapping")
    if any(one.get("deletionVector") for one in added.values()):
        features.add("deletion vectors")
    if any(re.match(r"/|\w+:/", name) or ".." in Path(name).parts for name in added):
        features.add("files outside its folder")
    if features:
        raise ValueError(f"the Delta table uses {min(features)}. Export it as plain Parquet files.")
    return {folder / name: {k: v or "" for k, v in one.items()} for name, one in values.items()}


def _entries(log: Path) -> Iterator[list[Any]]:
    """Yield the actions of the last whole checkpoint, and of each commit after it."""
    found = [one for path in sorted(log.iterdir()) if (one := _DELTA_ENTRY.fullmatch(path.name))]
    checkpoints: dict[tuple[int, int], list[Path]] = {}
    for one in (one for one in found if one[2]):
        checkpoints.setdefault((int(one[1]), int(one[3] or 1)), []).append(log / one[0])
    last = max((key for key, parts in checkpoints.items() if len(parts) == key[1]), default=(-1, 0))
    for path in checkpoints.get(last, ()):
        yield [one for one in parquet.read_table(path).to_pylist() if not one.get("remove")]
    commits = [one for one in found if not one[2] and int(one[1]) > last[0]]
    for version, one in enumerate(commits, last[0] + 1):
        if int(one[1]) != version:
            raise ValueError(f"version {version} is missing")
        yield [json.loads(line) for line in (log / one[0]).read_bytes().splitlines() if line]
