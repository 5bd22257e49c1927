"""Recomputing a model's certificate from scratch."""

from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from widemargin._data import batches
from widemargin._data.batches import shape_of
from widemargin._data.cluster.alignment import aligned
from widemargin._data.cluster.collections import header, is_dask
from widemargin._data.cluster.rows import ShardedRows
from widemargin._data.tensors import on_host
from widemargin._estimators.base import KernelSVM
from widemargin._estimators.kernel_input import kernel_of_sklearn
from widemargin._estimators.linear.base import LinearSVM, checked_task
from widemargin._estimators.stored import StoredEstimator
from widemargin._estimators.targets import checked_weights, quantities
from widemargin._kernels import precomputed
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed, vectors_of
from widemargin._model.audit import audit_expansion, audit_linear
from widemargin._model.centre_audit import audit_over_centres
from widemargin._model.expansion import KernelExpansion
from widemargin._model.linear import Recipe
from widemargin._model.unwrap import unwrap
from widemargin._native import thread_count
from widemargin._solver.certificate import Certificate, summarise
from widemargin._solver.formulations import FORMULATIONS, Formulation, OneClass
from widemargin._solver.training import TrainingSet

_Settings = tuple[BuiltIn, Formulation, float]  # the last is tol


def certify(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> Certificate:
    """Check independently how close a fitted SVM is to the optimum.

    It trusts only the model's parameters and public coefficients, and evaluates the kernel in
    float64 with NumPy instead of the solver's code. That takes one kernel value for each pair of a
    row and a support vector, and can be slower than the fit.

    Parameters
    ----------
    model : estimator
        A fitted kernel SVM, `NystroemSVC`, `NystroemSVR`, `LinearSVC` or `LinearSVR`, or a
        `TableModel` around one. scikit-learn's SVMs work too.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        Exactly the rows that were passed to ``fit``.
    y : array-like of shape (n_samples,), default=None
        The targets that were passed to ``fit``. A one-class model needs none.
    sample_weight : array-like of shape (n_samples,), default=None
        The sample weights that were passed to ``fit``, if any.

    Returns
    -------
    Certificate
        Its status is "optimal" if the violation is at most ``1.5 * tol``. Otherwise it is the
        reason that the fit gave for stopping, or else "stalled". The violation is infinite if the
        coefficients break the problem's constraints.

    Raises
    ------
    ValueError
        If the data cannot be what the model was fitted on.

    Notes
    -----
    The linear and Nyström models keep no dual variables, so `certify` runs a fit to find some, and
    checks those with NumPy. For a Nyström model, the time grows with the square of the number of
    rows on or inside the margin, and the result is never an estimate.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC, certify
    >>> X, y = load_iris(return_X_y=True)
    >>> found = certify(SVC(C=10).fit(X, y), X, y)
    >>> found.status, found.kkt_violation < 1.5e-3
    ('optimal', True)
    """
    inside = unwrap(model, deep=True)
    if inside.ensemble:
        raise TypeError("an automatic estimator has no certificate: members_ has its residuals")
    model = inside.estimator
    if isinstance(model, StoredEstimator) and hasattr(model, "transform"):
        check_is_fitted(model)  # a wrapper, which `unwrap` opens only once it is fitted
    if inside.encoders:
        given, X = X, inside.encode(X)
        if not is_dask(X):
            _, y, sample_weight = aligned(given, y=y, sample_weight=sample_weight)
    if hasattr(model, "feature_names_in_") and hasattr(X, "columns"):
        validate_data(model, header(X) if is_dask(X) else X, reset=False, skip_check_array=True)
    if _is_linear_svm(model):
        return _certify_linear(model, *aligned(X, y=y, sample_weight=sample_weight))
    settings = _settings(model)
    check = settings[0]._check
    if is_dask(X):
        with ShardedRows(X, check, y=y, sample_weight=sample_weight) as rows:
            return _certify(model, settings, rows, *rows.vectors)
    X, y, sample_weight = aligned(X, y=y, sample_weight=sample_weight)
    return _certify(model, settings, check(on_host(X)), y, sample_weight)


def _certify(model: Any, settings: _Settings, X: Any, y: Any, sample_weight: Any) -> Certificate:
    kernel, formulation, tol = settings
    if shape_of(X)[0] != model.shape_fit_[0] or (
        kernel._takes() == "numbers" and X.shape != tuple(model.shape_fit_)
    ):
        raise ValueError(f"X has shape {shape_of(X)}, but the model saw {model.shape_fit_}")
    training = _training(model, formulation, X, y, sample_weight)
    if isinstance(model, KernelSVM) and model._fit.is_over_centres:
        _require_in_place(model, kernel, X, model.support_)
        return summarise(audit_over_centres(model._fit, X, training, thread_count(model.n_jobs)))
    claimed, found, errors = _claims(model), [], []
    for support in _numberings(model, training, is_own=claimed is not None):
        try:
            expansion = _expansion(model, kernel, formulation, X, training, support)
        except ValueError as error:
            errors.append(error)
        else:
            found.append(audit_expansion(expansion, formulation, X, training, tol, claimed))
    if not found:
        raise errors[0]
    return min(map(summarise, found), key=lambda certificate: certificate.kkt_violation)


def _claims(model: Any) -> Any:
    """Return the table of the model's own certificate, if our solver gave it one."""
    certificate = getattr(model, "certificate_", None)
    return None if certificate is None or certificate.status == "unchecked" else certificate._table


def _numberings(model: Any, training: TrainingSet, *, is_own: bool) -> list[Any]:
    """Return the rows that the support vectors may be.

    scikit-learn's solver counts only the rows that have weight, and ours counts all. After a
    conversion or under the patch, a model does not say which of the two fitted it.
    """
    support = np.asarray(model.support_)
    if is_own or support.max(initial=0) >= len(training.rows):
        return [support]
    among_weighted = np.sort(training.rows)[support]
    return [support] if np.array_equal(among_weighted, support) else [among_weighted, support]


def _settings(model: Any) -> _Settings:
    if isinstance(model, KernelSVM):
        check_is_fitted(model)
        if model._fit.is_imported:
            raise ValueError(
                "a model from LIBSVM's file cannot be certified: the file has neither its C, nu "
                "and epsilon, nor which rows its support vectors are"
            )
        if unwrap(model).compression:
            raise ValueError("a compressed model solves no training problem: certify the original")
        return model._fit.expansion.kernel, model._fit.formulation, model._fit.tol
    if getattr(model, "_impl", None) not in FORMULATIONS:
        raise TypeError(
            "certify takes an SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC or LinearSVR, not "
            f"{type(model).__name__}. If that wraps one, pass the SVM itself and the rows as it "
            "saw them"
        )
    check_is_fitted(model)
    return kernel_of_sklearn(model), FORMULATIONS[model._impl].of(model), model.tol


def _targets(model: Any, X: Any, y: Any) -> Any:
    if y is None:
        raise ValueError(f"certifying this {type(model).__name__} needs its training targets y")
    y = column_or_1d(y)
    if len(y) != batches.count(X):
        raise ValueError(f"y has {len(y)} entries, but X has {batches.count(X)} rows")
    return y


def _training(model: Any, formulation: Formulation, X: Any, y: Any, weights: Any) -> TrainingSet:
    weights = checked_weights(weights, batches.count(X))
    if isinstance(formulation, OneClass):
        return TrainingSet.whole(np.ones_like(weights), weights)
    y = _targets(model, X, y)
    if not hasattr(model, "classes_"):
        return TrainingSet.whole(quantities(y), weights)

    labels, codes = np.unique(y, return_inverse=True)
    places = {label: place for place, label in enumerate(model.classes_.tolist())}
    # A label that the model lacks must be one that the fit gave no weight.
    stated = model.class_weight if isinstance(model.class_weight, dict) else {}
    for code, label in enumerate(labels.tolist()):
        if label not in places and stated.get(label, 1) > 0 and weights[codes == code].any():
            raise ValueError(f"y has the class {label!r}, which the model was not fitted on")
    classes = np.array([places.get(label, -1) for label in labels.tolist()])[codes]
    is_ignored = not isinstance(model, KernelSVM) and model._impl == "nu_svc"  # by scikit-learn
    class_weights = np.ones(len(places)) if is_ignored else model.class_weight_
    weights = weights * np.append(class_weights, [0])[classes]
    if len(np.unique(classes[weights > 0])) != len(places):
        raise ValueError(f"y lacks some of the model's classes, which are {list(places)}")
    return TrainingSet.by_class(classes, weights, list(places))


def _expansion(
    model: Any,
    kernel: BuiltIn,
    formulation: Formulation,
    X: Any,
    training: TrainingSet,
    support: Any,
) -> KernelExpansion:
    vectors = _require_in_place(model, kernel, X, support)
    class_of_row = np.full(batches.count(X), -1)
    class_of_row[training.rows] = training.labels
    sizes = np.asarray(model.n_support_ if hasattr(model, "classes_") else [len(support)])
    if not np.array_equal(class_of_row[support], np.arange(len(sizes)).repeat(sizes)):
        raise ValueError(
            "some support vectors have another class in y, or no weight: pass the y and "
            "sample_weight that the model was fitted on"
        )
    coefficients = batches.dense(model.dual_coef_).reshape(max(len(sizes) - 1, 1), -1)
    intercepts = np.asarray(model.intercept_, dtype=np.float64)
    return KernelExpansion(
        kernel, support, vectors, sizes, coefficients, intercepts, formulation.sums_to_zero
    )


def _require_in_place(model: Any, kernel: BuiltIn, X: Any, support: Any) -> Any:
    """Return the model's support vectors, as X has them."""
    vectors, kept = vectors_of(kernel, X, support), model.support_vectors_
    if isinstance(kernel, Precomputed):
        precomputed.require_dense(X)
    elif batches.count(kept) and not batches.are_same(vectors, kept):
        raise ValueError(
            "the model's support vectors are not at their places in X: pass the rows that it "
            "was fitted on, in the same order"
        )
    return vectors


def _is_linear_svm(model: Any) -> bool:
    """Return whether it is a LinearSVC or a LinearSVR, ours or scikit-learn's."""
    return isinstance(model, LinearSVM) or any(
        cls.__module__.startswith("sklearn.svm") and cls.__name__ in ("LinearSVC", "LinearSVR")
        for cls in type(model).__mro__
    )


def _certify_linear(model: Any, X: Any, y: Any, sample_weight: Any) -> Certificate:
    check_is_fitted(model)
    recipe = getattr(model, "_recipe", None) or Recipe.of(model)
    X = batches.numbers(X)
    task = checked_task(recipe, X, _targets(model, X, y), sample_weight)
    if not recipe.is_regression and task.classes.tolist() != list(model.classes_):
        raise ValueError(
            f"the classes that have weight in y are {task.classes.tolist()}, but the model's are "
            f"{np.asarray(model.classes_).tolist()}"
        )
    weights = np.atleast_2d(np.asarray(batches.dense(model.coef_), dtype=np.float64))
    if weights.shape != (task.outputs, task.X.shape[1]):
        raise ValueError(f"X has shape {task.X.shape}, but coef_ has shape {weights.shape}")
    intercepts = np.broadcast_to(np.asarray(model.intercept_, dtype=np.float64), task.outputs)
    if not (np.isfinite(weights).all() and np.isfinite(intercepts).all()):
        raise ValueError("the model's coef_ or intercept_ is not finite")
    if not recipe.scaling and intercepts.any():
        raise ValueError("the model has an intercept_, but it was fitted with fit_intercept=False")
    claimed, threads = _claims(model), thread_count(getattr(model, "n_jobs", None))
    return summarise(audit_linear(task, weights, intercepts, claimed, model.max_iter, threads))
