"""Names for the kinds of array that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
# Checked rows: a C-ordered float64 array, or float64 CSR with sorted, distinct entries.
Rows: TypeAlias = Any


def all_finite(values: Floats) -> bool:
    """On a small array, counting takes a fraction of the time of ``all``."""
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)
