"""Held-out rows: posing folds, and reading what their solutions say of those rows.

A row that is held out stays in its problem with no weight, so its variables are pinned at zero.
The solver keeps its gradient like any other's, and that gives its decision value.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from widemargin._engines.problem import Problems, Samples
from widemargin._solver.formulations import CClassification, Formulation
from widemargin._solver.solution import Solution
from widemargin._solver.solver import Solver
from widemargin._solver.starts import gather, group_sums, started_near
from widemargin._solver.training import Batch, TrainingSet
from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._support.deadline import Deadline

# A refit starts coarse, and goes on until its tolerance is this small a share of the row's value.
_FIRST_TOL, _SURE_SHARE = 0.02, 1 / 16


@dataclass(frozen=True)
class Piece:
    """A batch of one fold's problems, and their places in a bundle."""

    fold: int
    batch: Batch
    problems: slice
    entries: slice
    held_out: Integers  # among the entries of the bundle

    def trained(self, bundle: Solution) -> tuple[Samples, Solution]:
        """Return its classifiers as a fit would have left them, with no held-out rows."""
        samples, own = self.batch.samples, self.problems
        kept = np.flatnonzero(samples.weights)
        sizes = np.bincount(samples.owners[kept])
        problems = gather(bundle.resumed(), self.entries.start + kept, sizes)
        assert problems.known is not None
        arrays = samples.targets[kept], samples.weights[kept], samples.earlier_weight[kept]
        outcome = bundle.offsets[:, own], bundle.tol[own], bundle.status[own], bundle.steps[own]
        return (
            Samples(problems.starts, problems.rows, *arrays),
            Solution(bundle.formulation, problems, problems.known, *outcome),
        )


@dataclass(frozen=True)
class Bundle:
    """Problems of several folds, laid end to end so that the solver advances them together."""

    samples: Samples
    pieces: list[Piece]


def bundled(folds: Iterable[TrainingSet], most_entries: int) -> list[Bundle]:
    groups: list[list[tuple[int, Batch]]] = [[]]
    entries = 0
    for number, fold in enumerate(folds):
        for batch in fold.batches(most_entries):
            entries += len(batch.slots)
            if entries > most_entries and groups[-1]:
                groups.append([])
                entries = len(batch.slots)
            groups[-1].append((number, batch))
    return [_joined(group) for group in groups]


def _joined(group: list[tuple[int, Batch]]) -> Bundle:
    pieces, parts, problem, entry = [], [], 0, 0
    for number, batch in group:
        own = batch.samples
        parts.append((own.sizes, own.rows, own.targets, own.weights, own.earlier_weight))
        held_out = entry + np.flatnonzero(own.weights == 0)
        problems, entries = slice(problem, problem + len(own)), slice(entry, entry + len(own.rows))
        pieces.append(Piece(number, batch, problems, entries, held_out))
        problem, entry = problems.stop, entries.stop
    sizes, *arrays = map(np.concatenate, zip(*parts, strict=True))
    return Bundle(Samples(np.append([0], sizes.cumsum()), *arrays), pieces)


def sharpened(solver: Solver, rough: Solution, deadline: Deadline) -> Solution:
    """Go on with the classifiers whose values lie so close together that `tol` blurs their order.

    That happens with a small C or a rare class. None goes beyond the solver's own tolerance.
    """
    problems, values = rough.problems, rough.values
    deviations = values - problems.spread(problems.total(values) / problems.sizes)
    spread = np.sqrt(problems.total(deviations**2) / problems.sizes)
    tol = np.maximum(rough.tol * spread, solver.settings.tol)
    is_blurred = tol < rough.tol / 2
    if not is_blurred.any():
        return rough
    folds, tol = replace(rough.resumed(), is_rough=True), np.where(is_blurred, tol, rough.tol)
    found = solver.cross_validate(rough.formulation, folds, tol, deadline)
    return replace(found, problems=problems, steps=rough.steps + found.steps)


def hold_out(problems: Problems, shares: Floats | Flags, weights: Floats) -> Problems:
    """Return the problems as folds, which start near their own start.

    `shares` is how much of its sample weight, in `weights`, each variable loses. The sums of the nu
    forms fall with the weight of the variables that are pinned, and further if a group could not
    hold them.
    """
    pinned, left = shares == 1, 1.0 - shares
    low, high = (left * np.where(pinned, 0, bound) for bound in (problems.low, problems.high))
    folds = replace(problems, low=low, high=high)
    # Where both signs share a group its sum is zero, and all that a start adds is rounding.
    if problems.groups == 1 and (problems.low < 0).any():
        return started_near(folds, problems.start, np.zeros((1, len(folds))), problems.known)

    sums, share = group_sums(problems), folds.total(weights * ~pinned) / folds.total(weights)
    for group, wanted in enumerate(sums):
        room = folds.total((folds.high - folds.low) * (folds.group == group))
        share = np.minimum(share, room / np.abs(wanted))
    return started_near(folds, problems.start, share * sums, problems.known)


