"""A Parquet file, or a folder of them, as chunks of typed cells with rows numbered from 1."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from widemargin._tables.read.cells import listed, warn
from widemargin._tables.read.layout import Layout, require_distinct
from widemargin._tables.read.source import BLOCK_SIZE, is_parquet, require_few_columns, require_size

_CELLS_A_CHUNK, _MOST_ROWS_A_CHUNK = 2**21, 2**16
# Counted so, a cell is as small as it can be in a text file.
_BYTES_A_CELL = 2
_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")
_AS_PANDAS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_AS_PANDAS |= dict.fromkeys([pa.string(), pa.large_string()], pd.StringDtype("pyarrow"))
_SUFFIXES = (".parquet", ".parq", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_OTHER_TABLES = {"metadata/*.metadata.json*": "an Iceberg", ".hoodie": "a Hudi"}
_CELLS_A_PART = 2**23
_DELTA_ENTRY = re.compile(r"(\d{20})\.(?:json|(checkpoint)(?:\.\d{10}\.(\d{10}))?\.parquet)")
# With any other feature, the rows or the names in the files are not those of the table.
_HARMLESS = {"timestampNtz", "deletionVectors", "columnMapping", "vacuumProtocolCheck"}


@contextmanager
def _arrow_errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ValueError(f"the Parquet file is damaged: {cause}") from None


class ParquetTable:
    @_arrow_errors()
    def __init__(self, file: IO[bytes], *, whole: bool) -> None:
        self._packed, self._whole = file.seek(0, 2), whole
        # In nanoseconds, which is the default, years past 2262 wrap around.
        read = partial(parquet.ParquetFile, file, coerce_int96_timestamp_unit="us")
        plain = read()
        schema, metadata = plain.schema_arrow, plain.metadata
        require_few_columns(len(schema))
        index, self._range = _pandas_index(schema, metadata.num_rows)
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        parts = [group.column(at) for group in groups for at in range(group.num_columns)]
        self.group_sizes: list[int] = [group.num_rows for group in groups]
        self._size = _BYTES_A_CELL * sum(self.group_sizes) * len(schema)
        stored = sum(part.total_uncompressed_size for part in parts)
        require_size(max(self._size, stored), self._packed, whole=whole)

        require_distinct(schema.names)
        fields = [one for one in schema if not one.name.startswith(_UNNAMED_INDEXES)]
        # pandas stores its index last, where it would be taken for the target.
        fields.sort(key=lambda one: one.name not in index)
        if odd := [one.name for one in fields if not _is_plain(one.type)]:
            warn(f"columns of lists, records or bytes are left out: {listed(odd)}")
        self._fields = {one.name: one.type for one in fields if one.name not in odd}
        if not self._fields:
            raise ValueError("the file has no column of numbers, dates or text")
        self.layout = Layout([*self._range, *self._fields], 1, None)

        # Text that is stored once for many cells stays so until its full size has been checked.
        deltas = {part.path_in_schema for part in parts if "DELTA" in " ".join(part.encodings)}
        texts = [name for name, kind in self._fields.items() if _is_text(kind)]
        most_rows = 256 if deltas.intersection(texts) else _MOST_ROWS_A_CHUNK
        self._n_rows = min(most_rows, _CELLS_A_CHUNK // len(self._fields) + 1)
        shared = [name for name in texts if name not in deltas]
        self._file = read(
            metadata=metadata, read_dictionary=shared, buffer_size=BLOCK_SIZE, pre_buffer=False
        )

    def chunks(
        self, names: list[str] | None = None, groups: range | None = None, first: int = 1
    ) -> Iterator[pd.DataFrame]:
        """Yield all, or these columns of these row groups, with rows numbered from `first`."""
        names, groups = names or self.layout.names, groups or range(len(self.group_sizes))
        stored = [name for name in names if name in self._fields]
        start = sum(self.group_sizes[: groups.start])
        # A group at a time, or Arrow holds on to what it has read.
        batches = (self._file.iter_batches(self._n_rows, [one], stored, False) for one in groups)
        with _arrow_errors():
            for batch in chain.from_iterable(batches):
                batch.validate(full=True)
                self._size += sum(map(_text_size, batch.columns))
                require_size(self._size, self._packed, whole=self._whole)
                # By name, since asking for "s.x" also brings the field x of a record s.
                columns = {one: _as_declared(batch[one], self._fields[one]) for one in stored}
                for name, labels in self._range.items():
                    columns[name] = np.array(labels[start : start + len(batch)], np.int64)
                table = pa.table(columns).select(names).to_pandas(types_mapper=_AS_PANDAS.get)
                yield table.set_axis(pd.RangeIndex(first, first + len(table), name="row"))
                first, start = first + len(table), start + len(table)


def _pandas_index(schema: Any, n_rows: int) -> tuple[set[str], dict[str, range]]:
    """Return the columns of the index, and a named index that is stored as a range."""
    try:
        levels = schema.pandas_metadata["index_columns"]
        named = [one for one in levels if isinstance(one, dict) and one["name"] is not None]
        ranges = {str(one["name"]): range(one["start"], one["stop"], one["step"]) for one in named}
        ranges = {k: v for k, v in ranges.items() if len(v) == n_rows and k not in schema.names}
        return {name for name in levels if isinstance(name, str)}, ranges
    except (TypeError, KeyError, ValueError, RecursionError):  # the note is absent or damaged
        return set(), {}


def _is_text(kind: Any) -> bool:
    return types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind)


def _is_plain(kind: Any) -> bool:
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return _is_text(kind) or types.is_primitive(kind) or types.is_decimal(kind) or kind == pa.null()


def _text_size(cells: Any) -> int:
    if types.is_dictionary(cells.type) and _is_text(cells.type.value_type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0
    return cells.nbytes if _is_text(cells.type) else 0


def _as_declared(cells: Any, kind: Any) -> Any:
    if _is_text(kind):
        cells = cells.dictionary_decode() if types.is_dictionary(cells.type) else cells
        return cells.cast(pa.large_string())
    if types.is_float32(kind):
        # The shortest digits that give this value are those of the text file beside it.
        return cells.cast(pa.string()).cast(pa.float64())
    return cells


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
                for name, value in constants.items():
                    chunk[name] = value
                yield chunk[list(names)] if constants else chunk


class ParquetFolder:
    def __init__(self, folder: Path, *, whole: bool) -> None:
        """`folder` may also be a single file. With `whole`, the size is limited."""
        self.parts: list[FolderPart] = []
        self._whole, self._packed, self.n_rows = whole, 0, 0
        names: list[str] = []
        files = dict(_files(folder, {}, {*folder.resolve().parents}))
        for path in sorted(files, key=_natural_order):
            name = str(path.relative_to(folder)) if path != folder else ""
            with _opened(path, name) as table:
                constants = {k: v for k, v in files[path].items() if k not in table.layout.names}
                own = [*constants, *table.layout.names]
                names = names or own
                if others := sorted({*own} ^ {*names}):
                    raise ValueError(f"it and the first file differ in columns: {listed(others)}")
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


def _natural_order(path: Path) -> str:
    """part.2 comes before part.10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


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
