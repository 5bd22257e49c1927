"""Splitting rows into folds: forward in time, or shuffled with the classes in proportion.

No fold has one group on both of its sides. Forward in time, each trains on rows that are all
earlier than those it scores.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from widemargin._kernels.features import Linear
from widemargin._kernels.precomputed import Precomputed
from widemargin._meta.tuning.splits import USUAL_FOLDS, Split
from widemargin._solver.duplicates import first_copies
from widemargin._support.arrays import Integers
from widemargin._support.warning import warn_caller
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import quoted

# A fifth of this many rows gives a narrow enough interval, at a fifth of the cost.
MOST_ROWS_FOR_FOLDS = 10_000
# Past this, a search tries each setting on one sample. The model is still fitted on every row.
_MOST_SEARCHED_ROWS, _MOST_SCORED_ROWS = 20_000, 10_000


def outer_splits(
    examples: Examples, folds: int | None, seed: int, *, to_tune: bool = False
) -> list[Split]:
    """Return the folds that were asked for or, by default, those that are worth their cost."""
    if examples.times is None:
        count = folds or max(min(USUAL_FOLDS, _most_folds(examples)), 2)
        splits = _with_copies_together(
            _splits_of(_k_fold(examples, count, seed), examples), examples
        )
    else:
        splits = _ordered_splits(examples, folds, seed, to_tune)
    if folds or len(examples) <= MOST_ROWS_FOR_FOLDS:
        return splits
    return held_out(splits, examples, seed, to_tune=to_tune)


def _ordered_splits(examples: Examples, folds: int | None, seed: int, to_tune: bool) -> list[Split]:
    splits = list(_forward_splits(examples, folds or USUAL_FOLDS, seed, to_tune=to_tune))[::-1]
    lack = "rows" if examples.class_names is None else "rows of two classes"
    lack += " in other groups" * (examples.groups is not None)
    if not splits:
        raise ValueError(
            f"forward in time, no fold has enough earlier {lack} to train on. If the order of the "
            f"rows does not matter, pass {examples.spell('folds', 'shuffled')}"
        )
    if folds and len(splits) < folds:
        warn_caller(
            f"forward in time, only {len(splits):,} of the {folds:,} folds have enough earlier "
            f"{lack} to train on"
        )
    return splits


def held_out(splits: list[Split], examples: Examples, seed: int, *, to_tune: bool) -> list[Split]:
    """Return the one split that stands for them all: a fifth of the rows, in time the last."""
    if examples.times is not None:
        fifths = _forward_splits(examples, USUAL_FOLDS - 1, seed, to_tune=to_tune)
        return [next(fifths, splits[-1])]
    usual = len(examples) / len(splits)  # uneven groups can make some nearly empty
    return [min(splits, key=lambda split: abs(len(split[1]) - usual))]


def search_folds(examples: Examples, seed: int) -> Any:
    """Return the `cv` of a search on these rows."""
    rows = len(examples)
    if rows <= _MOST_SEARCHED_ROWS:
        if splits := _forward_folds(examples, seed):
            return splits
        # R² needs two rows in each fold.
        most = min(_most_folds(examples), rows // 2 if examples.class_names is None else rows)
        if most < 2:
            raise ValueError(f"too few {'rows' if rows < 4 else 'groups'} to tune on")
        if (_first_copies(examples) != np.arange(rows)).any():
            return min(USUAL_FOLDS, most)  # the search's own folds keep copies together
        splitter = _k_fold(examples, min(USUAL_FOLDS, most), seed)
    else:
        scored = min(rows // USUAL_FOLDS, _MOST_SCORED_ROWS)
        sizes = min(rows - scored, _MOST_SEARCHED_ROWS), scored
        if splits := _forward_sample(examples, *sizes, seed):
            return splits
        splitter = _one_sample(examples, *sizes, seed)
    _splits_of(splitter, examples)  # for its errors, which speak of the file
    return splitter


def learning_folds(examples: Examples, seed: int) -> Any:
    """Return the `cv` on which a kernel is learned, or None where the learner's own will do."""
    if (splits := _forward_folds(examples, seed)) or examples.groups is None:
        return splits or None
    if _most_folds(examples) < 2:
        raise ValueError("too few groups to learn the kernel on")
    return _k_fold(examples, min(USUAL_FOLDS, _most_folds(examples)), seed)


def _with_copies_together(splits: list[Split], examples: Examples) -> list[Split]:
    """A copy among the training rows would reward the model that only recognises rows."""
    firsts = _first_copies(examples)
    held = (np.isin(firsts, test) for _, test in splits)
    moved: list[Split] = [(np.flatnonzero(~is_held), np.flatnonzero(is_held)) for is_held in held]
    moved = [(train, test) for train, test in moved if len(test)]
    return moved if all(_can_train(examples, train) for train, _ in moved) else splits


def _first_copies(examples: Examples) -> Integers:
    """Return the row that each must share a fold with. The user's groups overrule that."""
    rows, X = np.arange(len(examples)), examples.features
    if examples.groups is not None:
        return rows
    classes = np.zeros_like(rows) if examples.class_names is None else examples.codes
    if examples.is_kernel:
        return first_copies(Precomputed(), X.take(examples.kernel_columns, axis=1), rows, classes)
    if isinstance(X, pd.DataFrame | pd.Series):  # as codes, so that categories count as discrete
        columns = (c.astype(str) if c.dtype == object else c for _, c in pd.DataFrame(X).items())
        X = np.column_stack([pd.factorize(cells)[0] for cells in columns])
    return first_copies(Linear(), X, rows, classes)


