"""Feasible starts, from earlier solutions or from a sample. Any leads to the same optimum."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from widemargin import _native
from widemargin._engines.base import Engine
from widemargin._engines.problem import Point, Problems, Samples
from widemargin._solver.formulations import Formulation
from widemargin._solver.loop import ConvergenceMonitor, descend
from widemargin._solver.solution import Solution
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import Deadline

# β grows with C if this share of it is at the bounds, and C grows no more than this.
_BOUNDED_SHARE, _MOST_GROWTH = 0.5, 100
_ONE_IN = 8
# Rows times non-zero variables. For less, the sample's own rounds cost more than they save.
_LEAST_ENTRIES = 2e7
_LEAST_SAMPLED = 16  # of each group
# Of the sample's first violation. Sampling leaves a greater error than this.
_ROUGHNESS = 0.01
_STEPS_FOR_A_VARIABLE = 2


def pose_from(
    formulation: Formulation, samples: Samples, coefficients: Floats, earlier: Formulation
) -> Problems:
    """Pose problems that start near the coefficients of a model of the `earlier` formulation."""
    problems = formulation.pose(samples)
    merged = formulation.carry(samples, coefficients, earlier)
    before, now = getattr(earlier, "C", math.inf), getattr(formulation, "C", math.inf)
    if now <= _MOST_GROWTH * before < math.inf:
        size = np.abs(merged)
        bounded = samples.total(size * (size >= before * samples.weights))
        follows = bounded > _BOUNDED_SHARE * samples.total(size)
        merged = merged * samples.spread(np.where(follows, now / before, 1.0))
    return started_near(problems, formulation.split(merged), group_sums(problems))


def continued(problems: Problems, earlier: Solution, ratio: float, same_kernel: bool) -> Problems:
    """Start from a solution of the same rows, whose C was smaller by `ratio`. See follow_c.hpp."""
    before, point = earlier.problems, earlier.point
    beta, factors = point.beta.copy(), np.empty(len(problems))
    bounds = before.low, before.high, problems.low, problems.high
    _native.core().scale_with_C(problems.starts, *bounds, ratio, beta, factors)
    if not same_kernel or point.error is None:
        return replace(problems, start=beta)
    factor = problems.spread(factors)
    neg_gradient = factor * (point.neg_gradient + before.linear) - problems.linear
    error = factor * point.error + 2**-50 * np.abs(neg_gradient)
    return replace(problems, start=beta, known=Point(beta, neg_gradient, error))


def gather(problems: Problems, variables: Integers | slice, sizes: Integers) -> Problems:
    """Return new problems of these sizes, made of these variables.

    Each must come from one problem, and hold all whose start or known β is not zero.
    """
    known = problems.known
    if known is not None:
        error = None if known.error is None else known.error[variables]
        known = Point(known.beta[variables], known.neg_gradient[variables], error)
    return Problems(
        starts=np.concatenate([[0], sizes.cumsum()]),
        rows=problems.rows[variables],
        linear=problems.linear[variables],
        low=problems.low[variables],
        high=problems.high[variables],
        group=problems.group[variables],
        start=problems.start[variables],
        known=known,
    )


def repeated(problems: Problems, count: int) -> Problems:
    """Return so many copies of the batch, end to end."""
    variables = np.tile(np.arange(len(problems.rows)), count)
    return gather(problems, variables, np.tile(problems.sizes, count))


def group_sums(problems: Problems) -> Floats:
    """Return the sums that the start fixes, (groups, problems)."""
    members = (problems.group == group for group in range(problems.groups))
    return np.array([problems.total(problems.start * member) for member in members])


def started_near(
    problems: Problems, guess: Floats, sums: Floats, known: Point | None = None
) -> Problems:
    """Return the problems with a start that has these group sums and differs little from `guess`.

    The bounds must leave room for the sums.
    """
    beta, limits = guess.copy(), (problems.low, problems.high, problems.group)
    _native.core().make_feasible(problems.starts, *limits, sums, beta)
    return replace(problems, start=beta, known=known)


def coarsely_started(engine: Engine, problems: Problems, deadline: Deadline) -> Problems:
    """Return the problems with a start from the solution on a sample of the rows, if that pays.

    The sums of the nu forms force many variables to start at a bound. If those are the wrong ones,
    each costs a kernel row three times: to start with, to undo, and for the one in its place.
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
    descend(descent, monitor, shrinking=True)
    return descent.point().beta


def _filled_by_neg_gradient(
    problems: Problems, neg_gradient: Floats, parts: Integers, sums: Floats
) -> Floats:
    """Fill the variables in order of falling negative gradient, until the sums are met."""
    beta = problems.low.copy()
    order = parts.argsort(kind="stable")
    edges = np.concatenate([[0], np.bincount(parts).cumsum()])
    for wanted, (first, last) in zip(sums, pairwise(edges), strict=True):
        members = order[first:last]
        members = members[(-neg_gradient[members]).argsort()]
        room = problems.high[members] - beta[members]
        beta[members] += np.clip(wanted - beta[members].sum() - (room.cumsum() - room), 0, room)
    return beta
