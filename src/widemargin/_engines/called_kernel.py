"""Kernels that only Python can evaluate: in blocks, and through a cache of lines."""

from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import require_symmetric
from widemargin._support.arrays import Floats, Integers

# Callables often build an array of rows × rows × features, so each call is kept small.
BLOCK_SIDE = 512


class CalledKernel:
    """The two products that the native solver asks of a kernel matrix.

    If the whole matrix fits the budget, no entry is computed twice. If not, the cached lines cover
    just the rows that are active, so that more of them fit as the problem shrinks.
    """

    def __init__(self, kernel: BuiltIn, X: Any, rows: Integers, cache_bytes: int) -> None:
        self._kernel, self._X = kernel, X
        self.holds_all = 8 * len(rows) ** 2 <= cache_bytes
        self._memory = np.empty(min(cache_bytes // 8, len(rows) ** 2))
        self._column_of = np.empty(batches.count(X), np.intp)
        self._slot_of = np.empty(batches.count(X), np.intp)
        self._clock = 0
        self._cover(rows)

    def noise(self) -> float:
        """Return the share of an entry that may differ from one call to the next."""
        sample = self._columns[:: -(-len(self._columns) // 16)]
        return 2.0**-24 if batches.looks_like_float32(self.block(sample)) else 2.0**-52

    def block(self, rows: Integers) -> Floats:
        distinct, place = np.unique(rows, return_inverse=True)
        values = self._lines(distinct, distinct, keep=self.holds_all)
        require_symmetric(values, distinct)
        return np.ascontiguousarray(values[np.ix_(place, place)])

    def times(self, rows: Integers, others: Integers, weights: Floats) -> Floats:
        """Return Σⱼ weights[j] K[others[j], rows], and under it the same sum of magnitudes."""
        covered = (self._column_of[rows] >= 0).all()
        if not self.holds_all and (not covered or 2 * len(rows) <= len(self._columns)):
            self._cover(rows)
        result = np.zeros((2, len(rows)))
        step = max(min(BLOCK_SIDE**2 * 4 // len(rows), len(self._used) or BLOCK_SIDE), 1)
        for start in range(0, len(others), step):
            part = slice(start, start + step)
            lines = self._lines(others[part], rows, keep=len(self._used) > 0)
            # Not BLAS, whose result can depend on its number of threads.
            result[0] += np.einsum("j,ji->i", weights[part], lines)
            result[1] += np.einsum("j,ji->i", np.abs(weights[part]), np.abs(lines, out=lines))
        return result

    def _cover(self, columns: Integers) -> None:
        """Empty the cache, and make its lines span these rows."""
        self._columns = np.sort(columns)
        self._column_of[:] = self._slot_of[:] = -1
        self._column_of[self._columns] = np.arange(len(columns))
        slots = min(len(self._memory) // len(columns), len(self._slot_of))
        self._cache = self._memory[: slots * len(columns)].reshape(slots, len(columns))
        self._owner = np.full(slots, -1)
        self._used = np.zeros(slots, np.int64)

    def _lines(self, lines: Integers, columns: Integers, *, keep: bool) -> Floats:
        places = self._column_of[columns]
        slots = self._slot_of[lines] if (places >= 0).all() else np.full(len(lines), -1)
        missing = slots < 0
        self._clock += 1
        self._used[slots[~missing]] = self._clock
        if keep and missing.any():
            slots[missing] = self._store(lines[missing])
            missing[:] = False
        values = np.empty((len(lines), len(columns)))
        values[~missing] = self._cache[np.ix_(slots[~missing], places)]
        if missing.any():
            values[missing] = self._compute(lines[missing], columns)
        return values

    def _store(self, lines: Integers) -> Integers:
        """Compute whole lines into the slots that have gone unused for longest."""
        slots = np.argsort(self._used, kind="stable")[: len(lines)]
        evicted = self._owner[slots]
        self._slot_of[evicted[evicted >= 0]] = -1
        self._cache[slots] = self._compute(lines, self._columns)
        self._owner[slots], self._slot_of[lines], self._used[slots] = lines, slots, self._clock
        return slots

    def _compute(self, lines: Integers, columns: Integers) -> Floats:
        X, Z = batches.take(self._X, lines), batches.take(self._X, columns)
        values = np.empty((len(lines), len(columns)))
        # A thin block may be long, which spares calls.
        width = max(BLOCK_SIDE, BLOCK_SIDE**2 // max(len(lines), 1))
        for left in range(0, len(columns), width):
            across = slice(left, left + width)
            for top in range(0, len(lines), BLOCK_SIDE):
                down = slice(top, top + BLOCK_SIDE)
                values[down, across] = self._kernel._evaluate(
                    batches.take(X, down), batches.take(Z, across)
                )
        return values
