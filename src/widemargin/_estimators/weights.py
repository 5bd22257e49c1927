"""Sample weights."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from widemargin._data.cluster.collections import computed
from widemargin._data.tensors import on_host
from widemargin._support.arrays import Floats


def checked_weights(sample_weight: Any, count: int) -> Floats:
    """Return a weight for each row, with negative ones as zero."""
    if sample_weight is None:
        return np.ones(count)
    sample_weight = computed(sample_weight)
    if np.isscalar(sample_weight):
        sample_weight = np.full(count, sample_weight)
    weights = check_array(
        on_host(sample_weight), ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {count} rows")
    if not (weights > 0).any():
        raise ValueError("every sample weight is zero or negative: at least one must be positive")
    weights = np.maximum(weights, 0)
    with np.errstate(over="ignore"):
        if np.isinf(weights.sum()):
            raise ValueError("the sum of sample_weight overflows float64: scale the weights down")
    return weights
