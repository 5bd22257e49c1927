"""Estimating how a way of training does on new rows, by running all of it inside each fold."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from pandas.api.types import is_numeric_dtype
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from widemargin._meta.tuning.ranking import RANKINGS, can_rank, class_scores, positive_class
from widemargin._meta.tuning.scorers import probabilities_of
from widemargin._meta.tuning.splits import USUAL_FOLDS, Split
from widemargin._solver.certificate import FINISHED
from widemargin._support.arrays import Floats
from widemargin._support.deadline import Deadline
from widemargin._support.warning import warn_caller
from widemargin._tables.base import TableEstimator
from widemargin._tables.examples import Examples
from widemargin._workflow import CLASS_SCORINGS, REGRESSION_SCORINGS, SCORERS, own_name
from widemargin._workflow.curves import MOST_CLASSES
from widemargin._workflow.folds import held_out, outer_splits, stretches
from widemargin._workflow.inputs import checked_data, prepare
from widemargin._workflow.scores import Outcomes
from widemargin._workflow.training import Trainer

_RESAMPLED_STRETCHES = 15
# Of the search on all rows, what one on four fifths of them costs.
_FOLD_COST = 0.8


class Validation(NamedTuple):
    outcomes: Outcomes
    facts: Bunch  # what `validate` returns


def validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    scoring: str | None = None,
    folds: str | None = None,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> Bunch:
    """Estimate how well an estimator will score on new data, by cross-validation.

    This is the estimate that ``widemargin fit --cv`` prints, with a confidence interval and a
    baseline to compare it with. Each fold fits a clone of the whole estimator, so a search is
    nested, and a `TableModel` learns its encoding and scaling again. A data frame that is in date
    order, by a column or by its index, is validated forward in time. Rows without a target are left
    out, with a warning.

    Parameters
    ----------
    estimator : estimator
        A classifier or regressor, from widemargin or scikit-learn. It is not changed. Only a
        `TableModel` and the automatic estimators encode and scale X.
    X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
        The rows, in any form that the estimator takes.
    y : array-like of shape (n_samples,)
        Class labels or regression targets.
    cv : int, splitter or iterable of splits, default=None
        The number of folds, or the splits themselves. None means 5 folds or, above 10,000 rows, one
        held-out fifth of the rows.
    groups : array-like of shape (n_samples,), default=None
        A group label for each row, such as a patient's ID. Each group stays in one fold, and is
        resampled as a whole for the interval.
    scoring : str, default=None
        For classification, "accuracy", "balanced_accuracy", "f1_macro", "roc_auc",
        "average_precision" or "log_loss". For regression, "r2", "rmse" or "mae". None means a
        search's own scoring if it is one of these, "balanced_accuracy" with
        ``class_weight="balanced"``, and otherwise "accuracy" or "r2".
    folds : {"shuffled", "ordered"}, default=None
        "ordered" scores later rows with models fitted on earlier ones, in order of date or else of
        position. None means "ordered" if the rows are in date order, and otherwise "shuffled".
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights, which go to the estimator's ``fit`` and count in the scores. Rows of zero
        weight are left out.
    random_state : int, RandomState or None, default=0
        Seeds the shuffling of the folds.

    Returns
    -------
    Bunch
        A dict whose keys can also be read as attributes. They are those of ``validation`` in
        ``widemargin fit --json``:

        score : float
            The score of all the folds' predictions together, or for "roc_auc" and
            "average_precision" the mean over the folds.
        interval : list of two floats
            A 95% confidence interval for the score.
        baseline : float
            The score of always predicting the commonest class, or the mean target.
        fold_scores : ndarray of shape (n_folds,)
            The score of each fold.
        fold_std : float
            The standard deviation of those scores.
        method : {"cross-validation", "nested", "held-out"}
            How the estimate was made.
        folds : {"shuffled", "ordered"}
            How the rows were split.
        scoring : str
            The name of the score.
        rows, weighted, metrics, classes, confusion
            As in `evaluate`, for the folds' predictions.

    See Also
    --------
    evaluate : Scores a fitted model on a test set.
    report : Writes the estimate, with charts, to an HTML page.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from widemargin import SVC, TableModel, validate
    >>> X, y = load_wine(return_X_y=True)
    >>> result = validate(TableModel(SVC()), X, y)
    >>> print(f"{result.scoring} {result.score:.2f}, against {result.baseline:.2f} by guessing")
    accuracy 0.98, against 0.40 by guessing
    >>> print("from {:.2f} to {:.2f}".format(*result.interval))
    from 0.95 to 0.99
    """
    is_estimator = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
    if not (is_estimator and (is_classifier(estimator) or is_regressor(estimator))):
        raise TypeError(f"validate takes a classifier or a regressor, got {estimator!r:.80}")
    if y is None:
        raise ValueError("validate needs y, to compare the predictions with")
    data = checked_data(X, y, sample_weight, groups)
    examples, trainer, cv = prepare(estimator, data, cv, folds, random_state)
    scoring = own_scoring(estimator, examples, scoring)
    try:
        return _estimate(examples, trainer, cv, scoring).facts
    except (TypeError, ValueError) as error:
        dtypes = () if isinstance(estimator, TableEstimator) else getattr(data.X, "dtypes", ())
        if not all(map(is_numeric_dtype, dtypes)):
            error.add_note(
                "X has columns that are not numbers. TableModel(estimator) encodes them."
            )
        raise


def _estimate(
    examples: Examples, trainer: Trainer, cv: int | list[Split] | None, scoring: str
) -> Validation:
    """`cv` is a number of folds, the splits themselves, or None for those worth their cost."""
    if not isinstance(cv, list):
        cv = outer_splits(examples, cv, trainer.seed, to_tune=trainer.is_search)

    def in_fold(part: Examples, number: int) -> Any:
        return trainer.train(part, f"Validating: fold {number + 1:,} of {len(cv):,}")

    return _cross_validate(examples, cv, in_fold, scoring, is_tuned=trainer.is_search)


def estimate_for_report(
    examples: Examples,
    trainer: Trainer,
    cv: int | list[Split] | None,
    scoring: str,
    owner: str = "report",
) -> Validation | None:
    """Unless folds were asked for, a report on too few rows goes without an estimate."""
    try:
        return _estimate(examples, trainer, cv, scoring)
    except ValueError as error:
        if cv:
            raise
        warn_caller(f"the {owner} has no validation: {error}")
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

    return model, _cross_validate(examples, splits, search_in_fold, scoring, is_tuned=True)


def own_scoring(estimator: Any, examples: Examples, given: str | None) -> str:
    """Return `scoring_for`, with the defaults that the estimator's parameters imply."""
    parameters = {name.rpartition("__")[2]: one for name, one in estimator.get_params().items()}
    if given is None and isinstance(own := parameters.get("scoring"), str):
        given = own if own_name(own) in CLASS_SCORINGS + REGRESSION_SCORINGS else None
    scoring = scoring_for(examples, given, parameters.get("class_weight"))
    name = type(estimator).__name__
    if scoring == "log_loss" and not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"log_loss needs predict_proba, which this {name} lacks. An SVC has it with "
            "probability=True"
        )
    if scoring in RANKINGS and not can_rank(estimator):
        raise ValueError(
            f"{scoring} needs decision_function or predict_proba, which this {name} lacks"
        )
    return scoring


