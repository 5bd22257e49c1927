"""From a file's features and target to a fitted `TableModel`."""

import time
from typing import Any

import numpy as np

import widemargin
from widemargin._cli.console import progress_bar
from widemargin._cli.inputs import TrainingData
from widemargin._cli.kernel_choice import KernelChoice
from widemargin._errors import NotSeparableError
from widemargin._tables.cells import quoted
from widemargin._tables.model import TableModel, encode

_MOST_UNREPEATED_CLASSES = 100
_MOST_LISTED_LINES = 5


def train(
    data: TrainingData,
    classes: bool | None,
    kernel: KernelChoice,
    settings: dict[str, Any],
    *,
    scale: bool,
) -> tuple[TableModel, float]:
    """Return the model and the seconds that it took. If `classes` is None, infer the task."""
    try:
        estimator = _set_up(data, classes, settings, scale)
        estimator.set_params(**kernel.settings(lambda: encode(data.features, scale)[2]))
        started = time.perf_counter()
        with progress_bar():
            model = data.table_model(estimator, scale=scale).fit(data.features, data.y)
    except NotSeparableError as error:
        raise ValueError(_why_not_separable(error, data, estimator)) from error
    return data.annotate(model), time.perf_counter() - started


def _set_up(data: TrainingData, classes: bool | None, settings: dict[str, Any], scale: bool) -> Any:
    y, names = np.asarray(data.y), data.class_names
    if names is None:
        estimator = widemargin.SVR()
        if scale:
            estimator.set_params(**_defaults_in_units_of(y, estimator))
        return estimator.set_params(**settings)

    target = "the target" if data.is_libsvm else f"the target column {data.origin.target!r}"
    if len(names) < 2:
        raise ValueError(f"{target} has only one class, {names[0]!r}; training needs two or more")
    # Every pair of classes is a problem to solve: a column of IDs would take for ever.
    if classes is None and len(names) > max(_MOST_UNREPEATED_CLASSES, len(y) / 2):
        raise ValueError(
            f"{target} has {len(names):,} different values in {len(y):,} rows. Choose another "
            "with --target, or confirm that these are classes with --task classes."
        )
    if "epsilon" in settings:
        raise ValueError(
            f"--epsilon is for regression, and {target} is taken as classes. "
            "Leave it out, or pass --task regression."
        )
    return widemargin.SVC(**settings)


def _why_not_separable(error: NotSeparableError, data: TrainingData, estimator: Any) -> str:
    """Restate the proof with the file's lines and class names, and the command's flags."""
    assert data.target is not None
    sides = [data.target[weights > 0] for weights in error.weights]
    first, second = (_average_of(side.index.tolist()) for side in sides)
    if error.classes is None:
        low, high = error.weights @ np.asarray(data.y)
        return (
            f"--C inf allows no error over --epsilon {estimator.epsilon:g}, but {first} and "
            f"{second} are the same point under this kernel, with targets {high - low:g} apart. "
            f"Use a finite --C, another --kernel, or an --epsilon of at least {(high - low) / 2:g}."
        )
    one, other = (quoted(str(side.iloc[0]).strip()) for side in sides)
    # Two single rows that coincide are most likely copies, which no kernel tells apart.
    is_pair = all(len(side) == 1 for side in sides)
    remedy = "check these lines" if is_pair else "try another --kernel"
    return (
        f"--C inf allows no errors, but the classes are not separable: {first} (class {one}) and "
        f"{second} (class {other}) are the same point under this kernel. "
        f"Use a finite --C, or {remedy}."
    )


def _average_of(lines: list[int]) -> str:
    if len(lines) == 1:
        return f"line {lines[0]}"
    shown = ", ".join(map(str, lines[:_MOST_LISTED_LINES]))
    more = len(lines) - _MOST_LISTED_LINES
    return f"an average of lines {shown}" + f" and {more:,} more" * (more > 0)


def _defaults_in_units_of(y: np.ndarray, estimator: Any) -> dict[str, float]:
    """The same fit as on a standardised target, while every figure keeps the target's units.

    With C = 1, a target in the thousands would be fitted by little more than a constant.
    """
    spread = float(f"{y.std():.2g}") if np.ptp(y) > 0 else 1.0
    return {
        "C": estimator.C * spread,
        "epsilon": estimator.epsilon * spread,
        # The estimator itself tightens it for small targets.
        "tol": estimator.tol * max(spread, 1.0),
    }
