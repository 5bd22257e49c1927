"""Estimating how a way of training does on new rows, by running all of it inside each fold."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from widemargin._cli.console import warn
from widemargin._cli.fit_options import CLASS_SCORINGS, REGRESSION_SCORINGS
from widemargin._cli.folds import USUAL_FOLDS, k_fold, most_folds, splits_of
from widemargin._cli.forward import Split, forward_splits, stretches
from widemargin._support.arrays import Floats, Integers
from widemargin._tables.examples import Examples
from widemargin._workflow.scores import Outcomes, probabilities_of

# A fifth of this many rows gives a narrow enough interval, at a fifth of the cost.
MOST_ROWS_FOR_FOLDS = 10_000
_RESAMPLED_STRETCHES = 15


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


def outer_splits(
    examples: Examples, folds: int | None, seed: int, *, to_tune: bool = False
) -> list[Split]:
    """Return the folds that were asked for or, by default, those that are worth their cost."""
    if examples.times is None:
        count = folds or max(min(USUAL_FOLDS, most_folds(examples)), 2)
        splits = splits_of(k_fold(examples, count, seed), examples)
    else:
        splits = _ordered_splits(examples, folds, seed, to_tune)
    if folds or len(examples) <= MOST_ROWS_FOR_FOLDS:
        return splits
    return held_out(splits, examples, seed, to_tune=to_tune)


def _ordered_splits(examples: Examples, folds: int | None, seed: int, to_tune: bool) -> list[Split]:
    splits = list(forward_splits(examples, folds or USUAL_FOLDS, seed, to_tune=to_tune))[::-1]
    lack = "rows" if examples.class_names is None else "rows of two classes"
    lack += " in other groups" * (examples.groups is not None)
    if not splits:
        raise ValueError(
            f"forward in time, no fold has enough earlier {lack} to train on. If the order of the "
            "rows does not matter, pass --folds shuffled"
        )
    if folds and len(splits) < folds:
        warn(
            f"forward in time, only {len(splits):,} of the {folds:,} folds have enough earlier "
            f"{lack} to train on"
        )
    return splits


def held_out(splits: list[Split], examples: Examples, seed: int, *, to_tune: bool) -> list[Split]:
    """Return the one split that stands for them all: a fifth of the rows, in time the last."""
    if examples.times is not None:
        fifths = forward_splits(examples, USUAL_FOLDS - 1, seed, to_tune=to_tune)
        return [next(fifths, splits[-1])]
    usual = len(examples) / len(splits)  # uneven groups can make some nearly empty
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
    predicted, probabilities, unfinished = [], [], 0
    for number, (own, others) in enumerate(splits):
        held = examples.take(others)
        with warnings.catch_warnings():
            # The fit on all the rows has said what there is to say of them.
            warnings.simplefilter("ignore", UserWarning)
            try:
                model = train(examples.take(own), number)
                predicted.append(model.predict(held.features))
                if hasattr(model, "predict_proba"):
                    probabilities.append(probabilities_of(model, held.features, held.targets))
            except ValueError as error:
                raise ValueError(f"in validation fold {number + 1}: {error}") from error
        unfinished += model.certificate_.status != "optimal"
    if unfinished:
        warn(f"{unfinished} of the {len(splits)} fits of the validation stopped before the optimum")

    held = examples.take(np.concatenate([others for _, others in splits]))
    truth, answers = held.targets, np.concatenate(predicted)
    if examples.class_names is not None:
        truth, answers = held.codes, np.searchsorted(examples.labels, answers)
    sizes = [len(others) for _, others in splits]
    outcomes = Outcomes(
        truth,
        answers,
        examples.class_names,
        held.weights,
        probabilities=np.concatenate(probabilities) if probabilities else None,
        centres=_means_of_periods(held, sizes),
    )
    ends = np.cumsum([0, *sizes]).tolist()
    alone = replace(outcomes, centres=None)
    fold_scores = np.array([alone.score(scoring, part) for part in map(slice, ends, ends[1:])])
    defined = fold_scores[np.isfinite(fold_scores)]
    facts = {
        "method": "held-out" if len(splits) == 1 else "nested" if is_tuned else "cross-validation",
        "folds": "shuffled" if examples.times is None else "ordered",
        "scoring": scoring,
        "score": outcomes.score(scoring),
        "interval": _interval(outcomes, scoring, held),
        "baseline": _baseline(outcomes, scoring, examples, splits),
        "fold_scores": fold_scores,
        "fold_std": float(defined.std(ddof=1)) if len(defined) > 1 else math.nan,
    }
    return Validation(outcomes, facts | outcomes.describe())


def _means_of_periods(held: Examples, sizes: list[int]) -> Floats | None:
    """Return the mean of each row's period, which is a fold or, of many folds, a few in a row.

    Against the mean of all the years, a model that only knows the level of the last would have a
    high R². `evaluate` on the next period would give it none.
    """
    if held.times is None or held.class_names is not None:
        return None
    periods = np.repeat(np.arange(len(sizes)) * USUAL_FOLDS // len(sizes), sizes)
    periods, y = np.unique(periods, return_inverse=True)[1], held.targets
    if not np.diff(y)[np.diff(periods) == 0].any():
        return None
    weights = np.ones(len(y)) if held.weights is None else held.weights
    return (np.bincount(periods, weights * y) / np.bincount(periods, weights))[periods]


def _interval(outcomes: Outcomes, scoring: str, held: Examples) -> list[float]:
    low, high = outcomes.interval(scoring, held.groups)
    if held.times is None:
        return [low, high]
    # Neighbours in time err alike, so whole stretches are resampled too.
    ends = outcomes.interval(scoring, stretches(held.times, _RESAMPLED_STRETCHES))
    return [float(np.fmin(low, ends[0])), float(np.fmax(high, ends[1]))]


def _baseline(outcomes: Outcomes, scoring: str, examples: Examples, splits: list[Split]) -> float:
    """Return the score of always answering with the commonest class, or the mean.

    Forward in time, it is that of the earlier rows, since the later ones' is not known yet.
    """
    y = examples.targets if examples.class_names is None else examples.codes

    def answer(rows: Integers) -> Any:
        weights = None if examples.weights is None else examples.weights[rows]
        if examples.class_names is None:
            return np.average(y[rows], weights=weights)
        return np.bincount(y[rows], weights).argmax()

    if examples.times is None:
        answers = np.full_like(outcomes.truth, answer(np.concatenate([test for _, test in splits])))
    else:
        answers = np.concatenate([np.full(len(test), answer(train)) for train, test in splits])
    return replace(outcomes, predicted=answers).score(scoring)
