"""Platt's sigmoid for a pair of classes over centres, fitted to scores that folds held out."""

import numpy as np

from widemargin import _native
from widemargin._data.batches import spread_out
from widemargin._solver.centres.problem import Problem
from widemargin._solver.centres.solver import CentreSolver
from widemargin._solver.certificate import MAX_TIME
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.linear.problem import LinearSolution
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import Deadline

_FOLDS = 5
# Two parameters need no more scores than this from each class, nor a smaller gap in the folds.
_ENOUGH_ROWS, _FOLD_TOL = 20_000, 3e-3


def calibrate(
    solver: CentreSolver,
    problem: Problem,
    whole: LinearSolution,
    assignment: FoldAssignment,
    deadline: Deadline,
) -> tuple[Floats, bool]:
    """Return LIBSVM's A and B, and whether a fold ran out of time."""
    is_positive = problem.targets > 0
    folds, counts = _dealt(problem, assignment), assignment.counts[problem.rows]
    sides = [np.flatnonzero(side & (counts > 0)) for side in (is_positive, ~is_positive)]
    wanted = min(-(-_ENOUGH_ROWS * _FOLDS // min(map(len, sides))), _FOLDS)
    scored = [spread_out(side[folds[side] < wanted], _ENOUGH_ROWS) for side in sides]
    places = np.concatenate(scored)

    def values(solution: LinearSolution) -> Floats:
        rows = solver.X, problem.rows[places], solver.settings.threads
        return solver.centres.values(solution.weights, *rows) + solution.intercept

    own, is_late = values(whole), False
    scores, tol = own.copy(), max(solver.settings.tol, _FOLD_TOL)
    for fold in range(wanted):
        rest, is_held = problem[folds != fold], folds[places] == fold
        if not is_held.any() or len(np.unique(rest.targets)) < 2:
            continue
        found = solver.solve(rest, tol, deadline.share(1 / (wanted - fold)))
        changes, is_late = values(found) - own, is_late or found.status == MAX_TIME
        # With a small C, a few rows more or less swing the intercept further than scores spread.
        swing = 0 if is_held.all() else np.average(changes, weights=counts[places] * ~is_held)
        scores[is_held] += changes[is_held] - swing

    # Class weights shape the model and its folds, but the sigmoid describes the data.
    totals, sizes = np.array([counts[side].sum() for side in sides]), list(map(len, scored))
    shares = totals / [counts[some].sum() for some in scored]
    seen = totals / min(counts[places].min(), 1)
    targets = np.array([1 - 1 / (seen[0] + 2), 1 / (seen[1] + 2)]).repeat(sizes)
    sigmoid = _native.core().fit_sigmoid(scores, targets, counts[places] * shares.repeat(sizes))
    return -np.array(sigmoid), is_late


def _dealt(problem: Problem, assignment: FoldAssignment) -> Integers:
    """Return each row's fold. Copies share one, and each has a like share of both classes."""
    originals = problem.rows.searchsorted(assignment.originals[problem.rows])
    places = np.flatnonzero(originals == np.arange(len(problem)))
    order = np.argsort(assignment.keys[problem.rows[places]] + problem.targets[places])
    folds = np.zeros(len(problem), np.int8)
    folds[places[order]] = np.arange(len(places)) % _FOLDS
    return folds[originals]
