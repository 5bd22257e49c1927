"""Sums of kernel values over a model's vectors, evaluated on new rows."""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._engines.called_kernel import BLOCK_SIDE
from widemargin._engines.layout import NativeKernel
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.plan import Plan
from widemargin._support.arrays import Floats
from widemargin._support.forks import cached_property

# Keeps the Gaussian's float64 values good to about ten digits.
FAR = 1e5
_CELLS_AT_A_TIME = 2**21


class KernelSums:
    """Σⱼ weights[j, output] k(x, vectors[j]), for any kernel and with no matrix of them in memory.

    A row's float64 result never depends on the other rows, unless the user's code makes it so.
    """

    def __init__(self, kernel: BuiltIn, vectors: Any, weights: sparse.csr_array) -> None:
        self._kernel = kernel
        self._vectors = vectors
        self._weights = weights
        self._outputs, self._is_empty = weights.shape[1], weights.nnz == 0
        self._prepared: dict[tuple[Any, bool], tuple[NativeKernel, Any]] = {}

    @cached_property
    def plan(self) -> Plan | None:
        return self._kernel._plan(self._vectors)

    def __call__(self, X: Any, threads: int, *, single: bool = False) -> tuple[Floats, Floats]:
        """Return the sums and their rounding errors, each (outputs, rows).

        With `single`, which needs a plan, tiles are float32 and the errors are guaranteed bounds.
        """
        shape = (self._outputs, batches.count(X))
        if self._is_empty:
            return np.zeros(shape), np.zeros(shape)
        if self.plan is None:
            return self._by_calling(X), np.zeros(shape)
        core = _native.core()
        pool = core.ThreadPool(threads)
        if (core, single) not in self._prepared:
            self._prepared[core, single] = self._prepare(core, pool, self.plan, single)
        bound, expansion = self._prepared[core, single]
        step = max(_CELLS_AT_A_TIME // max(bound.dense_cells, 1), 1)
        if shape[1] > step and not isinstance(X, np.ndarray):
            parts = (batches.take(X, slice(at, at + step)) for at in range(0, shape[1], step))
            sums, bounds = zip(*(self(part, threads, single=single) for part in parts), strict=True)
            return np.hstack(sums), np.hstack(bounds)
        values, errors = np.empty(shape), np.empty(shape)
        expansion.evaluate(pool, bound.gram(core, pool, X), values, errors)
        return values, errors

    def _prepare(
        self, core: _native.Core, pool: _native.ThreadPool, plan: Plan, single: bool
    ) -> tuple[NativeKernel, Any]:
        rows = np.arange(batches.count(self._vectors))
        bound, gram = NativeKernel.bind(core, pool, plan, self._vectors, rows, FAR)
        terms = self._weights.tocoo()
        return bound, gram.expansion(
            core.Precision.float32 if single else core.Precision.float64,
            terms.row.astype(np.int32),
            terms.col.astype(np.int32),
            terms.data,
            terms.shape[1],
        )

    @cached_property
    def _blocks(self) -> list[tuple[Any, Any]]:
        """The vectors a few at a time, each time with their weights as (outputs, vectors)."""
        parts = (slice(at, at + BLOCK_SIDE) for at in range(0, self._weights.shape[0], BLOCK_SIDE))
        return [(batches.take(self._vectors, part), self._weights[part].T) for part in parts]

    def _by_calling(self, X: Any) -> Floats:
        sums = np.zeros((self._outputs, batches.count(X)))
        for vectors, weights in self._blocks:
            for top in range(0, sums.shape[1], BLOCK_SIDE):
                rows = slice(top, top + BLOCK_SIDE)
                sums[:, rows] += weights @ self._kernel._evaluate(batches.take(X, rows), vectors).T
        return sums
