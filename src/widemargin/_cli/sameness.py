"""Saying so when a model gives its own training rows one answer, or never gives some class."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from widemargin._cli.console import warn
from widemargin._cli.fit_options import Form
from widemargin._cli.recipe import Recipe
from widemargin._support.arrays import Integers
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel
from widemargin._tables.read.cells import counted, listed, quoted

# A sound model is cleared by the first few rows, and only a suspect one predicts the rest.
_FIRST_ROWS, _MOST_ROWS = 200, 5_000
# Of the target's standard deviation: predictions in a narrower range are as good as constant.
_NARROW = 0.01


def warn_of_sameness(model: TableModel, examples: Examples, recipe: Recipe) -> None:
    if examples.y is None:
        return
    order, predict, noun = _rows_to_try(model, examples, recipe.seed)
    find = _constant if examples.class_names is None else _missing_classes
    for most in (_FIRST_ROWS, _MOST_ROWS):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # as of new rows
            predicted = predict(order[:most])
        rows = counted(len(predicted), noun)
        rows = f"the {rows}" if len(order) <= most else f"a sample of {rows}"
        if not (finding := find(predicted, examples, rows)):
            return
    is_cut_short = model.certificate_.status in ("max_iter", "max_time")
    remedies = "letting the solver finish" if is_cut_short else _remedies(examples, recipe)
    warn(f"{finding}. Try {remedies}.")


def _rows_to_try(
    model: TableModel, examples: Examples, seed: int
) -> tuple[Integers, Callable[[Integers], Any], str]:
    """Return the rows in the order to try them, what predicts some, and what they are called."""
    random = np.random.default_rng(seed)
    if examples.features is None:
        # They are on a cluster. Every row that the model gets wrong is a support vector.
        estimator, vectors = model.estimator_, model.estimator_.support_vectors_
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


def _remedies(examples: Examples, recipe: Recipe) -> str:
    remedies = []
    if examples.class_names is not None and recipe.settings.get("class_weight") != "balanced":
        sizes = np.bincount(examples.codes, examples.weights)
        remedies += ["--class-weight balanced"] * int(sizes.min() < sizes.max())
    if "epsilon" in recipe.settings:
        remedies.append("a smaller --epsilon")
    if not (recipe.tunes or recipe.learns):
        takes_cost = recipe.form is not Form.nu or examples.class_names is None
        remedies.append("a larger --C" if takes_cost else "another --nu")
        remedies += ["--tune"] * (recipe.form is Form.c)
    return ", or ".join(remedies or ["another --kernel, or columns that say more of the target"])
