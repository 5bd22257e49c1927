"""Dealing rows into the folds of probabilities, so that k copies act as one row of weight k.

A fold leaves out a row with all its copies, or it would know that row by heart. The exception is
discrete data. There equal rows are separate observations, which new rows will equal too, so a fold
leaves out just one of them.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from widemargin._engines.problem import Point, Problems, Samples
from widemargin._kernels.base import BuiltIn
from widemargin._solver.duplicates import duplicate_groups, is_discrete
from widemargin._solver.starts import gather
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers

# Copying never gives a row a second class. If it has this share of a pair, the pair is discrete.
_SHARE_IN_BOTH_CLASSES = 0.1


@dataclass(frozen=True)
class FoldAssignment:
    """The arrays have an entry for each row of the data."""

    groups: Integers  # equal for equal rows, whatever their classes
    originals: Integers  # the first row of the same group and class
    counts: Floats  # at an original, the sample weight of all its copies, without class weights
    keys: Floats  # at an original, a number in [0, 1) that decides its fold
    is_discrete: bool
    has_conflicts: bool  # equal rows in different classes

    @classmethod
    def draw(
        cls, kernel: BuiltIn, X: Any, training: TrainingSet, weights: Floats, random: Any
    ) -> Self:
        """`weights` are the sample weights of all the rows, and `random` is a RandomState."""
        rows, count = training.rows, len(weights)
        groups = duplicate_groups(kernel, X, rows)
        _, firsts, places = np.unique(
            training.labels * count + groups, return_index=True, return_inverse=True
        )
        all_groups, originals, keys = np.zeros(count, np.intp), np.arange(count), np.zeros(count)
        all_groups[rows], originals[rows] = groups, rows[firsts[places]]
        # Copies and rows without weight draw nothing, so they change nothing for the others.
        keys[rows[np.sort(firsts)]] = random.random(len(firsts))
        distinct = rows[np.unique(groups, return_index=True)[1]]
        # Rows that are repeated evenly stand for weights, whatever their columns.
        discrete = is_discrete(kernel, X, distinct, len(rows)) and (
            _vary_by_chance(np.bincount(places), training.labels[firsts])
        )
        counts = np.bincount(originals, weights, count).astype(np.float64)
        return cls(all_groups, originals, counts, keys, discrete, len(distinct) < len(firsts))

    def merged(self, samples: Samples, solved: Problems) -> tuple[Samples, Problems]:
        """Return a batch and its solved problems, with copies added to their originals."""
        originals = self.originals[samples.rows]
        is_original = originals == samples.rows
        if is_original.all():
            return samples, solved
        kept, keys = is_original.nonzero()[0], samples.owners * len(self.keys) + originals
        order = keys[kept].argsort()
        places = order[keys[kept].searchsorted(keys, sorter=order)]

        def summed(values: Floats) -> Floats:
            return np.bincount(places, values).astype(np.float64, copy=False)

        problems = gather(solved, kept, np.bincount(samples.owners[kept]))
        assert problems.known is not None
        beta = summed(solved.start)
        problems = replace(
            problems,
            low=summed(solved.low),
            high=summed(solved.high),
            start=beta,
            known=Point(beta, problems.known.neg_gradient, problems.known.error),
        )
        targets, earlier = samples.targets[kept], samples.earlier_weight[kept]
        weights = summed(samples.weights)
        return Samples(problems.starts, problems.rows, targets, weights, earlier), problems

    def unit(self, samples: Samples) -> Floats:
        """Return the weight of one copy in each pair: 1, unless weights are too small to count."""
        return np.minimum(samples.total(self.counts[samples.rows]) / samples.sizes, 1)

    def held_out_shares(self, samples: Samples) -> Floats:
        """Return the share of each entry of a merged batch that its fold leaves out."""
        counts = self.counts[samples.rows]
        if not (self.is_discrete or self.has_conflicts):
            return np.ones(len(counts))
        _, places, classes = np.unique(
            samples.owners * len(self.keys) + self.groups[samples.rows],
            return_inverse=True,
            return_counts=True,
        )
        is_in_both = classes[places] > 1
        share_in_both = samples.total(counts * is_in_both) / samples.total(counts)
        discrete = self.is_discrete | (share_in_both >= _SHARE_IN_BOTH_CLASSES)
        one_copy = np.minimum(samples.spread(self.unit(samples)), counts) / counts
        return np.where(is_in_both | discrete[samples.owners], one_copy, 1)


def _vary_by_chance(repeats: Integers, labels: Integers) -> bool:
    """Whether rows occur unevenly within their classes. Chance gives variance ≥ mean."""
    means = np.bincount(labels, repeats) / np.bincount(labels)
    variance = np.square(repeats - means[labels]).mean()
    return bool(variance >= repeats.mean() / 4)
