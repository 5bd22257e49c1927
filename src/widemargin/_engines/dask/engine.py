"""On the client: the engine, and the steps of the solver loop as calls to the shards."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._data.cluster.rows import ShardedRows
from widemargin._engines.base import Advance, Descent, KktViolation
from widemargin._engines.dask.coordinator import Coordinator
from widemargin._engines.dask.selection import Summary
from widemargin._engines.dask.shard import ACTIVE, INEXACT, SIMILARITY, Part
from widemargin._engines.dask.state import ProblemState
from widemargin._engines.problem import Point, Problems
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit, FeatureMap
from widemargin._kernels.precomputed import matrix_on
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.deadline import Deadline

_SAMPLE_ROWS = 16
Result = TypeVar("Result")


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
        self.shifts_intercepts = self._origin is not None
        self._coordinator = Coordinator(X, rows, kernel, tol, threads, cache_bytes, deadline)

    def start(self, problems: Problems, tol: Floats) -> Descent:
        return DaskDescent(self._coordinator, problems, tol)

    def intercept_shifts(self, rows: Integers) -> Floats:
        coordinator = self._coordinator
        if self._origin is None or not len(rows):
            return np.zeros(len(rows))
        assert isinstance(coordinator.kernel, Explicit)
        distinct, place = np.unique(rows, return_inverse=True)
        chunks = np.array_split(distinct, len(distinct) // coordinator.block_size + 1)
        features = (coordinator.kernel._features(coordinator.X[chunk]) for chunk in chunks)
        return np.vstack([batches.products(each, self._origin) for each in features])[place, 0]


def _measured_from(origin: Rows, kernel: Explicit, rows: Any) -> Rows:
    """A large common offset would cost the products their digits."""
    features = kernel._features(rows)
    if sparse.issparse(origin):
        return batches.shifted(sparse.csr_array(features), origin)
    return batches.dense(features) - origin


class DaskDescent:
    def __init__(self, coordinator: Coordinator, problems: Problems, tol: Floats) -> None:
        self._coordinator, self._queue, self._problems = coordinator, coordinator.queue, problems
        self._beta = problems.start.copy()
        self._states = [
            ProblemState(problems, number, self._beta, each, coordinator.block_size)
            for number, each in enumerate(tol.tolist())
        ]
        self._moves: dict[int, tuple[Integers, Floats]] = {}  # that the shards have yet to see
        self._has_begun = False
        self._with_recovery(lambda: None)

    def kkt_violation(self, chosen: Integers) -> KktViolation:
        states = self._chosen(chosen)
        return KktViolation(
            np.array([state.summary.violation for state in states]),
            np.array([0 if one.has_single_errors else one.summary.rounding for one in states]),
        )

    def shrink(self, chosen: Integers) -> None:
        for state in self._chosen(chosen):
            state.consider_shrinking()

    def select(self, chosen: Integers) -> None:
        for state in self._chosen(chosen):
            state.selector.select(state.summary)

    def solve_blocks(self, chosen: Integers, tol: Floats, most_steps: Integers) -> Advance:
        states = self._chosen(chosen)
        blocks = list(map(ProblemState.block, states, tol.tolist(), most_steps.tolist()))
        solutions, advance = self._coordinator.solve(blocks, self._problems.is_rough)
        for state, block, beta in zip(states, blocks, solutions, strict=True):
            working = state.selector.working
            if state.wants_shrinking:
                extremes = state.summary.top, state.summary.bottom
                self._queue.add(state.number, Part.shrink, len(state.snapshots), *extremes, working)
                state.snapshots.append(state.support())
                state.wants_shrinking = False
            moved = beta != block.beta
            state.selector.note_block(int(moved.sum()))
            self._move(state, working[moved], beta[moved])
            self._moves[state.number] = working[moved], (beta - block.beta)[moved]
        return advance

    def update(self, chosen: Integers) -> None:
        states = self._chosen(chosen)
        self._with_recovery(lambda: self._update(states))

    def recheck(self, chosen: Integers, tol: Floats) -> KktViolation:
        states = self._chosen(chosen)
        were_shrunk = [bool(state.snapshots) for state in states]
        rounding = self._with_recovery(lambda: self._recheck(states, tol))
        for state, each, was_shrunk in zip(states, tol.tolist(), were_shrunk, strict=True):
            state.rule.note_recheck(state.summary.violation, each, was_shrunk)
        return KktViolation(np.array([state.summary.violation for state in states]), rounding)

    def point(self) -> Point:
        return self._with_recovery(self._collect)

    def _with_recovery(self, task: Callable[[], Result]) -> Result:
        """Run a task on shards that hold this batch at its present β, even if workers are lost."""

        def attempt() -> Result:
            if self._coordinator.X.tenant is not self:
                self._begin()
            return task()

        return self._coordinator.X.despite_losses(attempt)

    def _begin(self) -> None:
        problems = self._problems
        known = problems.known
        if known is None or known.error is None:
            zero, error = np.zeros_like(self._beta), 2.0**-53 * np.abs(problems.linear)
            known = Point(zero, -problems.linear, error)
        self._moves.clear()
        self._coordinator.install(
            self, problems, Point(self._beta, known.neg_gradient, known.error)
        )
        if self._has_begun:
            # Some problems may have been rechecked for the last time, so this must be exact.
            return self._recompute(self._states)
        sums = []
        for state in self._states:
            before = known.beta[state.span]
            changes = state.changes_since(np.flatnonzero(before), before[before != 0])
            sums.append(state.terms(ACTIVE, *changes, single=state.is_single))
        self._queue.add_sums(sums)
        self._summarise(self._states)
        self._has_begun = True

    def _recompute(self, states: list[ProblemState]) -> None:
        """Make all variables active, with a gradient from scratch in float64."""
        for state in states:
            self._queue.add(state.number, Part.activate_all)
            self._queue.add(state.number, Part.reset, ACTIVE)
            state.snapshots, state.has_single_errors = [], state.is_single
        self._sum_support(states, ACTIVE)

    def _sum_support(self, states: list[ProblemState], subset: int) -> None:
        """Finish the gradient of a subset that has been reset."""
        self._queue.add_sums([one.terms(subset, *one.support(), single=False) for one in states])
        for state in states:
            self._queue.add(state.number, Part.mark_exact, subset)
        self._summarise(states)

    def _update(self, states: list[ProblemState]) -> None:
        sums = []
        for state in states:
            if moves := self._moves.pop(state.number, None):
                sums.append(state.terms(ACTIVE, *moves, single=state.is_single))
            if self._coordinator.has_neighbours and (seed := state.selector.seed()) is not None:
                sums.append(state.terms(SIMILARITY, np.array([seed]), np.ones(1), single=False))
        self._queue.add_sums(sums)
        self._summarise(states)
        for state in states:
            state.note_round()
        # What float32 has left in the error bounds would pass for the limit of float64.
        self._recompute([one for one in states if one.has_single_errors and not one.is_single])
        # Blocks alone would creep along an unbounded ray. This makes the growth geometric.
        stretched = []
        for state in states:
            if state.is_cone and (factor := state.best_stretch()) > 1.01:
                state.beta *= factor
                self._queue.add(state.number, Part.stretch, factor)
                stretched.append(state)
        self._summarise(stretched)

    def _recheck(self, states: list[ProblemState], tol: Floats) -> Floats:
        self._restore(states)
        rounding, pending = np.zeros(len(states)), list(enumerate(states))
        while pending:
            for place, state in pending:
                is_typical = self._problems.is_rough and state.has_single_errors
                share = _native.core().typical_share if is_typical else 1.0
                extremes = state.summary.top, state.summary.bottom
                self._queue.add(state.number, Part.reset_inexact, *extremes, tol[place], share)
            counts, errors = np.array(self._queue.flush()).max(axis=1).T
            rounding[[place for place, _ in pending]] = errors
            pending = [each for each, count in zip(pending, counts, strict=True) if count]
            self._sum_support([state for _, state in pending], INEXACT)
        return rounding

    def _restore(self, states: list[ProblemState]) -> None:
        """Bring the shrunk variables' gradient up to date, and make all variables active."""
        sums = []
        for state in states:
            support = state.support()
            for number, snapshot in enumerate(state.snapshots):
                changes = state.changes_since(*snapshot)
                if len(changes[0]) >= len(support[0]):
                    self._queue.add(state.number, Part.reset, number)
                    changes = support
                sums.append(state.terms(number, *changes, single=state.is_single))
        self._queue.add_sums(sums)
        for state in states:
            if state.snapshots:
                self._queue.add(state.number, Part.activate_all)
            state.snapshots = []
            self._move(state, *state.merged_alphas())
        self._summarise(states)

    def _collect(self) -> Point:
        neg_gradient, error = np.empty((2, len(self._beta)))
        for state in self._states:
            self._queue.add(state.number, Part.gradient)
        for state, parts in zip(self._states, self._queue.flush(), strict=True):
            for indices, values, errors in parts:
                neg_gradient[state.span][indices], error[state.span][indices] = values, errors
        return Point(self._beta, neg_gradient, error)

    def _summarise(self, states: Sequence[ProblemState]) -> None:
        if not states:
            return
        for state in states:
            self._queue.add(state.number, Part.summarise, state.selector.request(state.summary))
        for state, summaries in zip(states, self._queue.flush(), strict=True):
            state.summary = Summary.merged(summaries)

    def _move(self, state: ProblemState, variables: Integers, beta: Floats) -> None:
        state.selector.move(variables, beta)
        self._queue.add(state.number, Part.move, variables.astype(np.int32), beta)

    def _chosen(self, chosen: Integers) -> list[ProblemState]:
        return [self._states[number] for number in chosen.tolist()]
