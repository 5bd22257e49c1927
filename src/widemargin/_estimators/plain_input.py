"""Input that is plainly in order.

scikit-learn's checks take longer than a small fit or prediction does. These accept only what those
would pass on unchanged, and leave all else, and every message, to them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin._support.arrays import all_finite

_SIMPLE = frozenset([type(None), bool, int, float, str])


def are_plain_rows(X: Any) -> bool:
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.ndim == 2
        and X.flags.c_contiguous
        and 0 < X.size <= 2**20  # beyond that the checks' own time no longer matters
        and all_finite(X)
    )


def are_plain_targets(y: Any, count: int) -> bool:
    if type(y) is not np.ndarray or y.shape != (count,) or not y.flags.c_contiguous:
        return False
    return y.dtype.kind in "biu" or (y.dtype == np.float64 and all_finite(y))


def plain_classes(y: Any) -> NDArray[Any] | None:
    """Return the distinct labels in order, if they are few, and whole numbers."""
    if not (isinstance(y, np.ndarray) and y.ndim == 1 and y.dtype.kind in "biuf"):
        return None
    # Sorting few distinct values takes a fraction of the time in which np.unique hashes them.
    ordered, is_first = np.sort(y), np.empty(len(y), bool)
    is_first[:1], is_first[1:] = True, ordered[1:] != ordered[:-1]
    labels: NDArray[Any] = ordered[is_first]
    if 2 * len(labels) > len(y):
        return None
    are_whole = all(abs(label) < 2**31 and label == int(label) for label in labels.tolist())
    return labels if are_whole else None


def plain_settings(values: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """Return a key that only the same parameters have, unless some are not simple values."""
    types = tuple(map(type, values))
    return (*values, *types) if _SIMPLE.issuperset(types) else None
