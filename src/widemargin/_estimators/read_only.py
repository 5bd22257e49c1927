"""Fitted attributes that cannot be edited out of step with the model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import sparse
from sklearn import get_config
from sklearn.exceptions import NotFittedError


class fitted_attribute:
    """A property that shows a part of a kernel model's fit, and refuses any change."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read, self._name, self.__doc__ = read, read.__name__, read.__doc__

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        if model is None:
            return self
        _require_fit(model, self._name)
        return read_only(self._read(model))

    def __set__(self, model: Any, value: Any) -> None:
        raise AttributeError(
            f"{self._name} is read-only, because the fit and its certificate would no longer "
            "agree with it. Work on a copy, or fit again"
        )


def as_configured(matrix: sparse.csr_array) -> Any:
    """Return it as the kind of sparse matrix that scikit-learn is set to hand out."""
    wants_arrays = get_config().get("sparse_interface") == "sparray"
    return matrix if wants_arrays else sparse.csr_matrix(matrix)


class delegated_attribute:
    """A wrapper's property that is the attribute of the same name of the estimator inside it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name, self.__doc__ = name, "That of the fitted SVM inside."

    def __get__(self, model: Any, owner: type | None = None) -> Any:
        return self if model is None else getattr(self._estimator_in(model), self._name)

    def __set__(self, model: Any, value: Any) -> None:
        # The estimator refuses what would not take effect.
        setattr(self._estimator_in(model), self._name, value)

    def _estimator_in(self, model: Any) -> Any:
        _require_fit(model, self._name)
        return getattr(model, model._fit_name)


def _require_fit(model: Any, attribute: str) -> None:
    if not model.__sklearn_is_fitted__():
        raise NotFittedError(f"this {type(model).__name__} has no {attribute} before a fit")


def read_only(value: Any) -> Any:
    """Return a view of numbers that cannot be made writeable, and a copy of any other rows."""
    if sparse.issparse(value):
        # A new matrix, since SciPy inserts an entry by replacing a matrix's arrays.
        matrix = as_configured(sparse.csr_array(value))
        for name in ("data", "indices", "indptr"):
            setattr(matrix, name, read_only(getattr(matrix, name)))
        return matrix
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufSU":
        return as_strided(value, writeable=False)
    return value.copy() if hasattr(value, "copy") else value
