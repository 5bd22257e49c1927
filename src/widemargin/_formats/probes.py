"""Trial rows, on which a converted model must give the original's answers."""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed
from widemargin._support.arrays import Flags, Floats

COUNT = 128
# Far more than rounding, unless the format's way of computing the model cancels its digits away.
_TOLERANCE = 1e-6


def rows_for(kernel: BuiltIn, vectors: Any, width: int) -> Any:
    """Return sparse rows between and around the vectors, or `width` precomputed values a row."""
    rng = np.random.default_rng(0)
    if isinstance(kernel, Precomputed):
        return rng.random((COUNT, width))
    if not (count := vectors.shape[0]):
        return sparse.csr_array((1, vectors.shape[1]))
    first, second = (sparse.csr_array(vectors[rng.integers(count, size=COUNT)]) for _ in range(2))
    shares = rng.uniform(-0.25, 1.25, COUNT)
    first.data *= shares.repeat(np.diff(first.indptr))
    second.data *= (1 - shares).repeat(np.diff(second.indptr))
    rows = first + second
    shaken = rows.data[: rows.indptr[COUNT // 4]]
    shaken *= rng.normal(0.5, 1, len(shaken))
    return rows


def are_close(own: Floats, theirs: Floats) -> Any:
    return np.isclose(theirs, own, rtol=_TOLERANCE, atol=_TOLERANCE * np.median(np.abs(own)))


def have_close_probabilities(own: Floats, theirs: Floats) -> Any:
    return np.isclose(own, theirs, rtol=0, atol=100 * _TOLERANCE).all(axis=1)


def are_close_calls(values: Floats) -> Flags:
    """Return the rows of decision values in which rounding could change a sign."""
    sizes = np.abs(values)
    usual = np.median(sizes, axis=1) if sizes.shape[1] > 1 else np.median(sizes)
    return sizes.min(axis=1) <= _TOLERANCE * usual
