"""Held-out scores for each pair of classes, and the sigmoids that are fitted to them."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin._arrays import Flags, Floats, Integers
from widemargin._estimators.platt import fit_sigmoids
from widemargin._solver.certificate import MAX_TIME
from widemargin._solver.deadline import Deadline
from widemargin._solver.folds import Outputs, gather, hold_out, resumed
from widemargin._solver.problem import Problems, Ragged, Samples
from widemargin._solver.solve import Solution, Solver

# With fewer rows in a class, holding one out says more about its absence than about the row.
_LEAST_ROWS = 5
# Folds feed only two parameters. This is their tolerance, as a share of the spread of the scores.
_FOLD_TOL = 0.2
# Rows beyond the margin that go into the folds: this many for each support vector, plus a few.
_RESERVE_SHARE, _RESERVE_ROWS = 0.4, 10


def fold_count(classes: int) -> int:
    """Coupling averages over many sigmoids, so with more than two classes fewer folds do."""
    return 5 if classes == 2 else 3


@dataclass(frozen=True)
class Calibration:
    sigmoids: Floats  # (2, pairs): LIBSVM's A and B
    is_hurried: Flags  # the pairs whose folds ran out of time


@dataclass(frozen=True)
class Calibrator:
    solver: Solver
    lots: Floats  # a number in [0, 1) for each row of the data, which decides its fold
    folds: int
    most_entries: int  # in one batch of folds

    def calibrate(self, samples: Samples, solution: Solution, deadline: Deadline) -> Calibration:
        outputs = Outputs.at(self.solver.formulation, solution.problems, solution.point)
        margin = np.where(outputs.margin > 1e-100, outputs.margin, 1)
        own = outputs.values / samples.spread(margin)
        sides = _sides(samples)
        is_tiny = sides.sizes.reshape(-1, 2).min(axis=1) < _LEAST_ROWS
        scores, is_hurried = own.copy(), np.zeros(len(samples), bool)
        if not is_tiny.all():
            near = _near_margin(sides, samples.targets * own, solution.point.beta != 0)
            entries = np.flatnonzero(near & ~is_tiny.repeat(samples.sizes))
            side = sides.owners[entries]
            sizes = np.bincount(side // 2, minlength=len(samples))[~is_tiny]
            problems = gather(resumed(solution.problems, solution.point), entries, sizes)
            # The second class is dealt on from where the first ended, so folds are even in size.
            fold = _ranks(side + self.lots[problems.rows], problems) % self.folds
            extent = np.minimum(samples.most(own) - samples.least(own), 2) / 2
            tol = np.maximum(_FOLD_TOL * extent, self.solver.tol) * margin
            scores[entries], is_hurried[~is_tiny] = self._held_out(
                problems,
                fold,
                samples.weights[entries],
                Outputs(outputs.values[entries], margin[~is_tiny]),
                tol[~is_tiny],
                deadline,
            )
        return Calibration(_sigmoids(samples, sides, scores, own, is_tiny), is_hurried)

    def _held_out(
        self,
        problems: Problems,
        fold: Integers,
        weights: Floats,
        whole: Outputs,
        tol: Floats,
        deadline: Deadline,
    ) -> tuple[Floats, Flags]:
        own = whole.values / problems.spread(whole.margin)
        scores, is_hurried = own.copy(), np.zeros(len(problems), bool)
        at_once = max(self.most_entries // len(fold), 1)
        for first in range(0, self.folds, at_once):
            held = fold == np.arange(first, min(first + at_once, self.folds))[:, None]
            count = len(held)
            folds = replace(hold_out(problems, held, weights), is_rough=True)
            fold_tol = np.tile(tol, count)
            point, status = self.solver.reach(
                folds, fold_tol, deadline.share(count / (self.folds - first))
            )
            found = Outputs.at(self.solver.formulation, folds, point)
            margin = np.where(found.margin > fold_tol, found.margin, np.tile(whole.margin, count))
            change = found.values / folds.spread(margin) - np.tile(own, count)
            # With a small C, one row more or less swings the intercept further than the scores
            # spread. So each fold is lined up with the whole model on the rows that both saw.
            seen = (weights * ~held).ravel()
            change -= folds.spread(folds.total(seen * change) / folds.total(seen))
            change = change.reshape(held.shape)
            scores += np.where(held & np.isfinite(change), change, 0).sum(axis=0)
            is_hurried |= (status == MAX_TIME).reshape(count, -1).any(axis=0)
        return scores, is_hurried


def _sides(samples: Samples) -> Ragged:
    """Cut each pair into its two classes."""
    starts = np.flatnonzero(np.diff(samples.targets, prepend=0, append=0))
    return Ragged(starts, samples.rows)


def _ranks(keys: Floats, batch: Ragged) -> Integers:
    """Return each entry's place in its member, for keys that rise from one member to the next."""
    ranks = np.empty(len(keys), np.intp)
    ranks[np.argsort(keys)] = np.arange(len(keys))
    return ranks - batch.starts[:-1].repeat(batch.sizes)


def _near_margin(sides: Ragged, margins: Floats, is_support: Flags) -> Flags:
    """Return the support vectors, and the rows most likely to take over from them.

    The others need no fold: leaving one out changes nothing, so its own score is a held-out one.
    """
    support = sides.total(is_support.astype(np.float64))
    distance: Floats = np.where(is_support, 0, 0.9 - 0.8 / (1 + np.maximum(margins, 0)))
    wanted = (1 + _RESERVE_SHARE) * support + _RESERVE_ROWS
    return _ranks(distance + sides.owners, sides) < sides.spread(wanted)


def _sigmoids(
    samples: Samples, sides: Ragged, scores: Floats, own: Floats, is_tiny: Flags
) -> Floats:
    mass = sides.total(samples.weights)
    # A weight counts as so many rows, unless the weights are too small to be counts.
    unit = np.minimum(samples.total(samples.weights) / samples.sizes, 1).repeat(2)
    counts = (mass / unit).reshape(-1, 2)
    # Platt's targets stop short of 0 and 1 by what so many rows leave in doubt. For a tiny class
    # that is so much that it could not win even its own rows, so it borrows its rival's count.
    doubt = 1 / (2 + np.where(is_tiny[:, None], counts.max(axis=1, keepdims=True), counts))
    targets = np.column_stack([1 - doubt[:, 0], doubt[:, 1]]).ravel()
    # Each class gets one more row, at its mean score under the whole model. Where the held-out
    # scores say nothing, these two keep the probabilities on the side of the decision values.
    typical, ends = sides.total(samples.weights * own) / mass, sides.starts[1:]
    starts = samples.starts + 2 * np.arange(len(samples) + 1)
    slope, offset = fit_sigmoids(
        Ragged(starts, np.insert(samples.rows, ends, -1)),
        np.insert(scores, ends, typical),
        targets.repeat(sides.sizes + 1),
        np.insert(samples.weights, ends, np.minimum(unit, mass / sides.sizes)),
    )
    return -np.array([slope, offset])
