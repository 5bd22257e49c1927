"""Splitting rows into folds: forward in time, or shuffled with the classes in proportion.

No fold has one group on both of its sides.
"""

import warnings
from typing import Any

import numpy as np
from sklearn import model_selection

from widemargin._cli.forward import Split, can_train, forward_splits
from widemargin._support.arrays import Integers
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import quoted

USUAL_FOLDS = 5


def most_folds(examples: Examples) -> int:
    return len(examples) if examples.groups is None else len(np.unique(examples.groups))


def k_fold(examples: Examples, count: int, seed: int) -> Any:
    """Return a splitter. It shuffles, since real tables are often sorted."""
    if count > (most := most_folds(examples)):
        unit = "row" if examples.groups is None else "group"
        raise ValueError(f"{count:,} folds need as many {unit}s, and there are only {most:,}")
    stratified = examples.class_names is not None and _class_sizes(examples).max() >= count
    name = f"{'Stratified' * bool(stratified)}{'Group' * (examples.groups is not None)}KFold"
    return getattr(model_selection, name)(count, shuffle=True, random_state=seed)


def one_sample(examples: Examples, train: int, test: int, seed: int) -> Any:
    """Return a splitter of one split, of about so many rows."""
    if examples.groups is not None:
        groups = most_folds(examples)
        test = max(groups * test // len(examples), 1)
        train = max(min(groups * train // len(examples), groups - test), 1)
        kind = model_selection.GroupShuffleSplit
    elif examples.class_names is not None and _class_sizes(examples).min() > 1:
        kind = model_selection.StratifiedShuffleSplit
    else:
        kind = model_selection.ShuffleSplit
    return kind(1, train_size=train, test_size=test, random_state=seed)


def forward_folds(examples: Examples, seed: int) -> list[Split]:
    """Return the folds that choose settings in time order, or none if they must be shuffled.

    That is also the case for the first rows of a table, if they all have one date.
    """
    if examples.times is None:
        return []
    # R² needs two rows in each fold.
    count = min(USUAL_FOLDS, max(len(examples) // 2 - 1, 1))
    return [split for split in forward_splits(examples, count, seed) if len(split[1]) > 1][::-1]


def forward_sample(examples: Examples, train: int, test: int, seed: int) -> list[Split]:
    """Return one split, of at most so many of the latest rows and of those before them, or none."""
    if examples.times is None:
        return []
    random = np.random.default_rng(seed)
    for earlier, later in forward_splits(examples, len(examples) // test - 1, seed):
        split = (
            np.sort(random.permutation(earlier)[:train]),
            np.sort(random.permutation(later)[:test]),
        )
        if len(later) > 1 and can_train(examples, split[0]):
            return [split]
    return []


def splits_of(splitter: Any, examples: Examples) -> list[Split]:
    y = None if examples.class_names is None else examples.codes
    with warnings.catch_warnings():
        # Of a class with fewer rows than there are folds, which does no harm.
        warnings.simplefilter("ignore", UserWarning)
        splits = list(splitter.split(np.empty((len(examples), 0)), y, examples.groups))
    splits = [(train, test) for train, test in splits if len(test)]
    for train, _ in splits:
        if y is not None and examples.class_names and np.ptp(y[train]) == 0:
            unit = "rows" if examples.groups is None else "groups"
            raise ValueError(
                f"too few {unit} to validate: a fold would train on the class "
                f"{quoted(examples.class_names[y[train[0]]])} alone. Two classes must each have "
                f"at least 2 {unit}, or 3 with --tune"
            )
    return splits


def _class_sizes(examples: Examples) -> Integers:
    return np.unique(examples.codes, return_counts=True)[1]
