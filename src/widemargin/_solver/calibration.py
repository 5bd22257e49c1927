"""Held-out scores for each pair of classes, and the sigmoids that are fitted to them.

The core deals the rows into folds and fits the sigmoids: see native/classes/calibration.cpp.
"""

from dataclasses import dataclass, replace

import numpy as np

from widemargin import _native
from widemargin._engines.problem import Problems, Samples
from widemargin._solver.certificate import MAX_TIME
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.formulations import Formulation
from widemargin._solver.held_out import hold_out
from widemargin._solver.solution import Solution
from widemargin._solver.solver import Solver
from widemargin._solver.starts import gather
from widemargin._support.arrays import Flags, Floats
from widemargin._support.deadline import Deadline

# Folds feed only two parameters. This is their tolerance, as a share of the spread of the scores.
_FOLD_TOL = 0.2


@dataclass(frozen=True)
class Calibration:
    sigmoids: Floats  # (2, pairs): LIBSVM's A and B
    timed_out: Flags  # the pairs whose folds ran out of time


@dataclass(frozen=True)
class Calibrator:
    solver: Solver
    assignment: FoldAssignment
    classes: int

    def calibrate(self, samples: Samples, solution: Solution, deadline: Deadline) -> Calibration:
        core, assignment, margin = _native.core(), self.assignment, solution.margin
        samples, solved = assignment.merged(samples, solution.resumed())
        assert solved.known is not None
        own = replace(solution, problems=solved, point=solved.known).values / samples.spread(margin)
        pairs = core.ThreadPool(self.solver.settings.threads), samples.starts, samples.targets, own
        folds, wanted = np.empty(len(own), np.int8), np.empty(len(samples), np.int64)
        keys = assignment.keys[samples.rows]
        core.deal_folds(
            *pairs, solved.start, solved.low, solved.high, keys, self.classes, folds, wanted
        )

        is_dealt, shares = folds >= 0, assignment.held_out_shares(samples)
        sizes = np.add.reduceat(is_dealt, samples.starts[:-1], dtype=np.intp)
        extent = np.minimum(samples.most(own) - samples.least(own), 2) / 2
        tol = np.maximum(_FOLD_TOL * extent, self.solver.settings.tol) * margin
        scores, timed_out = own.copy(), np.zeros(len(samples), bool)
        most, at_once = int(wanted.max()), self.solver.batch_entries // (int(sizes.sum()) or 1) or 1
        for first in range(0, most, at_once):
            is_solved = np.arange(first, min(first + at_once, most))[:, None] < wanted
            fold, entries = (is_solved[:, samples.owners] & is_dealt).nonzero()
            owners = is_solved.nonzero()[1]
            held = np.where(folds[entries] == first + fold, shares[entries], 0)
            changes, is_late = self._changes(
                solution.formulation,
                gather(solved, entries, sizes[owners]),
                held,
                samples.weights[entries],
                own[entries],
                margin[owners],
                tol[owners],
                deadline.share(len(is_solved) / (most - first)),
            )
            is_held = (held > 0) & np.isfinite(changes)
            scores[entries[is_held]] += changes[is_held]
            timed_out[owners[is_late]] = True

        # Class weights shape the model and its folds, but the sigmoids describe the data.
        counts, sigmoids = assignment.counts[samples.rows], np.empty((2, len(samples)))
        core.fit_sigmoids(*pairs, scores, counts, assignment.unit(samples), folds, wanted, sigmoids)
        return Calibration(sigmoids, timed_out)

    def _changes(
        self,
        formulation: Formulation,
        problems: Problems,
        held: Floats,
        weights: Floats,
        own: Floats,
        own_margin: Floats,
        tol: Floats,
        deadline: Deadline,
    ) -> tuple[Floats, Flags]:
        """Return how the scores move without the `held` shares, and which folds ran out of time.

        `own` and `own_margin` are the whole model's.
        """
        folds = replace(hold_out(problems, held, weights), is_rough=True)
        found = self.solver.cross_validate(formulation, folds, tol, deadline)
        margin = formulation.margin(found.offsets)
        changes = found.values / folds.spread(np.where(margin > tol, margin, own_margin)) - own
        # With a small C, one row more or less swings the intercept further than the scores
        # spread. So each fold is lined up with the whole model on the rows that both saw.
        seen = weights * (held == 0)
        changes -= folds.spread(folds.total(seen * changes) / folds.total(seen))
        return changes, found.status == MAX_TIME
