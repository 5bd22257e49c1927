"""The model that ``widemargin fit`` saves, and an estimate from rows that took no part in it."""

import math
import time
import warnings
from typing import Any

from widemargin._support.deadline import Deadline
from widemargin._tables.examples import Examples
from widemargin._workflow import SCORERS
from widemargin._workflow.folds import held_out, outer_splits
from widemargin._workflow.forward import Split
from widemargin._workflow.training import Trainer
from widemargin._workflow.validation import Validation, cross_validate, estimate

# Of the search on all rows, what one on four fifths of them costs.
_FOLD_COST = 0.8


def train_and_validate(
    examples: Examples, trainer: Trainer, scoring: str, folds: int | None, *, for_report: bool
) -> tuple[Any, Validation | None]:
    # Before the fit, so that folds that cannot be made cost no time.
    splits = outer_splits(examples, folds, trainer.seed) if folds else None
    model = trainer.train(examples, "Training")
    if splits or for_report:
        return model, estimate_for_report(examples, trainer, splits, scoring)
    return model, None


def estimate_for_report(
    examples: Examples, trainer: Trainer, cv: int | list[Split] | None, scoring: str
) -> Validation | None:
    """Unless folds were asked for, a report on too few rows goes without an estimate."""
    try:
        return estimate(examples, trainer, cv, scoring)
    except ValueError as error:
        if cv:
            raise
        warnings.warn(f"the report has no validation: {error}", stacklevel=3)
        return None


def tune_and_validate(
    examples: Examples, trainer: Trainer, scoring: str, folds: int | None, budget: float
) -> tuple[Any, Validation]:
    """Run the search that gives the model, and then the same search inside outer folds."""

    def search(rows: Examples, seconds: float, title: str) -> Any:
        limit = None if seconds == math.inf else seconds
        return trainer.train(rows, title, scoring=SCORERS.get(scoring, scoring), max_time=limit)

    deadline, splits = Deadline(budget), outer_splits(examples, folds, trainer.seed, to_tune=True)
    allowed = budget / (1 + _FOLD_COST * (folds or 1))
    started = time.perf_counter()
    model = search(examples, allowed, "Tuning")
    seconds = time.perf_counter() - started
    if not folds and _FOLD_COST * seconds * len(splits) > deadline.seconds_left():
        splits = held_out(splits, examples, trainer.seed, to_tune=True)

    def search_in_fold(part: Examples, number: int) -> Any:
        where = f"outer fold {number + 1} of {len(splits)}" if splits[1:] else "held-out rows"
        # Even if the budget is spent: a token search would say little about the real one.
        least = _FOLD_COST * min(seconds, allowed) / 2
        share = max(deadline.seconds_left() / (len(splits) - number), least)
        return search(part, min(share, allowed), f"Estimating: {where}")

    return model, cross_validate(examples, splits, search_in_fold, scoring, is_tuned=True)
