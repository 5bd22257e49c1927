"""Estimating how a way of training does on new rows, by running all of it inside each fold."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._cli.console import warn
from widemargin._cli.examples import Examples
from widemargin._cli.fit_options import CLASS_SCORINGS, REGRESSION_SCORINGS
from widemargin._cli.folds import USUAL_FOLDS, Split, k_fold, most_folds, splits_of
from widemargin._cli.scores import Outcomes, chances_of

# A fifth of this many rows gives a narrow enough interval, at a fifth of the cost.
MOST_ROWS_FOR_FOLDS = 10_000


@dataclass(frozen=True)
class Validation:
    outcomes: Outcomes
    facts: dict[str, Any]


def scoring_for(examples: Examples, given: str | None, class_weight: Any) -> str:
    names = REGRESSION_SCORINGS if examples.class_names is None else CLASS_SCORINGS
    if given is not None and given not in names:
        raise examples.wrong_task(f"--scoring {given}")
    # Tuning for plain accuracy would work against the weights.
    return given or ("balanced_accuracy" if class_weight == "balanced" else names[0])


def outer_splits(examples: Examples, folds: int | None, seed: int) -> list[Split]:
    """Return the folds that were asked for or, by default, those that are worth their cost."""
    count = folds or max(min(USUAL_FOLDS, most_folds(examples)), 2)
    splits = splits_of(k_fold(examples, count, seed), examples)
    return splits if folds or len(examples) <= MOST_ROWS_FOR_FOLDS else one_of(splits, examples)


def one_of(splits: list[Split], examples: Examples) -> list[Split]:
    """Return the split to hold out. Uneven groups can make some nearly empty."""
    usual = len(examples) / len(splits)
    return [min(splits, key=lambda split: abs(len(split[1]) - usual))]


def validate(
    examples: Examples,
    splits: list[Split],
    train: Callable[[Examples, int], Any],
    scoring: str,
    *,
    is_tuned: bool,
) -> Validation:
    """`train` gets a fold's training rows and its number, and never sees its test rows."""
    predicted, chances, unfinished = [], [], 0
    for number, (own, others) in enumerate(splits):
        held = examples.take(others)
        with warnings.catch_warnings():
            # The fit on all the rows has said what there is to say of them.
            warnings.simplefilter("ignore", UserWarning)
            try:
                model = train(examples.take(own), number)
                predicted.append(model.predict(held.features))
                if hasattr(model, "predict_proba"):
                    chances.append(chances_of(model, held.features, held.targets))
            except ValueError as error:
                raise ValueError(f"in validation fold {number + 1}: {error}") from error
        unfinished += model.certificate_.status != "optimal"
    if unfinished:
        warn(f"{unfinished} of the {len(splits)} fits of the validation stopped before the optimum")

    held = examples.take(np.concatenate([others for _, others in splits]))
    truth, answers = held.targets, np.concatenate(predicted)
    if examples.class_names is not None:
        truth, answers = held.codes, np.searchsorted(examples.labels, answers)
    outcomes = Outcomes(
        truth,
        answers,
        examples.class_names,
        held.weights,
        chances=np.concatenate(chances) if chances else None,
    )
    ends = np.cumsum([0, *(len(others) for _, others in splits)]).tolist()
    fold_scores = np.array([outcomes.score(scoring, part) for part in map(slice, ends, ends[1:])])
    defined = fold_scores[np.isfinite(fold_scores)]
    facts = {
        "method": "held-out" if len(splits) == 1 else "nested" if is_tuned else "cross-validation",
        "scoring": scoring,
        "score": outcomes.score(scoring),
        "interval": outcomes.interval(scoring, held.groups),
        "baseline": _baseline(outcomes, scoring),
        "fold_scores": fold_scores,
        "fold_std": float(defined.std(ddof=1)) if len(defined) > 1 else math.nan,
    }
    return Validation(outcomes, facts | outcomes.describe())


def _baseline(outcomes: Outcomes, scoring: str) -> float:
    """Return the score of always answering with the commonest class, or the mean."""
    truth, weights = outcomes.truth, outcomes.weights
    if outcomes.classes is None:
        answer = np.average(truth, weights=weights)
    else:
        answer = np.bincount(truth, weights).argmax()
    return Outcomes(truth, np.full_like(truth, answer), outcomes.classes, weights).score(scoring)
