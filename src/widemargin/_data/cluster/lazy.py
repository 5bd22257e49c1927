"""Applying a function of rows to each partition of a Dask collection, once it is computed."""

from collections.abc import Callable
from typing import Any

from widemargin._data.cluster.collections import column_names


def by_partition(function: Callable[[Any], Any], X: Any, empty: Any) -> Any:
    """Return a Dask array with a chunk for each partition. `empty` is the result for no rows."""
    from widemargin._data.cluster.row_results import RowFunction, RowResults, source_of

    source, earlier = source_of(X)
    earlier = earlier or RowFunction((), column_names(source))
    return RowResults.of(source, earlier.then(function, empty))
