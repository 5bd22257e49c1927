"""Linear support vector classification and regression."""

from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils._param_validation import StrOptions

from widemargin._estimators.docstrings import public
from widemargin._estimators.linear.base import LinearSVM
from widemargin._estimators.parameters import parameters
from widemargin._estimators.predictions import Classifier, Regressor
from widemargin._estimators.read_only import as_configured
from widemargin._support.arrays import Floats


@public
@parameters
class LinearSVC(Classifier, LinearSVM):
    """Linear support vector classification, for many rows or many features.

    Minimises ½|w|² or |w|₁, plus C Σ loss(y (w·x + b)).

    Parameters
    ----------
    penalty : {{"l2", "l1"}}, default="l2"
        "l1" sets weights to exactly zero, and needs the squared hinge.
    loss : {{"squared_hinge", "hinge"}}, default="squared_hinge"
        max(0, 1 - margin), squared or not.
    multi_class : {{"ovr", "crammer_singer"}}, default="ovr"
        A problem for each class against the rest, or one for all classes together, which ignores
        `penalty`, `loss` and `dual`.
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights of each class; under "ovr" with three or more classes, only
        in that class's own problem. "balanced" gives every class the same total.
    {linear}

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
        Predictions follow it and `intercept_`, if you change them.
    intercept_ : ndarray of shape (len(coef_),)
        Or 0.0, if ``fit_intercept=False``.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels that have positive weight.
    {linear_attributes}
    """

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    multi_class: str = "ovr"
    class_weight: dict[Any, float] | str | None = None

    _constraints: ClassVar = {
        "penalty": [StrOptions({"l1", "l2"})],
        "loss": [StrOptions({"hinge", "squared_hinge"})],
        "multi_class": [StrOptions({"ovr", "crammer_singer"})],
    }

    def decision_function(self, X: Any) -> Floats:
        """Return ``X @ coef_.T + intercept_``.

        Returns
        -------
        ndarray
            For two classes, shape (n_samples,), positive for ``classes_[1]``. Otherwise
            (n_samples, n_classes).
        """
        scores = self._values(X)
        return scores[:, 0] if scores.shape[1:] == (1,) else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class of each row: the one with the highest score."""
        scores = self.decision_function(X)
        places = (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)
        return np.take(self.classes_, places, axis=0)

    def sparsify(self) -> Self:
        """Hold ``coef_`` as a sparse matrix, which saves memory after an L1 fit."""
        self._require_fit()
        self.coef_ = as_configured(sparse.csr_array(self.coef_))
        return self

    def densify(self) -> Self:
        """Hold ``coef_`` as an array again."""
        self._require_fit()
        if sparse.issparse(self.coef_):
            self.coef_ = self.coef_.toarray()
        return self


@public
@parameters
class LinearSVR(Regressor, LinearSVM):
    """Linear support vector regression, for many rows or many features.

    Minimises ½|w|² + C Σ loss(y - w·x - b).

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    loss : {{"epsilon_insensitive", "squared_epsilon_insensitive"}}, default="epsilon_insensitive"
        max(0, |error| - epsilon), or its square.
    {linear}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        Predictions follow it and `intercept_`, if you change them.
    intercept_ : ndarray of shape (1,)
        Or 0.0, if ``fit_intercept=False``.
    {linear_attributes}
    """

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    _constraints: ClassVar = {
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    }

    def predict(self, X: Any) -> Floats:
        """Return ``X @ coef_ + intercept_``."""
        return self._values(X)
