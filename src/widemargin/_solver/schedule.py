"""Working through the batches of one fit, sharing its time among them and reporting progress."""

from typing import Protocol

import numpy as np

from widemargin._solver.calibration import Calibrator
from widemargin._solver.certificate import COLUMNS, MAX_TIME, OPTIMAL, STALLED, STATUS, VIOLATION
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.formulations import Formulation
from widemargin._solver.loop import RUNNING, ConvergenceMonitor
from widemargin._solver.separability import Prover
from widemargin._solver.solution import Solution
from widemargin._solver.solver import Solver
from widemargin._solver.starts import pose_from
from widemargin._solver.training import Batch, Support, TrainingSet
from widemargin._support.arrays import Floats, Integers, all_finite
from widemargin._support.deadline import Deadline
from widemargin._support.progress import Progress, Watcher

# Of a batch's time, what its own problems may take when their folds are still to come.
_SHARE_BEFORE_FOLDS = 0.5


class ProgressMeter:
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


class Start(Protocol):
    """An earlier model, whose coefficients a solve begins near."""

    formulation: Formulation

    def coefficients(self, batch: Batch) -> Floats: ...


class Schedule:
    """Solves every batch, and holds what was found. The arrays have a line for each problem."""

    def __init__(
        self,
        training: TrainingSet,
        formulation: Formulation,
        solver: Solver,
        *,
        watcher: Watcher | None,
        prover: Prover | None,
        warm: Start | None,
        folds: FoldAssignment | None,
    ) -> None:
        count, classes = training.problem_count, len(training.class_sizes)
        self._training, self._formulation, self._solver = training, formulation, solver
        self._meter, self._prover, self._warm = ProgressMeter(watcher, count), prover, warm
        self._calibrator = None if folds is None else Calibrator(solver, folds, classes)
        self.supports: dict[int, Support] = {}  # by each batch's first problem
        self.steps = np.zeros(count, np.int64)
        self.table = np.empty((count, len(COLUMNS)))
        self.sigmoids = np.empty((2, 0 if folds is None else count))

    def run(self, deadline: Deadline) -> None:
        """Give each batch time in proportion to its rows, and what is left to those cut short."""
        waiting = len(self._training.rows) * max(len(self._training.class_sizes) - 1, 1)
        unfinished: set[int] | None = None
        while True:
            offered, cut = waiting, {}
            for batch in self._training.batches(self._solver.batch_entries):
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
            for stalled in np.flatnonzero(solution.status == STALLED).tolist():
                self._prover.refuse_if_ray(batch.samples, stalled, solution.coefficients)
        support = self._solver.support(solution, batch)
        if not (all_finite(support.coefficients) and all_finite(support.intercepts)):
            raise ValueError(
                "the coefficients overflowed float64: scale the features and targets, or lower C"
            )
        if self._calibrator:
            calibration = self._calibrator.calibrate(batch.samples, solution, deadline)
            self.sigmoids[:, batch.problems] = calibration.sigmoids
            status = solution.table[:, STATUS]
            status[calibration.timed_out & (status == OPTIMAL)] = MAX_TIME
        self._meter.on_batch(solution)
        self.supports[batch.problems.start] = support
        self.steps[batch.problems] = solution.steps
        self.table[batch.problems] = solution.table

    def _solve(self, batch: Batch, deadline: Deadline) -> Solution:
        samples, formulation = batch.samples, self._formulation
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
            formulation,
            samples,
            warm=problems,
            steps=steps,
            deadline=deadline,
            report=self._meter.on_round,
        )