def leave_one_out_values(
    solver: Solver, samples: Samples, whole: Solution, wanted: Flags, spread: float | None
) -> Floats:
    """Return a value for each wanted entry, with the sign of its held-out one and no larger.

    `spread` bounds k(x, x) - k(x, z), or is None if no bound is known.
    """
    margin = np.maximum(whole.formulation.margin(whole.offsets), 1e-100)
    values = whole.values / samples.spread(margin)
    is_open = wanted.copy()
    if isinstance(whole.formulation, CClassification):
        problems, beta, is_free = whole.problems, whole.point.beta, whole.is_free
        # Free variables pin the intercept, if they have room to take up the row's coefficient.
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

    start, entries = whole.resumed(), np.flatnonzero(is_open)
    at_once = max(solver.batch_entries // int(samples.sizes.max()), 1)
    for first in range(0, len(entries), at_once):
        part = entries[first : first + at_once]
        copies, variables = _copies(start, samples.owners[part])
        held = variables == part.repeat(copies.sizes)
        folds = hold_out(copies, held, samples.weights[variables])
        units = np.minimum(margin[samples.owners[part]], 1)
        values[part] = _refitted(solver, whole.formulation, folds, held, units)
    return values


def _copies(problems: Problems, chosen: Integers) -> tuple[Problems, Integers]:
    """Return these problems as a batch, and where its variables came from."""
    sizes = problems.sizes[chosen]
    shifts = problems.starts[chosen] - sizes.cumsum() + sizes
    variables = np.arange(sizes.sum()) + shifts.repeat(sizes)
    return gather(problems, variables, sizes), variables


def _refitted(
    solver: Solver, formulation: Formulation, folds: Problems, held: Flags, units: Floats
) -> Floats:
    """Return the value of each fold's held row. `units` are the sizes of the gradients."""
    values, left, tol = np.empty(len(folds)), np.arange(len(folds)), _FIRST_TOL
    while True:
        # Folds of a few rows cost nothing to polish, and may rest on which variables are free.
        rough = replace(folds, is_rough=tol > solver.settings.tol and bool(folds.sizes.max() > 128))
        found = solver.cross_validate(formulation, rough, tol * units[left])
        margin, errors = np.maximum(formulation.margin(found.offsets), 1e-100), found.point.error
        values[left] = found.values[held] / margin
        is_loose = folds.total(found.is_free.astype(np.float64)) < 2
        # A held row can violate nothing, so no recheck clears its value of float32's rounding.
        rounding = 0 if errors is None else errors[held] / 8
        clearance = np.abs(values[left]) - rounding / margin
        unsure = np.flatnonzero(is_loose | ~(tol <= _SURE_SHARE * clearance))
        if unsure.size == 0 or tol <= solver.settings.tol:
            return values
        folds, variables = _copies(found.resumed(), unsure)
        held, left, tol = held[variables], left[unsure], max(tol / 10, solver.settings.tol)
        if tol <= solver.settings.tol:
            folds = replace(folds, known=None)  # so that the gradient is computed anew, in float64


def pull_back(
    solution: Solution,
    held_out: Integers,
    pulls: Floats,
    rounding: float,
    multipliers: Callable[[Integers, Integers, Floats, Floats], Floats],
) -> tuple[Floats, float]:
    """Carry a loss's gradient in the held-out values, `pulls`, back through a solution.

    Return each entry's adjoint multiplier, and the derivative in the tube's width. The hinge is
    taken as rounded off over `rounding`. ``multipliers(free rows, held-out rows, their pulls,
    ridge)`` solves one problem's adjoint equations.
    """
    problems, per_row = solution.problems, solution.formulation.variables_per_row
    room = problems.high - problems.low
    excess = solution.point.neg_gradient - problems.spread(solution.offsets[0])
    is_free = solution.is_free | ((room > 0) & (np.abs(excess) < rounding / 2))
    edges, u = np.searchsorted(per_row * held_out, problems.starts), np.zeros_like(room)
    for problem in np.flatnonzero(np.diff(edges)):
        own, held = slice(*problems.starts[problem:][:2]), slice(*edges[problem:][:2])
        free = own.start + np.flatnonzero(is_free[own])
        if free.size:
            rows = problems.rows[free], problems.rows[per_row * held_out[held]]
            u[free] = multipliers(*rows, pulls[held], rounding / room[free])
        else:
            pair = _offset_setters(solution, own)
            u[pair] = pulls[held].sum() / len(pair)
    return solution.formulation.merge(u), -float(u @ np.sign(problems.high + problems.low))


def _offset_setters(solution: Solution, own: slice) -> Integers:
    """With no free variable, the intercept lies midway between the negative gradients of these."""
    problems, point = solution.problems, solution.point
    beta, neg_gradient = point.beta[own], point.neg_gradient[own]
    rising = np.where(beta < problems.high[own], neg_gradient, -np.inf)
    falling = np.where(beta > problems.low[own], -neg_gradient, -np.inf)
    return own.start + np.array([g.argmax() for g in (rising, falling) if g.max() > -np.inf])
