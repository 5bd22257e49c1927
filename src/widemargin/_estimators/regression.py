"""Epsilon and nu support vector regression."""

from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_array

from widemargin._estimators.base import C_RANGE, NU_RANGE, KernelSVM
from widemargin._estimators.docstrings import public
from widemargin._estimators.kernel_estimator import NOT_NEGATIVE, POSITIVE
from widemargin._estimators.predictions import Regressor, lazy_on_dask
from widemargin._solver.formulations import EpsilonRegression, NuRegression
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats
from widemargin._support.limits import require_targets_in_range


class KernelRegressor(Regressor, KernelSVM):
    @lazy_on_dask
    def predict(self, X: Any) -> Floats:
        """Return the predicted target of each row."""
        return self._single_output(X)

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        training = TrainingSet.whole(targets, weights)
        require_targets_in_range(training.targets)
        return training


@public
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

    _formulation = EpsilonRegression
    _parameter_constraints: ClassVar = {
        **KernelSVM._parameter_constraints,
        "C": C_RANGE,
        "epsilon": [NOT_NEGATIVE],
    }

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        device: str = "cpu",
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.device = device


@public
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

    _formulation = NuRegression
    _parameter_constraints: ClassVar = {
        **KernelSVM._parameter_constraints,
        "C": [POSITIVE],
        "nu": NU_RANGE,
    }

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        device: str = "cpu",
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.device = device
