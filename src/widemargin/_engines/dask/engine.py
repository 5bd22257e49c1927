"""The engine itself: a sharded data set under a kernel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._data.cluster.rows import ShardedRows
from widemargin._engines.base import Descent
from widemargin._engines.dask.descent import DaskDescent
from widemargin._engines.dask.site import Site
from widemargin._engines.problem import Problems
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit, FeatureMap
from widemargin._kernels.precomputed import matrix_on
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.deadline import Deadline

_SAMPLE_ROWS = 16


class DaskEngine:
    likes_batches = True

    def __init__(
        self,
        X: ShardedRows,
        rows: Integers,
        kernel: BuiltIn,
        *,
        deadline: Deadline,
        sums_to_zero: bool,
        tol: float,
        threads: int,
        cache_bytes: int,
    ) -> None:
        """`threads` solve the blocks on the client. The workers use as many as Dask gave them."""
        self.matrix_on: Callable[[Integers], Floats] = partial(matrix_on, kernel, X)
        self._origin: Rows | None = None
        if isinstance(kernel, Explicit) and sums_to_zero:
            sample = kernel._features(X[rows[:: len(rows) // _SAMPLE_ROWS + 1]])
            _, self._origin = batches.centred(sample)
            kernel = FeatureMap(partial(_measured_from, self._origin, kernel))
        self._site = Site(X, rows, kernel, tol, threads, cache_bytes, deadline)

    def start(self, problems: Problems, tol: Floats) -> Descent:
        return DaskDescent(self._site, problems, tol)

    @property
    def shifts_intercepts(self) -> bool:
        return self._origin is not None

    def intercept_shifts(self, rows: Integers) -> Floats:
        site = self._site
        if self._origin is None or not len(rows):
            return np.zeros(len(rows))
        assert isinstance(site.kernel, Explicit)
        distinct, place = np.unique(rows, return_inverse=True)
        parcels = np.array_split(distinct, len(distinct) // site.block_size + 1)
        features = (site.kernel._features(site.X[parcel]) for parcel in parcels)
        return np.vstack([batches.products(each, self._origin) for each in features])[place, 0]


def _measured_from(origin: Rows, kernel: Explicit, rows: Any) -> Rows:
    """A large common offset would cost the products their digits."""
    features = kernel._features(rows)
    if sparse.issparse(origin):
        return batches.shifted(sparse.csr_array(features), origin)
    return batches.dense(features) - origin
