"""The engine, and the steps of the solver loop as launches. Only `update` and `recheck` wait."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import triton
from numpy.typing import NDArray

from widemargin import _native
from widemargin._engines.base import Advance, Descent, KktViolation
from widemargin._engines.gpu import runtime
from widemargin._engines.gpu.matrices import HeldKernel, Matrix, Streamed, Tiled, matrix_of
from widemargin._engines.gpu.programs import selection, smo
from widemargin._engines.gpu.rows import Dense, tensor_of
from widemargin._engines.gpu.variables import Variables
from widemargin._engines.gpu.working_sets import Launch, Splitter, WorkingSets
from widemargin._engines.problem import Point, Problems
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit
from widemargin._kernels.precomputed import Precomputed, matrix_on
from widemargin._support.arrays import Floats, Integers

_SURVEY_STEP, _MOST_SURVEY_PARTS = 512, 128
# A block is solved until its violation has fallen to this share: the rest will move it again.
_BLOCK_SHARE = 0.1
# The most steps for each variable of a block, alone and when others wait for it.
_STEPS_ALONE, _STEPS_IN_PARALLEL = 100, 1
# A sweep over all variables costs as much as a round's selection, so it is done seldom.
_ROUNDS_PER_SHRINK = 8
# A solve of more rounds is refreshed once, at this many times `tol`, so that its last stretch is
# not spent on a gradient that is stale or rounded.
_LONG_ROUNDS, _REFRESH_TOLS = 30, 50


class GpuEngine:
    @runtime.explaining_faults()
    def __init__(
        self, X: Any, rows: Integers, kernel: BuiltIn, *, sums_to_zero: bool, tol: float
    ) -> None:
        self.matrix_on: Callable[[Integers], Floats] = partial(matrix_on, kernel, X)
        self._shifted: Dense | None = None
        self._matrix: Matrix
        if isinstance(kernel, Precomputed):
            self._matrix = _given(X)
        else:
            shift = sums_to_zero and isinstance(kernel, Explicit)
            held = HeldKernel.bind(kernel, X, rows, far=1e10 * tol, shift=shift)
            self._matrix = matrix_of(held, rows)
            if shift and isinstance(held.leaves[0], Dense):
                self._shifted = held.leaves[0]
        self.shifts_intercepts = self._shifted is not None
        self.likes_batches = not isinstance(self._matrix, Streamed)

    @runtime.explaining_faults()
    def start(self, problems: Problems, tol: Floats) -> Descent:
        return GpuDescent(self._matrix, problems, tol)

    def intercept_shifts(self, rows: Integers) -> Floats:
        if (held := self._shifted) is None:
            return np.zeros(len(rows))
        return runtime.download(held.cells[:, : held.features] @ held.shift)[rows]


def _given(K: Any) -> Tiled:
    count = len(K)
    runtime.require_memory(8 * count**2, f"the kernel values of {count:,} rows")
    values = runtime.empty(count, count)
    for part in runtime.parts(count, count):
        # Transposed as predictions read it, in case it is not quite symmetric.
        values[:, part] = tensor_of(K, part).T
    return Tiled.stored(values, torch.full_like(values[0], 2.0**-52))


class GpuDescent:
    """Float32 only steers. Every gradient that a recheck measures has been computed in float64."""

    def __init__(self, matrix: Matrix, problems: Problems, tol: Floats) -> None:
        count = len(problems)
        self._matrix, self._tol = matrix, tol
        self._variables = Variables(problems)
        self._sets = WorkingSets(self._variables, matrix)
        self._splitter = Splitter(matrix)
        self._widest = problems.most(problems.high - problems.low)
        self._is_cone = bool(np.isinf(self._widest).all())
        rows, starts = problems.rows, problems.starts
        self._has_alpha_pairs = (
            problems.groups == 1 and not (starts % 2).any() and (rows[::2] == rows[1::2]).all()
        )

        self._rules = [_native.core().PrecisionRule() for _ in range(count)]
        self._is_single = np.ones(count, bool)  # what each rule last said
        self._violation, self._rounding = np.zeros((2, count))
        self._is_refreshed = np.zeros(count, bool)
        self._rounds = 0
        self._extremes = np.zeros((count, problems.groups, selection.EXTREMES.value))
        self._launches: list[Launch] = []

        everything = np.arange(count)
        self._extremes_on_gpu = runtime.upload(self._extremes)
        self._note_tol(everything, tol)
        self._refresh(everything)
        self._measure(everything)

    def kkt_violation(self, chosen: Integers) -> KktViolation:
        return KktViolation(
            self._violation[chosen], np.where(self._is_single, 0, self._rounding)[chosen]
        )

    @runtime.explaining_faults()
    def shrink(self, chosen: Integers) -> None:
        is_due = self._rounds % _ROUNDS_PER_SHRINK == _ROUNDS_PER_SHRINK - 1 and not self._is_cone
        if is_due and self._variables.most_active[chosen].max() > self._sets.largest:
            self._variables.shrink(chosen, self._extremes_on_gpu, self._sets.is_kept)

    @runtime.explaining_faults()
    def select(self, chosen: Integers) -> None:
        is_single, size = self._is_single[chosen], self._sets.size_for(chosen)
        fewest = 0 if self._is_cone else int(self._variables.most_active[chosen].min())
        pieces = self._splitter.pieces(len(chosen), fewest // size, self._sets.at_once(size))
        at_once = self._sets.at_once(size) // pieces
        self._launches = [
            self._sets.select(
                own[at : at + at_once], size, pieces, self._extremes_on_gpu, single=single
            )
            for own, single in ((chosen[is_single], True), (chosen[~is_single], False))
            for at in range(0, len(own), at_once)
        ]

    @runtime.explaining_faults()
    def solve_blocks(self, chosen: Integers, tol: Floats, most_steps: Integers) -> Advance:
        violation, (size, pieces) = self._violation[chosen], self._launches[0].shape
        if most_steps.min() < 2 * size * pieces and pieces > 1:
            self._splitter.give_up()  # so that the last steps before a limit all count
            self.select(chosen)
            pieces = 1
        share = np.where(self._variables.most_active[chosen] <= size, 0, _BLOCK_SHARE)
        settings = np.zeros((len(self._tol), smo.SETTINGS.value))
        steps = np.minimum(
            most_steps // pieces, size * (_STEPS_ALONE if pieces == 1 else _STEPS_IN_PARALLEL)
        )
        if self._is_cone:  # the stretch between rounds does more than further steps would
            steps = np.minimum(steps, 4 * self._variables.most_active[chosen].clip(max=size))
        settings[chosen] = np.array([violation, 0.8 * tol, steps, share]).T
        on_gpu = runtime.upload(settings)
        for launch in self._launches:
            if pieces > 1:
                self._splitter.split(launch)
            self._sets.solve(launch, self._extremes_on_gpu, on_gpu)
        self._advance = Advance(np.zeros(len(chosen), np.int64), np.zeros(len(chosen)))
        return self._advance

    @runtime.explaining_faults()
    def update(self, chosen: Integers) -> None:
        outcomes = [self._sets.apply(launch) for launch in self._launches]
        if self._is_cone:
            self._variables.stretch(chosen)
        self._rounds += 1
        is_near = self._violation[chosen] < _REFRESH_TOLS * self._tol[chosen]
        due = chosen[is_near & ~self._is_refreshed[chosen]]
        if self._rounds > _LONG_ROUNDS and due.size:
            self._refresh(due)
            self._is_refreshed[due] = True
            for (rule,) in self._rules_of(due):
                rule.restart(np.inf)

        found = np.zeros((len(self._tol), 4))
        order = np.concatenate([launch.problems for launch in self._launches])
        found[order] = self._survey(chosen, outcomes).reshape(-1, 4)
        steps, expected, reached, decrease = found[chosen].T
        self._advance.steps[:], self._advance.decrease[:] = steps, decrease
        size, pieces = self._launches[0].shape
        self._splitter.note(expected.sum(), decrease.sum(), steps.min() / (size * pieces))
        # Several blocks may have parted the most violating pair, so their failure proves nothing.
        successes = (reached > 0) & (steps > 0) | (pieces > 1)
        sweeps = 4 * self._variables.most_active[chosen] // self._sets.largest
        for rule, has_succeeded, violation, sweep_rounds in self._rules_of(
            chosen, successes, self._violation[chosen], sweeps
        ):
            rule.note_block(has_succeeded)
            rule.note_round(violation, np.inf, sweep_rounds)

    @runtime.explaining_faults()
    def recheck(self, chosen: Integers, tol: Floats) -> KktViolation:
        were_shrunk = self._variables.most_active[chosen] < self._variables.sizes[chosen]
        if self._has_alpha_pairs:
            self._variables.merge_alphas(chosen)
        self._refresh(chosen)
        self._measure(chosen)
        # Moves that were far larger than β is now have left their rounding behind.
        if (inexact := chosen[~(self._rounding[chosen] <= 0.1 * tol)]).size:
            self._refresh(inexact, afresh=True)
            self._measure(inexact)
        violation = self._violation[chosen]
        for rule, *outcome in self._rules_of(chosen, violation, tol, were_shrunk):
            rule.note_recheck(*outcome)
        self._note_tol(chosen, tol)  # which the loop may have tightened
        return KktViolation(violation, self._rounding[chosen])

    def point(self) -> Point:
        return self._variables.point()

    def _rules_of(self, chosen: Integers, *columns: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
        """Yield the precision rule of each problem that is still in float32, with its entries."""
        for problem, *entries in zip(*(each.tolist() for each in (chosen, *columns)), strict=True):
            if (rule := self._rules[problem]).is_float32:
                yield rule, *entries
                if not rule.is_float32:
                    self._is_single[problem] = False

    def _note_tol(self, chosen: Integers, tol: Floats) -> None:
        for rule, own_tol, widest in self._rules_of(chosen, tol, self._widest[chosen]):
            rule.note_problem(own_tol, widest, self._matrix.single_error)

    def _refresh(self, chosen: Integers, *, afresh: bool = False) -> None:
        self._variables.rewind(chosen, afresh=afresh)
        self._matrix.subtract(self._variables, chosen, None, single=False)
        self._variables.remember(chosen)

    def _measure(self, chosen: Integers) -> None:
        """Which errors matter depends on the extremes, so those are found first."""
        self._survey(chosen)
        self._survey(chosen)

    def _survey(self, chosen: Integers, extras: Sequence[torch.Tensor] = ()) -> Floats:
        """Find these problems' extremes. Return `extras` end to end: they share the wait."""
        variables = self._variables
        parts = triton.cdiv(int(variables.most_active[chosen].max()), 4 * _SURVEY_STEP)
        grid = (len(chosen), variables.groups, min(parts, _MOST_SURVEY_PARTS))
        findings = runtime.empty(*grid, selection.FINDINGS.value)
        selection.survey[grid](
            variables.batch,
            variables.listed(chosen),
            self._extremes_on_gpu,
            findings,
            STEP=_SURVEY_STEP,
        )
        copy = runtime.download(torch.cat([each.view(-1) for each in (findings, *extras)]))
        top, bottom, total, free, rounding, counts = np.moveaxis(
            copy[: findings.numel()].reshape(findings.shape), -1, 0
        )
        top, bottom, free = top.max(axis=2), bottom.min(axis=2), free.sum(axis=2)
        offset = np.where(free > 0, total.sum(axis=2) / free, (top + bottom) / 2)
        # Strictly between the extremes, so that each of them heads the list of its own side.
        offset = np.clip(offset, bottom + 0.01 * (top - bottom), top - 0.01 * (top - bottom))
        offset = np.where(np.isfinite(offset), offset, 0)
        self._extremes[chosen] = np.stack([top, bottom, offset], axis=2)
        self._extremes_on_gpu = runtime.upload(self._extremes)
        violation = (top - bottom).max(axis=1)
        self._violation[chosen] = np.where(violation < np.inf, violation, np.nan)
        self._rounding[chosen] = rounding.max(axis=(1, 2))
        variables.most_active[chosen] = counts[:, 0, 0]
        return copy[findings.numel() :]
