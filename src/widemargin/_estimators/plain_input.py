"""Input that is plainly in order.

scikit-learn's checks take longer than a small fit or prediction does. These accept only what those
would pass on unchanged, and leave all else, and every message, to them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SIMPLE = (type(None), bool, int, float, str)


def are_plain_rows(X: Any) -> bool:
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.ndim == 2
        and X.flags.c_contiguous
        and 0 < X.size <= 2**20  # beyond that the checks' own time no longer matters
        and np.count_nonzero(np.isfinite(X)) == X.size
    )


def are_plain_targets(y: Any, count: int) -> bool:
    if type(y) is not np.ndarray or y.shape != (count,) or not y.flags.c_contiguous:
        return False
    return y.dtype.kind in "biu" or (y.dtype == np.float64 and bool(np.isfinite(y).all()))


def are_plain_classes(labels: NDArray[Any], count: int) -> bool:
    """Whether these distinct labels of `count` rows are few, and whole numbers."""
    if labels.dtype.kind not in "biuf" or 2 * len(labels) > count:
        return False
    return all(abs(label) < 2**31 and label == int(label) for label in labels.tolist())


def plain_settings(parameters: dict[str, Any]) -> tuple[Any, ...] | None:
    """Return a key that only the same parameters have, unless some are not simple values."""
    types = tuple(map(type, values := parameters.values()))
    return (*values, *types) if all(each in _SIMPLE for each in types) else None
