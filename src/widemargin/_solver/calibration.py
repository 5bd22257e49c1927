"""Held-out scores for each pair of classes, and the sigmoids that are fitted to them."""

from dataclasses import dataclass, replace

import numpy as np

from widemargin._engines.problem import Problems, Ragged, Samples
from widemargin._solver.certificate import MAX_TIME
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.formulations import Formulation
from widemargin._solver.held_out import hold_out
from widemargin._solver.platt import fit_sigmoids
from widemargin._solver.solution import Solution
from widemargin._solver.solver import Solver
from widemargin._solver.starts import gather
from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._support.deadline import Deadline

# With fewer rows in a class, holding one out says more about its absence than about the row.
_LEAST_ROWS = 5
# Folds feed only two parameters. This is their tolerance, as a share of the spread of the scores.
_FOLD_TOL = 0.2
# Rows beyond the margin that go into the folds, however few the support vectors are.
_RESERVE_ROWS = 10
# A fold costs about the square of the share of variables that are free, and all may cost this much.
_FOLD_BUDGET = 0.7
# In a pair of no more rows than this, every row of a fold costs as much as a free one.
_FEW_ROWS = 128


@dataclass(frozen=True)
class Calibration:
    sigmoids: Floats  # (2, pairs): LIBSVM's A and B
    timed_out: Flags  # the pairs whose folds ran out of time


