"""Putting targets and weights in the order of X's rows, where their indexes decide it."""

from collections.abc import Sequence
from typing import Any

import numpy as np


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
    if is_unrelated(index, vector):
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


def is_unrelated(index: Any, vector: Any) -> bool:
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
