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
    """Support vector regression: minimise ½‖w‖² + C Σ max(0, |yᵢ - f(xᵢ)| - epsilon).

    Parameters
    ----------
    C : float, default=1.0
        The price of an error beyond the tube. ``inf`` gives the hard tube, which holds every row,
        or raises ValueError: `NotSeparableError` if there is none.
    epsilon : float, default=0.1
        The half-width of the tube, in the target's units. Errors within it are free.
    {kernel}
    {solver}

    Attributes
    ----------
    {attributes}
    """

    C: float = 1.0
    epsilon: float = 0.1

    _formulation = EpsilonRegression
    _constraints: ClassVar = {"C": [POSITIVE_OR_INF]}


@public
@parameters
class NuSVR(KernelRegressor):
    """Support vector regression that finds the width of its own tube.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at most this share of rows lie outside the tube.
    C : float, default=1.0
        The price of an error beyond the tube.
    {kernel}
    {solver}

    Attributes
    ----------
    {attributes}
    """

    nu: float = 0.5
    C: float = 1.0

    _formulation = NuRegression


@public
@parameters
class QuantileSVR(KernelRegressor):
    """Predict a quantile τ: minimise ½‖w‖² + C Σ max(τ eᵢ, (τ - 1) eᵢ), where eᵢ = yᵢ - f(xᵢ).

    At most the share τ of the training targets lie below the predictions, and at most 1 - τ above.
    Every row is a support vector. `score` is R², as for any regressor, so tune it by
    ``sklearn.metrics.mean_pinball_loss`` instead.

    Parameters
    ----------
    quantile : float, default=0.5
        τ, between 0 and 1. The default is the median.
    C : float, default=1.0
        The price of the loss.
    {kernel}
    {solver}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from widemargin import QuantileSVR
    >>> model = QuantileSVR(quantile=0.75).fit([[0]] * 5, [1, 2, 3, 4, 50])
    >>> model.predict([[0]]).round(3).tolist()
    [4.0]
    """

    quantile: float = 0.5
    C: float = 1.0

    _formulation = QuantileRegression
    _constraints: ClassVar = {"quantile": [Interval(Real, 0, 1, closed="neither")]}
