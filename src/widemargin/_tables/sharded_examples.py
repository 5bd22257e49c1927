"""Parquet files as examples whose features stay on a cluster, or else on the disk.

What `fit` decides about a column depends on that column alone. So each task reads a few columns
of every file and treats them just as a local fit would, and the model comes out the same. Only
then are whole rows read, a part at a time, by the workers that will hold them. With no cluster,
they are encoded once into a temporary file, which each pass of the solver reads.
"""

import io
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from widemargin._data import batches
from widemargin._data.cluster.client import map_items, shared
from widemargin._data.cluster.partitions import stacked
from widemargin._data.cluster.rows import ShardedRows
from widemargin._data.parted import SpooledRows
from widemargin._estimators.targets import checked_weights
from widemargin._support.arrays import Floats, Integers
from widemargin._tables.base import encoded_table
from widemargin._tables.encode.encoding import Encoding, Findings
from widemargin._tables.encode.scaling import Scaling, column_statistics
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel
from widemargin._tables.read.cells import warn
from widemargin._tables.read.column import Column
from widemargin._tables.read.layout import Expected
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.parquet_reader import FolderPart, ParquetFolder
from widemargin._tables.read.source import Content, is_parquet
from widemargin._tables.read.table_file import TableFile, empty_rows
from widemargin._tables.training_rows import from_table, resolved

_CELLS_A_TASK, _LEAST_TASKS = 2**24, 4
# A feature that is always there, since a task's own columns may all be left out.
_ANCHOR = "\0anchor"
_Encoder = tuple[TableOptions, Encoding, Scaling]


class Decided(NamedTuple):
    columns: list[Column]
    dropped: dict[str, str]
    statistics: Floats
    match_case: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class Source:
    file: TableFile
    options: TableOptions
    roles: dict[str, str]  # the target's column, and the weights'
    task: str | None
    empty: Integers  # the numbers of rows with nothing in them

    @property
    def folder(self) -> ParquetFolder:
        return self.file._table

    def examples(self, names: list[str]) -> Examples:
        """Return the examples that a file with only these features would give."""
        wanted = [*self.roles.values(), *names]
        table = pd.DataFrame(index=pd.RangeIndex(1, self.folder.n_rows + 1, name="row"))
        table = pd.concat(self.folder.chunks(wanted)) if wanted else table
        table = table.drop(index=self.empty).assign(**{_ANCHOR: 0.5})
        fill = {name: one for name, one in (self.options.fill or {}).items() if name in names}
        options = replace(self.options, fill=fill)
        data = from_table(table, self.file, options, self.roles, self.task, False)
        return data.checked(task_given=self.task is not None)

    def decide(self, names: list[str]) -> Decided:
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            examples = self.examples(names)
            model = examples.table_model(None, scale=False)
            encoding, _, rows = model._encode(examples.features, examples.weights)
        assert encoding is not None
        numbers = batches.dense(rows[:, : len(encoding.numeric_names) - 1])
        return Decided(
            examples.as_read(encoding).columns[:-1],
            examples.dropped,
            column_statistics(numbers, checked_weights(examples.weights, len(examples))),
            list(examples.settings.get("match_case", ())),
            [str(one.message) for one in caught or () if issubclass(one.category, UserWarning)],
        )


@dataclass(frozen=True, kw_only=True)
class ShardedExamples(Examples):
    """They can be fitted, but not cut into folds."""

    client: Any  # or None
    spool: Path | None  # the folder for the temporary file
    parts: list[FolderPart]
    encoding: Encoding
    statistics: Floats
    _loaded: ExitStack = field(default_factory=ExitStack)

    def encoded_rows(self, *, scale: bool) -> Any:
        rows, _ = self._rows(self.table_model(None, scale=scale))
        return (
            self._loaded.enter_context(ShardedRows(rows, batches.numbers)) if self.client else rows
        )

    def fit(self, model: Any, **parameters: Any) -> None:
        self._loaded.close()
        with self._loaded:
            (rows, scaling), estimator = self._rows(model), clone(model.estimator)
            model._fit_encoded(
                estimator, rows, self.y, self.encoding, scaling, self.origin, **parameters
            )

    def _rows(self, model: TableModel) -> tuple[Any, Scaling]:
        """Return the rows that the model's estimator is to get, and their scaling."""
        scaling = Scaling.identity(np.empty((0, len(self.encoding.numeric_names))))
        scaling = scaling.suited_to(self.statistics) if model.scale else scaling
        encoder = model._options(), self.encoding, scaling
        if self.client is None:
            parts = (
                batches.numbers(rows)
                for part, kept, _ in self._kept_rows()
                for rows in _encoded_chunks(part, kept, encoder)
            )
            return self._loaded.enter_context(closing(SpooledRows(parts, self.spool))), scaling
        import dask.array as da
        from dask import delayed

        remote, chunks = shared(self.client, encoder), []
        width = scaling.width + self.encoding.n_levels
        for part, kept, count in self._kept_rows():
            rows = delayed(partial(_encoded, part, kept), pure=False)(remote)
            chunks.append(da.from_delayed(rows, (count, width), np.float64))
        return da.concatenate(chunks), scaling

    def _kept_rows(self) -> Iterator[tuple[FolderPart, Any, int]]:
        """Yield each part that has examples, a bit for each of its rows, and how many are set."""
        lines = self.lines.to_numpy()
        for part in self.parts:
            first, last = np.searchsorted(lines, [part.rows.start, part.rows.stop])
            is_kept = np.zeros(len(part.rows), bool)
            is_kept[lines[first:last] - part.rows.start] = True
            if first < last:
                yield part, np.packbits(is_kept), int(last - first)


