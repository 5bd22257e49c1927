"""Judging a model's coefficients against its problem, trusting nothing that the solver said."""

import numpy as np

from widemargin._arrays import Flags, Floats
from widemargin._solver.certificate import OPTIMAL, PROMISE, STALLED, tabulate
from widemargin._solver.formulations import Formulation
from widemargin._solver.optimality import Balance
from widemargin._solver.problem import Point, Problems, Samples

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
    gain = -(sums * stretch).repeat(formulation.variables_per_row) - problems.linear
    feasible = _is_feasible(problems, beta)
    point = Point(problems.snapped(beta, _AT_BOUND), gain)

    balance = Balance.at(problems, point)
    levels = formulation.levels_of(intercepts * margin, margin, balance)
    needed = formulation.tolerance(samples, tol) * np.minimum(margin, 1)
    violation = np.where(feasible, balance.violation(levels), np.inf)
    status = np.where(violation <= PROMISE * needed, OPTIMAL, STALLED)
    return tabulate(problems, point, levels, violation, status)


def _is_feasible(problems: Problems, beta: Floats) -> Flags:
    allowed = _INFEASIBLE * problems.total(np.abs(beta))
    broken = problems.total(np.abs(beta - np.clip(beta, problems.low, problems.high)))
    for group in range(problems.groups):
        broken += np.abs(problems.total((beta - problems.start) * (problems.group == group)))
    return broken <= allowed
