"""Noticing when a model gives its own training rows one answer, or never gives some class."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from widemargin._model.unwrap import unwrap
from widemargin._support.arrays import Integers
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import counted, listed, quoted

# A sound model is cleared by the first few rows, and only a suspect one predicts the rest.
_FEWEST_CENTRES = 200
_FIRST_ROWS, _MOST_ROWS = 200, 5_000
# Of the target's standard deviation: predictions in a narrower range are as good as constant.
_NARROW = 0.01


def find_sameness(model: Any, examples: Examples, seed: int) -> str | None:
    """Return what is wrong with the model's predictions for its training rows, if anything."""
    if examples.y is None:
        return None
    fit = unwrap(model).fit if examples.features is None else None
    if fit and fit.is_over_centres and len(fit.expansion.support) < _FEWEST_CENTRES:
        return None  # they are the only rows at hand, and too few to tell
    order, predict, noun = _rows_to_try(model, examples, seed)
    find = _constant if examples.class_names is None else _missing_classes
    for most in (_FIRST_ROWS, _MOST_ROWS):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # as of new rows
            predicted = predict(order[:most])
        rows = counted(len(predicted), noun)
        rows = f"the {rows}" if len(order) <= most else f"a sample of {rows}"
        if not (finding := find(predicted, examples, rows)):
            break
    return finding


def _rows_to_try(
    model: Any, examples: Examples, seed: int
) -> tuple[Integers, Callable[[Integers], Any], str]:
    """Return the rows in the order to try them, what predicts some, and what they are called."""
    random = np.random.default_rng(seed)
    if examples.features is None:
        # They are on a cluster. Every row that the model gets wrong is a support vector.
        estimator = unwrap(model).estimator
        vectors = estimator.support_vectors_
        order = random.permutation(vectors.shape[0])
        if len(order):
            return order, lambda rows: estimator.predict(vectors[rows]), "support vector"
        return np.zeros(1, int), lambda _: estimator.intercept_, "training row"
    order = random.permutation(len(examples))
    if examples.class_names is not None:
        # The classes take turns, so that a rare one has all its rows in a sample.
        codes = pd.Series(examples.codes[order])
        order = order[np.argsort(codes.groupby(codes).cumcount().to_numpy(), kind="stable")]
    return order, lambda rows: model.predict(examples.take(rows).features), "training row"


def _missing_classes(predicted: np.ndarray, examples: Examples, rows: str) -> str | None:
    names = np.array(examples.class_names, object)
    is_given = np.zeros(len(names), bool)
    is_given[np.searchsorted(examples.labels, predicted)] = True
    if is_given.all():
        return None
    if is_given.sum() == 1:
        return f"the model gives every row one class: {quoted(names[is_given][0])}, on {rows}"
    missing = names[~is_given]
    which = f"class{'es' * (len(missing) > 1)} {listed(missing, 5)}"
    return f"the model never predicts the {which}, on {rows}"


def _constant(predicted: np.ndarray, examples: Examples, rows: str) -> str | None:
    y = examples.targets
    if not np.ptp(y) or np.ptp(predicted) >= _NARROW * y.std():
        return None
    return (
        f"the model gives every row almost the same value: on {rows}, its predictions span under "
        f"{_NARROW:.0%} of the target's standard deviation"
    )
