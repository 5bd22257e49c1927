"""A Parquet file as chunks of typed cells, indexed by row number from 1."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet, types

from widemargin._tables.read.cells import listed, warn
from widemargin._tables.read.layout import Layout, require_distinct
from widemargin._tables.read.source import BLOCK_SIZE, require_few_columns, require_size

_CELLS_A_CHUNK, _MOST_ROWS_A_CHUNK = 2**21, 2**16
# Counted so, a cell is as small as it can be in a text file.
_BYTES_A_CELL = 2
_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")
_AS_PANDAS = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
_AS_PANDAS |= dict.fromkeys([pa.string(), pa.large_string()], pd.StringDtype("pyarrow"))


class ParquetTable:
    def __init__(self, file: IO[bytes], *, whole: bool) -> None:
        self._packed, self._whole = file.seek(0, 2), whole
        with _arrow():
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
        deltas = {
            part.path_in_schema
            for part in parts
            if any(name.startswith("DELTA") for name in part.encodings)
        }
        texts = [name for name, kind in self._fields.items() if _is_text(kind)]
        self._n_rows = min(_MOST_ROWS_A_CHUNK, _CELLS_A_CHUNK // len(self._fields) + 1)
        if deltas.intersection(texts):
            self._n_rows = min(self._n_rows, 256)
        with _arrow():
            self._file = read(
                metadata=metadata,
                read_dictionary=[name for name in texts if name not in deltas],
                buffer_size=BLOCK_SIZE,
                pre_buffer=False,
            )

    def chunks(
        self, names: list[str] | None = None, groups: range | None = None, first: int = 1
    ) -> Iterator[pd.DataFrame]:
        """Yield all, or these columns of these row groups, with rows numbered from `first`."""
        names, groups = names or self.layout.names, groups or range(len(self.group_sizes))
        stored = [name for name in names if name in self._fields]
        start = sum(self.group_sizes[: groups.start])
        for batch in self._batches(stored, groups):
            with _arrow():
                batch.validate(full=True)
                self._size += sum(map(_text_size, batch.columns))
            require_size(self._size, self._packed, whole=self._whole)
            with _arrow():
                # By name, since asking for "s.x" also brings the field x of a record s.
                columns = {one: _as_declared(batch[one], self._fields[one]) for one in stored}
                for name, labels in self._range.items():
                    columns[name] = np.array(labels[start : start + len(batch)], np.int64)
                table = pa.table(columns).select(names).to_pandas(types_mapper=_AS_PANDAS.get)
            yield table.set_axis(pd.RangeIndex(first, first + len(table), name="row"))
            first, start = first + len(table), start + len(table)

    def _batches(self, names: list[str], groups: range) -> Iterator[Any]:
        with _arrow():
            # A group at a time, or Arrow holds on to what it has read.
            for group in groups:
                yield from self._file.iter_batches(self._n_rows, [group], names, False)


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


@contextmanager
def _arrow() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, OverflowError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ValueError(f"the Parquet file is damaged: {cause}") from None