def read_sharded(
    client: Any,
    path: Path,
    options: TableOptions,
    roles: dict[str, str | None],
    task: str | None,
    spool: Path | None,
) -> ShardedExamples:
    """`task` is "classes", "regression", "none" if there is no target, or None to infer it.

    With None for the client, this process does the tasks.
    """
    if not (path.is_dir() or is_parquet(path)):
        path.stat()  # for its error
        raise ValueError("--scheduler trains on a Parquet file or a folder of them")
    file = TableFile(
        Content("Parquet", io.BytesIO(), folder=path), options, Expected(), whole=False
    )
    options, names = resolved(file, options, roles, has_target=task != "none")
    source = Source(file, options, names, task, np.empty(0, np.int64))
    parts = source.folder.parts
    if not parts:
        raise ValueError("the files have no row of data")
    if client:
        _require_visible(client, parts[0].path)
    if task == "none":  # otherwise such rows go for want of a target
        found = _each(client, partial(_empty_rows, file.names), parts)
        source = replace(source, empty=np.concatenate(found))

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the tasks repeat them
        examples = source.examples([])
    features = [name for name in file.names if name not in names.values()]
    tasks = max(_LEAST_TASKS, math.ceil(source.folder.n_rows * len(features) / _CELLS_A_TASK))
    step = math.ceil(len(features) / tasks)
    groups = [features[at : at + step] for at in range(0, len(features), step)]
    found = _each(client, source.decide, groups)
    for message in dict.fromkeys(message for one in found for message in one.warnings):
        warn(message)

    columns = [column for one in found for column in one.columns]
    dropped = {name: reason for one in found for name, reason in one.dropped.items()}
    if not columns:
        reasons = "; ".join(f"{name!r}: {dropped[name]}" for name in features[:5])
        raise ValueError(f"no column is left to learn from ({reasons}). --keep keeps one.")
    own = {"fill": options.fill, "match_case": [name for one in found for name in one.match_case]}
    settings = examples.settings | {key: value for key, value in own.items() if value}
    examples = replace(examples, features=None, columns=columns, dropped=dropped, settings=settings)
    return ShardedExamples(
        **vars(examples),
        client=client,
        spool=spool,
        parts=parts,
        encoding=Encoding(columns, dropped),
        statistics=np.hstack([one.statistics for one in found]),
    )


def _each(client: Any, function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    return map_items(client, function, items) if client else list(map(function, items))


def _require_visible(client: Any, path: Path) -> None:
    for worker, exists in client.run(path.exists, on_error="ignore").items():
        if not exists:
            raise ValueError(f"the worker {worker} has no {path}: all must see the same files")


def _empty_rows(names: list[str], part: FolderPart) -> Integers:
    return np.concatenate([chunk.index[empty_rows(chunk)] for chunk in part.chunks(names)])


def _encoded(part: FolderPart, kept: Any, encoder: _Encoder) -> Any:
    return stacked(list(_encoded_chunks(part, kept, encoder)))


def _encoded_chunks(part: FolderPart, kept: Any, encoder: _Encoder) -> Iterator[Any]:
    is_kept = np.unpackbits(kept, count=len(part.rows)) > 0
    for table in part.chunks(encoder[1].names):
        if len(table := table[is_kept[table.index - part.rows.start]]):
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # given already
                rows = encoded_table(table, *encoder, Findings())
            yield rows