def scoring_for(examples: Examples, given: str | None, class_weight: Any) -> str:
    given = own_name(given) if isinstance(given, str) else given
    if given not in (None, *(known := CLASS_SCORINGS + REGRESSION_SCORINGS)):
        raise ValueError(f"scoring must be one of {', '.join(known)}, got {given!r}")
    names = REGRESSION_SCORINGS if examples.class_names is None else CLASS_SCORINGS
    if given is not None and given not in names:
        raise examples.wrong_task(examples.spell("scoring", given))
    # Tuning for plain accuracy would work against the weights.
    return given or ("balanced_accuracy" if class_weight == "balanced" else names[0])


def _cross_validate(
    examples: Examples,
    splits: list[Split],
    train: Callable[[Examples, int], Any],
    scoring: str,
    *,
    is_tuned: bool,
) -> Validation:
    """`train` gets a fold's training rows and its number, and never sees its test rows."""
    predicted, probabilities, confidences, ranks, unfinished = [], [], [], [], 0
    has_curves = 0 < len(examples.labels) <= MOST_CLASSES
    for number, (own, others) in enumerate(splits):
        held = examples.take(others)
        with warnings.catch_warnings():
            # What a fold finds odd about the other folds' rows is no news.
            warnings.simplefilter("ignore", UserWarning)
            try:
                model = train(examples.take(own), number)
                predicted.append(model.predict(held.features))
                if hasattr(model, "predict_proba"):
                    probabilities.append(probabilities_of(model, held.features, held.targets))
                    if len(examples.labels) > 2:
                        confidences.append(model.predict_proba(held.features).max(axis=1))
                if scoring in RANKINGS or (has_curves and can_rank(model)):
                    ranks.append(_ranks(model, held))
            except ValueError as error:
                raise ValueError(f"in validation fold {number + 1}: {error}") from error
        unfinished += hasattr(model, "certificate_") and model.certificate_.status not in FINISHED
    if unfinished:
        fits = f"{unfinished} of the {len(splits)} fits of the validation"
        warn_caller(f"{fits} stopped before the optimum", ConvergenceWarning)

    held = examples.take(np.concatenate([others for _, others in splits]))
    truth, answers = held.targets, np.concatenate(predicted)
    if examples.class_names is not None:
        truth, answers = held.codes, np.searchsorted(examples.labels, answers)
    sizes = [len(others) for _, others in splits]
    parts = list(starmap(slice, pairwise(accumulate(sizes, initial=0))))
    has_positive = scoring == "average_precision" and len(examples.labels) == 2
    outcomes = Outcomes(
        truth,
        answers,
        examples.class_names,
        held.weights,
        ranks=np.concatenate(ranks) if ranks else None,
        probabilities=np.concatenate(probabilities) if probabilities else None,
        confidences=np.concatenate(confidences) if confidences else None,
        centres=_means_of_periods(held, sizes),
        positive=positive_class(examples.targets, examples.weights) if has_positive else None,
        folds=parts,
    )
    alone = replace(outcomes, centres=None)
    fold_scores = np.array([alone.score(scoring, part) for part in parts])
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
    return Validation(outcomes, Bunch(**facts, **outcomes.describe(scoring)))


