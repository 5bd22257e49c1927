"""One HTML page about a fitted model, with no script and no outside link."""

import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_outlier_detector
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from widemargin._estimators.stored import StoredEstimator
from widemargin._model.unwrap import unwrap
from widemargin._support.atomic import atomic_output, require_writable
from widemargin._support.warning import warn_caller
from widemargin._tables.examples import Examples
from widemargin._tables.new_rows import class_names, class_places
from widemargin._tables.read.cells import listed
from widemargin._workflow.facts import describe_data, describe_model
from widemargin._workflow.inputs import checked_data, prepare
from widemargin._workflow.report.page import render
from widemargin._workflow.sameness import find_sameness
from widemargin._workflow.validation import estimate_for_report, own_scoring


def report(
    model: Any,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    cv: Any = None,
    groups: Any = None,
    scoring: str | None = None,
    folds: str | None = None,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> Bunch | None:
    """Validate a fitted model and write an HTML report, as ``widemargin fit --report`` does.

    The page shows the columns, the estimated score, the confusion matrix and curves (or the
    residuals), the most important columns, the margins, the search or the learned kernel, and the
    certificate. It repeats no value that only one row has.

    Parameters
    ----------
    model : estimator
        One of widemargin's fitted models. It is not changed: the validation fits clones of it.
    X : DataFrame, array-like or sparse matrix of shape (n_samples, n_features)
        The rows that the model was fitted on.
    y : array-like of shape (n_samples,) or None
        Their targets. A one-class model ignores them.
    path : str or path-like
        The file to write. If anything fails, an existing file stays as it was.
    cv : int, splitter or iterable of splits, default=None
        How to split the rows, as in `validate`.
    groups : array-like of shape (n_samples,), default=None
        The group labels that the model was fitted with, if any.
    scoring : str, default=None
        The score to estimate, as in `validate`.
    folds : {"shuffled", "ordered"}, default=None
        Whether to validate forward in time, as in `validate`.
    sample_weight : array-like of shape (n_samples,), default=None
        The sample weights that the model was fitted with, if any.
    random_state : int, RandomState or None, default=0
        Seeds the shuffling of the folds.

    Returns
    -------
    Bunch or None
        The result of `validate`. It is None for a one-class model. It is also None, with a warning,
        if `cv` is None and the rows cannot be validated.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from widemargin import TableModel, report
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> result = report(TableModel().fit(X, y), X, y, "wine.html")
    >>> round(result.score, 2)
    0.98
    """
    check_is_fitted(model)
    inside = unwrap(model, deep=True)
    for part in (model, inside.table if inside.ensemble else inside.estimator):
        if not isinstance(part, StoredEstimator):
            raise TypeError(f"report takes widemargin's own models, not {type(part).__name__}")
    facts = describe_model(model)
    if facts["compression"]:
        raise ValueError(
            "a validation would fit the original, not the compressed model: use evaluate"
        )
    if facts["certificate"] and facts["certificate"]["status"] == "unchecked":
        raise ValueError(
            "a report needs a model that widemargin fitted, not one from a LIBSVM file or "
            "scikit-learn: use evaluate"
        )
    if is_outlier_detector(model):
        y = None
    elif y is None:
        raise ValueError("report needs y, the targets that the model was fitted on")
    require_writable(path := Path(path))

    data, validation = checked_data(X, y, sample_weight, groups), None
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        encoding = getattr(model, "_encoding", None)
        examples, trainer, cv = prepare(model, data, cv, folds, random_state, encoding)
        count = getattr(inside.estimator, "shape_fit_", [data.n_rows])[0]
        if not len(examples) <= count <= data.n_rows:
            raise ValueError(
                f"X has {data.n_rows:,} rows, and the model was fitted on {count:,}. Pass those, "
                "or score other rows with evaluate"
            )
        examples = _with_classes_of(model, examples)
        if finding := find_sameness(model, examples, trainer.seed):
            warn_caller(finding)
        if y is not None:
            scoring = own_scoring(model, examples, scoring)
            validation = estimate_for_report(examples, trainer, cv, scoring)
    for warning in caught or ():
        warn_caller(warning.message)

    facts["data"] = describe_data(
        examples,
        has_folds=validation is not None,
        weights=None if data.weights is None else "sample_weight",
        groups=None if data.groups is None else data.groups.name,
    )
    facts["warnings"] = [str(w.message) for w in caught or () if isinstance(w.message, UserWarning)]
    facts["validation"] = validation and validation.facts
    page = render(facts, model, examples, validation)
    with atomic_output(path) as file:
        file.write(page)
    return facts["validation"]


def _with_classes_of(model: Any, examples: Examples) -> Examples:
    """A model that the command line fitted may hold as text the classes that y has as numbers."""
    if examples.class_names is None:
        return examples
    places, names = class_places(model, pd.Series(examples.labels)), class_names(model)
    if (places < 0).any():
        raise ValueError(
            f"y has {listed(np.array(examples.class_names)[places < 0].tolist(), 5)}, and the "
            f"model's classes are {listed(names)}. Pass the rows that it was fitted on"
        )
    present = np.unique(places)
    origin = replace(examples.origin, class_names=[names[place] for place in present])
    y, labels = model.classes_[places[examples.codes]], model.classes_[present]
    return replace(examples, y=y, labels=labels, origin=origin)
