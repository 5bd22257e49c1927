"""Computing X with its targets and weights in one pass, so that their rows stay together.

A shuffle need not give the same order twice, and Dask's optimiser gives each selection of columns
a shuffle of its own. So collections that must agree are computed from their unoptimised graphs.
Where they have indexes, those decide the order.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._data.cluster.collections import has_rows, is_dask, partitions
from widemargin._data.cluster.partitions import stacked
from widemargin._data.tensors import on_host


class Vectors:
    """What has an entry for each row of X, such as y, by name. Any may be a Dask collection."""

    def __init__(self, X: Any, **vectors: Any) -> None:
        self._X, self._function = X, None
        if is_dask(X):
            from widemargin._data.cluster.row_results import source_of

            self._X, self._function = source_of(X)
        self._given = vectors
        self._lazy = {name: vector for name, vector in vectors.items() if is_dask(vector)}

    def partitions_of_X(self) -> tuple[list[Any], list[Any]]:
        """Return X's delayed partitions, and their delayed indexes."""
        from dask import delayed

        parts = partitions(self._X, optimise=not self._lazy)
        indexes = [delayed(index_of, pure=False)(part) for part in parts]
        if self._function:
            parts = [self._function(part, number) for number, part in enumerate(parts)]
        return parts, indexes

    def tasks(self) -> list[Any]:
        """Return what must be computed together with X's partitions."""
        return [_whole(vector) for vector in self._lazy.values()]

    def in_order(self, index: Any, results: list[Any]) -> tuple[Any, ...]:
        """Return the vectors in memory, given X's index and the results of the `tasks`."""
        found = {**self._given, **dict(zip(self._lazy, results, strict=True))}
        for name, vector in self._lazy.items():
            if is_dask(self._X) and not _share_tasks(self._X, vector):
                _require_same_order_twice(found[name], vector.compute(), name)
            if is_dask(self._X) and _is_unrelated(index, found[name]):
                _require_same_shuffles(self._X, vector, name)
        return tuple(
            in_order_of(index, on_host(vector), name)
            if is_dask(self._X) or name in self._lazy
            else on_host(vector)
            for name, vector in found.items()
        )


def aligned(X: Any, apply: Callable[[Any], Any] | None = None, **vectors: Any) -> tuple[Any, ...]:
    """Return X and then the vectors, all in memory and with their rows in the same order.

    `apply` is a method such as ``predict``, whose result is returned in place of X. On a Dask
    collection it must be lazy, and then X itself is never in memory as a whole.
    """
    if not is_dask(X):
        pending = Vectors(X, **vectors)
        tasks = pending.tasks()
        ordered = pending.in_order(index_of(X), _computed(tasks) if tasks else [])
        return apply(X) if apply else X, *ordered

    pending = Vectors(apply(X) if apply else X, **vectors)
    parts, indexes = pending.partitions_of_X()
    found, count = _computed([*parts, *indexes, *pending.tasks()]), len(parts)
    index = joined(found[count : 2 * count])
    return _stacked(found[:count]), *pending.in_order(index, found[2 * count :])


def _computed(tasks: list[Any]) -> list[Any]:
    import dask

    return list(dask.compute(*tasks))


def _whole(vector: Any) -> Any:
    from dask import delayed

    if not has_rows(vector):
        return vector
    return delayed(_stacked, pure=False)(partitions(vector, optimise=False))


def _stacked(parts: list[Any]) -> Any:
    """An empty partition may have another type than the others."""
    return stacked([part for part in parts if batches.count(part)] or parts[:1])


def _share_tasks(X: Any, vector: Any) -> bool:
    """Whether the steps that both have in common run once. ``.values`` makes its own copy."""
    if hasattr(X, "chunks") and hasattr(vector, "chunks"):
        return not X.dask.layers.keys().isdisjoint(vector.dask.layers)
    return not (hasattr(X, "chunks") or hasattr(vector, "chunks"))


def _require_same_shuffles(X: Any, vector: Any, name: str) -> None:
    """A shuffle, as in ``set_index`` or ``merge``, leaves rows at no position that one can know."""
    if _shuffles(X) != _shuffles(vector):
        raise ValueError(
            f"X and {name} have been shuffled apart, as by set_index or merge on one of them, and "
            "their indexes do not say which rows belong together. Take both from one Dask DataFrame"
        )


def _shuffles(table: Any) -> set[str]:
    """Return the names of its steps such as ``taskshuffle-…`` and ``hashjoinp2p-…``."""
    graph = partitions(table, optimise=False)[0].dask
    steps = {key[0] for key in graph if isinstance(key, tuple)}
    return {step for step in steps if re.match(r"\w+(shuffle|p2p)-", step)}


def _require_same_order_twice(first: Any, second: Any, name: str) -> None:
    import pandas as pd

    once, again = (pd.util.hash_array(np.ravel(each)) for each in (first, second))
    if not np.array_equal(once, again) and np.array_equal(np.sort(once), np.sort(again)):
        raise ValueError(
            f"{name} comes out in another order each time that it is computed, so it cannot be "
            f"matched with X by position. Pass X and {name} as columns of one Dask DataFrame, "
            "without .values or to_dask_array(), or persist() that DataFrame first"
        )


def index_of(batch: Any) -> Any:
    return batch.index if hasattr(batch, "iloc") else None


def joined(indexes: Sequence[Any]) -> Any:
    """Return the index of a collection, given those of its partitions."""
    if any(index is None for index in indexes):
        return None
    first, *rest = [index for index in indexes if len(index)] or indexes
    return first.append(rest)


def in_order_of(index: Any, vector: Any, name: str) -> Any:
    """Return a vector that is in memory with its entries in the order of X's `index`."""
    own = index_of(vector)
    # A wrong length is for the caller's checks to report.
    if index is None or own is None or len(own) != len(index) or own.equals(index):
        return vector
    counters = _is_counter(index), _is_counter(own)
    if all(counters):
        return vector
    if _is_unrelated(index, vector):
        # A mere count of the rows contradicts no labels.
        if any(counters):
            return vector
        strays, lacking, having = index[~index.isin(own)], name, "X"
        if not len(strays):
            strays, lacking, having = own[~own.isin(index)], "X", name
        cause = f"{having} has the label {strays[:1].tolist()[0]!r}, and {lacking} does not"
    elif index.is_unique:
        return vector.iloc[own.get_indexer(index)]
    else:
        cause = f"their orders differ, and {index[index.duplicated()][:1].tolist()[0]!r} repeats"
    raise ValueError(
        f"the indexes of X and {name} do not say which rows belong together: {cause}. Take both "
        f"from one Dask DataFrame, or pass {name} as a NumPy array if the positions are right"
    )


def _is_unrelated(index: Any, vector: Any) -> bool:
    """Whether both have an index, of one length, but not the same labels."""
    own = index_of(vector)
    if index is None or own is None or len(own) != len(index) or own.equals(index):
        return False
    return not (index.isin(own).all() and own.isin(index).all())


def _is_counter(index: Any) -> bool:
    """Whether it counts up from zero, perhaps afresh in each partition."""
    values = index.to_numpy()
    if values.dtype.kind not in "iu":
        return False
    return bool(values[0] == 0 and ((np.diff(values) == 1) | (values[1:] == 0)).all())
