"""The rows that count in a fit, and the problems that they form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from widemargin._engines.problem import Samples
from widemargin._support.arrays import Floats, Integers


@dataclass(frozen=True)
class Batch:
    samples: Samples
    problems: slice  # their places in `intercept_`
    slots: Integers  # each entry's line of `dual_coef_`


@dataclass(frozen=True)
class Support:
    """What a model keeps of a solved batch: the entries whose coefficients are not zero."""

    entries: Integers
    slots: Integers
    rows: Integers
    coefficients: Floats
    intercepts: Floats  # one for each problem


@dataclass(frozen=True)
class TrainingSet:
    """One problem over all rows if there is one class, else one for each pair of classes."""

    rows: Integers  # those with positive weight, class by class
    class_sizes: Integers
    weights: Floats  # of `rows`
    targets: Floats  # of `rows`; unused where there are classes
    names: Sequence[Any] = ()  # of the classes, for messages

    @classmethod
    def whole(cls, targets: Floats, weights: Floats) -> "TrainingSet":
        rows = np.flatnonzero(weights > 0)
        return cls(rows, np.array([len(rows)]), weights[rows], targets[rows])

    @classmethod
    def by_class(cls, labels: Integers, weights: Floats, names: Sequence[Any]) -> "TrainingSet":
        """`labels` count from zero, and mean nothing where the weight is zero."""
        rows = labels.argsort(kind="stable")
        if np.count_nonzero(is_kept := weights > 0) < len(rows):
            rows, labels = rows[is_kept[rows]], labels[is_kept]
        return cls(rows, np.bincount(labels), weights[rows], np.empty(0), names)

    def with_held_out(self, rows: Integers) -> "TrainingSet":
        """Return a set of one problem with these rows at its end, where they weigh nothing."""
        sizes = self.class_sizes.copy()
        sizes[-1] += len(rows)
        return replace(
            self,
            rows=np.append(self.rows, rows),
            class_sizes=sizes,
            weights=np.append(self.weights, np.zeros(len(rows))),
            targets=np.append(self.targets, self.targets[:1].repeat(len(rows))),
        )

    @property
    def labels(self) -> Integers:
        """The class of each of `rows`."""
        return np.arange(len(self.class_sizes)).repeat(self.class_sizes)

    @property
    def class_starts(self) -> Integers:
        return self.class_sizes.cumsum() - self.class_sizes

    @property
    def problem_count(self) -> int:
        classes = len(self.class_sizes)
        return max(classes * (classes - 1) // 2, 1)

    @property
    def first_class_sign(self) -> int:
        """scikit-learn makes the second of two classes positive, but the first of other pairs."""
        return -1 if len(self.class_sizes) == 2 else 1

    def batches(self, most_entries: int) -> Iterator[Batch]:
        """Yield the problems in order, as many at a time as have `most_entries` rows in all."""
        count, earlier = len(self.class_sizes), np.zeros(len(self.rows))
        for start, end in pairwise(accumulate(self.class_sizes.tolist(), initial=0)):
            np.add.accumulate(self.weights[start : end - 1], out=earlier[start + 1 : end])
        rows = self.rows.astype(np.int32)
        if count <= 2:
            targets = self.targets if count == 1 else np.array([1.0, -1.0]).repeat(self.class_sizes)
            samples = Samples(np.array([0, len(rows)]), rows, targets, self.weights, earlier)
            yield Batch(samples, slice(0, 1), np.zeros(len(rows), np.intp))
            return

        # Each pair is its first class, as the positive one, and then its second.
        numbers, class_starts = np.arange(count), self.class_starts
        pairs = np.array((numbers[:, None] < numbers).nonzero()).T
        # However few its rows, a problem takes about as much memory as this many more.
        ends = (self.class_sizes[pairs].ravel() + 4).cumsum()[1::2]
        done = 0
        while done < len(ends):
            taken = ends[done - 1] if done else 0
            stop = max(int(ends.searchsorted(taken + most_entries, "right")), done + 1)
            some = pairs[done:stop]
            classes = some.ravel()
            sizes, edges = self.class_sizes[classes], np.zeros(len(classes) + 1, np.int64)
            sizes.cumsum(out=edges[1:])
            places = np.arange(edges[-1]) + (class_starts[classes] - edges[:-1]).repeat(sizes)
            signs = np.sign(some[:, ::-1] - some, dtype=np.float64).ravel().repeat(sizes)
            samples = Samples(
                edges[::2].copy(), rows[places], signs, self.weights[places], earlier[places]
            )
            slots = (some[:, ::-1] - np.array([1, 0])).ravel().repeat(sizes)
            yield Batch(samples, slice(done, stop), slots)
            done = stop
