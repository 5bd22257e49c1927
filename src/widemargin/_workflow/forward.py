"""Folds that go forward in time: each trains on rows that are all earlier than those it scores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from widemargin._support.arrays import Integers
from widemargin._tables.examples import Examples

Split = tuple[Integers, Integers]


def with_order(examples: Examples, order: str | None) -> Examples:
    """Return the examples with a time for every row if their folds are ordered, or else none."""
    times, column = examples.times, examples.time_column
    if order == "shuffled":
        times, column = None, None
    elif order == "ordered" and times is None:
        times, column = _any_order(examples)
    return replace(examples, times=times, time_column=column)


def _any_order(examples: Examples) -> tuple[np.ndarray, str | None]:
    """Return the first column of dates, though the file is not in its order, or the file's own."""
    for column in examples.columns:
        if column.kind == "date" and (cells := examples.features[column.name]).nunique() > 1:
            return cells.rank(method="dense", na_option="top").to_numpy(np.float64), column.name
    return examples.lines.argsort().argsort().astype(np.float64), None


def stretches(times: np.ndarray, count: int) -> Integers:
    """Number `count` stretches of time, or as many as there are times. Equal times stay together.

    Without ties, these are the blocks of scikit-learn's `TimeSeriesSplit`.
    """
    _, places, sizes = np.unique(times, return_inverse=True, return_counts=True)
    count, starts = min(count, len(sizes)), sizes.cumsum() - sizes
    steps = np.arange(1, count)
    wanted = len(times) - (count - steps) * (len(times) // count)
    cuts = np.rint(np.interp(wanted, starts, np.arange(len(sizes))))
    # Where many rows share a time, several cuts would fall in one place.
    cuts = np.maximum.accumulate(np.clip(cuts - steps, 0, len(sizes) - count)) + steps
    return np.searchsorted(cuts, places, side="right")


def forward_splits(
    examples: Examples, count: int, seed: int, *, to_tune: bool = False
) -> Iterator[Split]:
    """Yield, the latest first, those of `count` folds that have enough earlier rows to train on."""
    assert examples.times is not None
    stretch = stretches(examples.times, count + 1)
    for number in range(stretch.max(), 0, -1):
        split: Split = np.flatnonzero(stretch < number), np.flatnonzero(stretch == number)
        if examples.groups is not None:
            split = _without_shared_groups(examples.groups, *split, [seed, number])
        if len(split[1]) and can_train(examples, split[0], to_tune=to_tune):
            yield split


def can_train(examples: Examples, rows: Integers, *, to_tune: bool = False) -> bool:
    """A search needs rows to score as well, from more than one group."""
    least = 1 + to_tune
    if examples.groups is not None and len(pd.unique(examples.groups[rows])) < least:
        return False
    if examples.class_names is None:
        return len(rows) >= 2 * least
    return bool((np.bincount(examples.codes[rows]) >= least).sum() >= 2)


def _without_shared_groups(
    groups: np.ndarray, train: Integers, test: Integers, seed: list[int]
) -> Split:
    """A scored group gives up its earlier rows.

    In a panel that would be all of them, so only as many groups are scored as leave half.
    """
    codes = pd.factorize(groups)[0]
    earlier = np.bincount(codes[train], minlength=codes.max() + 1)
    scored = np.random.default_rng(seed).permutation(np.unique(codes[test]))
    scored = scored[2 * earlier[scored] <= len(train)]
    scored = scored[(earlier[scored] == 0) | (2 * earlier[scored].cumsum() <= len(train))]
    return train[~np.isin(codes[train], scored)], test[np.isin(codes[test], scored)]
