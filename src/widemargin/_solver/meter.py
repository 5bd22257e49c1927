"""Turns the solver's rounds into progress reports."""

import numpy as np

from widemargin._solver.certificate import VIOLATION
from widemargin._solver.convergence import RUNNING, ConvergenceMonitor
from widemargin._solver.solve import Solution
from widemargin._support.arrays import Floats, Integers
from widemargin._support.progress import Progress, Watcher


class Meter:
    """Follows the batches of one fit. A problem's progress is the digits that it has gained."""

    def __init__(self, watcher: Watcher | None, problems: int) -> None:
        self._watcher = watcher
        self._problems = problems
        self._solved = 0
        self._steps = 0
        self._fraction = 0.0
        self._digits_wanted: Floats | None = None

    def on_round(self, monitor: ConvergenceMonitor) -> None:
        if self._watcher is None:
            return
        running = monitor.status == RUNNING
        digits = np.where(running, np.log10(np.fmax(monitor.violation / monitor.tol, 1)), 0)
        most = digits if self._digits_wanted is None else np.maximum(digits, self._digits_wanted)
        self._digits_wanted = most
        done = float((1 - digits / np.maximum(most, 1e-9)).sum())
        self._fraction = max(self._fraction, (self._solved + done) / self._problems)
        solved = self._solved + int((~running).sum())
        steps = self._steps + int(monitor.steps.sum())
        self._send(solved, steps, float(monitor.violation[running].max()))

    def on_batch(self, solution: Solution) -> None:
        if self._watcher is None:
            return
        self._solved += len(solution.steps)
        self._steps += int(solution.steps.sum())
        self._fraction = max(self._fraction, self._solved / self._problems)
        self._digits_wanted = None
        self._send(self._solved, self._steps, float(solution.table[:, VIOLATION].max()))

    def on_return(self, steps: Integers) -> None:
        """Take back a batch that was cut short after these steps, and now goes on."""
        self._solved -= len(steps)
        self._steps -= int(steps.sum())

    def _send(self, solved: int, steps: int, violation: float) -> None:
        if self._watcher is not None:
            self._watcher(Progress(self._fraction, solved, self._problems, steps, violation))
