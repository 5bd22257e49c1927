"""The solver loop, which is the same for every formulation and every engine, and when it ends."""

from collections.abc import Callable

import numpy as np

from widemargin import _native
from widemargin._engines.base import Advance, Descent, KktViolation
from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._support.deadline import NEVER, Clock, Deadline

RUNNING = -1


class ConvergenceMonitor:
    """Where each problem of a batch stands. The rule is in native/solver/convergence.hpp.

    The core shares its arrays, so they may be changed only in place.
    """

    def __init__(self, tol: Floats, max_iter: int, deadline: Deadline = NEVER) -> None:
        figures, counts = np.empty((3, len(tol))), np.empty((2, len(tol)), np.int64)
        figures[0] = tol
        self.tol, self.violation, self.rounding = figures[0], figures[1], figures[2]
        self.status, self.steps = counts[0], counts[1]
        self.clock = Clock(deadline)
        self._most_steps = min(max_iter, 2**62) if max_iter >= 0 else 2**62
        self.native = _native.core().ConvergenceMonitor(figures, counts, self._most_steps)

    def running(self) -> Integers:
        return (self.status == RUNNING).nonzero()[0]

    def steps_left(self, chosen: Integers) -> Integers:
        return self._most_steps - self.steps[chosen]

    def note(self, chosen: Integers, kkt_violation: KktViolation) -> None:
        self.native.note(chosen, *kkt_violation)

    def record(self, chosen: Integers, advance: Advance) -> None:
        self.native.record(chosen, *advance)

    def candidates(self, chosen: Integers) -> Integers:
        """Return those that another round cannot be expected to help."""
        if self.clock.is_up:
            return chosen
        self.native.seems_over(chosen, seems_over := np.empty(len(chosen), bool))
        return chosen[seems_over]

    def recheck_tol(self, chosen: Integers) -> Floats:
        """Far from the optimum, two digits of the violation are enough, and far cheaper."""
        tol = self.tol[chosen]
        if self.clock.is_up or self.clock.wants_trial_recheck():
            return np.fmax(tol, 0.1 * self.violation[chosen])
        return tol

    def judge(self, chosen: Integers) -> None:
        """Give a status to those just rechecked that are indeed over."""
        self.native.judge(chosen, self.clock.is_up)

    def proves(self, tol: Floats) -> Flags:
        """Say where the last recheck shows that the tolerance is met."""
        self.native.proves(tol, answers := np.empty(len(tol), bool))
        return answers

    def can_never_prove(self, tol: Floats) -> Flags:
        """Say where the tolerance is so near float64's own rounding that SMO would only creep."""
        self.native.can_never_prove(tol, answers := np.empty(len(tol), bool))
        return answers


Report = Callable[[ConvergenceMonitor], None]


def unwatched(monitor: ConvergenceMonitor) -> None:
    """Report to no one."""


def descend(
    descent: Descent,
    monitor: ConvergenceMonitor,
    *,
    shrinking: bool,
    report: Report = unwatched,
) -> None:
    """Advance every running problem until the monitor gives it a status."""
    running = monitor.running()
    while running.size:
        monitor.note(running, descent.kkt_violation(running))
        if monitor.clock.wants_trial_recheck():
            monitor.note(running, descent.recheck(running, monitor.recheck_tol(running)))
            monitor.clock.end_trial_recheck()
        candidates = monitor.candidates(running)
        if candidates.size:
            monitor.note(candidates, descent.recheck(candidates, monitor.recheck_tol(candidates)))
            monitor.judge(candidates)
            running = monitor.running()
        if not running.size:
            return
        report(monitor)

        if shrinking:
            descent.shrink(running)
        descent.select(running)
        advance = descent.solve_blocks(running, monitor.tol[running], monitor.steps_left(running))
        descent.update(running)
        monitor.record(running, advance)
        monitor.clock.end_round()
