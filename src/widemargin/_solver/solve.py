"""From samples and a formulation to coefficients, intercepts and their certificate."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from widemargin._engines.base import Engine
from widemargin._engines.optimality import Balance
from widemargin._engines.problem import Point, Problems, Samples
from widemargin._solver.certificate import MAX_ITER, MAX_TIME, OPTIMAL, STALLED, STATUS, tabulate
from widemargin._solver.coarse import coarsely_started
from widemargin._solver.early_offsets import early_offsets
from widemargin._solver.formulations import Formulation
from widemargin._solver.loop import RUNNING, ConvergenceMonitor, descend
from widemargin._solver.warm import group_sums
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import NEVER, Deadline

# Relative to the size of β: more than rounding can take from a sum on the way from a cold start.
_DRIFT = 1e-10
# A model that can meet this is worth finishing, even if a smaller `tol` is out of reach.
_USUAL_TOL = 1e-3
_COARSE_SHARE = 0.2  # of the time


@dataclass(frozen=True)
class Solution:
    coefficients: Floats  # one for each entry of the samples
    intercepts: Floats
    steps: Integers
    table: Floats  # see certificate.tabulate
    problems: Problems
    point: Point
    offsets: Floats


def _unwatched(monitor: ConvergenceMonitor) -> None:
    """Report to no one."""


@dataclass(frozen=True)
class Solver:
    engine: Engine
    formulation: Formulation
    tol: float
    max_iter: int
    shrinking: bool
    starts_coarsely: bool = False  # see coarse.py

    def solve(
        self,
        samples: Samples,
        *,
        warm: Problems | None = None,
        steps: Integers | int = 0,
        deadline: Deadline = NEVER,
        report: Callable[[ConvergenceMonitor], None] = _unwatched,
    ) -> Solution:
        """Solve a batch, on which `steps` have been spent before.

        `warm` is the same problems with another feasible start. A start far larger than the
        solution leaves its rounding behind. If that shows, they are solved again from cold.
        """
        if warm is not None:
            solution = self._solve(samples, warm, steps, deadline, report)
            stalled = (solution.table[:, STATUS] == STALLED).any()
            if not (stalled or self._has_drifted(samples, solution)):
                return solution
        cold = self.formulation.pose(samples)
        # Its steps are not counted, so a limit on steps rules it out.
        if self.starts_coarsely and self.max_iter < 0 and self.formulation.variables_per_row == 1:
            cold = coarsely_started(self.engine, cold, deadline.share(_COARSE_SHARE))
        return self._solve(samples, cold, steps, deadline, report)

    def reach(self, problems: Problems, tol: Floats, deadline: Deadline) -> tuple[Point, Integers]:
        """Return where problems end up, and their statuses. `tol` is in the units of the gains."""
        descent, monitor = (
            self.engine.start(problems, tol),
            ConvergenceMonitor(tol, self.max_iter, deadline),
        )
        descend(descent, monitor, shrinking=self.shrinking, report=_unwatched)
        return descent.point(), monitor.status

    def _has_drifted(self, samples: Samples, solution: Solution) -> bool:
        cold, beta = self.formulation.pose(samples), solution.point.beta
        drift = np.abs(group_sums(replace(cold, start=beta - cold.start)))
        return not (drift <= _DRIFT * cold.total(np.abs(beta))).all()

    def _solve(
        self,
        samples: Samples,
        problems: Problems,
        steps: Integers | int,
        deadline: Deadline,
        report: Callable[[ConvergenceMonitor], None],
    ) -> Solution:
        engine, formulation = self.engine, self.formulation
        scaled_tol = formulation.tolerance(samples, self.tol)
        descent = engine.start(problems, scaled_tol)
        monitor = ConvergenceMonitor(scaled_tol, self.max_iter, deadline)
        monitor.steps += steps
        while True:
            descend(descent, monitor, shrinking=self.shrinking, report=report)
            point = descent.point()
            balance = Balance.at(problems, point)
            if not (formulation.has_margin and self._tighten(monitor, balance, scaled_tol)):
                break

        offsets = formulation.settle(balance, monitor.rounding, scaled_tol)
        if np.count_nonzero(monitor.status != OPTIMAL):
            stopped = (monitor.status == MAX_ITER) | (monitor.status == MAX_TIME)
            offsets = early_offsets(problems, point, offsets, stopped)
        coefficients = formulation.merge(point.beta)
        intercepts = (offsets[0] + offsets[-1]) / 2
        if formulation.has_margin:
            # Where none has opened, the status says so, and any positive divisor keeps the signs.
            margin = formulation.margin(offsets)
            divisor = np.where(margin > 1e-100, margin, 1)
            coefficients, intercepts = coefficients / samples.spread(divisor), intercepts / divisor
        if engine.shifts_intercepts:
            used = coefficients.nonzero()[0]
            shifts = np.zeros_like(coefficients)
            shifts[used] = coefficients[used] * engine.intercept_shifts(samples.rows[used])
            intercepts -= samples.total(shifts)
        return Solution(
            coefficients,
            intercepts,
            steps=monitor.steps,
            table=tabulate(problems, point, offsets, balance.violation(offsets), monitor.status),
            problems=problems,
            point=point,
            offsets=offsets,
        )

    def _tighten(self, monitor: ConvergenceMonitor, balance: Balance, scaled_tol: Floats) -> bool:
        """Reopen the problems whose margin asks for a smaller tolerance, and say if there are any.

        Dividing by a narrow margin magnifies the violation, and only now is the margin known.
        """
        margin = self.formulation.margin(balance.offsets)
        needed = scaled_tol * np.minimum(margin, 1)
        unproven = (monitor.status == OPTIMAL) & ~monitor.proves(needed)
        # Where even a margin well beyond this one would drown in rounding, SMO only creeps.
        widest = np.abs(margin) + 10 * np.maximum(monitor.violation, 0)
        is_drowned = monitor.can_never_prove(max(self.tol, _USUAL_TOL) * widest)
        hopeless = unproven & (is_drowned | (monitor.tol <= 1e-30 * scaled_tol))
        monitor.status[hopeless] = STALLED
        again = unproven & ~hopeless
        monitor.status[again] = RUNNING
        monitor.tol[again] = np.clip(0.8 * needed, 0.01 * monitor.tol, 0.8 * monitor.tol)[again]
        return bool(again.any())
