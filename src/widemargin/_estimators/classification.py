"""C and nu support vector classification."""

from typing import Any, ClassVar

import numpy as np

from widemargin._estimators.base import C_RANGE, NU_RANGE
from widemargin._estimators.docstrings import public
from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._solver.formulations import CClassification, NuClassification
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats


@public
class SVC(OneVsOneSVM):
    """Support vector classification: minimise ½‖w‖² + C Σ max(0, 1 - yᵢf(xᵢ)).

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin error. Larger values fit the training rows more closely. ``inf``
        gives the exact hard margin, or raises ValueError: `NotSeparableError` if there is none.
    {kernel}
    {classifier}
    {solver}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}
    """

    _formulation = CClassification
    _parameter_constraints: ClassVar = {**OneVsOneSVM._parameter_constraints, "C": C_RANGE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        device: str = "cpu",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.device = device


@public
class NuSVC(OneVsOneSVM):
    """Support vector classification that is tuned by a share of the rows instead of by C.

    Parameters
    ----------
    nu : float, default=0.5
        In (0, 1]: at most this share of rows are margin errors, and at least this share are
        support vectors.
    {kernel}
    {classifier}
    {solver}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}
    """

    _formulation = NuClassification
    _parameter_constraints: ClassVar = {**OneVsOneSVM._parameter_constraints, "nu": NU_RANGE}

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        max_time: float | None = None,
        device: str = "cpu",
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.max_time = max_time
        self.device = device

    def _arrange(self, y: Any, weights: Floats) -> TrainingSet:
        training = super()._arrange(y, weights)
        totals = np.add.reduceat(training.weights, training.class_starts)
        lightest, heaviest = totals.argmin(), totals.argmax()
        largest = 2 * totals[lightest] / (totals[lightest] + totals[heaviest])
        if self.nu > largest * (1 + 1e-14):
            # Rounded down, so that the figure in the message works.
            unit = 10 ** (np.floor(np.log10(largest)) - 5)
            labels = self.classes_.tolist()
            raise ValueError(
                f"specified nu is infeasible: with class {labels[lightest]!r} weighing "
                f"{totals[lightest]:g} against {totals[heaviest]:g} for class "
                f"{labels[heaviest]!r}, nu can be at most "
                f"{np.floor(largest * (1 + 1e-15) / unit) * unit:.6g}, not {self.nu:g}"
            )
        return training
