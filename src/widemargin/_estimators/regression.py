"""Epsilon, nu and quantile support vector regression."""

from numbers import Real
from typing import Any, ClassVar

from sklearn.utils._param_validation import Interval

from widemargin._estimators.base import KernelSVM
from widemargin._estimators.docstrings import public
from widemargin._estimators.parameters import POSITIVE_OR_INF, parameters
from widemargin._estimators.predictions import Regressor, lazy_on_dask
from widemargin._estimators.targets import quantities
from widemargin._solver.formulations import EpsilonRegression, NuRegression, QuantileRegression
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats
from widemargin._support.limits import require_targets_in_range


class KernelRegressor(Regressor, KernelSVM):
    @lazy_on_dask
    def predict(self, X: Any) -> Floats:
        """Return the predicted target of each row."""
        return self._single_output(X)

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        training = TrainingSet.whole(quantities(y), weights)
        require_targets_in_range(training.targets)
        return training


@public
@parameters
class SVR(KernelRegressor):
    """Support vector regression with a kernel.

    It fits a smooth function, and ignores errors that are smaller than `epsilon`. It is a drop-in
    replacement for ``sklearn.svm.SVR``. Scale the features first, and choose `C` and `epsilon` to
    suit the target's units.

    Parameters
    ----------
    {C_for_regression}
        ``float("inf")`` puts every row inside the tube, and raises `NotSeparableError` if that is
        impossible.
    {epsilon}
    {kernel}
    {solver}

    Attributes
    ----------
    {attributes}

    See Also
    --------
    SVRCV : Chooses C, gamma and epsilon by cross-validation.
    LinearSVR : Faster if a linear function is enough.
    NystroemSVR : An approximation for millions of rows.

    Notes
    -----
    It minimises ½‖w‖² + C Σ max(0, abs(yᵢ - f(xᵢ)) - epsilon), where f is the prediction and w is
    its weight vector in the kernel's feature space.

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import SVR
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = SVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.0], [4.0]]).round(2).tolist()
    [0.85, -0.75]
    """

    C: float = 1.0
    epsilon: float = 0.1

    _formulation = EpsilonRegression
    _constraints: ClassVar = {"C": [POSITIVE_OR_INF]}


@public
@parameters
class NuSVR(KernelRegressor):
    """Support vector regression that chooses the width of its own tube.

    Where `SVR` takes the half-width `epsilon`, this takes the fraction of the rows that may lie
    outside the tube. It is a drop-in replacement for ``sklearn.svm.NuSVR``.

    Parameters
    ----------
    nu : float, default=0.5
        A fraction in (0, 1]. At most this fraction of the training rows lie outside the tube.
    {C_for_regression}
    {kernel}
    {solver}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from widemargin import NuSVR
    >>> X = np.linspace(0, 6, 100).reshape(-1, 1)
    >>> model = NuSVR(nu=0.2, C=10).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.0], [4.0]]).round(2).tolist()
    [0.84, -0.76]
    """

    nu: float = 0.5
    C: float = 1.0

    _formulation = NuRegression


@public
@parameters
class QuantileSVR(KernelRegressor):
    """Support vector regression that predicts a quantile of the target.

    Fit two of them, such as for the quantiles 0.05 and 0.95, to get a range whose width differs
    from row to row. `score` is R², as for any regressor, so tune this estimator by
    ``sklearn.metrics.mean_pinball_loss`` instead.

    Parameters
    ----------
    quantile : float, default=0.5
        The quantile τ to predict, strictly between 0 and 1. The default is the median.
    C : float, default=1.0
        The weight of the loss. A larger value fits the training data more closely.
    {kernel}
    {solver}

    Attributes
    ----------
    {attributes}

    Notes
    -----
    It minimises ½‖w‖² + C Σ max(τ eᵢ, (τ - 1) eᵢ), where eᵢ = yᵢ - f(xᵢ). At most the fraction τ of
    the training targets lie below the predictions, and at most 1 - τ lie above. Every row is a
    support vector.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from widemargin import QuantileSVR
    >>> X, y = make_friedman1(500, noise=1, random_state=0)
    >>> upper = QuantileSVR(quantile=0.9).fit(X, y).predict(X)
    >>> print(f"{(y < upper).mean():.1f} of the targets are below the prediction")
    0.9 of the targets are below the prediction
    """

    quantile: float = 0.5
    C: float = 1.0

    _formulation = QuantileRegression
    _constraints: ClassVar = {"quantile": [Interval(Real, 0, 1, closed="neither")]}
