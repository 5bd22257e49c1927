"""The way into the solvers over centres."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin._solver.centres.basis import Centres
from widemargin._solver.centres.newton import Newton, Report
from widemargin._solver.centres.problem import Problem
from widemargin._solver.centres.shares import Shares
from widemargin._solver.certificate import OPTIMAL
from widemargin._solver.linear import l2
from widemargin._solver.linear.problem import Limits, LinearSolution
from widemargin._solver.settings import Settings
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import Deadline

# The linear solver keeps a float32 copy of the features, and a pair of classes has its own.
_BYTES_A_FEATURE = 20


class CentreSolver:
    """Solves problems on some of `rows`, which are in rising order."""

    def __init__(self, X: Any, rows: Integers, centres: Centres, settings: Settings) -> None:
        self.X, self._rows, self.centres, self.settings = X, rows, centres, settings
        is_kept = self._has_room_for(rows)
        self._kept = centres.features(X, rows, settings.threads) if is_kept else None

    def solve(
        self,
        problem: Problem,
        tol: float,
        deadline: Deadline,
        report: Report = lambda *_: None,
        start: Floats | None = None,
    ) -> LinearSolution:
        """The intercepts of the solution and of `start` are for the problem's own targets."""
        settings = self.settings
        max_iter = settings.max_iter if settings.max_iter >= 0 else 2**62
        if not self._has_room_for(problem.rows):
            limits = Limits(tol, max_iter, deadline, settings.threads, settings.shrinking)
            shares = Shares.of(self.X, settings.threads)
            return Newton(shares, self.centres, problem, limits, report).solve(start)
        loss, capped = problem.losses(np.zeros(len(problem)))
        limits = Limits(tol * capped / loss if loss else tol, max_iter, deadline, settings.threads)
        (solution,) = l2.solve(self._features(problem.rows), [problem.as_loss()], np.inf, limits)
        if solution.gap <= tol * solution.primal:
            return replace(solution, status=OPTIMAL)
        return solution

    def _has_room_for(self, rows: Integers) -> bool:
        return _BYTES_A_FEATURE * len(rows) * len(self.centres.root) <= self.settings.cache_bytes

    def _features(self, rows: Integers) -> Floats:
        if self._kept is None:
            return self.centres.features(self.X, rows, self.settings.threads)
        is_whole = len(rows) == len(self._rows)
        return self._kept if is_whole else self._kept[self._rows.searchsorted(rows)]
