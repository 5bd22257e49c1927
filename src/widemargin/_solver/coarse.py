"""A better cold start for the nu forms, from the solution on a sample of the rows.

Their sums force many variables to start at a bound. If those are the wrong ones, each costs a
kernel row three times: to start with, to undo, and for the one that takes its place.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from widemargin._engines.base import Engine
from widemargin._engines.problem import Problems
from widemargin._solver.folds import gather
from widemargin._solver.loop import ConvergenceMonitor, descend
from widemargin._solver.warm import group_sums, started_near
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import Deadline

_ONE_IN = 8
# Rows times non-zero variables. For less, the sample's own rounds cost more than they save.
_LEAST_ENTRIES = 2e7
_LEAST_SAMPLED = 16  # of each group
# Of the sample's first violation. Sampling leaves a greater error than this.
_ROUGHNESS = 0.01
_STEPS_FOR_A_VARIABLE = 2


def coarsely_started(engine: Engine, problems: Problems, deadline: Deadline) -> Problems:
    """Return the problems with a start that is nearer the optimum, where that is worth finding.

    Each row must have one variable.
    """
    size, least = len(problems.rows), _LEAST_ENTRIES * len(problems) ** 2
    if size**2 < least or np.count_nonzero(problems.start != 0) * size < least:
        return problems
    sampled = np.arange(0, len(problems.rows), _ONE_IN)
    parts = problems.owners * problems.groups + problems.group
    count = len(problems) * problems.groups
    if np.bincount(parts[sampled], minlength=count).min() < _LEAST_SAMPLED:
        return problems

    # Each sampled variable stands for those around it, so its bounds widen.
    widths = problems.high - problems.low
    scale = (np.bincount(parts, widths) / np.bincount(parts[sampled], widths[sampled]))[parts]
    widened = replace(problems, low=problems.low * scale, high=problems.high * scale)
    sums = group_sums(problems)
    sample = gather(widened, sampled, np.bincount(problems.owners[sampled]))
    beta = np.zeros_like(problems.start)
    beta[sampled] = _solve_roughly(engine, started_near(sample, 0 * sample.start, sums), deadline)

    everyone, any_tol = np.arange(len(problems)), np.full(len(problems), np.inf)
    descent = engine.start(replace(widened, start=beta, is_rough=True), any_tol)
    descent.recheck(everyone, any_tol)
    guess = _filled_by_neg_gradient(problems, descent.point().neg_gradient, parts, sums.T.ravel())
    return started_near(problems, guess, sums)


def _solve_roughly(engine: Engine, problems: Problems, deadline: Deadline) -> Floats:
    descent = engine.start(replace(problems, is_rough=True), np.ones(len(problems)))
    tol = _ROUGHNESS * descent.kkt_violation(np.arange(len(problems))).violation
    monitor = ConvergenceMonitor(tol, _STEPS_FOR_A_VARIABLE * int(problems.sizes.max()), deadline)
    descend(descent, monitor, shrinking=True, report=lambda _: None)
    return descent.point().beta


def _filled_by_neg_gradient(
    problems: Problems, neg_gradient: Floats, parts: Integers, sums: Floats
) -> Floats:
    """Raise variables from their lower bounds, the greatest gain first, until the sums are met."""
    beta = problems.low.copy()
    order = parts.argsort(kind="stable")
    edges = np.concatenate([[0], np.bincount(parts).cumsum()])
    for wanted, (first, last) in zip(sums, pairwise(edges), strict=True):
        members = order[first:last]
        members = members[(-neg_gradient[members]).argsort()]
        room = problems.high[members] - beta[members]
        beta[members] += np.clip(wanted - beta[members].sum() - (room.cumsum() - room), 0, room)
    return beta
