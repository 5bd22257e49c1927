"""The engine that runs on this machine's cores, through the native core."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data.batches import count
from widemargin._engines.base import Advance, Descent, KktViolation
from widemargin._engines.called_kernel import CalledKernel
from widemargin._engines.lattice import fastest_gram
from widemargin._engines.layout import lay_out
from widemargin._engines.problem import Point, Problems
from widemargin._engines.shortcuts import find_shortcuts
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit
from widemargin._kernels.plan import Leaf, Plan
from widemargin._kernels.precomputed import Precomputed, matrix_on
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.workers import Checkpoint

_CELLS_IN_CACHE = 2**15
# Kernel entries times values of C in one native call, which cannot be stopped from another thread.
_CALL_WORK = 4e7


class CpuEngine:
    def __init__(
        self,
        X: Any,
        rows: Integers,
        kernel: BuiltIn,
        *,
        sums_to_zero: bool,
        tol: float,
        threads: int,
        cache_bytes: int,
    ) -> None:
        """Prepare to solve problems on some of `rows`, using `cache_bytes` of memory for them."""
        core = self._core = _native.core()
        self._pool = core.ThreadPool(threads)
        self._cache_bytes = cache_bytes
        self._shifted: tuple[Rows, Floats] | None = None
        self._planned: tuple[Plan, Any] | None = None
        self.likes_batches = True
        self.matrix_on: Callable[[Integers], Floats] = partial(matrix_on, kernel, X)
        far = 1e10 * tol
        if isinstance(kernel, Precomputed):
            self._gram = core.precomputed_gram(X, kernel.asymmetry)
        elif isinstance(kernel, Explicit):
            self._gram = self._linear_gram(kernel._features(X), rows, far, sums_to_zero)
            self._planned = ([], X)
        elif (plan := kernel._plan(X)) is not None:
            self._gram = fastest_gram(core, self._pool, plan, X, rows, far)
            self._planned = (plan, X)
        else:
            # One thread, because the user's code need not be thread-safe.
            self._pool, self._cache_bytes = core.ThreadPool(1), cache_bytes // 4
            called = CalledKernel(kernel, X, rows, cache_bytes - self._cache_bytes)
            self._gram = core.called_gram(count(X), called.block, called.times, called.noise())
            self.likes_batches, self.matrix_on = called.holds_all, called.block
        self._plain_gram = self._gram  # without shortcuts

    def _linear_gram(self, features: Rows, rows: Integers, far: float, sums_to_zero: bool) -> Any:
        shift = sums_to_zero and not sparse.issparse(features)
        layout, gram = lay_out(self._core, self._pool, features, rows, Leaf(), far=far, shift=shift)
        if shift:
            self._shifted = (features, layout.shift_of_every_column(features.shape[1]))
        return gram

    def take_shortcuts(
        self, rows: Integers, class_sizes: Integers, entries: int, seconds: float = math.inf
    ) -> int:
        """Save kernel values where the data allows, for problems on whole classes of these rows.

        Return how many rows a batch should have in all, which is at most `entries`. The solve has
        so many `seconds`.
        """
        if self._planned is None:
            return entries
        (plan, X), self._planned = self._planned, None
        found = find_shortcuts(
            self._core,
            self._pool,
            self._gram,
            plan,
            X,
            rows,
            class_sizes,
            self._cache_bytes,
            seconds,
        )
        self._gram = found.gram
        return min(entries, found.most_entries or entries)

    def start(self, problems: Problems, tol: Floats) -> Descent:
        point = Point(problems.start.copy(), np.empty_like(problems.start))
        known, nothing = problems.known, np.empty(0)
        resumed = nothing, nothing, nothing
        if known is not None and known.error is not None:
            resumed = known.beta, known.neg_gradient, known.error
        batch = self._core.Batch(
            self._pool,
            self._gram,
            problems.starts,
            problems.rows,
            problems.linear,
            problems.low,
            problems.high,
            problems.group,
            point.beta,
            point.neg_gradient,
            tol,
            self._cache_bytes,
            *resumed,
            problems.is_rough,
        )
        return CpuDescent(batch, point, borrowed=(self, problems))

    def solve_small(self, problems: Problems, monitor: _native.ConvergenceMonitor) -> Point | None:
        """If all the problems are small, take their first round in one call, and return its point.

        The monitor learns which are then optimal. The loop goes on with the others.
        """
        beta, (neg_gradient, error) = problems.start.copy(), np.empty((2, len(problems.start)))
        are_small = self._core.solve_small_problems(
            *(self._pool, self._gram, problems.starts, problems.rows, problems.linear),
            *(problems.low, problems.high, problems.group),
            *(beta, neg_gradient, error),
            *(monitor, self._cache_bytes, problems.is_rough),
        )
        return Point(beta, neg_gradient, error) if are_small else None

    def small_paths(
        self,
        unit: Problems,
        start: Floats,
        start_C: float,
        Cs: Floats,
        tol: Floats,
        max_iter: int,
        checkpoint: Checkpoint,
    ) -> tuple[Floats, Floats, Floats, Integers]:
        """Solve problems of one group and one block each, with their bounds times each C.

        Return β, negative gradients, offsets and steps, with a line for each C. An offset is NaN
        where the block solver alone did not reach `tol`.
        """
        beta, neg_gradient = np.empty((2, len(Cs), len(start)))
        offsets, steps = np.empty((len(Cs), len(tol))), np.empty((len(Cs), len(tol)), np.int64)
        # A single C is soon done, and one call shares it best among the threads.
        calls = np.cumsum(unit.sizes**2) * (len(Cs) - 1) // _CALL_WORK
        for part in pairwise([0, *np.flatnonzero(np.diff(calls)) + 1, len(unit)]):
            checkpoint()
            self._core.solve_small_paths(
                *(self._pool, self._gram, unit.starts, unit.rows, unit.linear, unit.low, unit.high),
                *(start, start_C, Cs, tol, min(max_iter, 2**62) if max_iter >= 0 else 2**62, *part),
                *(beta, neg_gradient, offsets, steps),
            )
        return beta, neg_gradient, offsets, steps

    def votes(
        self,
        rows: Integers,
        class_sizes: Integers,
        beta: Floats,
        offsets: Floats,
        queries: Integers,
        tol: float,
    ) -> Integers:
        """Return the class that solved pairs give each query row, or -1 where that is unsure."""
        winners, starts = np.empty(len(queries), np.int64), np.append([0], class_sizes.cumsum())
        pairs = rows.astype(np.int32), starts, beta, offsets
        self._core.held_out_votes(
            self._pool, self._plain_gram, *pairs, queries.astype(np.int32), tol, winners
        )
        return winners

    @property
    def shifts_intercepts(self) -> bool:
        return self._shifted is not None

    def intercept_shifts(self, rows: Integers) -> Floats:
        if self._shifted is None:
            return np.zeros(len(rows))
        features, origin = self._shifted
        distinct, place = np.unique(rows, return_inverse=True)
        parts = np.array_split(distinct, len(distinct) * len(origin) // _CELLS_IN_CACHE + 1)
        shifts = [np.einsum("ij,j->i", features[part] - origin, origin) for part in parts]
        return np.concatenate(shifts)[place]


class CpuDescent:
    def __init__(self, batch: _native.Batch, point: Point, borrowed: object) -> None:
        self._batch = batch
        self._point = point
        self._borrowed = borrowed  # the native batch points into it

    def kkt_violation(self, chosen: Integers) -> KktViolation:
        out = np.empty((2, len(chosen)))
        self._batch.kkt_violation(chosen, out)
        return KktViolation(out[0], out[1])

    def shrink(self, chosen: Integers) -> None:
        self._batch.shrink(chosen)

    def select(self, chosen: Integers) -> None:
        self._batch.select(chosen)

    def solve_blocks(self, chosen: Integers, tol: Floats, most_steps: Integers) -> Advance:
        advance = Advance(np.empty(len(chosen), np.int64), np.empty(len(chosen)))
        self._batch.solve(chosen, tol, most_steps, *advance)
        return advance

    def update(self, chosen: Integers) -> None:
        self._batch.update(chosen)

    def recheck(self, chosen: Integers, tol: Floats) -> KktViolation:
        out = np.empty((2, len(chosen)))
        self._batch.recheck(chosen, tol, out)
        return KktViolation(out[0], out[1])

    def point(self) -> Point:
        error = np.empty_like(self._point.neg_gradient)
        self._batch.copy_errors(error)
        return Point(self._point.beta, self._point.neg_gradient, error)
