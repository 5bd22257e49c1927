"""C and nu support vector classification."""

from typing import Any, ClassVar

import numpy as np

from widemargin._estimators.docstrings import public
from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._estimators.parameters import POSITIVE_OR_INF, parameters
from widemargin._solver.formulations import CClassification, NuClassification
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats


@public
@parameters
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

    C: float = 1.0

    _formulation = CClassification
    _constraints: ClassVar = {"C": [POSITIVE_OR_INF]}


@public
@parameters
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

    nu: float = 0.5

    _formulation = NuClassification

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
