"""Lazy predictions on Dask collections, and scores that match their rows to targets by index."""

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, is_outlier_detector
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from widemargin._data.cluster.alignment import aligned
from widemargin._data.cluster.collections import by_partition, header, is_dask
from widemargin._estimators.base import KernelSVM
from widemargin._estimators.targets import require_no_missing

Method = TypeVar("Method", bound=Callable[..., Any])


def lazy_on_dask(method: Method) -> Method:
    """Let a kernel SVM's method of X work by partition."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        check_is_fitted(self)
        columns = header(X)
        if columns is not None and hasattr(self, "n_features_in_") and not self._fit.is_imported:
            validate_data(self, columns, reset=False, skip_check_array=True)
        # A later fit must not change the result, and Dask has a thread for each core already.
        model = copy.copy(self)
        model.n_jobs = self.n_jobs or 1
        name = method.__name__
        return by_partition(getattr(model, name), X, _for_no_rows(model, name))

    return cast(Method, dispatch)


def _for_no_rows(model: Any, name: str) -> Any:
    if not hasattr(model, "classes_"):
        return np.empty(0, int if name == "predict" and is_outlier_detector(model) else float)
    classes = len(model.classes_)
    if name == "predict":
        return model.classes_[:0]
    if name == "decision_function" and classes == 2:
        return np.empty(0)
    is_by_pair = name == "decision_function" and model.decision_function_shape == "ovo"
    return np.empty((0, len(model.intercept_) if is_by_pair else classes))


class Classifier(ClassifierMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of the predictions for X, against the true labels y."""
        predicted, y, weights = _predicted(self, X, y, sample_weight)
        require_no_missing(y)
        return float(accuracy_score(y, predicted, sample_weight=weights))


class Regressor(RegressorMixin):
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions for X, against the true targets y."""
        predicted, y, weights = _predicted(self, X, y, sample_weight)
        return float(r2_score(y, predicted, sample_weight=weights))


def _predicted(model: Any, X: Any, y: Any, weights: Any) -> tuple[Any, ...]:
    # Only the kernel SVMs predict by partition.
    if isinstance(model, KernelSVM):
        return aligned(X, model.predict, y=y, sample_weight=weights)
    X, y, weights = aligned(X, y=y, sample_weight=weights)
    return model.predict(X), y, weights
