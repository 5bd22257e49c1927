"""What a linear SVM learns, and its form as plain data."""

import math
from copy import copy
from dataclasses import asdict, dataclass
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._model.state import (
    State,
    are_names,
    array_in,
    require,
    restore_sparse,
    store_vectors,
)
from widemargin._solver.certificate import COLUMNS, STATUS, STATUSES
from widemargin._support.arrays import Floats, Rows
from widemargin._support.limits import require_room

_LEAST_ROWS, _MOST_ROWS = 32, 1024
_MOST_PRODUCTS = 2**20
_MOST_SUMMARISED_CELLS = 2**17


@dataclass(frozen=True)
class Recipe:
    """The parameters that define the objective, out of the reach of `set_params`."""

    penalty: str
    loss: str  # scikit-learn's name for it, or "crammer_singer"
    C: float
    epsilon: float
    scaling: float  # as in `_solver/linear/problem.py`
    class_weight: Any
    tol: float

    @classmethod
    def of(cls, model: Any) -> "Recipe":
        """Read our estimator or scikit-learn's."""
        scaling = float(model.intercept_scaling)
        if not getattr(model, "penalize_intercept", True):
            scaling = math.inf
        is_joint = getattr(model, "multi_class", None) == "crammer_singer"
        return cls(
            penalty="l2" if is_joint else getattr(model, "penalty", "l2"),
            loss="crammer_singer" if is_joint else model.loss,
            C=float(model.C),
            epsilon=float(getattr(model, "epsilon", 0)),
            scaling=scaling if model.fit_intercept else 0.0,
            class_weight=copy(getattr(model, "class_weight", None)),
            tol=float(model.tol),
        )

    @property
    def is_regression(self) -> bool:
        return self.loss.endswith("epsilon_insensitive")


