"""The estimator and the settings that a table gets, in Python and on the command line alike."""

import math
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.api.extensions import ExtensionArray
from sklearn.base import clone, is_regressor

from widemargin._estimators.classification import SVC
from widemargin._estimators.linear.estimators import LinearSVC, LinearSVR
from widemargin._estimators.nystroem import NystroemSVR
from widemargin._estimators.regression import SVR, KernelRegressor
from widemargin._estimators.stored import StoredEstimator
from widemargin._meta.learning.estimators import LearnedKernelSVR
from widemargin._meta.tuning.estimators import SVRCV
from widemargin._tables.encode.target import ask_about_target_codes, read_target, task_of
from widemargin._tables.origin import Origin
from widemargin._tables.read.cell_reader import CellReader, scan_as
from widemargin._tables.read.cells import StrayTextError, first_of
from widemargin._tables.read.missing_codes import codes_for, without_codes
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.spellings import is_missing_word


def target_cells(y: Any) -> pd.Series | None:
    """Return y as a column, or None if it is not one. The estimator says what is wrong with it."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if isinstance(y, pd.Series):
        return y.rename("y" if y.name is None else str(y.name))
    if isinstance(y, pd.Index | ExtensionArray) and not isinstance(y, pd.MultiIndex):
        return target_cells(pd.Series(y))
    if not isinstance(y, list | tuple | range | np.ndarray):
        return None
    values = np.asarray(y)
    is_column = values.size and values.shape[1:] in ((), (1,)) and values.dtype.kind in "biufOUmM"
    return pd.Series(values.reshape(-1), name="y") if is_column else None


def estimator_for(
    given: Any, y: Any, cells: pd.Series | None, options: TableOptions
) -> tuple[Any, Any, Origin]:
    """Return a fresh estimator, its targets, and how to read more. See `target_cells`."""
    estimator = SVC() if given is None else clone(given)
    name = str(y.name) if isinstance(y, pd.Series) and y.name is not None else None
    origin = Origin(name, target_na=codes_for(options, name))
    if cells is None or not len(cells):
        return estimator, y, origin
    uncoded = without_codes(cells, codes_for(options, cells.name))
    missing = (uncoded.isna() & cells.notna()).to_numpy()
    if given is None and not isinstance(cells.dtype, pd.CategoricalDtype):
        missing = missing | (is_missing_word(cells) & cells.notna().to_numpy())
    if missing.any():
        raise ValueError(f"{first_of(cells, missing)} is missing. Leave such rows out.")
    # A stray target cannot be imputed.
    reader = CellReader(replace(options, stray="error"))
    if given is None or is_regressor(given):
        ask_about_target_codes(cells, reader)
    if given is None and task_of(cells, options) == "regression":
        estimator = SVR()
    if is_regressor(estimator) and not types.is_numeric_dtype(cells):
        try:
            target = read_target(cells, "regression", reader)
        except StrayTextError as error:  # the options that it suggests are for the columns of X
            raise ValueError(f"{str(error).partition(', or pass')[0]}, or leave it out.") from None
        y = target.y
        origin = replace(origin, target_notation=target.notation, target_unit=target.unit)
    return estimator, y, origin


def as_quantities(y: Any, origin: Origin, options: TableOptions) -> Any:
    """Read a regression's targets as `estimator_for` did, if they are text or durations."""
    cells = target_cells(y)
    if cells is None or types.is_numeric_dtype(cells):
        return y
    column = origin.target_column
    ((_, values),) = CellReader(options).read([(column, scan_as(column, cells))])
    return values


def changed_settings(estimator: Any) -> list[str]:
    """Return those that its repr shows, so ``C=1`` is one although the default is 1.0."""
    usual = estimator._default_parameters() if isinstance(estimator, StoredEstimator) else {}
    own = estimator.get_params(deep=False)
    return [
        name
        for name, value in usual.items()
        if not (type(own[name]) is type(value) and own[name] == value)
    ]


def with_table_defaults(
    estimator: Any, y: Any, weights: Any, *, scale: bool, given: Collection[str]
) -> Any:
    """Change the settings that are not `given`, and return the estimator."""
    defaults: dict[str, Any] = {}
    if isinstance(estimator, LinearSVC | LinearSVR):
        # Otherwise a target far from zero, or a rare class, would pull on the weights.
        defaults["penalize_intercept"] = False
    if scale and isinstance(estimator, KernelRegressor | LinearSVR | SVRCV | LearnedKernelSVR):
        defaults |= _in_units_of(_spread(y, weights), estimator)
    return estimator.set_params(**{key: one for key, one in defaults.items() if key not in given})


def _in_units_of(spread: float, estimator: Any) -> dict[str, float]:
    """The same fit as on a standardised target, while every figure keeps the target's units.

    With C = 1, a target in the thousands would be fitted by little more than a constant.
    """
    if isinstance(estimator, LinearSVR):
        # Its tolerance is relative, and a squared loss grows as the penalty does.
        return {} if str(estimator.loss).startswith("squared") else {"C": spread}
    usual = estimator._default_parameters()
    # The estimator itself tightens the tolerance for small targets.
    if isinstance(estimator, SVRCV | LearnedKernelSVR):
        # They find the rest themselves. Their tubes can be far narrower than the usual one.
        return {"tol": usual["tol"] * max(spread / 10, 1.0)}
    defaults = {name: usual[name] * spread for name in ("C", "epsilon") if name in usual}
    if isinstance(estimator, NystroemSVR):  # whose tolerance is relative
        return defaults
    return defaults | {"tol": usual["tol"] * max(spread, 1.0)}


def _spread(y: Any, weights: Any) -> float:
    """Return the standard deviation to two digits, or 1 for targets that `fit` will refuse."""
    try:
        y = np.asarray(y, np.float64).reshape(-1)
        with np.errstate(over="ignore", invalid="ignore"):
            variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    except (TypeError, ValueError):
        return 1.0
    is_usable = 0 < variance < math.inf and np.ptp(y) > 0
    return float(f"{math.sqrt(variance):.2g}") if is_usable else 1.0
