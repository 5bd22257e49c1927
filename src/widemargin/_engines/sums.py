"""Sums of kernel values over a model's vectors, evaluated on new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._engines.called_kernel import BLOCK_SIDE
from widemargin._engines.lattice import Lattice, find_lattice
from widemargin._engines.layout import NativeKernel
from widemargin._engines.shortcuts import pruned_expansion
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.plan import Plan
from widemargin._support.arrays import Floats, Integers
from widemargin._support.forks import cached_property

# Keeps the Gaussian's float64 values good to about ten digits.
FAR = 1e5
_CELLS_AT_A_TIME = 2**21
_USUAL_ROWS = 4096  # that a model meets in its life
_NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True)
class _Prepared:
    bound: NativeKernel | Lattice
    expansion: Any
    is_pruned: bool
    dense_cells: int  # that a sparse row is expanded to

    def evaluate(
        self, core: _native.Core, pool: _native.ThreadPool, X: Any, values: Floats, errors: Floats
    ) -> Integers:
        """Fill `values` and `errors`, except for the rows returned, which are off the lattice."""
        if isinstance(self.bound, Lattice):
            gram, strays = self.bound.gram(core, pool, X)
        else:
            gram, strays = self.bound.gram(core, pool, X), _NO_ROWS
        if len(strays) < values.shape[1]:
            rows = [batches.dense(X)] if self.is_pruned else []
            self.expansion.evaluate(pool, gram, *rows, values, errors)
        return strays


class KernelSums:
    """Σⱼ weights[j, output] k(x, vectors[j]), for any kernel and with no matrix of them in memory.

    A row's float64 result never depends on the other rows, unless the user's code makes it so.
    """

    def __init__(self, kernel: BuiltIn, vectors: Any, weights: sparse.csr_array) -> None:
        self._kernel = kernel
        self._vectors = vectors
        self._weights = weights
        self._outputs, self._is_empty = weights.shape[1], weights.nnz == 0
        self._prepared: dict[tuple[Any, bool, bool], _Prepared] = {}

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
        return self._by_tiles(X, threads, single, try_lattice=True)

    def _by_tiles(
        self, X: Any, threads: int, single: bool, try_lattice: bool
    ) -> tuple[Floats, Floats]:
        core, count = _native.core(), batches.count(X)
        pool = core.ThreadPool(threads)
        if (key := (core, single, try_lattice)) not in self._prepared:
            self._prepared[key] = self._prepare(core, pool, single, try_lattice)
        prepared = self._prepared[key]
        step = max(_CELLS_AT_A_TIME // max(prepared.dense_cells, 1), 1)
        if count > step and not isinstance(X, np.ndarray):
            parts = (batches.take(X, slice(at, at + step)) for at in range(0, count, step))
            each = (self._by_tiles(part, threads, single, try_lattice) for part in parts)
            sums, bounds = zip(*each, strict=True)
            return np.hstack(sums), np.hstack(bounds)
        values, errors = np.empty((self._outputs, count)), np.empty((self._outputs, count))
        if len(strays := prepared.evaluate(core, pool, X, values, errors)):
            rest = X if len(strays) == count else batches.take(X, strays)
            found = self._by_tiles(rest, threads, single, try_lattice=False)
            values[:, strays], errors[:, strays] = found
        return values, errors

    def _prepare(
        self, core: _native.Core, pool: _native.ThreadPool, single: bool, try_lattice: bool
    ) -> _Prepared:
        assert self.plan is not None
        vectors, weights = self._vectors, self._weights.tocoo()
        given = (core, pool, self.plan, vectors, np.arange(batches.count(vectors)), FAR)
        found = try_lattice and find_lattice(*given, others=_USUAL_ROWS, exact=not single)
        bound, gram = found or NativeKernel.bind(*given)
        terms = (
            core.Precision.float32 if single else core.Precision.float64,
            weights.row.astype(np.int32),
            weights.col.astype(np.int32),
            weights.data,
            self._outputs,
        )
        if (pruned := pruned_expansion(pool, gram, self.plan, vectors, terms)) is not None:
            return _Prepared(bound, pruned, True, vectors.shape[1])
        return _Prepared(bound, gram.expansion(*terms), False, bound.dense_cells)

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


def whole_matrix(kernel: BuiltIn, X: Any, threads: int) -> Floats:
    """Return the kernel between all the rows of X, from the core if it has a plan."""
    each_alone = sparse.eye_array(batches.count(X), format="csr")
    return KernelSums(kernel, X, each_alone)(X, threads)[0]