def _ranks(model: Any, held: Examples) -> Floats:
    """Return scores for all the classes. In one that the fold's model lacks, every row ties."""
    scores = class_scores(model, held.features)
    if len(held.labels) == 2:
        return scores
    ranks = np.zeros((len(scores), len(held.labels)))
    own = np.searchsorted(held.labels, model.classes_)
    ranks[:, own] = scores if scores.ndim == 2 else np.column_stack([-scores, scores])
    return ranks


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
    # A row that several splits score is still only one row.
    units = held.lines.to_numpy() if held.groups is None and not held.lines.is_unique else None
    low, high = outcomes.interval(scoring, held.groups if units is None else units)
    if held.times is None:
        return [low, high]
    # Neighbours in time err alike, so whole stretches are resampled too.
    ends = outcomes.interval(scoring, stretches(held.times, _RESAMPLED_STRETCHES))
    return [float(np.fmin(low, ends[0])), float(np.fmax(high, ends[1]))]


def _baseline(outcomes: Outcomes, scoring: str, examples: Examples, splits: list[Split]) -> float:
    """Return the score of always answering with the mean, or the commonest class and the shares.

    Forward in time, it is that of the earlier rows, since the later ones' is not known yet.
    """
    if scoring in RANKINGS and outcomes.ranks is not None:
        return replace(outcomes, ranks=np.zeros_like(outcomes.ranks)).score(scoring)
    if examples.times is None:
        scored = np.concatenate([test for _, test in splits])
        splits = [(scored, scored)]
    y = examples.targets if examples.class_names is None else examples.codes
    answers, probabilities = [], []
    for seen, test in splits:
        weights = None if examples.weights is None else examples.weights[seen]
        if examples.class_names is None:
            answers.append(np.full(len(test), np.average(y[seen], weights=weights)))
            continue
        sizes = np.bincount(y[seen], weights, len(examples.labels))
        answers.append(np.full(len(test), sizes.argmax()))
        probabilities.append(sizes[y[test]] / sizes.sum())
    shares = np.concatenate(probabilities) if probabilities else None
    return replace(outcomes, predicted=np.concatenate(answers), probabilities=shares).score(scoring)
