"""The splits of a search, and their problems laid end to end for the solver."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from widemargin._engines.problem import Samples
from widemargin._meta.tuning.splits import checked_split
from widemargin._solver.training import Batch, TrainingSet
from widemargin._support.arrays import Floats, Integers


@dataclass(frozen=True)
class Fold:
    model: Any  # unfitted, but it knows the classes that this fold trains on
    training: TrainingSet
    weights: Floats  # of every row, and zero for those that it does not train on
    test: Integers

    @property
    def most_rows(self) -> int:
        """The size of its largest problem."""
        held_out = len(self.test) if self.training.problem_count == 1 else 0
        return int(np.sort(self.training.class_sizes)[-2:].sum()) + held_out


@dataclass(frozen=True)
class Piece:
    """Some of one fold's problems, and their places in a bundle."""

    fold: int
    batch: Batch
    problems: slice
    entries: slice
    # A fold of one problem has its test rows here. They weigh nothing, so they stay at zero, and
    # their gains give their decision values.
    held_out: slice


@dataclass(frozen=True)
class Bundle:
    """Problems that the solver advances together."""

    samples: Samples
    pieces: list[Piece]


def make_folds(model: Any, y: Any, weights: Floats, splits: Iterable[Any]) -> list[Fold]:
    """A row that a split repeats counts so many times. Rows without weight are in no fold."""
    folds = []
    for number, split in enumerate(splits):
        train, test = checked_split(split, number, len(weights))
        own = weights * np.bincount(train, minlength=len(weights))
        test = test[weights[test] > 0]
        if not own.any():
            raise ValueError(f"split {number} of cv has no training rows with positive weight")
        if test.size == 0:
            continue
        fitted = clone(model)
        try:
            folds.append(Fold(fitted, fitted._arrange(y, own), own, test))
        except ValueError as error:
            raise ValueError(f"split {number} of cv cannot be trained on: {error}") from None
    if not folds:
        raise ValueError("cv gave no split whose test rows have positive weight")
    return folds


def bundled(folds: list[Fold], most_entries: int) -> list[Bundle]:
    groups: list[list[tuple[int, Batch]]] = [[]]
    entries = 0
    for number, fold in enumerate(folds):
        for batch in fold.training.batches(most_entries):
            entries += len(batch.slots)
            if entries > most_entries and groups[-1]:
                groups.append([])
                entries = len(batch.slots)
            groups[-1].append((number, batch))
    return [_joined(folds, group) for group in groups]


def _joined(folds: list[Fold], group: list[tuple[int, Batch]]) -> Bundle:
    pieces, sizes, parts = [], [], []
    problem = entry = 0
    for number, batch in group:
        fold, own = folds[number], batch.samples
        held = fold.test[: None if fold.training.problem_count == 1 else 0].astype(np.int32)
        nothing = np.zeros(len(held))
        parts.append((own.rows, own.targets, own.weights, own.earlier_weight))
        parts.append((held, nothing + own.targets[0], nothing, nothing))
        sizes.append(own.sizes + len(held))
        middle = entry + len(own.rows)
        places = slice(problem, problem + len(own)), slice(entry, middle)
        pieces.append(Piece(number, batch, *places, slice(middle, middle + len(held))))
        problem, entry = problem + len(own), middle + len(held)
    starts = np.concatenate([[0], *sizes]).cumsum()
    return Bundle(Samples(starts, *map(np.concatenate, zip(*parts, strict=True))), pieces)