class Rounding(NamedTuple):
    """How each output responds to rounding the rows to float32.

    The model keeps no rows, so a fit measures this for the exports that follow.
    """

    spreads: Floats  # of the values
    shares: Floats  # the most that a value moves, over the spread plus its distance from the median

    @classmethod
    def of(cls, X: Rows, weights: Floats, intercepts: Floats, threads: int) -> Self:
        """Measure on a sample of X. `weights` is (outputs, features)."""
        affordable = _MOST_PRODUCTS * X.shape[0] // max(X.size * len(weights), 1)
        count = min(max(affordable, _LEAST_ROWS), _MOST_ROWS)
        step, core = -(-X.shape[0] // count), _native.core()
        if sparse.issparse(X):
            X, step = X[::step], 1
        out = np.empty((2, len(weights), -(-X.shape[0] // step)))
        core.respond_to_rounding(
            core.ThreadPool(threads), step, weights, out, *batches.native_parts(X)
        )
        with np.errstate(all="ignore"):
            values, moves = out[0].T + intercepts, np.abs(out[1].T)
            distances, spreads = _distances_and_spreads(values)
            # If all rows have one value, only its size is left to compare with.
            sizes = np.where(spreads > 0, spreads + distances, np.abs(values))
            shares = np.where(moves == 0, 0, moves / sizes).max(axis=0)
        # NaN comes from a number that is too large for float32.
        return cls(spreads, np.fmin(shares, 1))


@dataclass(frozen=True)
class LinearModel:
    """Users may assign the weights, and a model that they put together may lack all else."""

    coef: Any  # dense or sparse: (outputs, features), or (features,) for a regression
    intercept: Any
    classes: Any = None
    steps: int | None = None
    features: int | None = None
    feature_names: Any = None
    recipe: Recipe | None = None
    table: Floats | None = None  # the certificate's
    rounding: Rounding | None = None
    columns: Any = None  # what `summary_of_columns` gave

    @property
    def weights(self) -> Rows:
        return self.coef if sparse.issparse(self.coef) else np.asarray(self.coef)

    def values(self, X: Rows) -> Floats:
        shape = (X.shape[0], *self.weights.shape[:-1])
        require_room("the decision values", shape, "pass fewer rows at a time")
        return batches.dense(X @ self.weights.T) + self.intercept

    def mean_effect(self, X: Rows, features: slice) -> float:
        """Return how far these features together move the outputs, on average over a sample."""
        sums = batches.dense(_sample(X)[:, features] @ self.coef.T[features])
        return float(np.abs(sums - sums.mean(axis=0)).mean())

    def to_state(self) -> State:
        state = dict(vars(self))
        if sparse.issparse(coef := self.coef):
            form = {"shape": list(coef.shape), "is_matrix": sparse.isspmatrix(coef)}
            state["coef"] = store_vectors(sparse.csr_array(coef)) | form
        state["recipe"] = None if self.recipe is None else asdict(self.recipe)
        state["rounding"] = None if self.rounding is None else np.array(self.rounding)
        if sparse.issparse(self.columns):
            state["columns"] = store_vectors(self.columns) | {"shape": list(self.columns.shape)}
        return state

    @classmethod
    def from_state(cls, state: State, *, is_classifier: bool) -> Self:
        parts = {name: state[name] for name in cls.__dataclass_fields__}
        if isinstance(coef := state["coef"], dict):
            kind = sparse.csr_matrix if coef["is_matrix"] else sparse.csr_array
            parts["coef"] = kind(restore_sparse(coef, tuple(coef["shape"]), "coef"))
        if state["recipe"] is None:
            parts["table"] = None
        else:
            parts["recipe"], table = Recipe(**state["recipe"]), state["table"]
            require(isinstance(table, np.ndarray) and table.shape[1:] == (len(COLUMNS),), "table")
            require(len(table) and np.isin(table[:, STATUS], range(len(STATUSES))).all(), "table")
        if state["rounding"] is not None:
            shape = (2, *np.shape(state["rounding"])[-1:])
            parts["rounding"] = Rounding(*array_in(state, "rounding", np.float64, shape))
        if isinstance(columns := state["columns"], dict):
            parts["columns"] = restore_sparse(columns, (2, columns["shape"][1]), "columns")
        elif columns is not None:
            parts["columns"] = array_in(state, "columns", np.float64, (2, *np.shape(columns)[-1:]))
        model = cls(**parts)
        model._require_consistent(is_classifier)
        return model

    def _require_consistent(self, is_classifier: bool) -> None:
        coef, intercept = self.weights, np.asarray(self.intercept)
        require(coef.ndim in (1, 2) and coef.dtype.kind in "biuf" and 0 not in coef.shape, "coef")
        lines, width = (1, *coef.shape)[-2:]
        require(intercept.dtype.kind in "biuf", "intercept")
        require(intercept.shape in ((), (1,), (lines,)), "intercept")
        features = width if self.features is None else self.features
        require(isinstance(features, Integral) and features == width, "features")
        if self.feature_names is not None:
            require(are_names(self.feature_names, (width,)), "feature_names")
        if not is_classifier:
            require(lines == 1 or self.recipe is None, "coef")
        elif self.recipe is not None or self.classes is not None:
            require(np.shape(self.classes) == (max(lines, 2),), "classes")


def summary_of_columns(X: Rows) -> Rows:
    """Return two lines: the columns' means, and their mean distances from those, in a sample.

    The model keeps no rows, so explanations compare with the first, and rank by the second.
    """
    X = _sample(X)
    count, width = X.shape
    if not sparse.issparse(X):
        means = X.sum(axis=0) / count
        return np.array([means, np.abs(X - means).sum(axis=0) / count])
    means = np.bincount(X.indices, X.data, width) / count
    beyond_zero = np.abs(X.data - means[X.indices]) - np.abs(means[X.indices])
    distances = np.abs(means) + np.bincount(X.indices, beyond_zero, width) / count
    used = np.flatnonzero(means.astype(bool) | distances.astype(bool))
    parts = np.append(means[used], distances[used]), np.tile(used, 2), len(used) * np.arange(3)
    return sparse.csr_array(parts, shape=(2, width))


def _sample(X: Rows) -> Rows:
    count = X.shape[0]
    most = min(max(_MOST_SUMMARISED_CELLS * count // max(X.size, 1), _LEAST_ROWS), _MOST_ROWS)
    return X if count <= most else X[batches.scattered(count, most)]


def spreads_of(values: Floats) -> Floats:
    """Return each column's mean distance from its median, unless a few far rows inflate that."""
    return _distances_and_spreads(values)[1]


def _distances_and_spreads(values: Floats) -> tuple[Floats, Floats]:
    # NumPy's quantiles and means take as long as a small fit.
    count = len(values)
    distances = np.abs(values - np.sort(values, axis=0)[count // 2])
    mean, usual = distances.sum(axis=0) / count, np.sort(abs(values), axis=0)[3 * count // 4]
    return distances, np.where(usual > 0, np.minimum(mean, 10 * usual), mean)
