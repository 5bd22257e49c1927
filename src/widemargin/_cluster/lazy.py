"""Applying a function of rows to each partition of a Dask collection, once it is computed."""

from collections.abc import Callable
from typing import Any

from widemargin._cluster.collections import sized_partitions
from widemargin._cluster.partitions import located
from widemargin._kernels import batches


def by_partition(function: Callable[[Any], Any], X: Any, empty: Any) -> Any:
    """Return a Dask array with a chunk for each partition. `empty` is the result for no rows."""
    import dask.array as da
    from dask import delayed

    # A task of its own, so that a large model goes to each worker once.
    shared = delayed([function], pure=False, traverse=False)
    apply, row_shape = delayed(_applied, pure=False), empty.shape[1:]
    chunks = [
        da.from_delayed(apply(shared, part, number, empty), (size, *row_shape), meta=empty)
        for number, (part, size) in enumerate(sized_partitions(X))
    ]
    return da.concatenate(chunks, allow_unknown_chunksizes=True)


def _applied(shared: list[Callable[[Any], Any]], batch: Any, number: int, empty: Any) -> Any:
    if not batches.count(batch):
        return empty
    try:
        return shared[0](batch)
    except (ValueError, TypeError) as error:
        raise located(error, batch, number) from error
