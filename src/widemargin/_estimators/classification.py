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
    """Support vector classification with a kernel.

    It finds the boundary that separates the classes by the widest margin, allowing for some errors.
    With three or more classes, it trains one SVM for each pair of classes and lets them vote. It is
    a drop-in replacement for ``sklearn.svm.SVC``. Scale the features first.

    Parameters
    ----------
    {C_for_classes}
        ``float("inf")`` gives the exact hard margin, and raises `NotSeparableError` if the classes
        cannot be separated.
    {kernel}
    {classifier}
    {solver}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    See Also
    --------
    SVCCV : Chooses C and gamma by cross-validation.
    LinearSVC : Faster if a linear boundary is enough.
    NystroemSVC : An approximation for millions of rows.

    Notes
    -----
    For each pair of classes it minimises ½‖w‖² + C Σ max(0, 1 - yᵢ f(xᵢ)), where f is the decision
    function, w is its weight vector in the kernel's feature space, and each label yᵢ is -1 or +1.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import train_test_split
    >>> from widemargin import SVC
    >>> X, y = load_iris(return_X_y=True)
    >>> X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
    >>> model = SVC(C=10).fit(X_train, y_train)
    >>> model.predict(X_test[:5]).tolist()
    [2, 1, 0, 2, 0]
    >>> round(model.score(X_test, y_test), 2)
    0.97
    >>> model.certificate_.status
    'optimal'
    """

    C: float = 1.0

    _formulation = CClassification
    _constraints: ClassVar = {"C": [POSITIVE_OR_INF]}


@public
@parameters
class NuSVC(OneVsOneSVM):
    """Support vector classification that is tuned by a fraction of the rows instead of by C.

    It finds the same kind of boundary as `SVC`, and is a drop-in replacement for
    ``sklearn.svm.NuSVC``.

    Parameters
    ----------
    nu : float, default=0.5
        A fraction in (0, 1]. At most this fraction of the training rows are misclassified or inside
        the margin, and at least this fraction are support vectors. With unbalanced classes a large
        value is infeasible, and the error gives the largest that works.
    {kernel}
    {classifier}
    {solver}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import NuSVC
    >>> X, y = make_moons(200, noise=0.2, random_state=0)
    >>> model = NuSVC(nu=0.3).fit(X, y)
    >>> round(model.score(X, y), 2)
    0.94
    >>> len(model.support_) >= 0.3 * len(X)
    True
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
