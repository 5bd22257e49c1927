"""Working through the batches of one fit, and sharing its time among them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from widemargin._solver.calibration import Calibrator
from widemargin._solver.certificate import COLUMNS, MAX_TIME, OPTIMAL, STALLED, STATUS
from widemargin._solver.formulations import Formulation
from widemargin._solver.meter import Meter
from widemargin._solver.separability import Prover
from widemargin._solver.solve import Solution, Solver
from widemargin._solver.training import Batch, TrainingSet
from widemargin._solver.warm import pose_from
from widemargin._support.arrays import Floats, Integers, all_finite
from widemargin._support.deadline import Deadline

# Of a batch's time, what its own problems may take when their folds are still to come.
_SHARE_BEFORE_FOLDS = 0.5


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
