"""Noticing from their indexes that X and y do not list the same rows in the same order."""

import warnings
from typing import Any

import numpy as np


def labels_of(batch: Any) -> Any:
    return batch.index if hasattr(batch, "iloc") else None


def warn_of_other_order(labels: list[Any], y: Any) -> None:
    """`labels` has the index of each partition of X, and y is in memory and as long as X."""
    theirs = labels_of(y)
    if theirs is None or any(each is None for each in labels):
        return
    first, *rest = (each for each in labels if len(each))
    ours = first.append(rest)
    if ours.equals(theirs):
        return
    # A mere count of the rows tells nothing, unless the other side is that count reordered.
    counts = _is_count(ours), _is_count(theirs)
    if all(counts) or (any(counts) and not _have_same_members(ours, theirs)):
        return
    warnings.warn(
        "X and y have different indexes, or the same in another order, but their rows are matched "
        "by position. Take both from one persisted Dask DataFrame, and mind that from_pandas "
        "sorts by default. If the positions are right, pass y.values",
        UserWarning,
        stacklevel=5,
    )


def _is_count(index: Any) -> bool:
    """Whether it counts up in ones, perhaps afresh in each partition."""
    values = index.to_numpy()
    return values.dtype.kind in "iu" and bool(((np.diff(values) == 1) | (values[1:] == 0)).all())


def _have_same_members(ours: Any, theirs: Any) -> bool:
    return bool(ours.isin(theirs).all() and theirs.isin(ours).all())
