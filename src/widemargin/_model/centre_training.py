"""Solving all the problems of a fit over centres, and gathering their solutions into a model."""

from functools import partial
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import matrix_on
from widemargin._model.centres import CentreExpansion
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._solver.centres.basis import Centres
from widemargin._solver.centres.calibration import calibrate
from widemargin._solver.centres.gap import true_certificate
from widemargin._solver.centres.problem import Problem
from widemargin._solver.centres.solver import CentreSolver
from widemargin._solver.certificate import (
    APPROXIMATE,
    CONVEX,
    GAP_ERROR,
    MAX_TIME,
    OPTIMAL,
    STATUS,
    VIOLATION,
    qualify,
)
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.formulations import Formulation
from widemargin._solver.settings import Settings
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, all_finite
from widemargin._support.deadline import Deadline
from widemargin._support.progress import Progress, Watcher


def train_over_centres(
    X: Any,
    training: TrainingSet,
    centres: Centres,
    formulation: Formulation,
    settings: Settings,
    *,
    random: np.random.Generator,
    watcher: Watcher | None,
    deadline: Deadline,
    earlier: KernelExpansion | None,
    folds: FoldAssignment | None,
) -> FittedModel:
    """`earlier` is a model of the same classes to start from. With `folds`, fit sigmoids too."""
    count, sign, threads = training.problem_count, training.first_class_sign, settings.threads
    solver = CentreSolver(X, np.sort(training.rows.astype(np.int32)), centres, settings)
    points = np.zeros((count, len(centres.root) + 1))
    if earlier is not None:
        points[:] = sign * _projected(earlier, centres, threads)
    steps, table = np.zeros(count, np.int64), np.empty((count, GAP_ERROR + 1))
    sigmoids = np.empty((2, 0 if folds is None else count))

    def report(solved: int, share: float, own_steps: int, gap: float) -> None:
        if watcher is not None:
            total = int(steps.sum()) + own_steps
            watcher(Progress((solved + share) / count, solved, count, total, gap, is_gap=True))

    problems = (Problem.of(formulation, batch.samples) for batch in training.batches(1))
    for number, (problem, point) in enumerate(zip(problems, points, strict=True)):
        # Most pairs leave some of their time, so a hard one may take more than its share.
        own_time = deadline.share(min(2 / (count - number), 1))
        point[-1] -= problem.offset
        solution = solver.solve(
            problem,
            settings.tol,
            own_time if folds is None else own_time.share(0.5),
            partial(report, number),
            None if earlier is None else point.copy(),
        )
        point[:] = np.append(solution.weights, solution.intercept + problem.offset)
        steps[number], line = solution.steps, table[number]
        line[:] = true_certificate(X, centres, problem, solution, settings.tol, random, threads)
        if folds is not None:
            sigmoids[:, number], is_late = calibrate(solver, problem, solution, folds, own_time)
            if is_late and line[STATUS] in (OPTIMAL, APPROXIMATE):
                line[STATUS] = MAX_TIME
        report(number + 1, 0, 0, line[VIOLATION])

    expansion = _expansion(centres, sign * points, len(training.class_sizes))
    qualify_over_centres(table, centres.kernel, X, training)
    shape = batches.shape_of(X)
    return FittedModel(expansion, formulation, settings.tol, shape, steps, table, sigmoids)


def qualify_over_centres(table: Floats, kernel: BuiltIn, X: Any, training: TrainingSet) -> None:
    """Under an indefinite kernel the gap proves nothing, but the fit has not stalled."""
    statuses = table[:, STATUS].copy()
    qualify(table, kernel, training.rows, np.empty(0, np.intp), partial(matrix_on, kernel, X))
    is_unproven = (statuses == OPTIMAL) & (table[:, CONVEX] == 0)
    table[:, STATUS] = np.where(is_unproven, APPROXIMATE, statuses)


def _projected(earlier: KernelExpansion, centres: Centres, threads: int) -> Floats:
    """Return the weights and intercept of each output that agree with a model at the centres."""
    sums = earlier.values(centres.vectors, threads) - earlier.intercepts[:, None]
    return np.column_stack([sums @ centres.whitening.T, earlier.intercepts])


def _expansion(centres: Centres, points: Floats, classes: int) -> CentreExpansion:
    coefficients, intercepts = points[:, :-1] @ centres.whitening, points[:, -1].copy()
    if not (all_finite(coefficients) and all_finite(intercepts)):
        raise ValueError("the model overflowed float64: scale the features and targets, or lower C")
    sizes = np.bincount(centres.labels, minlength=classes).astype(np.int32)
    support = centres.rows.astype(np.int32)
    parts = support, centres.vectors, sizes, coefficients, intercepts
    return CentreExpansion(centres.kernel, *parts, sums_to_zero=False)
