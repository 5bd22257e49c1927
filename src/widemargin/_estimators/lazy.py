"""Predictions on Dask collections, which are Dask arrays that have not been computed yet."""

import copy
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import is_outlier_detector
from sklearn.utils.validation import check_is_fitted, validate_data

from widemargin._data.cluster.collections import by_partition, header, is_dask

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
        return by_partition(partial(_call, model, name), X, _for_no_rows(model, name))

    return cast(Method, dispatch)


def _call(model: Any, name: str, X: Any) -> Any:
    return getattr(model, name)(X)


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
