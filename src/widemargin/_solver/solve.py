"""From samples and a formulation to coefficients, intercepts and their certificate."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from widemargin._engines.base import Engine
from widemargin._engines.optimality import Balance
from widemargin._engines.problem import Point, Problems, Samples
from widemargin._solver.certificate import MAX_ITER, MAX_TIME, OPTIMAL, STALLED, STATUS, tabulate
from widemargin._solver.coarse import coarsely_started
from widemargin._solver.early_levels import early_levels
from widemargin._solver.formulations import Formulation
from widemargin._solver.ledger import RUNNING, Ledger
from widemargin._solver.loop import descend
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
    levels: Floats


def _unwatched(ledger: Ledger) -> None:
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
        report: Callable[[Ledger], None] = _unwatched,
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
        descent, ledger = self.engine.start(problems, tol), Ledger(tol, self.max_iter, deadline)
        descend(descent, ledger, shrinking=self.shrinking, report=_unwatched)
        return descent.point(), ledger.status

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
        report: Callable[[Ledger], None],
    ) -> Solution:
        engine, formulation = self.engine, self.formulation
        scaled_tol = formulation.tolerance(samples, self.tol)
        descent = engine.start(problems, scaled_tol)
        ledger = Ledger(scaled_tol, self.max_iter, deadline)
        ledger.steps += steps
        while True:
            descend(descent, ledger, shrinking=self.shrinking, report=report)
            point = descent.point()
            balance = Balance.at(problems, point)
            if not (formulation.has_margin and self._tighten(ledger, balance, scaled_tol)):
                break

        levels = formulation.settle(balance, ledger.rounding, scaled_tol)
        if np.count_nonzero(ledger.status != OPTIMAL):
            stopped = (ledger.status == MAX_ITER) | (ledger.status == MAX_TIME)
            levels = early_levels(problems, point, levels, stopped)
        coefficients = formulation.merge(point.beta)
        intercepts = (levels[0] + levels[-1]) / 2
        if formulation.has_margin:
            # Where none has opened, the status says so, and any positive divisor keeps the signs.
            margin = formulation.margin(levels)
            divisor = np.where(margin > 1e-100, margin, 1)
            coefficients, intercepts = coefficients / samples.spread(divisor), intercepts / divisor
        if engine.shifts_intercepts:
            used = coefficients.nonzero()[0]
            offsets = np.zeros_like(coefficients)
            offsets[used] = coefficients[used] * engine.intercept_offsets(samples.rows[used])
            intercepts -= samples.total(offsets)
        return Solution(
            coefficients,
            intercepts,
            steps=ledger.steps,
            table=tabulate(problems, point, levels, balance.violation(levels), ledger.status),
            problems=problems,
            point=point,
            levels=levels,
        )

    def _tighten(self, ledger: Ledger, balance: Balance, scaled_tol: Floats) -> bool:
        """Reopen the problems whose margin asks for a smaller tolerance, and say if there are any.

        Dividing by a narrow margin magnifies the violation, and only now is the margin known.
        """
        margin = self.formulation.margin(balance.levels)
        needed = scaled_tol * np.minimum(margin, 1)
        unproven = (ledger.status == OPTIMAL) & ~ledger.proves(needed)
        # Where even a margin well beyond this one would drown in rounding, SMO only creeps.
        widest = np.abs(margin) + 10 * np.maximum(ledger.violation, 0)
        is_drowned = ledger.can_never_prove(max(self.tol, _USUAL_TOL) * widest)
        hopeless = unproven & (is_drowned | (ledger.tol <= 1e-30 * scaled_tol))
        ledger.status[hopeless] = STALLED
        again = unproven & ~hopeless
        ledger.status[again] = RUNNING
        ledger.tol[again] = np.clip(0.8 * needed, 0.01 * ledger.tol, 0.8 * ledger.tol)[again]
        return bool(again.any())
