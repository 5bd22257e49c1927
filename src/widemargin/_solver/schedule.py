"""Working through the batches of one fit, sharing its time among them and reporting progress."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from widemargin._solver.calibration import Calibrator
from widemargin._solver.certificate import COLUMNS, MAX_TIME, OPTIMAL, STALLED, STATUS, VIOLATION
from widemargin._solver.formulations import Formulation
from widemargin._solver.loop import RUNNING, ConvergenceMonitor
from widemargin._solver.separability import Prover
from widemargin._solver.solve import Solution, Solver
from widemargin._solver.training import Batch, TrainingSet
from widemargin._solver.warm import pose_from
from widemargin._support.arrays import Floats, Integers, all_finite
from widemargin._support.deadline import Deadline
from widemargin._support.progress import Progress, Watcher

# Of a batch's time, what its own problems may take when their folds are still to come.
_SHARE_BEFORE_FOLDS = 0.5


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


@dataclass(frozen=True)
class Support:
    """The entries of a batch whose coefficients are not zero."""

    entries: Integers
    slots: Integers
    rows: Integers
    coefficients: Floats


class Start(Protocol):
    """An earlier model, whose coefficients a solve begins near."""

    formulation: Formulation

    def coefficients(self, batch: Batch) -> Floats: ...


class Schedule:
    """Solves every batch, and holds what was found. The arrays have a line for each problem."""

    def __init__(
        self,
        training: TrainingSet,
        solver: Solver,
        meter: Meter,
        *,
        prover: Prover | None,
        warm: Start | None,
        calibrator: Calibrator | None,
    ) -> None:
        self._training, self._solver, self._meter = training, solver, meter
        self._prover, self._warm, self._calibrator = prover, warm, calibrator
        count = training.problem_count
        self.supports: dict[int, Support] = {}  # by each batch's first problem
        self.intercepts, self.steps = np.empty(count), np.zeros(count, np.int64)
        self.table = np.empty((count, len(COLUMNS)))
        self.sigmoids = np.empty((2, count if calibrator else 0))

    def run(self, most_entries: int, deadline: Deadline) -> None:
        """Give each batch time in proportion to its rows, and what is left to those cut short."""
        waiting = len(self._training.rows) * max(len(self._training.class_sizes) - 1, 1)
        unfinished: set[int] | None = None
        while True:
            offered, cut = waiting, {}
            for batch in self._training.batches(most_entries):
                key, entries = batch.problems.start, len(batch.slots)
                if unfinished is not None and (key not in unfinished or deadline.has_passed()):
                    continue
                self._visit(batch, deadline.share(entries / waiting))
                waiting -= entries
                if MAX_TIME in self.table[batch.problems, STATUS].tolist():
                    cut[key] = entries
            unfinished, waiting = set(cut), sum(cut.values())
            # Only a batch that has finished can have left time for the others.
            if not cut or waiting == offered or deadline.has_passed():
                return

    def _visit(self, batch: Batch, deadline: Deadline) -> None:
        own_time = deadline.share(_SHARE_BEFORE_FOLDS) if self._calibrator else deadline
        solution = self._solve(batch, own_time)
        if self._prover:
            for stalled in np.flatnonzero(solution.table[:, STATUS] == STALLED).tolist():
                self._prover.refuse_if_ray(batch.samples, stalled, solution.coefficients)
        used = (solution.coefficients != 0).nonzero()[0]
        coefficients = solution.coefficients[used]
        if not (all_finite(coefficients) and all_finite(solution.intercepts)):
            raise ValueError(
                "the coefficients overflowed float64: scale the features and targets, or lower C"
            )
        if self._calibrator:
            calibration = self._calibrator.calibrate(batch.samples, solution, deadline)
            self.sigmoids[:, batch.problems] = calibration.sigmoids
            status = solution.table[:, STATUS]
            status[calibration.is_hurried & (status == OPTIMAL)] = MAX_TIME
        self._meter.on_batch(solution)
        self.supports[batch.problems.start] = Support(
            used, batch.slots[used], batch.samples.rows[used], coefficients
        )
        self.intercepts[batch.problems] = solution.intercepts
        self.steps[batch.problems] = solution.steps
        self.table[batch.problems] = solution.table

    def _solve(self, batch: Batch, deadline: Deadline) -> Solution:
        samples, formulation = batch.samples, self._solver.formulation
        steps, problems = self.steps[batch.problems], None
        if support := self.supports.get(batch.problems.start):
            self._meter.on_return(steps)
            coefficients = np.zeros(len(samples.rows))
            coefficients[support.entries] = support.coefficients
            problems = pose_from(formulation, samples, coefficients, formulation)
        elif self._warm:
            coefficients = self._warm.coefficients(batch)
            problems = pose_from(formulation, samples, coefficients, self._warm.formulation)
        return self._solver.solve(
            samples, warm=problems, steps=steps, deadline=deadline, report=self._meter.on_round
        )
