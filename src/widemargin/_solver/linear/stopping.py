"""Keeping to a fit's limits: when a descent ends, and how problems share threads and time."""

import math
from collections.abc import Callable
from dataclasses import replace

from widemargin._solver.certificate import MAX_ITER, MAX_TIME, OPTIMAL, STALLED
from widemargin._solver.linear.problem import Limits
from widemargin._support.arrays import Rows
from widemargin._support.workers import Checkpoint, Result, side_by_side

# Small problems go on to this gap, so that equivalent data give the same model.
_POLISHED = 1e-14
# A gap is the difference of two objectives, and known no better than this share of them.
_ROUNDING = 1e-15
_SMALL_CELLS = 10_000
# Steps without progress before giving up, and before settling for a gap within `tol`.
_PATIENCE, _POLISHING_PATIENCE = 30, 3


def is_small(X: Rows) -> bool:
    return X.shape[0] * X.shape[1] <= _SMALL_CELLS


class Stopping:
    def __init__(self, limits: Limits, polish: bool) -> None:
        self._limits = limits
        self.aim = min(limits.tol, _POLISHED) if polish else limits.tol
        self.steps = self.idle_steps = 0
        self._primal = self._gap = math.inf
        self._reason = STALLED

    def is_over(
        self, primal: float, dual: float, *, is_tidy: bool = True, is_advancing: bool = False
    ) -> bool:
        """Return whether to stop here. If not, count the step that follows.

        A point that is not tidy is worth a few more steps. A method whose objectives may stand
        still for a while says whether it is advancing by a measure of its own.
        """
        gap = primal - dual
        if gap < 0.9 * self._gap or primal < self._primal * (1 - 1e-9):
            self.idle_steps = 0
            self._primal, self._gap = min(primal, self._primal), min(gap, self._gap)
        elif not is_advancing:
            self.idle_steps += 1
        patience = _POLISHING_PATIENCE if gap <= self._limits.tol * primal else _PATIENCE
        if (gap <= self.aim * primal and is_tidy) or self.idle_steps >= patience:
            return True
        if self.steps >= self._limits.max_iter:
            self._reason = MAX_ITER
        elif self.steps and self._limits.deadline.has_passed():
            self._reason = MAX_TIME
        else:
            self.steps += 1
        return self._reason != STALLED

    def status(self, primal: float, gap: float) -> int:
        is_proven = max(gap, _ROUNDING * primal) <= self._limits.tol * primal < math.inf
        return OPTIMAL if is_proven else self._reason


def share_out(
    solve: Callable[[int, Limits, Checkpoint], Result], count: int, limits: Limits
) -> list[Result]:
    """Return ``solve(number, its limits, checkpoint)`` for each problem."""

    def run(number: int, threads: int, checkpoint: Checkpoint) -> Result:
        deadline = limits.deadline.share(1 / math.ceil((count - number) / limits.threads))
        return solve(number, replace(limits, deadline=deadline, threads=threads), checkpoint)

    return side_by_side(run, count, limits.threads)
