"""Judging a model's coefficients against its problem, trusting nothing that the solver said."""

import numpy as np

from widemargin._engines.problem import Balance, Point, Problems, Samples, dual_objective
from widemargin._solver.certificate import OPTIMAL, PROMISE, STALLED
from widemargin._solver.formulations import Formulation
from widemargin._support.arrays import Flags, Floats

# Relative to a variable's bound: what storing and rescaling a coefficient can do to it.
_AT_BOUND = 1e-11
# Relative to the size of the coefficients: a broken constraint that rounding cannot explain.
_INFEASIBLE = 1e-7


def audit(
    formulation: Formulation,
    samples: Samples,
    coefficients: Floats,
    sums: Floats,
    intercepts: Floats,
    tol: float,
) -> Floats:
    """Return the certificate's table, given each entry's coefficient and its kernel sum."""
    problems = formulation.pose(samples)
    margin = formulation.recover_margin(samples, coefficients)
    stretch = samples.spread(margin)
    residuals = samples.targets - sums - samples.spread(intercepts)
    beta = formulation.unfold(samples, coefficients * stretch, residuals)
    neg_gradient = -(sums * stretch).repeat(formulation.variables_per_row) - problems.linear
    feasible = _is_feasible(problems, beta)
    point = Point(problems.snapped(beta, _AT_BOUND), neg_gradient)

    balance = plain_balance(problems, point)
    offsets = formulation.offsets_of(intercepts * margin, margin, balance)
    needed = formulation.tolerance(samples, tol) * np.minimum(margin, 1)
    violation = np.where(feasible, balance.violation(offsets), np.inf)
    status = np.where(violation <= PROMISE * needed, OPTIMAL, STALLED)
    dual, gap = dual_objective(problems, point), plain_gap(problems, point, offsets)
    return np.column_stack([status, violation, dual, gap, np.ones(len(problems))])


def plain_balance(problems: Problems, point: Point) -> Balance:
    """Like `Balance.at`, without the core."""
    shape = (problems.groups, len(problems))
    top, bottom, offsets = np.empty(shape), np.empty(shape), np.empty(shape)
    for group in range(problems.groups):
        member = problems.group == group
        rises = member & (point.beta < problems.high)
        falls = member & (point.beta > problems.low)
        top[group] = upper = problems.most(np.where(rises, point.neg_gradient, -np.inf))
        bottom[group] = lower = problems.least(np.where(falls, point.neg_gradient, np.inf))
        middle = (
            np.where(upper > -np.inf, upper, lower) + np.where(lower < np.inf, lower, upper)
        ) / 2
        free = (rises & falls).astype(np.float64)
        excess = problems.total(free * (point.neg_gradient - problems.spread(middle)))
        offsets[group] = middle + excess / np.maximum(problems.total(free), 1)
    return Balance(top, bottom, offsets)


def plain_gap(problems: Problems, point: Point, offsets: Floats) -> Floats:
    """Return primal - dual, without the core. A slack that C = inf forbids counts as nothing."""
    offset = np.where(
        problems.group == 0, problems.spread(offsets[0]), problems.spread(offsets[-1])
    )
    excess = point.neg_gradient - offset
    room = np.where(excess > 0, problems.high - point.beta, problems.low - point.beta)
    return problems.total(excess * np.where(np.isfinite(room), room, 0))


def _is_feasible(problems: Problems, beta: Floats) -> Flags:
    allowed = _INFEASIBLE * problems.total(np.abs(beta))
    broken = problems.total(np.abs(beta - np.clip(beta, problems.low, problems.high)))
    for group in range(problems.groups):
        broken += np.abs(problems.total((beta - problems.start) * (problems.group == group)))
    return broken <= allowed
