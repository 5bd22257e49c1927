"""A model's predictions for a file, set against the file's own targets."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin._cli.console import warn
from widemargin._cli.facts import task_of
from widemargin._support.arrays import Floats
from widemargin._tables.model import TableModel
from widemargin._tables.new_rows import LabelledRows, class_names, read_chunks, read_labelled_rows
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import counted, listed
from widemargin._tables.read.options import TableOptions
from widemargin._tables.training_rows import read_weights
from widemargin._workflow.scores import Outcomes, probabilities_of


def evaluate_file(
    model: Any, path: Path, options: TableOptions, target: str | None, weight_column: str | None
) -> dict[str, Any]:
    if not (is_classifier(model) or is_regressor(model)):
        if weight_column:
            raise ValueError("--weights is for classes and regression, and this model is one-class")
        return _of_outliers(model, path, options, target)
    carry = [weight_column] if weight_column else []
    rows = read_labelled_rows(model, path, options, target, carry)
    weights = None
    for cells in rows.carried.values():
        weights = read_weights(cells, CellReader(options))
        if not weights.any():
            raise ValueError("every weight is zero")
    estimator, X = _encoded(model, rows.features)
    if is_classifier(model):
        names = class_names(model)
        _note_unknown_classes(rows, names)
        outcomes = _of_classes(estimator, X, rows.truth, names, weights)
    else:
        predicted = estimator.predict(X).reshape(len(rows.truth), -1)
        if predicted.shape[1] > 1:
            raise ValueError("a model with several targets can only be evaluated from Python")
        outcomes = Outcomes(rows.truth, predicted[:, 0], None, weights)
    return _facts(model, outcomes) | {"rows_without_target": rows.n_unlabelled}


def _note_unknown_classes(rows: LabelledRows, names: list[str]) -> None:
    unknown = rows.truth < 0
    found = listed(rows.target[unknown].unique(), 5)
    if unknown.all():
        raise ValueError(f"none of the targets ({found}) is among the classes, {listed(names)}")
    if count := int(unknown.sum()):
        warn(f"{counted(count, 'row')} of a class that the model lacks ({found}) counted as wrong")


def _encoded(model: Any, features: Any) -> tuple[Any, Any]:
    """Encode once, so that what is odd about the rows is said once."""
    if isinstance(model, TableModel):
        return model.estimator_, model.transform(features)
    return model, features


def _of_classes(
    estimator: Any, X: Any, truth: np.ndarray, names: list[str], weights: Floats | None
) -> Outcomes:
    labels, ranks, probabilities = estimator.classes_, None, None
    if len(labels) == 2 and hasattr(estimator, "decision_function"):
        ranks = estimator.decision_function(X)
    if hasattr(estimator, "predict_proba"):
        probabilities = probabilities_of(estimator, X, labels[truth]) * (truth >= 0)
    predicted = np.searchsorted(labels, estimator.predict(X))
    return Outcomes(
        np.where(truth < 0, len(labels), truth), predicted, names, weights, ranks, probabilities
    )


def _of_outliers(
    model: Any, path: Path, options: TableOptions, target: str | None
) -> dict[str, Any]:
    """Count the outliers and, if every row is labelled 1 or -1, score them as two classes."""
    scores, answers, labels = [], [], []
    for chunk in read_chunks(model, path, options, target, whole=True):
        estimator, X = _encoded(model, chunk.features)
        scores.append(estimator.decision_function(X))
        answers.append(estimator.predict(X) > 0)
        labels.append(np.zeros(len(chunk.lines)) if chunk.values is None else chunk.values)
    ranks, is_inside, truth = map(np.concatenate, (scores, answers, labels))
    facts = {"task": task_of(model), "rows": len(ranks), "outliers": int((~is_inside).sum())}
    if (np.abs(truth) == 1).all():
        codes = (truth > 0).astype(int), is_inside.astype(int)
        return facts | _facts(model, Outcomes(*codes, ["-1", "1"], ranks=ranks))
    if target is not None:
        raise ValueError(
            f"to score a one-class model, column {target!r} must be 1, or -1 for an outlier"
        )
    return facts


def _facts(model: Any, outcomes: Outcomes) -> dict[str, Any]:
    facts = {"task": task_of(model), **outcomes.describe()}
    main = next(iter(facts["metrics"]))
    return facts | {"intervals": {main: outcomes.interval(main)}}
