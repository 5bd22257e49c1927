"""What LinearSVC and LinearSVR share."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import validate_data

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._estimators import kernel_input
from widemargin._estimators.parameters import POSITIVE, parameters
from widemargin._estimators.remedies import explain_linear
from widemargin._estimators.stored import StoredEstimator
from widemargin._estimators.targets import checked_weights, quantities, weighed_classes
from widemargin._model.linear import LinearModel, Recipe
from widemargin._model.linear_training import Task, train
from widemargin._model.state import State
from widemargin._native import thread_count
from widemargin._solver.certificate import summarise
from widemargin._solver.linear.problem import Limits
from widemargin._support.arrays import Floats, Rows
from widemargin._support.deadline import Deadline
from widemargin._support.limits import require_few_classes
from widemargin._support.progress import Progress, current_watcher
from widemargin._support.warning import warn_caller

_MOST_CLASSES = 50_000
_FEW_CELLS = 2**17


@parameters
class LinearSVM(StoredEstimator):
    dual: bool | str = "auto"
    tol: float = 1e-4
    C: float = 1.0
    fit_intercept: bool = True
    intercept_scaling: float = 1
    verbose: int = 0
    random_state: Any = None
    max_iter: int = 1000
    penalize_intercept: bool = True
    n_jobs: int | None = None
    max_time: float | None = None
    _constraints: ClassVar[dict[str, Any]] = {
        "dual": ["boolean", StrOptions({"auto"})],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [POSITIVE],
        "penalize_intercept": ["boolean"],
        "max_iter": [Interval(Integral, 0, None, closed="left")],
    }
    _fit_name = "coef_"
    _fit_attributes = (
        *("_recipe", "_rounding", "certificate_", "classes_", "coef_", "feature_names_in_"),
        *("_columns", "intercept_", "n_features_in_", "n_iter_"),
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train the model. If the fit fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of k counts as k copies of the row, and zero or less removes the row.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._validate_params()
        recipe = Recipe.of(self)
        _require_supported(recipe, self.dual)
        deadline = Deadline(self.max_time)
        watcher = current_watcher(bool(self.verbose))
        with self._restored_on_failure():
            X, y, sample_weight = aligned(X, y=y, sample_weight=sample_weight)
            task = checked_task(recipe, *kernel_input.training_data(self, X, y), sample_weight)
            threads = thread_count(self.n_jobs) if task.repays_threads else 1
            outcome = train(task, Limits(recipe.tol, int(self.max_iter), deadline, threads))
            self._adopt(outcome.model(task, threads))
        if watcher:
            watcher(Progress(1, 1, 1, self.n_iter_, self.certificate_.kkt_violation))
        if self.certificate_.status != "optimal":
            warning = explain_linear(recipe, outcome.table, self.max_iter, self.max_time)
            warn_caller(warning, ConvergenceWarning)
        return self

    def _values(self, X: Any) -> Floats:
        self._require_fit()
        # Large arrays are not worth converting: the product takes any type and order.
        if type(X) is np.ndarray and X.size <= _FEW_CELLS:
            rows = kernel_input.new_rows(self, kernel_input.input_kernel("linear"), X)
        else:
            batches.refuse_dicts(X)
            rows = validate_data(self, X, accept_sparse="csr", reset=False)
            rows = batches.canonical(rows) if sparse.issparse(rows) else rows
        return LinearModel(self.coef_, self.intercept_).values(rows)

    def _adopt(self, model: LinearModel) -> None:
        """Show a model's parts as plain attributes, since scikit-learn's users assign to them."""
        self.coef_, self.intercept_ = model.coef, model.intercept
        self._recipe, self._rounding, self._columns = model.recipe, model.rounding, model.columns
        if model.classes is not None:
            self.classes_ = model.classes
        if model.steps is not None:
            self.n_iter_ = model.steps
        if model.features is not None:
            self.n_features_in_ = model.features
        if model.feature_names is not None:
            self.feature_names_in_ = model.feature_names
        if model.table is not None:
            self.certificate_ = summarise(model.table)

    @property
    def _linear(self) -> LinearModel:
        """The model as it stands, with whatever has been assigned since the fit."""
        own = vars(self)
        was_trained = "certificate_" in own and own.get("_recipe") is not None
        return LinearModel(
            self.coef_,
            own.get("intercept_"),
            own.get("classes_"),
            own.get("n_iter_"),
            own.get("n_features_in_"),
            own.get("feature_names_in_"),
            self._recipe if was_trained else None,
            self.certificate_._table if was_trained else None,
            own.get("_rounding"),
            own.get("_columns"),
        )

    def _export_fit(self) -> State:
        return self._linear.to_state()

    def _restore_fit(self, state: State) -> None:
        self._adopt(LinearModel.from_state(state, is_classifier=is_classifier(self)))


def checked_task(recipe: Recipe, X: Rows, y: Any, sample_weight: Any) -> Task:
    """Check the targets and weights of checked rows, and leave out classes without weight."""
    weights = checked_weights(sample_weight, X.shape[0])
    if recipe.is_regression:
        return Task(recipe, X, quantities(y), weights, np.empty(0), np.ones(1))
    labels, codes, multipliers, kept = weighed_classes(recipe.class_weight, y, weights)
    classes = labels[kept]
    require_few_classes(len(classes), "LinearSVR", _MOST_CLASSES)
    if len(classes) < len(labels):
        codes, weights = (kept.cumsum() - 1)[codes], weights * kept[codes]
    return Task(recipe, X, codes.astype(np.int64), weights, classes, multipliers[kept])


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
