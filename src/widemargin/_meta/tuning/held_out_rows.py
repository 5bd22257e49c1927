"""What each pair of classes would say of one of its rows, had it been trained without it."""

from dataclasses import replace

import numpy as np

from widemargin._engines.problem import Problems, Samples
from widemargin._solver.folds import Outputs, gather, hold_out, resumed
from widemargin._solver.formulations import CClassification
from widemargin._solver.solve import Solution, Solver
from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._support.deadline import NEVER

# A refit starts coarse, and goes on until its tolerance is this small a share of the row's value.
_FIRST_TOL, _SURE_SHARE = 0.02, 1 / 16


def held_out_values(
    solver: Solver,
    samples: Samples,
    whole: Solution,
    wanted: Flags,
    spread: float | None,
    most_entries: int,
) -> Floats:
    """Return a value for each wanted entry, with the sign of its held-out one and no larger.

    `spread` bounds k(x, x) - k(x, z), or is None if no bound is known.
    """
    outputs = Outputs.at(solver.formulation, whole.problems, whole.point, whole.offsets)
    values = outputs.values / samples.spread(np.maximum(outputs.margin, 1e-100))
    is_open = wanted.copy()
    if isinstance(solver.formulation, CClassification):
        problems, beta = whole.problems, whole.point.beta
        # Free variables pin the intercept, if they have room to take up the row's coefficient.
        is_free = (problems.low < beta) & (beta < problems.high)
        up, down = (
            samples.spread(samples.total(np.where(is_free, np.abs(bound - beta), 0)))
            for bound in (problems.high, problems.low)
        )
        is_pinned = np.where(beta > 0, up, down) > 1.5 * np.abs(beta)
        margins = samples.targets * values
        # A row's margin can only fall without it, and by at most 2 α R² (Joachims, 2000).
        least = margins - 2 * np.abs(beta) * (1e100 if spread is None else spread)
        is_right, is_wrong = is_pinned & (least > _FIRST_TOL), (up > 0) & (margins < -_FIRST_TOL)
        values = np.where(is_right, samples.targets * least, values)
        is_open &= ~(is_right | is_wrong)

    start, entries = resumed(whole.problems, whole.point), np.flatnonzero(is_open)
    at_once = max(most_entries // int(samples.sizes.max()), 1)
    for first in range(0, len(entries), at_once):
        part = entries[first : first + at_once]
        copies, variables = _copies(start, samples.owners[part])
        held = variables == part.repeat(copies.sizes)
        folds = hold_out(copies, held[None], samples.weights[variables])
        margin = outputs.margin[samples.owners[part]]
        values[part] = _solved(solver, folds, held, np.clip(margin, 1e-100, 1))
    return values


def _copies(problems: Problems, chosen: Integers) -> tuple[Problems, Integers]:
    """Return these problems as a batch, and where its variables came from."""
    sizes = problems.sizes[chosen]
    variables = np.arange(sizes.sum()) + (problems.starts[chosen] - sizes.cumsum() + sizes).repeat(
        sizes
    )
    return gather(problems, variables, sizes), variables


def _solved(solver: Solver, folds: Problems, held: Flags, units: Floats) -> Floats:
    """Return the value of each fold's held row. `units` are the sizes of the gains."""
    values, left, tol = np.empty(len(folds)), np.arange(len(folds)), _FIRST_TOL
    while True:
        # Folds of a few rows cost nothing to polish, and may rest on which variables are free.
        rough = replace(folds, is_rough=tol > solver.tol and bool(folds.sizes.max() > 128))
        point, _ = solver.reach(rough, tol * units[left], NEVER)
        outputs = Outputs.at(solver.formulation, folds, point)
        values[left] = outputs.values[held] / np.maximum(outputs.margin, 1e-100)
        is_free = (folds.low < point.beta) & (point.beta < folds.high)
        is_loose = folds.total(is_free.astype(np.float64)) < 2
        # A held row can violate nothing, so no recheck clears its gain of float32's rounding.
        rounding = 0 if point.error is None else point.error[held] / 8
        clearance = np.abs(values[left]) - rounding / np.maximum(outputs.margin, 1e-100)
        unsure = np.flatnonzero(is_loose | ~(tol <= _SURE_SHARE * clearance))
        if unsure.size == 0 or tol <= solver.tol:
            return values
        folds, variables = _copies(resumed(folds, point), unsure)
        held, left, tol = held[variables], left[unsure], max(tol / 10, solver.tol)
        if tol <= solver.tol:
            folds = replace(folds, known=None)  # so that the gains are computed anew, in float64
