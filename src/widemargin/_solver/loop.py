"""The solver loop, which is the same for every formulation and every engine."""

from collections.abc import Callable

import numpy as np

from widemargin._arrays import Flags, Floats, Integers
from widemargin._solver.certificate import MAX_ITER, MAX_TIME, OPTIMAL, STALLED
from widemargin._solver.deadline import NEVER, Clock, Deadline
from widemargin._solver.engines.base import Advance, Descent, Standing

RUNNING = -1

# With gains this close on both sides, the true violation stays within the certificate's promise.
_ROUNDING_SHARE = 0.12
# Within this many times the rounding, steps are steered by noise.
_NEAR_FLOOR = 100
# Rounds in a row that lower neither the violation nor, beyond rounding, the objective.
_PATIENCE = 30


class Ledger:
    """Where each problem of a batch stands."""

    def __init__(self, tol: Floats, max_iter: int, deadline: Deadline = NEVER) -> None:
        count = len(tol)
        self.tol = tol.copy()
        self.status = np.full(count, RUNNING)
        self.steps = np.zeros(count, np.int64)
        self.violation = np.full(count, np.inf)
        self.rounding = np.zeros(count)
        self.clock = Clock(deadline)
        self._most_steps = min(max_iter, 2**62) if max_iter >= 0 else 2**62
        self._first_violation = np.full(count, np.inf)
        self._least_violation = np.full(count, np.inf)
        self._decrease = np.zeros(count)
        self._idle_rounds = np.zeros(count, np.int64)

    def running(self) -> Integers:
        return (self.status == RUNNING).nonzero()[0]

    def steps_left(self, chosen: Integers) -> Integers:
        return self._most_steps - self.steps[chosen]

    def note(self, chosen: Integers, standing: Standing) -> None:
        self.violation[chosen], self.rounding[chosen] = standing

    def record(self, chosen: Integers, advance: Advance) -> None:
        self.steps[chosen] += advance.steps
        self._decrease[chosen] += advance.decrease
        violation, least = self.violation[chosen], self._least_violation[chosen]
        self._first_violation[chosen] = np.where(
            least < np.inf, self._first_violation[chosen], violation
        )
        # Near the floor that rounding sets, a block's decrease may be noise as well.
        descends = advance.decrease > 1e-14 * self._decrease[chosen]
        descends &= violation > _NEAR_FLOOR * self.rounding[chosen]
        useful = descends | (violation < 0.9 * least)
        self._least_violation[chosen] = np.where(useful, np.minimum(violation, least), least)
        idle = np.where(useful, 0, self._idle_rounds[chosen] + 1)
        self._idle_rounds[chosen] = np.where(advance.steps > 0, idle, idle + _PATIENCE // 3)
        # A fresh start is not to be measured against the point that it replaces.
        afresh = chosen[advance.decrease == -np.inf]
        self._decrease[afresh] = self._idle_rounds[afresh] = 0
        self._least_violation[afresh] = np.finfo(np.float64).max

    def seems_over(self, chosen: Integers) -> Flags:
        """Say where another round cannot be expected to help. NaN is over too."""
        floor = np.maximum(self.tol[chosen], self.rounding[chosen])
        return (
            ~(self.violation[chosen] > floor)
            # Rounding has swamped the problem itself, as it does along an unbounded ray.
            | (self.rounding[chosen] > self._first_violation[chosen])
            | (self.steps[chosen] >= self._most_steps)
            | (self._idle_rounds[chosen] >= _PATIENCE)
            | self.clock.is_up
        )

    def recheck_tol(self, chosen: Integers) -> Floats:
        """Far from the optimum, two digits of the violation are enough, and far cheaper."""
        tol = self.tol[chosen]
        if self.clock.is_up or self.clock.wants_rehearsal():
            return np.fmax(tol, 0.1 * self.violation[chosen])
        return tol

    def proves(self, tol: Floats) -> Flags:
        """Say where the last recheck shows that the tolerance is met."""
        return (tol > 0) & (self.violation <= tol) & (self.rounding <= _ROUNDING_SHARE * tol)

    def can_never_prove(self, tol: Floats) -> Flags:
        """Say where the tolerance is so near float64's own rounding that SMO would only creep."""
        # `rounding` alone may be float32's, which a smaller tolerance would get rid of.
        first = np.where(self._first_violation < np.inf, self._first_violation, 0)
        return _NEAR_FLOOR * np.minimum(self.rounding, 2e-15 * first) > tol

    def judge(self, chosen: Integers) -> None:
        """Give a status to those just rechecked that are indeed over."""
        over = chosen[self.seems_over(chosen)]
        otherwise = MAX_TIME if self.clock.is_up else STALLED
        failure = np.where(self.steps[over] >= self._most_steps, MAX_ITER, otherwise)
        self.status[over] = np.where(self.proves(self.tol)[over], OPTIMAL, failure)


def descend(
    descent: Descent, ledger: Ledger, *, shrinking: bool, report: Callable[[Ledger], None]
) -> None:
    """Advance every running problem until the ledger gives it a status."""
    running = ledger.running()
    while running.size:
        ledger.note(running, descent.standing(running))
        if ledger.clock.wants_rehearsal():
            ledger.note(running, descent.recheck(running, ledger.recheck_tol(running)))
            ledger.clock.end_rehearsal()
        ripe = running[ledger.seems_over(running)]
        if ripe.size:
            ledger.note(ripe, descent.recheck(ripe, ledger.recheck_tol(ripe)))
            ledger.judge(ripe)
            running = ledger.running()
        if not running.size:
            return
        report(ledger)

        if shrinking:
            descent.shrink(running)
        descent.select(running)
        advance = descent.solve_blocks(running, ledger.tol[running], ledger.steps_left(running))
        descent.update(running)
        ledger.record(running, advance)
        ledger.clock.end_round()
