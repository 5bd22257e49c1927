"""From rows and a recipe to a fitted `TableModel`."""

import warnings
from functools import partial
from typing import Any

from sklearn.model_selection import TimeSeriesSplit

from widemargin._cli.console import progress_bar
from widemargin._cli.fit_options import flag_for
from widemargin._cli.folds import USUAL_FOLDS, forward_folds, k_fold, most_folds
from widemargin._cli.recipe import Recipe
from widemargin._estimators.remedies import LimitWarning
from widemargin._support.errors import NotSeparableError
from widemargin._tables.examples import Examples
from widemargin._tables.model import TableModel
from widemargin._tables.read.cells import quoted

_MOST_LISTED_LINES = 5


def train(examples: Examples, recipe: Recipe, title: str, **search: Any) -> TableModel:
    """`title` goes beside the progress bar. `search` has further parameters of a search."""
    encoded_rows = partial(examples.encoded_rows, scale=recipe.scale)
    estimator = recipe.estimator(examples, encoded_rows).set_params(**search)
    model = examples.table_model(estimator, scale=recipe.scale)
    chooses = recipe.tunes or recipe.learns
    groups = {"groups": examples.groups} if chooses and examples.groups is not None else {}
    if recipe.learns and (splits := forward_folds(examples, recipe.seed)):
        estimator.cv = splits
    elif recipe.learns and groups:
        if most_folds(examples) < 2:
            raise ValueError("too few groups to learn the kernel on")
        estimator.cv = k_fold(examples, min(USUAL_FOLDS, most_folds(examples)), recipe.seed)
    try:
        with (
            progress_bar(title, is_search=chooses),
            warnings.catch_warnings(record=True) as caught,
        ):
            # Of a class with fewer rows than there are folds, which does no harm.
            warnings.filterwarnings("ignore", "The least populated class|y_pred contains classes")
            examples.fit(model, **groups)
    except NotSeparableError as error:
        raise ValueError(_why_not_separable(error, examples, estimator)) from error
    if chooses and isinstance(estimator.cv, list):
        # These rows' numbers would swell the model's file, and suit no other rows.
        estimator.cv = model.estimator_.cv = TimeSeriesSplit(USUAL_FOLDS)
    for warning in caught:
        warnings.warn(_with_flags(warning.message), warning.category, stacklevel=1)
    return model


def _with_flags(warning: Warning | str) -> str:
    """The estimators' remedies for a limit are written for Python."""
    if not isinstance(warning, LimitWarning):
        return str(warning)
    flag = flag_for(warning.limit)
    return {
        "search": f"the search used its part of the time budget after {warning.tried} settings, "
        "and the model has the best of those. Raise --time-budget to search further.",
        "learning": f"learning stopped at {flag}, and the model has the best kernel so far. "
        "Raise it to learn further.",
        "solver": f"the solver stopped at {flag}, before the optimum. The certificate says how "
        "far it got.",
    }[warning.stage]


def _why_not_separable(error: NotSeparableError, examples: Examples, estimator: Any) -> str:
    """Restate the proof with the file's lines and class names, and the command's flags."""
    sides = [examples.lines[weights > 0] for weights in error.weights]
    first, second = (_average_of(side.tolist(), side.name or "line") for side in sides)
    if examples.class_names is None:
        low, high = error.weights @ examples.targets
        return (
            f"--C inf allows no error over --epsilon {estimator.epsilon:g}, but {first} and "
            f"{second} are the same point under this kernel, with targets {high - low:g} apart. "
            f"Use a finite --C, another --kernel, or an --epsilon of at least {(high - low) / 2:g}."
        )
    codes = examples.codes[error.weights.argmax(axis=1)]
    one, other = (quoted(examples.class_names[code]) for code in codes)
    # Two single rows that coincide are most likely copies, which no kernel tells apart.
    is_pair = all(len(side) == 1 for side in sides)
    remedy = "check these lines" if is_pair else "try another --kernel"
    return (
        f"--C inf allows no errors, but the classes are not separable: {first} (class {one}) and "
        f"{second} (class {other}) are the same point under this kernel. "
        f"Use a finite --C, or {remedy}."
    )


def _average_of(lines: list[int], unit: str) -> str:
    if len(lines) == 1:
        return f"{unit} {lines[0]}"
    shown = ", ".join(map(str, lines[:_MOST_LISTED_LINES]))
    more = len(lines) - _MOST_LISTED_LINES
    return f"an average of {unit}s {shown}" + f" and {more:,} more" * (more > 0)
