"""The rows that a kernel is learned on, and which of them each fold holds out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._meta.tuning.splits import checked_split, shuffled_splits
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Flags, Floats, Integers

# Up to so many rows: so many folds, dealt so many times. Few rows leave much to the luck of the
# deal, and of many rows a smaller share trains as well.
_FOLDS = ((500, 5, 3), (2_000, 5, 1), (6_000, 3, 1), (np.inf, 2, 1))
_LEAST_OF_A_CLASS = 50
# How far a target may lie beyond the middle 90% of them, in widths of that range.
_WILD = 3
_CELLS_WORTH_EXPANDING = 2**21


@dataclass(frozen=True)
class Folds:
    """Distinct rows, in an order that does not depend on the order that they came in."""

    X: Any
    targets: Any  # class numbers or quantities
    train: Floats  # each row's weight in each fold, (folds, rows)
    test: Floats
    totals: Floats  # each row's weight, whether or not a fold uses it

    @property
    def has_classes(self) -> bool:
        return self.targets.dtype.kind == "i"

    @property
    def weights(self) -> Floats:
        return (self.train + self.test).mean(axis=0)

    @property
    def is_wild(self) -> Flags:
        """Which targets lie far beyond the others. They may be errors, or the signal itself."""
        low, high = np.quantile(self.targets, [0.05, 0.95])
        reach = np.inf if self.has_classes or low == high else _WILD * (high - low)
        return (self.targets < low - reach) | (self.targets > high + reach)

    def standardised(self, scores_wild: bool = True) -> tuple["Folds", float]:
        """Return folds whose scored quantities vary by about 1, and what they were divided by."""
        if self.has_classes:
            return self, 1.0
        is_scored = scores_wild | ~self.is_wild
        weights, test = self.weights * is_scored, self.test * is_scored
        centred = self.targets - np.average(self.targets, weights=weights)
        unit = float(np.sqrt(np.average(centred**2, weights=weights)))
        unit = unit if unit > 1e-14 * np.abs(self.targets).max() else 1.0
        used = test.any(axis=1)
        return Folds(self.X, centred / unit, self.train[used], test[used], self.totals), unit


def make_folds(
    X: Any,
    training: TrainingSet,
    cv: int | Iterable[Any] | None,
    most_rows: int | None,
    groups: Any = None,
) -> Folds:
    """`cv` is a number of folds, which keep numbered `groups` whole, or splits of X."""
    has_classes = len(training.class_sizes) > 1
    targets: Any = training.labels if has_classes else training.targets
    marks = _fingerprints(batches.take(X, training.rows))
    order = np.lexsort((marks, targets))
    rows, targets, marks = training.rows[order], targets[order], marks[order]
    is_first = np.append([True], (marks[1:] != marks[:-1]) | (targets[1:] != targets[:-1]))
    firsts = np.flatnonzero(is_first)
    strata = targets[firsts] if has_classes else np.zeros(len(firsts), np.intp)
    kept, boost = _thinned(strata, most_rows or len(firsts))

    if cv is None or isinstance(cv, int):
        count, repeats = (cv, 1) if cv else next(r[1:] for r in _FOLDS if len(kept) <= r[0])
        is_kept = np.isin(is_first.cumsum() - 1, kept)
        # The criterion pools the folds, so single rows need only be spread along the targets.
        keys = targets.astype(np.float64) if groups is None else targets
        cv = shuffled_splits(X, rows[is_kept], keys[is_kept], groups, count, repeats)
    weights, targets = training.weights[order], targets[firsts[kept]]
    train, test = [], []
    for use in _uses(cv, rows, batches.count(X)):
        own, held = (np.add.reduceat(weights * times, firsts)[kept] * boost for times in use)
        # A class that a fold does not train on says nothing about the kernel.
        known = np.unique(strata[kept][own > 0])
        held *= np.isin(strata[kept], known)
        if held.any() and len(known) > has_classes:
            train.append(own)
            test.append(held)
    if not train:
        raise ValueError(
            f"no fold of these {len(rows)} sample(s) has rows both to train on and to hold out, "
            "so the kernel cannot be learned: pass more distinct rows, or another cv"
        )
    X = batches.take(X, rows[firsts[kept]])
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= max(_CELLS_WORTH_EXPANDING, 4 * X.nnz):
        X = X.toarray()
    totals = np.add.reduceat(weights, firsts)[kept] * boost
    return Folds(X, targets, np.array(train), np.array(test), totals)


def _fingerprints(X: Any) -> Integers:
    """Return numbers that look random, and are equal for equal rows, be they dense or sparse."""
    digests = b"".join(blake2b(content, digest_size=8).digest() for content in _contents(X))
    return np.frombuffer(digests, "<i8")


def _contents(X: Any) -> Iterator[bytes]:
    is_numeric = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "biuf"
    if not (is_numeric or sparse.issparse(X)):
        rows = X if isinstance(X, list) else range(batches.count(X))
        # Objects other than strings need not define equality, so each counts as distinct.
        yield from (ascii(r if isinstance(r, str) else at).encode() for at, r in enumerate(rows))
        return
    for first in range(0, X.shape[0], 1024):
        part = sparse.csr_array(X[first : first + 1024], dtype=np.float64, copy=True)
        part.eliminate_zeros()
        cells = np.column_stack([part.indices, part.data]).astype("<f8")
        yield from (row.tobytes() for row in np.split(cells, part.indptr[1:-1]))


def _thinned(strata: Integers, most: int) -> tuple[Integers, Floats]:
    """Return about `most` places, evenly from sorted strata, and what to multiply their weights by.

    A rare class keeps more than its share of the rows, but not of the weight.
    """
    sizes, share = np.bincount(strata), min(most / len(strata), 1)
    least = min(_LEAST_OF_A_CLASS, max(most // len(sizes), 2))
    counts = np.minimum(np.maximum(share * sizes, least).round().astype(np.intp), sizes)
    starts = sizes.cumsum() - sizes
    parts = zip(starts, sizes, counts, strict=True)
    kept = [
        start + (2 * np.arange(count) + 1) * size // (2 * count) for start, size, count in parts
    ]
    return np.concatenate(kept), (share * sizes / counts).repeat(counts)


def _uses(splits: Iterable[Any], rows: Integers, count: int) -> Iterator[list[Any]]:
    """Yield how often each split trains on each of `rows`, and how often it tests on it."""
    for number, split in enumerate(splits):
        parts = checked_split(split, number, count)
        yield [np.bincount(part, minlength=count)[rows] for part in parts]
