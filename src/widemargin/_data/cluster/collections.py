"""Dask's arrays and DataFrames, seen as a list of partitions of rows."""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from widemargin._data.tensors import on_host


def is_dask(value: Any) -> bool:
    # Whoever has a collection has imported Dask, and the others should not pay for that.
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(value)


def computed(value: Any) -> Any:
    """Return a Dask collection or a tensor in this process's memory, and all else as it is."""
    return value.compute() if is_dask(value) else on_host(value)


def has_rows(value: Any) -> bool:
    return hasattr(value, "to_delayed") and getattr(value, "ndim", None) in (1, 2)


def partitions(X: Any, *, optimise: bool = True) -> list[Any]:
    """Return a delayed batch of whole rows for each partition, in order."""
    if not has_rows(X):
        shape = f" of shape {X.shape}" if hasattr(X, "chunks") else ""
        raise TypeError(
            f"X must be a Dask DataFrame or a Dask array of rows, not a {type(X).__name__}{shape}"
        )
    if not hasattr(X, "chunks"):
        return list(X.to_delayed(optimize_graph=optimise))
    if X.ndim == 2 and X.numblocks[1] > 1:
        X = X.rechunk({1: -1})
    return X.to_delayed(optimize_graph=optimise).ravel().tolist()


def sized_partitions(X: Any) -> list[tuple[Any, float]]:
    """Return the partitions that X shows, each with its number of rows, or NaN if not known."""
    parts = partitions(X)
    if hasattr(X, "chunks"):
        return list(zip(parts, X.chunks[0], strict=True))
    # Dask's optimiser merges partitions of which few columns are read.
    if len(parts) != X.npartitions:
        parts = X.to_delayed(optimize_graph=False)
    return [(part, math.nan) for part in _with_named_aliases(parts)]


def _with_named_aliases(parts: list[Any]) -> list[Any]:
    """`loc` leaves aliases that bear their targets' keys, and the arrays' optimiser loses those."""
    from dask.delayed import Delayed
    from dask.highlevelgraph import HighLevelGraph

    tasks = dict(parts[0].dask)
    named = {
        key: type(task)(key, task.target)
        for key, task in tasks.items()
        if type(task).__name__ == "Alias" and task.key != key
    }
    if not named:
        return parts
    layer = f"named-{parts[0].key[0]}"
    graph = HighLevelGraph.from_collections(layer, tasks | named)
    return [Delayed(part.key, graph, layer=layer) for part in parts]


def column_names(X: Any) -> Any:
    """Return a DataFrame's columns, which its partitions may hold in other orders, or None."""
    return getattr(X, "columns", None) if getattr(X, "ndim", None) == 2 else None


def header(X: Any) -> Any:
    """Return a batch of no rows that has X's columns, or None if they are not known."""
    if X.ndim != 2:
        return None
    if not hasattr(X, "chunks"):
        return X._meta
    return None if math.isnan(X.shape[1]) else np.empty((0, X.shape[1]))


def by_partition(function: Callable[[Any], Any], X: Any, empty: Any) -> Any:
    """Return a Dask array with a chunk for each partition. `empty` is the result for no rows."""
    from widemargin._data.cluster.row_results import RowFunction, RowResults, source_of

    source, earlier = source_of(X)
    earlier = earlier or RowFunction((), column_names(source))
    return RowResults.of(source, earlier.then(function, empty))
