"""A model's predictions for some rows, set against the rows' own targets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_outlier_detector, is_regressor
from sklearn.utils import Bunch, _safe_indexing
from sklearn.utils.validation import check_is_fitted

from widemargin._meta.tuning.ranking import can_rank, class_scores, positive_class
from widemargin._meta.tuning.scorers import probabilities_of
from widemargin._model.unwrap import unwrap
from widemargin._support.arrays import Flags, Floats
from widemargin._tables.new_rows import (
    Chunk,
    class_names,
    frame_chunk,
    joined,
    origin_of,
    read_chunks,
    truth_of,
)
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import as_written, counted, listed, row_name, warn
from widemargin._tables.read.options import TableOptions
from widemargin._tables.records import as_table
from widemargin._tables.training_rows import read_weights
from widemargin._workflow.curves import MOST_CLASSES, calibration_curve, ranking_curves
from widemargin._workflow.inputs import checked_data
from widemargin._workflow.scores import Outcomes, task_of


def evaluate(model: Any, X: Any, y: Any = None, *, sample_weight: Any = None) -> Bunch:
    """Score a fitted model on labelled test data, as ``widemargin evaluate`` does.

    Rows with no usable target are left out, and rows of a class that the model has never seen count
    as wrong. Each case gives a warning.

    Parameters
    ----------
    model : estimator
        A fitted classifier, regressor or one-class model, from widemargin or scikit-learn.
    X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
        The rows, in any form that the model's ``predict`` takes.
    y : array-like of shape (n_samples,), default=None
        The true targets. For a one-class model they are 1 for an inlier and -1 for an outlier, and
        are optional: without them, the outliers are only counted.
    sample_weight : array-like of shape (n_samples,), default=None
        Sample weights for the metrics of a classifier or a regressor. The confusion matrix always
        counts rows.

    Returns
    -------
    Bunch
        A dict whose keys can also be read as attributes. They are those of
        ``widemargin evaluate --json``:

        task : {"classes", "regression", "outliers"}
            The kind of model.
        rows, rows_without_target : int
            The number of rows that were scored, and of those that were left out.
        weighted : bool
            Whether sample weights were used.
        metrics : dict
            For a classifier, "accuracy", "balanced_accuracy" and "f1_macro", with "roc_auc" if
            there are two classes and "log_loss" if it has probabilities. For a regressor, "r2",
            "rmse" and "mae".
        intervals : dict
            A 95% confidence interval for the first of the metrics.
        classes : list of dict
            For a classifier, each class's "name", "rows", "precision", "recall" and "f1".
        confusion : ndarray of shape (n_classes, n_classes)
            For a classifier, the confusion matrix, with a row for each true class and a column for
            each predicted one.
        rows_of_unknown_classes : int
            For a classifier, the number of rows whose class it has never seen.
        curves : list of dict
            ROC and precision-recall curves: for one of two classes, for each of up to seven
            classes, or for the outliers. Each has its "class", "roc_auc" and "average_precision",
            and the "recall", "precision" and "false_positive_rate" at up to 200 "thresholds" on the
            decision value.
        calibration : dict or None
            For a model with probabilities, a calibration curve. For each bin of rows, it has the
            mean predicted "probability" of the "class", the "share" of them that have that class,
            and the number of "rows". With three or more classes, each row's most probable class is
            used, and "class" is None.
        outliers : int
            For a one-class model, the number of rows that it flags.

    See Also
    --------
    validate : Estimates the score by cross-validation, if you have no test set.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import train_test_split
    >>> from widemargin import SVC, evaluate
    >>> X, y = load_iris(return_X_y=True)
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    >>> result = evaluate(SVC().fit(X_train, y_train), X_test, y_test)
    >>> round(result.metrics["accuracy"], 2)
    0.97
    >>> result.confusion.tolist()
    [[13, 0, 0], [0, 15, 1], [0, 0, 9]]
    """
    check_is_fitted(model)
    if is_outlier_detector(model):
        if sample_weight is not None:
            raise ValueError("sample_weight is for classes and regression, not a one-class model")
    elif not (is_classifier(model) or is_regressor(model)):
        raise TypeError(f"evaluate takes a model that predicts, got {model!r:.80}")
    elif y is None:
        raise ValueError("evaluate needs y, to compare the predictions with")
    data = checked_data(as_table(model, X), y, sample_weight)
    rows = frame_chunk(model, data.X, data.n_rows, data.y)
    if is_outlier_detector(model):
        return _of_outliers(model, rows, None if y is None else "y")
    return _of_targets(
        model, rows, lambda known: None if data.weights is None else data.weights[known]
    )


def evaluate_file(
    model: Any, path: Path, options: TableOptions, target: str | None, weights: str | None
) -> Bunch:
    """`target` and `weights` name columns. The target is by default that of training."""
    if weights and is_outlier_detector(model):
        raise ValueError("--weights is for classes and regression, and this model is one-class")
    carry = [weights] if weights else []
    rows = joined(list(read_chunks(model, path, options, target, carry, whole=True)))
    if is_outlier_detector(model):
        return _of_outliers(model, rows, target and f"column {target!r}")
    if rows.target is None:
        name = origin_of(model).target
        lacks = "no labels" if name is None else f"no column {name!r}"
        raise ValueError(f"the file has {lacks} to compare with. Name the column with --target.")

    def weigh(known: Flags) -> Floats | None:
        cells = next(iter(rows.carried.values()), None)
        return None if cells is None else read_weights(cells[known], CellReader(options))

    return _of_targets(model, rows, weigh)


def _of_targets(model: Any, rows: Chunk, weigh: Callable[[Flags], Floats | None]) -> Bunch:
    """`weigh` gives the weights of the rows that have a target. The others need none."""
    assert rows.target is not None
    (truth, known), X = truth_of(model, rows), rows.features
    if not known.any():
        raise ValueError(f"no row has a usable target in column {rows.target.name!r}")
    if left_out := int((~known).sum()):
        first = row_name(rows.lines, known.argmin())
        warn(f"{counted(left_out, 'row')} with no usable target left out, from {first} on")
        X, truth = _safe_indexing(X, np.flatnonzero(known)), truth[known]
    if (weights := weigh(known)) is not None and not weights.any():
        raise ValueError("every weight is zero")
    inside = unwrap(model)
    # Once, so that what is odd about the rows is said once.
    estimator, X = inside.estimator, inside.encode(X)
    if is_classifier(model):
        names = class_names(model)
        _note_unknown_classes(rows.target[known], truth < 0, names)
        outcomes = _of_classes(estimator, X, truth, names, weights)
        known = truth >= 0
        own = estimator.classes_[truth[known]], None if weights is None else weights[known]
        curves = _curves(outcomes, positive_class(*own))
    else:
        predicted = np.reshape(estimator.predict(X), (len(truth), -1))
        if predicted.shape[1] > 1:
            raise ValueError("the model has several targets, so only its score method can score it")
        outcomes = Outcomes(truth, predicted[:, 0], None, weights)
        curves = {}
    return Bunch(**_facts(model, outcomes), **curves, rows_without_target=left_out)


def _note_unknown_classes(labels: pd.Series, unknown: Flags, names: list[str]) -> None:
    found = listed(as_written(labels[unknown]).unique(), 5)
    if unknown.all():
        raise ValueError(f"none of the targets ({found}) is among the classes, {listed(names)}")
    if count := int(unknown.sum()):
        warn(f"{counted(count, 'row')} of a class that the model lacks ({found}) counted as wrong")


def _of_classes(
    estimator: Any, X: Any, truth: np.ndarray, names: list[str], weights: Floats | None
) -> Outcomes:
    labels, ranks, probabilities, confidences = estimator.classes_, None, None, None
    if hasattr(estimator, "predict_proba"):
        probabilities = probabilities_of(estimator, X, labels[truth]) * (truth >= 0)
        confidences = estimator.predict_proba(X).max(axis=1) if len(labels) > 2 else None
    if len(labels) <= MOST_CLASSES and can_rank(estimator):
        ranks = class_scores(estimator, X)
    predicted = np.searchsorted(labels, estimator.predict(X))
    truth = np.where(truth < 0, len(labels), truth)
    return Outcomes(truth, predicted, names, weights, ranks, probabilities, confidences)


def _curves(outcomes: Outcomes, positive: int) -> dict[str, Any]:
    return {
        "curves": ranking_curves(outcomes, positive),
        "calibration": calibration_curve(outcomes, positive),
    }


def _of_outliers(model: Any, rows: Chunk, asked: str | None) -> Bunch:
    """Count the outliers and, if every row is labelled 1 or -1, score them as two classes.

    `asked` names the labels, if the user asked for them to be scored.
    """
    inside = unwrap(model)
    estimator, X = inside.estimator, inside.encode(rows.features)
    ranks, is_inside = estimator.decision_function(X), estimator.predict(X) > 0
    facts = Bunch(task=task_of(model), rows=len(ranks), outliers=int((~is_inside).sum()))
    if rows.values is not None and (np.abs(rows.values) == 1).all():
        codes = (rows.values > 0).astype(int), is_inside.astype(int)
        outcomes = Outcomes(*codes, ["-1", "1"], ranks=ranks)
        facts.update(_facts(model, outcomes) | _curves(outcomes, 0))
    elif asked:
        raise ValueError(f"to score a one-class model, {asked} must be 1, or -1 for an outlier")
    return facts


def _facts(model: Any, outcomes: Outcomes) -> dict[str, Any]:
    facts = {"task": task_of(model), **outcomes.describe()}
    main = next(iter(facts["metrics"]))
    return facts | {"intervals": {main: outcomes.interval(main)}}
