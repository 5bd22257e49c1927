"""The nearest class mean in feature space, and kernel logistic regression."""

from typing import Any

import numpy as np
from scipy import special

from widemargin._estimators.docstrings import public
from widemargin._estimators.parameters import parameters
from widemargin._estimators.read_only import fitted_attribute
from widemargin._estimators.relatives.base import RelativeClassifier
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.mercer import INDEFINITE, USE_MERCER
from widemargin._model.relatives import FullExpansion, MeansExpansion, class_means
from widemargin._solver.relatives import log_loss
from widemargin._support.arrays import Floats
from widemargin._support.limits import require_room

# Arrays the size of `dual_coef_` that the solver holds at once, at the least.
_COPIES = 12


@public
@parameters
class ClassMeanClassifier(RelativeClassifier):
    """Classify each row by the nearest class mean in the kernel's feature space.

    This is the simplest kernel classifier, and is useful as a baseline and for teaching. With the
    linear kernel it is the nearest-centroid classifier.

    Parameters
    ----------
    {kernel}
    {n_jobs}

    Attributes
    ----------
    {classes}
    intercept_ : ndarray of shape (1,) or (n_classes,)
        For two classes, the offset b. For more, -½‖c‖² for each class mean c, minus the average of
        those values.
    {features}

    Notes
    -----
    For two classes with means c₋ and c₊, the decision function is f(x) = ⟨Φ(x), c₊ - c₋⟩ + b, where
    Φ is the kernel's feature map and b = ½(‖c₋‖² - ‖c₊‖²).

    Examples
    --------
    >>> from widemargin import ClassMeanClassifier
    >>> model = ClassMeanClassifier(kernel="linear").fit([[0], [2], [5]], ["a", "a", "b"])
    >>> model.predict([[2.9], [3.1]]).tolist()
    ['a', 'b']
    """

    _expansion_type = MeansExpansion

    def _learn(self, kernel: BuiltIn, X: Any, y: Any, weights: Floats) -> tuple[FullExpansion, str]:
        rows, codes = self._classify(y, weights)
        order = np.argsort(codes, kind="stable")
        rows, codes = rows[order], codes[order]
        gram = self._gram(kernel, X, rows)
        warning = f"{INDEFINITE}, so its scores are not distances. {USE_MERCER}"
        warning = warning if gram.is_indefinite() else ""
        return class_means(gram, X, codes, weights[rows]), warning


@public
@parameters
class KernelLogisticRegression(RelativeClassifier):
    """Logistic regression with a kernel.

    It gives probabilities directly, with no calibration step. Unlike an SVM it keeps every training
    row, so it predicts more slowly. With the linear kernel it is scikit-learn's
    ``LogisticRegression``.

    Parameters
    ----------
    C : float, default=1.0
        The weight of the loss. A larger value fits the training data more closely. It must be
        finite.
    {kernel}
    {cache_size}
    {n_jobs}

    Attributes
    ----------
    {classes}
    dual_coef_ : ndarray of shape (1, n_samples) or (n_classes, n_samples)
        The coefficients of the training rows. The scores are ``K @ dual_coef_.T + intercept_``,
        where K holds the kernel values against the training rows.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The constant term of each score.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The weight of each feature. It exists only for a linear kernel or a
        `~widemargin.kernels.FeatureMap`.
    {features}

    Notes
    -----
    It minimises ½‖w‖² + C Σ log loss, with an intercept that is not penalised. With more than two
    classes the model is multinomial.

    Examples
    --------
    >>> from widemargin import KernelLogisticRegression
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> KernelLogisticRegression(C=100).fit(X, y).predict_proba([[0, 1]]).round(2).tolist()
    [[0.04, 0.96]]
    """

    C: float = 1.0
    cache_size: float = 200

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each class, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """Return the logarithms of `predict_proba`, which stay finite where it underflows."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return special.log_expit(np.column_stack([-scores, scores]))
        return special.log_softmax(scores, axis=1)

    @fitted_attribute
    def dual_coef_(self) -> Floats:
        """Each score's coefficient on each training row."""
        return self._expansion.by_row(self._shape[0])

    @fitted_attribute
    def coef_(self) -> Floats:
        """For a linear kernel or a feature map, each score's weights on the features."""
        return self._normals()

    def _learn(self, kernel: BuiltIn, X: Any, y: Any, weights: Floats) -> tuple[FullExpansion, str]:
        rows, codes = self._classify(y, weights)
        shape = (len(self.classes_), len(rows))
        require_room("solving for dual_coef_", shape, "use fewer rows or classes", copies=_COPIES)
        gram = self._gram(kernel, X, rows, self.cache_size)
        indefinite = gram.is_indefinite()
        costs = float(self.C) * weights[rows]
        if not 1e-150 < costs.sum() < 1e150:
            raise ValueError(f"C times the total weight is {costs.sum():.3g}: bring it nearer to 1")
        solution = log_loss.solve(gram, codes, costs)
        expansion = FullExpansion.solved(gram, solution.coefficients, solution.intercepts)
        if indefinite and not solution.converged:
            raise ValueError(f"{INDEFINITE}, so the objective has no minimum. {USE_MERCER}")
        if indefinite:
            return expansion, f"{INDEFINITE}, so the model is only a stationary point. {USE_MERCER}"
        warning = "KernelLogisticRegression did not converge. Scale the features, or lower C"
        return expansion, "" if solution.converged else warning
