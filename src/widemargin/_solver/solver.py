"""The one way into the kernel solver: from rows, a kernel and settings to solutions."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._data.cluster.rows import ShardedRows
from widemargin._engines.base import Engine
from widemargin._engines.cpu import CpuEngine
from widemargin._engines.devices import CPU
from widemargin._engines.problem import Balance, Point, Problems, Samples
from widemargin._kernels.base import MAYBE_INDEFINITE, BuiltIn
from widemargin._kernels.features import Explicit, Linear
from widemargin._solver.certificate import MAX_ITER, MAX_TIME, OPTIMAL, STALLED
from widemargin._solver.formulations import Formulation
from widemargin._solver.linear.engine import FeatureSpaceEngine
from widemargin._solver.loop import RUNNING, ConvergenceMonitor, Report, descend, unwatched
from widemargin._solver.path import Boxed, Path
from widemargin._solver.settings import Settings
from widemargin._solver.solution import Solution, early_offsets
from widemargin._solver.starts import coarsely_started, group_sums, pose_from
from widemargin._solver.training import Batch, Support, TrainingSet
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.deadline import NEVER, Deadline
from widemargin._support.workers import Checkpoint

# Relative to the size of β: more than rounding can take from a sum on the way from a cold start.
_DRIFT = 1e-10
# A model that can meet this is worth finishing, even if a smaller `tol` is out of reach.
_USUAL_TOL = 1e-3
_COARSE_SHARE = 0.2  # of the time
# Problems of up to so many variables keep their kernel matrix along a whole path.
_MOST_KEPT_VARIABLES = 700
_CELLS_WORTH_EXPANDING = 2**16
_NO_CLASSES = np.empty(0, np.intp)


@dataclass(frozen=True)
class Solver:
    """Solves batches of problems on one data set under one kernel. `for_data` makes one."""

    engine: Engine
    kernel: BuiltIn
    settings: Settings
    batch_entries: int  # how many rows a batch should have in all
    origin: Rows | None = None  # of the rows that the engine was given, if it has moved

    @classmethod
    def for_data(
        cls,
        X: Any,
        rows: Integers,
        kernel: BuiltIn,
        settings: Settings,
        *,
        class_sizes: Integers = _NO_CLASSES,
        sums_to_zero: bool = True,
        deadline: Deadline = NEVER,
    ) -> "Solver":
        """Choose the engine, the layout and the shortcuts for problems on some of `rows`.

        With `class_sizes`, the rows come class by class and each problem takes whole classes.
        Only then are kernel entries kept. What is kept depends on the whole batch, so the folds of
        a search, which are batched by the number of threads, must do without.
        """
        X, origin = _centred(X, rows, kernel) if sums_to_zero else (X, None)
        engine = _engine(X, rows, kernel, settings, sums_to_zero, deadline)
        entries = settings.batch_entries() if engine.likes_batches else 1
        if isinstance(engine, CpuEngine):
            entries = engine.take_shortcuts(rows, class_sizes, entries, deadline.seconds_left())
        return cls(engine, kernel, settings, entries, origin)

    def solve(
        self,
        formulation: Formulation,
        samples: Samples,
        *,
        warm: Problems | None = None,
        steps: Integers | int = 0,
        deadline: Deadline = NEVER,
        report: Report = unwatched,
    ) -> Solution:
        """Solve a batch for a model and its certificate. `steps` have been spent on it before.

        `warm` is the same problems with another feasible start. A start far larger than the
        solution leaves its rounding behind. If that shows, they are solved again from cold.
        """
        tol = formulation.tolerance(samples, self.settings.tol)
        if warm is not None:
            solution = self._certified(formulation, warm, tol, steps, deadline, report)
            if not ((solution.status == STALLED).any() or _has_drifted(samples, solution)):
                return solution
        cold = formulation.pose(samples)
        # A coarse start's steps are not counted, so a limit on steps rules it out.
        is_unlimited = isinstance(self.engine, CpuEngine) and self.settings.max_iter < 0
        if is_unlimited and formulation.variables_per_row == 1:
            cold = coarsely_started(self.engine, cold, deadline.share(_COARSE_SHARE))
        return self._certified(formulation, cold, tol, steps, deadline, report)

    def cross_validate(
        self,
        formulation: Formulation,
        folds: Problems,
        tol: Floats,
        deadline: Deadline = NEVER,
        report: Report = unwatched,
    ) -> Solution:
        """Solve folds for the `values` of their held-out rows. See `held_out.py`.

        `tol` is in the units of the gradient, and is not tightened for a narrow margin.
        """
        monitor = ConvergenceMonitor(tol, self.settings.max_iter, deadline)
        point = next(self._optima(folds, tol, monitor, report))
        offsets = Balance.at(folds, point).offsets
        return Solution(formulation, folds, point, offsets, tol, monitor.status, monitor.steps)

    def path(
        self,
        formulations: Sequence[Boxed],
        samples: Samples,
        *,
        most_rows: int,
        least_tol: float = 0,
        earlier: Solution | None = None,
        same_kernel: bool = False,
        deadline: Deadline = NEVER,
        checkpoint: Checkpoint = lambda: None,
    ) -> Iterator[Solution]:
        """Solve folds under formulations that differ only in C, which rises.

        `earlier` is a solution of the same samples, and may differ in anything else. `most_rows`
        is of any problem in the search, so that how they are batched cannot change a result.
        """
        engine, settings = self.engine, self.settings
        tol = np.maximum(formulations[0].tolerance(samples, settings.tol), least_tol)
        solve = partial(self.cross_validate, deadline=deadline, report=lambda _: checkpoint())
        is_small = most_rows * formulations[0].variables_per_row <= _MOST_KEPT_VARIABLES

        def walk(some: Sequence[Boxed], start: Solution | None) -> Iterator[Solution]:
            path = Path(some, samples, tol, solve)
            if is_small and isinstance(engine, CpuEngine) and engine.likes_batches:
                return path.on_kept_matrices(engine, start, settings.max_iter, checkpoint)
            return path.in_turn(start, same_kernel)

        if self._must_start_cold:
            return (next(walk([each], None)) for each in formulations)
        # A search that steers by rough solutions may never ask for the later, costly values of C.
        if settings.device != CPU and engine.likes_batches and not least_tol:
            return Path(formulations, samples, tol, solve).all_at_once(self.batch_entries)
        return walk(formulations, earlier)

    def pose_folds(
        self, formulation: Formulation, samples: Samples, near: Solution | None
    ) -> Problems:
        """Pose folds for `cross_validate`, near their solution under another kernel."""
        if near is None or self._must_start_cold:
            return replace(formulation.pose(samples), is_rough=True)
        problems = pose_from(formulation, samples, near.coefficients, near.formulation)
        return replace(problems, is_rough=True)

    def votes(
        self, training: TrainingSet, beta: Floats, offsets: Floats, held_out: Integers
    ) -> Integers:
        """Return the class that all of a fold's pairs give each held-out row.

        It is -1 where only a prediction can tell.
        """
        if not isinstance(self.engine, CpuEngine):
            return np.full(len(held_out), -1)
        pairs = training.rows, training.class_sizes, beta, offsets
        return self.engine.votes(*pairs, held_out, self.settings.tol)

    def support(self, solution: Solution, batch: Batch, first: int = 0) -> Support:
        """Return what a model keeps of a batch, whose problems begin at the solution's `first`."""
        samples = batch.samples
        start = solution.problems.starts[first] // solution.formulation.variables_per_row
        coefficients = solution.coefficients[start : start + len(samples.rows)]
        intercepts = solution.intercepts[first : first + len(samples)]
        used = (coefficients != 0).nonzero()[0]
        rows, kept = samples.rows[used], coefficients[used]
        if self.engine.shifts_intercepts:
            shifts = np.zeros_like(coefficients)
            shifts[used] = kept * self.engine.intercept_shifts(rows)
            intercepts = intercepts - samples.total(shifts)
        return Support(used, batch.slots[used], rows, kept, intercepts)

    @property
    def _must_start_cold(self) -> bool:
        """An indefinite kernel has many local optima, and the final fit will start from zero."""
        return self.kernel._definiteness() == MAYBE_INDEFINITE

    def _optima(
        self, problems: Problems, tol: Floats, monitor: ConvergenceMonitor, report: Report
    ) -> Iterator[Point]:
        """Yield the point at which no problem is running, and again if some are then reopened."""
        engine = self.engine
        point = isinstance(engine, CpuEngine) and engine.solve_small(problems, monitor.native)
        if point:
            if not monitor.running().size:
                yield point
            monitor.clock.end_round()
            problems = replace(problems, start=point.beta, known=None)
        descent = engine.start(problems, tol)
        while True:
            descend(descent, monitor, shrinking=self.settings.shrinking, report=report)
            yield descent.point()

    def _certified(
        self,
        formulation: Formulation,
        problems: Problems,
        tol: Floats,
        steps: Integers | int,
        deadline: Deadline,
        report: Report,
    ) -> Solution:
        monitor = ConvergenceMonitor(tol, self.settings.max_iter, deadline)
        monitor.steps += steps
        for point in self._optima(problems, tol, monitor, report):
            balance = Balance.at(problems, point)
            if not formulation.has_margin:
                break
            if not self._tighten(monitor, formulation.margin(balance.offsets), tol):
                break

        offsets = formulation.settle(balance, monitor.rounding, tol)
        if np.count_nonzero(monitor.status != OPTIMAL):
            stopped = (monitor.status == MAX_ITER) | (monitor.status == MAX_TIME)
            offsets = early_offsets(problems, point, offsets, stopped)
        return Solution(formulation, problems, point, offsets, tol, monitor.status, monitor.steps)

    def _tighten(self, monitor: ConvergenceMonitor, margin: Floats, tol: Floats) -> bool:
        """Reopen the problems whose margin asks for a smaller tolerance, and say if there are any.

        Dividing by a narrow margin magnifies the violation, and only now is the margin known.
        """
        needed = tol * np.minimum(margin, 1)
        unproven = (monitor.status == OPTIMAL) & ~monitor.proves(needed)
        # Where even a margin well beyond this one would drown in rounding, SMO only creeps.
        widest = np.abs(margin) + 10 * np.maximum(monitor.violation, 0)
        is_drowned = monitor.can_never_prove(max(self.settings.tol, _USUAL_TOL) * widest)
        hopeless = unproven & (is_drowned | (monitor.tol <= 1e-30 * tol))
        monitor.status[hopeless] = STALLED
        again = unproven & ~hopeless
        monitor.status[again] = RUNNING
        monitor.tol[again] = np.clip(0.8 * needed, 0.01 * monitor.tol, 0.8 * monitor.tol)[again]
        return bool(again.any())


