"""Lazy results for each row of a Dask collection. Importing this imports Dask."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

import dask.array as da
from dask import delayed

from widemargin._data import batches
from widemargin._data.cluster.alignment import in_order_of, index_of
from widemargin._data.cluster.collections import is_dask, sized_partitions
from widemargin._data.cluster.partitions import located, with_columns


@dataclass(frozen=True)
class RowFunction:
    """Functions of rows, one after the other."""

    steps: tuple[Any, ...]  # each is a task, so that a large model goes to each worker once
    columns: Any  # those that each partition must have, or None
    empty: Any = None  # the result for no rows

    def then(self, function: Callable[[Any], Any], empty: Any) -> "RowFunction":
        step = delayed([function], pure=False, traverse=False)
        return replace(self, steps=(*self.steps, step), empty=empty)

    def __call__(self, partition: Any, number: int) -> Any:
        """Return the delayed result for a delayed partition."""
        apply = delayed(_applied, pure=False)
        return apply(partition, number, self.columns, self.empty, *self.steps)


class RowResults(da.Array):
    """A Dask array that knows which collection its rows belong to.

    An array has no index, and computes a DataFrame's shuffle for itself, perhaps in another order.
    So whatever must be in step with the DataFrame starts again from `source`.
    """

    source: Any
    function: RowFunction
    own_name: str

    @classmethod
    def of(cls, source: Any, function: RowFunction) -> "RowResults":
        empty = function.empty
        chunks = [
            da.from_delayed(function(part, number), (size, *empty.shape[1:]), meta=empty)
            for number, (part, size) in enumerate(sized_partitions(source))
        ]
        array = da.concatenate(chunks, allow_unknown_chunksizes=True)
        results = cls(array.dask, array.name, array.chunks, meta=empty)
        results.source, results.function, results.own_name = source, function, array.name
        return results

    def __getitem__(self, key: Any) -> Any:
        """A choice of columns, such as ``[:, 1]``, still has a row for each of the source's."""
        if self.ndim == 2 and isinstance(key, tuple) and len(key) == 2:
            rows, column = key
            if isinstance(rows, slice) and rows == slice(None) and isinstance(column, int):
                source, function = source_of(self)
                if function:
                    return self.of(source, function.then(itemgetter(key), function.empty[key]))
        return super().__getitem__(key)

    def __call__(self, table: Any) -> Any:
        """Return it as a column of the table. ``DataFrame.assign`` calls what is callable."""
        import dask.dataframe as dd

        if not is_dask(table):
            return self.compute()
        if self.ndim != 1 or self.npartitions != table.npartitions:
            raise ValueError(
                f"results of shape {self.shape} in {self.npartitions} partitions cannot be a "
                f"column of a DataFrame that has {table.npartitions}"
            )
        source, function = source_of(self)
        if function is None or hasattr(source, "chunks"):
            return dd.from_dask_array(self, index=table.index, meta=table._meta)
        return dd.map_partitions(
            _column,
            table,
            source,
            function.columns,
            function.empty,
            *function.steps,
            meta=_column(table._meta, source._meta, None, function.empty),
            enforce_metadata=False,
        )


def source_of(X: Any) -> tuple[Any, RowFunction | None]:
    """Return the collection that X is the result for, and its function. Or else X itself."""
    # Assigning to an array's entries gives it a new name.
    if isinstance(X, RowResults) and X.name == X.own_name:
        return X.source, X.function
    return X, None


def _column(
    table: Any, batch: Any, columns: Any, empty: Any, *steps: Any, partition_info: Any = None
) -> Any:
    import pandas as pd

    values = _applied(batch, (partition_info or {}).get("number", 0), columns, empty, *steps)
    column = in_order_of(table.index, pd.Series(values, index_of(batch)), "the predictions")
    return column.set_axis(table.index)


def _applied(batch: Any, number: int, columns: Any, empty: Any, *steps: Any) -> Any:
    if not batches.count(batch):
        return empty
    try:
        batch = with_columns(batch, columns)
        for (step,) in steps:
            batch = step(batch)
    except (ValueError, TypeError) as error:
        raise located(error, batch, number) from error
    return batch
