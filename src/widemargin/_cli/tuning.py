"""``fit --tune``: the search that gives the model, then the same search inside outer folds."""

import math
import time
from typing import Any

from widemargin._cli.facts import SCORERS
from widemargin._cli.folds import (
    USUAL_FOLDS,
    forward_folds,
    forward_sample,
    k_fold,
    most_folds,
    one_sample,
    splits_of,
)
from widemargin._cli.recipe import Recipe
from widemargin._cli.training import train
from widemargin._cli.validation import Validation, held_out, outer_splits, validate
from widemargin._support.deadline import Deadline
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel

# Past this, each setting is tried on one sample. The model is still fitted on every row.
_MOST_SEARCHED_ROWS, _MOST_SCORED_ROWS = 20_000, 10_000
# Of the search on all rows, what one on four fifths of them costs.
_FOLD_COST = 0.8


def tune(
    examples: Examples, recipe: Recipe, scoring: str, folds: int | None, budget: float
) -> tuple[TableModel, Validation]:
    """Return the model, and an estimate from rows that chose nothing."""
    deadline, splits = Deadline(budget), outer_splits(examples, folds, recipe.seed, to_tune=True)
    allowed = budget / (1 + _FOLD_COST * (folds or 1))
    started = time.perf_counter()
    model = _search(examples, recipe, scoring, allowed, "Tuning")
    seconds = time.perf_counter() - started
    if not folds and _FOLD_COST * seconds * len(splits) > deadline.seconds_left():
        splits = held_out(splits, examples, recipe.seed, to_tune=True)

    def search_in_fold(part: Examples, number: int) -> TableModel:
        where = f"outer fold {number + 1} of {len(splits)}" if splits[1:] else "held-out rows"
        # Even if the budget is spent: a token search would say little about the real one.
        least = _FOLD_COST * min(seconds, allowed) / 2
        share = max(deadline.seconds_left() / (len(splits) - number), least)
        return _search(part, recipe, scoring, min(share, allowed), f"Estimating: {where}")

    return model, validate(examples, splits, search_in_fold, scoring, is_tuned=True)


def _search(
    examples: Examples, recipe: Recipe, scoring: str, seconds: float, title: str
) -> TableModel:
    return train(
        examples,
        recipe,
        title,
        cv=_inner_splitter(examples, recipe.seed),
        scoring=SCORERS.get(scoring, scoring),
        max_time=None if seconds == math.inf else seconds,
    )


def _inner_splitter(examples: Examples, seed: int) -> Any:
    rows = len(examples)
    if rows <= _MOST_SEARCHED_ROWS:
        if splits := forward_folds(examples, seed):
            return splits
        # R² needs two rows in each fold.
        most = min(most_folds(examples), rows // 2 if examples.class_names is None else rows)
        if most < 2:
            raise ValueError(f"too few {'rows' if rows < 4 else 'groups'} to tune on")
        splitter = k_fold(examples, min(USUAL_FOLDS, most), seed)
    else:
        scored = min(rows // USUAL_FOLDS, _MOST_SCORED_ROWS)
        sizes = min(rows - scored, _MOST_SEARCHED_ROWS), scored
        if splits := forward_sample(examples, *sizes, seed):
            return splits
        splitter = one_sample(examples, *sizes, seed)
    splits_of(splitter, examples)  # for its errors, which speak of the file
    return splitter