def _has_drifted(samples: Samples, solution: Solution) -> bool:
    cold, beta = solution.formulation.pose(samples), solution.point.beta
    drift = np.abs(group_sums(replace(cold, start=beta - cold.start)))
    return not (drift <= _DRIFT * cold.total(np.abs(beta))).all()


def _engine(
    X: Any,
    rows: Integers,
    kernel: BuiltIn,
    settings: Settings,
    sums_to_zero: bool,
    deadline: Deadline,
) -> Engine:
    options: dict[str, Any] = {"sums_to_zero": sums_to_zero, "tol": settings.tol}
    if settings.device != CPU:
        from widemargin._engines.gpu.engine import GpuEngine

        return GpuEngine(X, rows, kernel, **options)
    # A quarter of the memory is for the batch's own arrays.
    options["cache_bytes"] = settings.cache_bytes - settings.cache_bytes // 4
    options["threads"] = settings.threads
    if isinstance(X, ShardedRows):
        from widemargin._engines.dask.engine import DaskEngine  # which loads much of SciPy

        return DaskEngine(X, rows, kernel, deadline=deadline, **options)
    if isinstance(kernel, Explicit):
        return FeatureSpaceEngine(X, rows, kernel, deadline=deadline, **options)
    return CpuEngine(X, rows, kernel, **options)


def _centred(X: Any, rows: Integers, kernel: BuiltIn) -> tuple[Any, Rows | None]:
    """Return the rows for the engine, and their origin if it has moved.

    Under a linear kernel with a free intercept, engines centre dense rows but not sparse ones.
    """
    if not (isinstance(kernel, Linear) and sparse.issparse(X)):
        return X, None
    if math.prod(X.shape) <= _CELLS_WORTH_EXPANDING:
        return X.toarray(), None
    origin = batches.far_centre(X[rows[:: len(rows) // 16 + 1]])
    return batches.shifted(X, origin), origin if origin.nnz else None
