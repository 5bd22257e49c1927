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

    Use it when a linear boundary is enough, as it often is for text and other sparse data. It is a
    drop-in replacement for ``sklearn.svm.LinearSVC``.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        The penalty on the weights. "l1" sets some weights to exactly zero, which selects features,
        and needs ``loss="squared_hinge"``.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        "hinge" is the loss of `SVC`, max(0, 1 - y f(x)). "squared_hinge" is its square.
    multi_class : {"ovr", "crammer_singer"}, default="ovr"
        "ovr" trains each class against the rest. "crammer_singer" trains all classes together, and
        ignores `penalty`, `loss` and `dual`.
    class_weight : dict or "balanced", default=None
        A multiplier for the sample weights of each class, as ``{label: weight}``. "balanced" gives
        every class the same total weight. Under "ovr" with three or more classes, a class's
        multiplier counts only in its own problem against the rest.
    {linear}

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weight of each feature, in one row for two classes and otherwise one for each class. If
        you change it or `intercept_`, the predictions follow.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant term of each decision function. It is 0.0 if ``fit_intercept=False``.
    {classes}
    {linear_attributes}

    See Also
    --------
    l1_min_c : The value of C at which an L1 model starts to use its features.

    Notes
    -----
    With f(x) = w·x + b, it minimises ½‖w‖² (or ‖w‖₁) + C Σ loss(yᵢ f(xᵢ)).

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.preprocessing import scale
    >>> from widemargin import LinearSVC
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X = scale(X)
    >>> model = LinearSVC(penalty="l1", C=0.01).fit(X, y)
    >>> round(model.score(X, y), 2)
    0.97
    >>> print((model.coef_ != 0).sum(), "of", X.shape[1], "features are used")
    7 of 30 features are used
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
        """Return the decision values of each row, ``X @ coef_.T + intercept_``.

        Returns
        -------
        ndarray
            For two classes, the shape is (n_samples,), and a positive value favours
            ``classes_[1]``. Otherwise it is (n_samples, n_classes).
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

    It is a drop-in replacement for ``sklearn.svm.LinearSVR``.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size, in the target's units, cost nothing.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        The loss is max(0, abs(error) - epsilon), or the square of that.
    {linear}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weight of each feature. If you change it or `intercept_`, the predictions follow.
    intercept_ : ndarray of shape (1,)
        The constant term. It is 0.0 if ``fit_intercept=False``.
    {linear_attributes}

    Notes
    -----
    With f(x) = w·x + b, it minimises ½‖w‖² + C Σ loss(yᵢ - f(xᵢ)).

    Examples
    --------
    >>> from widemargin import LinearSVR
    >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]
    >>> model = LinearSVR(C=10).fit(X, y)
    >>> model.coef_.round(2).tolist(), model.intercept_.round(2).tolist()
    ([2.0], [1.0])
    """

    epsilon: float = 0.0
    loss: str = "epsilon_insensitive"

    _constraints: ClassVar = {
        "loss": [StrOptions({"epsilon_insensitive", "squared_epsilon_insensitive"})],
    }

    def predict(self, X: Any) -> Floats:
        """Return the predicted target of each row, ``X @ coef_ + intercept_``."""
        return self._values(X)