def _most_folds(examples: Examples) -> int:
    return len(examples) if examples.groups is None else len(np.unique(examples.groups))


def _k_fold(examples: Examples, count: int, seed: int) -> Any:
    """Return a splitter. It shuffles, since real tables are often sorted."""
    if count > (most := _most_folds(examples)):
        unit = "row" if examples.groups is None else "group"
        raise ValueError(f"{count:,} folds need as many {unit}s, and there are only {most:,}")
    stratified = examples.class_names is not None and _class_sizes(examples).max() >= count
    name = f"{'Stratified' * bool(stratified)}{'Group' * (examples.groups is not None)}KFold"
    return getattr(model_selection, name)(count, shuffle=True, random_state=seed)


def _one_sample(examples: Examples, train: int, test: int, seed: int) -> Any:
    """Return a splitter of one split, of about so many rows."""
    if examples.groups is not None:
        groups = _most_folds(examples)
        test = max(groups * test // len(examples), 1)
        train = max(min(groups * train // len(examples), groups - test), 1)
        kind = model_selection.GroupShuffleSplit
    elif examples.class_names is not None and _class_sizes(examples).min() > 1:
        kind = model_selection.StratifiedShuffleSplit
    else:
        kind = model_selection.ShuffleSplit
    return kind(1, train_size=train, test_size=test, random_state=seed)


def _forward_folds(examples: Examples, seed: int) -> list[Split]:
    """Return the folds that choose settings in time order, or none if they must be shuffled.

    That is also the case for the first rows of a table, if they all have one date.
    """
    # R² needs two rows in each fold.
    count = min(USUAL_FOLDS, max(len(examples) // 2 - 1, 1))
    return [split for split in _forward_splits(examples, count, seed) if len(split[1]) > 1][::-1]


def _forward_sample(examples: Examples, train: int, test: int, seed: int) -> list[Split]:
    """Return one split, of at most so many of the latest rows and of those before them, or none."""
    random = np.random.default_rng(seed)
    for earlier, later in _forward_splits(examples, len(examples) // test - 1, seed):
        split = (
            np.sort(random.permutation(earlier)[:train]),
            np.sort(random.permutation(later)[:test]),
        )
        if len(later) > 1 and _can_train(examples, split[0]):
            return [split]
    return []


def _splits_of(splitter: Any, examples: Examples) -> list[Split]:
    y = None if examples.class_names is None else examples.codes
    with warnings.catch_warnings():
        # Of a class with fewer rows than there are folds, which does no harm.
        warnings.simplefilter("ignore", UserWarning)
        splits = list(splitter.split(np.empty((len(examples), 0)), y, examples.groups))
    return usable(splits, examples)


def usable(splits: list[Split], examples: Examples) -> list[Split]:
    """Return those with rows to score. Each must have two classes to train on."""
    y = None if examples.class_names is None else examples.codes
    search = "--tune" if examples.as_flags else "a search"
    splits = [(train, test) for train, test in splits if len(test)]
    for train, _ in splits:
        if y is not None and examples.class_names and np.ptp(y[train]) == 0:
            unit = "rows" if examples.groups is None else "groups"
            raise ValueError(
                f"too few {unit} to validate: a fold would train on the class "
                f"{quoted(examples.class_names[y[train[0]]])} alone. Two classes must each have "
                f"at least 2 {unit}, or 3 with {search}"
            )
    return splits


def _class_sizes(examples: Examples) -> Integers:
    return np.unique(examples.codes, return_counts=True)[1]


def with_order(examples: Examples, order: str | None) -> Examples:
    """Return the examples with a time for every row if their folds are ordered, or else none."""
    if order == "shuffled":
        return replace(examples, times=None, time_column=None)
    if order is None or examples.times is not None:
        return examples
    # The first column of dates, though the file is not in its order, or else the file's own.
    for column in examples.columns:
        if column.kind == "date" and (cells := examples.features[column.name]).nunique() > 1:
            times = cells.rank(method="dense", na_option="top").to_numpy(np.float64)
            return replace(examples, times=times, time_column=column.name)
    return replace(examples, times=examples.lines.argsort().argsort().astype(np.float64))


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


def _forward_splits(
    examples: Examples, count: int, seed: int, *, to_tune: bool = False
) -> Iterator[Split]:
    """Yield, the latest first, those of `count` folds that have enough earlier rows to train on."""
    if examples.times is None:
        return
    stretch = stretches(examples.times, count + 1)
    for number in range(stretch.max(), 0, -1):
        split: Split = np.flatnonzero(stretch < number), np.flatnonzero(stretch == number)
        if examples.groups is not None:
            split = _without_shared_groups(examples.groups, *split, [seed, number])
        if len(split[1]) and _can_train(examples, split[0], to_tune=to_tune):
            yield split


def _can_train(examples: Examples, rows: Integers, *, to_tune: bool = False) -> bool:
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
