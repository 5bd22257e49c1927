"""What LinearSVC and LinearSVR share."""

import warnings
from dataclasses import asdict
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.extmath import safe_sparse_dot
from sklearn.utils.validation import check_is_fitted, validate_data

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._estimators.kernel_estimator import KernelEstimator
from widemargin._estimators.linear.recipe import Recipe, Task
from widemargin._estimators.linear.rounding import Rounding
from widemargin._estimators.linear.train import explain, train
from widemargin._estimators.stored import StoredEstimator
from widemargin._estimators.targets import require_no_missing
from widemargin._model.state import (
    State,
    are_names,
    array_in,
    require,
    restore_sparse,
    store_vectors,
)
from widemargin._native import thread_count
from widemargin._solver.certificate import COLUMNS, STATUS, STATUSES, summarise
from widemargin._solver.linear.problem import Limits
from widemargin._support.arrays import Floats
from widemargin._support.deadline import Deadline
from widemargin._support.limits import require_room
from widemargin._support.progress import Progress, current_watcher

_POSITIVE = Interval(Real, 0, None, closed="neither")
# Stored as they are. A model that was put together by hand may lack any of them.
_PLAIN = {
    "intercept": "intercept_",
    "classes": "classes_",
    "steps": "n_iter_",
    "features": "n_features_in_",
    "feature_names": "feature_names_in_",
}


class LinearSVM(StoredEstimator):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "dual": ["boolean", StrOptions({"auto"})],
        "tol": [_POSITIVE],
        "C": [_POSITIVE],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [_POSITIVE],
        "penalize_intercept": ["boolean"],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
        "max_time": [None, Interval(Real, 0, None, closed="right")],
        "n_jobs": KernelEstimator._parameter_constraints["n_jobs"],
    }
    _fit_attributes = ("_recipe", "_rounding", "certificate_", "coef_", *_PLAIN.values())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model. If the fit fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts as k copies of the row, and zero or less as its removal.
        """
        self._validate_params()
        require_no_missing(y)
        recipe = Recipe.of(self)
        _require_supported(recipe, self.dual)
        deadline = Deadline(self.max_time)
        limits = Limits(recipe.tol, int(self.max_iter), deadline, thread_count(self.n_jobs))
        watcher, before = current_watcher(bool(self.verbose)), dict(vars(self))
        try:
            X, y, sample_weight = aligned(X, y=y, sample_weight=sample_weight)
            X, y = validate_data(self, X, y, **batches.ARRAY_CHECKS)
            task = Task(recipe, batches.canonical(X), y, sample_weight)
            outcome = train(task, limits)
            self._recipe, self.certificate_ = recipe, summarise(outcome.table)
            self._rounding = Rounding.of(task.X, outcome.weights, outcome.intercepts)
            self.coef_: Any = outcome.weights[0] if recipe.is_regression else outcome.weights
            self.intercept_: Any = outcome.intercepts if recipe.scaling else 0.0
            self.n_iter_ = outcome.steps
            if not recipe.is_regression:
                self.classes_ = task.classes
        except BaseException:
            self.__dict__ = before
            raise
        if watcher:
            watcher(Progress(1, 1, 1, self.n_iter_, self.certificate_.kkt_violation))
        if self.certificate_.status != "optimal":
            doubt = explain(task, outcome.table, self.max_iter, self.max_time)
            warnings.warn(doubt, ConvergenceWarning, stacklevel=2)
        return self

    def _values(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        if sparse.issparse(X):
            X = batches.canonical(X)
        coef = self.coef_ if sparse.issparse(self.coef_) else np.asarray(self.coef_)
        require_room(
            "the decision values", (X.shape[0], *coef.shape[:-1]), "pass fewer rows at a time"
        )
        return safe_sparse_dot(X, coef.T, dense_output=True) + self.intercept_

    def _export_fit(self) -> State:
        state: State = {key: vars(self).get(name) for key, name in _PLAIN.items()}
        state["coef"] = self.coef_
        if sparse.issparse(self.coef_):
            state["coef"] = store_vectors(sparse.csr_array(self.coef_))
            state["coef"].update(
                shape=list(self.coef_.shape), is_matrix=sparse.isspmatrix(self.coef_)
            )
        was_trained = "_recipe" in vars(self) and "certificate_" in vars(self)
        state["recipe"] = asdict(self._recipe) if was_trained else None
        state["table"] = self.certificate_._table if was_trained else None
        state["rounding"] = np.array(self._rounding) if "_rounding" in vars(self) else None
        return state

    def _restore_fit(self, state: State) -> None:
        for key, name in _PLAIN.items():
            if state[key] is not None:
                setattr(self, name, state[key])
        self.coef_ = coef = state["coef"]
        if isinstance(coef, dict):
            kind = sparse.csr_matrix if coef["is_matrix"] else sparse.csr_array
            self.coef_ = kind(restore_sparse(coef, tuple(coef["shape"]), "coef"))
        self._require_consistent_fit(was_trained=state["recipe"] is not None)
        if state["recipe"] is not None:
            table = state["table"]
            require(isinstance(table, np.ndarray) and table.shape[1:] == (len(COLUMNS),), "table")
            require(len(table) and np.isin(table[:, STATUS], range(len(STATUSES))).all(), "table")
            self._recipe, self.certificate_ = Recipe(**state["recipe"]), summarise(table)
        if (rounding := state["rounding"]) is not None:
            shape = (2, *np.shape(rounding)[-1:])
            self._rounding = Rounding(*array_in(state, "rounding", np.float64, shape))

    def _require_consistent_fit(self, *, was_trained: bool) -> None:
        coef = self.coef_ if sparse.issparse(self.coef_) else np.asarray(self.coef_)
        require(coef.ndim in (1, 2) and coef.dtype.kind in "biuf" and 0 not in coef.shape, "coef")
        lines, width = (1, *coef.shape)[-2:]
        intercept = np.asarray(vars(self).get("intercept_"))
        require(intercept.dtype.kind in "biuf", "intercept")
        require(intercept.shape in ((), (1,), (lines,)), "intercept")
        features = vars(self).get("n_features_in_", width)
        require(isinstance(features, Integral) and features == width, "features")
        if "feature_names_in_" in vars(self):
            require(are_names(self.feature_names_in_, (width,)), "feature_names")
        if not is_classifier(self):
            require(lines == 1 or not was_trained, "coef")
        elif was_trained or "classes_" in vars(self):
            classes = np.shape(getattr(self, "classes_", ()))
            require(classes == (max(lines, 2),), "classes")

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _require_supported(recipe: Recipe, dual: bool | str) -> None:
    """Refuse what scikit-learn refuses, so that searches over parameters behave alike."""
    is_smooth, is_l1 = recipe.loss.startswith("squared"), recipe.penalty == "l1"
    if is_l1 and not is_smooth:
        remedy = "use loss='squared_hinge' or penalty='l2'"
    elif dual != "auto" and recipe.loss != "crammer_singer" and (is_l1 if dual else not is_smooth):
        remedy = "leave dual='auto'"
    else:
        return
    raise ValueError(
        f"Unsupported set of arguments: penalty={recipe.penalty!r}, loss={recipe.loss!r} and "
        f"dual={dual!r} are not supported together; {remedy}"
    )
