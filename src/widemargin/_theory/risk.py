"""The empirical risk, and the VC bound on how far the true risk can exceed it."""

import math
from numbers import Real
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import column_or_1d

from widemargin._data.tensors import on_host
from widemargin._kernels.base import is_number
from widemargin._support.arrays import Floats


def vc_bound(h: float, m: int, delta: float = 0.05) -> float:
    """Return the Vapnik-Chervonenkis (VC) bound on how far test error can exceed training error.

    The result is the confidence term φ = √((h (ln(2m/h) + 1) + ln(4/δ)) / m). With probability 1 -
    δ over the draw of m independent rows, every classifier in a family of VC dimension h has risk ≤
    empirical risk + φ. A φ of 1 or more is true, but says nothing.

    Parameters
    ----------
    h : float
        The VC dimension, at least 1 and below `m`. Hyperplanes in d dimensions have d + 1.
    m : int
        The number of training rows.
    delta : float, default=0.05
        The probability that the bound fails, in (0, 1).

    Returns
    -------
    float
        φ alone, without the empirical risk.

    Raises
    ------
    ValueError
        If h is infinite, as it is for the Gaussian kernel, or is not below m.

    Examples
    --------
    >>> from widemargin.theory import vc_bound
    >>> round(vc_bound(h=3, m=100), 3), round(vc_bound(h=3, m=10_000), 3)
    (0.447, 0.058)
    """
    if isinstance(h, Real) and h == math.inf:
        raise ValueError(
            "the VC dimension h is infinite, as it is for the Gaussian kernel, so there is no VC "
            "bound. support_vector_bound and radius_margin_bound do not depend on h"
        )
    if not (is_number(h) and h >= 1):
        raise ValueError(f"the VC dimension h must be a number, at least 1, not {h!r}")
    if not (is_number(m) and m >= 1 and m == int(m)):
        raise ValueError(f"the number of rows m must be a whole number above 0, not {m!r}")
    if not (is_number(delta) and 0 < delta < 1):
        raise ValueError(f"delta must be a probability above 0 and below 1, not {delta!r}")
    if h >= m:
        raise ValueError(f"the VC bound holds only for h < m, but h is {h} and m is {m}")
    return math.sqrt((h * (math.log(m / h * 2) + 1) + math.log(4) - math.log(delta)) / m)


@overload
def empirical_risk(y: ArrayLike, f: ArrayLike, /) -> float: ...
@overload
def empirical_risk(model: BaseEstimator, X: Any, y: ArrayLike, /) -> float: ...
def empirical_risk(*arguments: Any) -> float:
    """Return the empirical risk, which is the fraction of the rows that are misclassified.

    Call it as ``empirical_risk(y, f)`` or as ``empirical_risk(model, X, y)``. For m labels of ±1 it
    is Σ abs(sign f(xᵢ) - yᵢ) / 2m, so a decision value of exactly zero is half an error.

    Parameters
    ----------
    *arguments
        Either ``y, f`` or ``model, X, y``, by position:

        y : array-like of shape (n_samples,)
            The true labels.
        f : array-like of shape (n_samples,)
            Predicted labels or, for two classes, decision values that are positive for the greater
            label. Unless y is ±1, numbers are read as labels if they all occur in y, or have an
            integer type. Negative integers are read as decision values if no label is negative.
        model : classifier
            Any fitted classifier.
        X : array-like of shape (n_samples, n_features)
            The rows to evaluate the model on.

    Returns
    -------
    float
        The fraction of errors, from 0 to 1.

    Examples
    --------
    >>> from widemargin.theory import empirical_risk
    >>> empirical_risk([1, 1, -1, -1], [2.5, -0.1, -1.0, -3.0])
    0.25
    """
    has_model = bool(arguments) and hasattr(arguments[0], "predict")
    if len(arguments) != 2 + has_model:
        raise TypeError("call it as empirical_risk(y, f) or as empirical_risk(model, X, y)")
    if has_model:
        return _risk_of_model(*arguments)
    y, f = _aligned(*arguments)
    classes = np.unique(y)
    if f.dtype.kind in "iuf" and y.dtype.kind in "iuf" and np.isin(classes, (-1, 1)).all():
        return _risk_of_values(y, f)
    if f.dtype.kind == "i" and y.dtype.kind in "biuf" and f.min() < 0 <= classes[0]:
        f = f.astype(np.float64)  # no label is negative, so these are decision values
    if f.dtype.kind != "f" or (y.dtype.kind in "biuf" and np.isin(f, classes).all()):
        return _risk_of_labels(y, f)
    if len(classes) == 2:
        return _risk_of_values(np.where(y == classes[1], 1, -1), f)
    if y.dtype.kind in "biuf" and (f == f.round()).all():
        return _risk_of_labels(y, f)
    raise ValueError(
        f"decision values need two classes, or labels of ±1, but y has {len(classes)}: "
        "pass predicted labels"
    )


def _risk_of_model(model: Any, X: Any, y: Any) -> float:
    y, predicted = _aligned(y, model.predict(X))
    if not hasattr(model, "classes_"):
        raise TypeError(f"empirical_risk takes a classifier, not {type(model).__name__}")
    classes = np.asarray(model.classes_)
    if len(classes) == 2 and hasattr(model, "decision_function") and np.isin(y, classes).all():
        return _risk_of_values(np.where(y == classes[1], 1, -1), model.decision_function(X))
    return _risk_of_labels(y, predicted)


def _risk_of_values(signs: NDArray[Any], f: Floats) -> float:
    return float(np.abs(np.sign(f.astype(np.float64)) - signs).mean() / 2)


def _risk_of_labels(y: NDArray[Any], predicted: NDArray[Any]) -> float:
    if isinstance(y[0], str) != isinstance(predicted[0], str):
        raise ValueError(
            f"labels such as {y[:1].tolist()[0]!r} can never equal predictions such as "
            f"{predicted[:1].tolist()[0]!r}: one is text and the other is not"
        )
    return float(np.mean(y != predicted))


def _aligned(y: Any, f: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    y, f = _column(on_host(y), "y"), _column(on_host(f), "f")
    if len(y) != len(f) or len(y) == 0:
        raise ValueError(f"there are {len(y)} labels and {len(f)} values: each row needs both")
    return y, f


def _column(values: Any, name: str) -> NDArray[Any]:
    if np.ndim(values) == 0 or np.shape(values)[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have one entry for each row, not shape {np.shape(values)}")
    column = column_or_1d(values)
    if any(entry is None or entry != entry for entry in set(column.tolist())):
        raise ValueError(f"{name} has missing values")
    # Numbers in an array of objects are still numbers.
    return np.array(column.tolist()) if column.dtype == object else column