@dataclass(frozen=True)
class Calibrator:
    solver: Solver
    assignment: FoldAssignment
    classes: int

    # Coupling averages over a class's sigmoids, so the more it has, the rougher each may be.

    @property
    def folds(self) -> int:
        return 5 if self.classes == 2 else 3

    @property
    def reserve(self) -> float:
        """Rows beyond the margin for each support vector. Too few make the folds pessimistic."""
        return 1.5 if self.classes == 2 else 0.4

    @property
    def least_held_out(self) -> int:
        """Rows of a pair that are held out whatever that costs."""
        return max(120 // self.classes, 10)

    def calibrate(self, samples: Samples, solution: Solution, deadline: Deadline) -> Calibration:
        samples, solved = self.assignment.merged(samples, solution.resumed())
        assert solved.known is not None
        margin = solution.margin
        own = replace(solution, problems=solved, point=solved.known).values / samples.spread(margin)
        sides = _sides(samples)
        is_tiny = sides.sizes.reshape(-1, 2).min(axis=1) < _LEAST_ROWS
        scores, timed_out = own.copy(), np.zeros(len(samples), bool)
        # Class weights shape the model and its folds, but the sigmoids describe the data.
        counts = self.assignment.counts[samples.rows]
        shares = self.assignment.held_out_shares(samples)
        weights = counts.copy()
        near = _near_margin(sides, samples.targets * own, solved.start != 0, self.reserve)
        sizes = np.add.reduceat(near, samples.starts[:-1], dtype=np.intp)
        runs = np.where(is_tiny, 0, self._affordable_runs(solved, sizes))
        extent = np.minimum(samples.most(own) - samples.least(own), 2) / 2
        tol = np.maximum(_FOLD_TOL * extent, self.solver.settings.tol) * margin
        for count in np.unique(runs[runs > 0]).tolist():
            pairs = runs == count
            entries = np.flatnonzero(near & pairs.repeat(samples.sizes))
            problems = gather(solved, entries, sizes[pairs])
            side, mass = sides.owners[entries], weights[entries]
            # The second class is dealt on from where the first ended, so folds are even in size.
            fold = _ranks(side + self.assignment.keys[problems.rows], problems) % self.folds
            held = shares[entries] * (fold == np.arange(count)[:, None])
            scores[entries], timed_out[pairs] = self._held_out(
                solution.formulation,
                problems,
                held,
                samples.weights[entries],
                own[entries],
                margin[pairs],
                tol[pairs],
                deadline,
            )
            # The rows that were held out stand for those of their class that were not.
            tried = mass * (fold < count)
            weights[entries] = (
                tried / np.bincount(side, tried)[side] * np.bincount(side, mass)[side]
            )
        counted, unit = replace(samples, weights=counts), self.assignment.unit(samples)
        sigmoids = _sigmoids(counted, sides, scores, weights, own, is_tiny, unit)
        return Calibration(sigmoids, timed_out)

    def _affordable_runs(self, problems: Problems, sizes: Integers) -> Integers:
        """Return how many of each pair's folds to solve, given the rows that go into them.

        A fold moves all the free variables. Where they are most of the rows, it costs as much as
        the fit did, and one fold's scores are enough for two parameters.
        """
        is_free = (problems.low < problems.start) & (problems.start < problems.high)
        free = problems.total(is_free.astype(np.float64)) / problems.sizes
        share = np.where(problems.sizes > _FEW_ROWS, free, sizes / problems.sizes)
        affordable = np.floor(_FOLD_BUDGET / np.maximum(share, 0.1) ** 2)
        needed = np.ceil(self.least_held_out * self.folds / sizes)
        return np.minimum(np.maximum(affordable, needed), self.folds).astype(np.intp)

    def _held_out(
        self,
        formulation: Formulation,
        problems: Problems,
        lines: Floats,
        weights: Floats,
        own: Floats,
        own_margin: Floats,
        tol: Floats,
        deadline: Deadline,
    ) -> tuple[Floats, Flags]:
        """Return the held-out scores, and which pairs ran out of time.

        Each of `lines` is a fold, with the share of every entry that it leaves out. `own` and
        `own_margin` are the whole model's.
        """
        scores, timed_out = own.copy(), np.zeros(len(problems), bool)
        at_once = max(self.solver.batch_entries // len(weights), 1)
        for first in range(0, len(lines), at_once):
            shares = lines[first : first + at_once]
            held, count = shares > 0, len(shares)
            folds = replace(hold_out(problems, shares, weights), is_rough=True)
            fold_tol = np.tile(tol, count)
            time = deadline.share(count / (len(lines) - first))
            found = self.solver.cross_validate(formulation, folds, fold_tol, time)
            margin = formulation.margin(found.offsets)
            margin = np.where(margin > fold_tol, margin, np.tile(own_margin, count))
            change = found.values / folds.spread(margin) - np.tile(own, count)
            # With a small C, one row more or less swings the intercept further than the scores
            # spread. So each fold is lined up with the whole model on the rows that both saw.
            seen = (weights * ~held).ravel()
            change -= folds.spread(folds.total(seen * change) / folds.total(seen))
            change = change.reshape(held.shape)
            scores += np.where(held & np.isfinite(change), change, 0).sum(axis=0)
            timed_out |= (found.status == MAX_TIME).reshape(count, -1).any(axis=0)
        return scores, timed_out


def _sides(samples: Samples) -> Ragged:
    """Cut each pair into its two classes."""
    starts = np.flatnonzero(np.diff(samples.targets, prepend=0, append=0))
    return Ragged(starts, samples.rows)


def _ranks(keys: Floats, batch: Ragged) -> Integers:
    """Return each entry's place in its member, for keys that rise from one member to the next."""
    ranks = np.empty(len(keys), np.intp)
    ranks[np.argsort(keys)] = np.arange(len(keys))
    return ranks - batch.starts[:-1].repeat(batch.sizes)


def _near_margin(sides: Ragged, margins: Floats, is_support: Flags, reserve: float) -> Flags:
    """Return the support vectors, and the rows most likely to take over from them.

    The others need no fold: leaving one out changes nothing, so its own score is a held-out one.
    """
    support = sides.total(is_support.astype(np.float64))
    distance: Floats = np.where(is_support, 0, 0.9 - 0.8 / (1 + np.maximum(margins, 0)))
    wanted = (1 + reserve) * support + _RESERVE_ROWS
    return _ranks(distance + sides.owners, sides) < sides.spread(wanted)


def _sigmoids(
    samples: Samples,
    sides: Ragged,
    scores: Floats,
    weights: Floats,
    own: Floats,
    is_tiny: Flags,
    unit: Floats,
) -> Floats:
    mass, unit = sides.total(samples.weights), unit.repeat(2)
    counts = (mass / unit).reshape(-1, 2)
    # Platt's targets stop short of 0 and 1 by what so many rows leave open. For a tiny class
    # that is so much that it could not win even its own rows, so it borrows its rival's count.
    shortfall = 1 / (2 + np.where(is_tiny[:, None], counts.max(axis=1, keepdims=True), counts))
    targets = np.column_stack([1 - shortfall[:, 0], shortfall[:, 1]]).ravel()
    # Each class gets one more row, at its mean score under the whole model. Where the held-out
    # scores say nothing, these two keep the probabilities on the side of the decision values.
    typical, ends = sides.total(samples.weights * own) / mass, sides.starts[1:]
    starts = samples.starts + 2 * np.arange(len(samples) + 1)
    slope, offset = fit_sigmoids(
        Ragged(starts, np.insert(samples.rows, ends, -1)),
        np.insert(scores, ends, typical),
        targets.repeat(sides.sizes + 1),
        np.insert(weights, ends, np.minimum(unit, mass / sides.sizes)),
    )
    return -np.array([slope, offset])
