"""Feasible starts made from earlier solutions. Any feasible start leads to the same optimum."""

from dataclasses import replace

import numpy as np

from widemargin._engines.problem import Point, Problems, Samples
from widemargin._solver.formulations import Formulation
from widemargin._support.arrays import Flags, Floats

# Relative to a bound or a sum: what storing and rescaling coefficients can leave over.
_CRUMB = 1e-13


def pose_from(
    formulation: Formulation, samples: Samples, coefficients: Floats, earlier: Formulation
) -> Problems:
    """Pose problems that start near the coefficients of a model of the `earlier` formulation."""
    problems = formulation.pose(samples)
    merged = formulation.carry(samples, coefficients, earlier)
    return started_near(problems, formulation.split(merged), group_sums(problems))


def group_sums(problems: Problems) -> Floats:
    """Return the sums that the start fixes, (groups, problems)."""
    members = (problems.group == group for group in range(problems.groups))
    return np.array([problems.total(problems.start * member) for member in members])


def started_near(
    problems: Problems, guess: Floats, sums: Floats, known: Point | None = None
) -> Problems:
    """Return the problems with a start that has these group sums and differs little from `guess`.

    Few variables are changed, because each costs a row of the kernel, and free ones go first,
    because they will move anyway. The bounds must leave room for the sums.
    """
    low, high = problems.low, problems.high
    beta = _snapped(problems, guess)
    for group, wanted in enumerate(sums):
        member = problems.group == group
        crumb = 0.01 * _CRUMB * problems.total(np.abs(beta) * member)
        for movable in (member & (low < beta) & (beta < high), member):
            missing = wanted - problems.total(beta * member)
            _pour(problems, beta, movable, np.where(np.abs(missing) > crumb, missing, 0))
    return replace(problems, start=_snapped(problems, beta), known=known)


def _snapped(problems: Problems, beta: Floats) -> Floats:
    """A variable left a rounding error away from a bound would pass for free."""
    beta = problems.snapped(beta, _CRUMB)
    size = np.abs(beta)
    return np.where(size <= 0.01 * _CRUMB * problems.spread(problems.most(size)), 0, beta)


def _pour(problems: Problems, beta: Floats, movable: Flags, amounts: Floats) -> None:
    """Add each problem's amount to its movable variables, taking one after another to its bound."""
    if not amounts.any():
        return
    places = np.flatnonzero(movable & (problems.spread(amounts) != 0))
    owner = problems.owners[places]
    amount = amounts[owner]
    bound = np.where(amount > 0, problems.high[places], problems.low[places])
    room = bound - beta[places]
    # As shares, so that one running total serves problems of any scale, and infinite bounds.
    share = np.minimum(np.abs(room), 2 * np.abs(amount)) / np.abs(amount)
    before = share.cumsum() - share
    before -= before[np.searchsorted(places, problems.starts[:-1])[owner]]
    filled = before + share <= 1
    beta[places[filled]] = bound[filled]

    rest = amounts - np.bincount(owner[filled], room[filled], len(problems))
    unfilled = np.flatnonzero(~filled)
    last = unfilled[np.diff(owner[unfilled], prepend=-1) > 0]
    last = last[np.abs(rest[owner[last]]) > _CRUMB * np.abs(amount[last])]
    at = places[last]
    beta[at] = np.clip(beta[at] + rest[owner[last]], problems.low[at], problems.high[at])
