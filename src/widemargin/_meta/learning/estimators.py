"""Support vector machines that learn their kernel."""

from sklearn.base import RegressorMixin

from widemargin._estimators.classification import SVC
from widemargin._estimators.docstrings import public_with
from widemargin._estimators.parameters import parameters
from widemargin._estimators.regression import SVR
from widemargin._meta.learning.base import KernelLearner
from widemargin._meta.tuning.refitted import RefittedClassifierMixin

_PARTS = {
    "learned": """
    kernel : str, kernel object or callable, default=None
        The form of the kernel to learn: any kernel of `SVC` except "precomputed". Its weights,
        gammas, widths and coef0 are learned, and each term of a sum gets a weight that may become
        exactly zero. "rbf" and ``RBF()`` learn one gamma, and ``RBF(gamma=np.ones(n_features))``
        learns one for each feature. None means an RBF kernel with a gamma for each feature, or with
        one gamma if there are over 1,000 features.
    C : float, default=None
        The penalty for errors on the training rows. None learns it, and a number is held fixed.
    """,
    "learning": """
    cv : int, splitter or iterable of splits, default=None
        The folds on which the loss is measured, as in `SVCCV`. None means 5 folds for up to 2,000
        rows (repeated three times for up to 500 rows), 3 folds for up to 6,000 rows, and 2 beyond
        that.
    max_rows : int or None, default=10_000
        The kernel is learned on a sample of about this many rows, or on all rows if None. The final
        fit always uses all rows.
    max_iter : int, default=300
        The most settings to try. Each is solved on every fold.
    max_time : float, default=None
        A time limit in seconds for learning. When it or `max_iter` is reached, `fit` warns, and
        fits the best kernel so far without a limit.
    {tol}
    {cache_size}
    {n_jobs}
    {verbose}""",
    "learned_attributes": """
    kernel_ : kernel object
        The learned kernel. You can pass it to any other estimator.
    C_ : float
        The C of the final fit.
    feature_relevances_ : ndarray of shape (n_features,)
        The importance of each feature, as fractions that sum to 1. It measures how much the
        decision values change when the feature takes another row's value.
        `widemargin.plot.relevances` draws them.
    history_ : dict of lists
        The starting point and each improvement, under the keys "criterion", "loss" (the criterion
        without its penalty), "kernel", "C" and, for regression, "epsilon".
    n_iter_ : int
        The number of settings that were tried.
    best_estimator_ : SVC or SVR
        The final model. Its ``certificate_``, ``support_``, ``support_vectors_``, ``n_support_``,
        ``dual_coef_``, ``coef_`` and ``intercept_`` are attributes of this estimator too.
    {features}""",
}


@public_with(_PARTS)
@parameters
class LearnedKernelSVC(RefittedClassifierMixin, KernelLearner):
    """An `SVC` that learns its kernel's parameters, such as a gamma for each feature.

    Use it when some features matter much more than others, or to weigh the terms of a sum of
    kernels. It follows the gradient of a cross-validated logistic loss, and then fits an exact SVM
    with the learned kernel on all rows.

    Parameters
    ----------
    {learned}
    {classifier}
    {learning}

    Attributes
    ----------
    {weighed_classes}
    {learned_attributes}

    Examples
    --------
    Only the first two of these five features carry any signal:

    >>> import numpy as np
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import LearnedKernelSVC
    >>> X, y = make_moons(150, noise=0.1, random_state=0)
    >>> X = np.hstack([X, np.random.RandomState(0).normal(size=(150, 3))])
    >>> model = LearnedKernelSVC(cv=3).fit(X, y)
    >>> (model.feature_relevances_ > 0.1).tolist()
    [True, True, False, False, False]
    """

    _plain = SVC
    score = KernelLearner.score


@public_with(_PARTS)
@parameters
class LearnedKernelSVR(RegressorMixin, KernelLearner):
    """An `SVR` that learns its kernel's parameters, such as a gamma for each feature.

    Use it when some features matter much more than others, or to weigh the terms of a sum of
    kernels. It follows the gradient of the cross-validated squared error, and then fits an exact
    SVM with the learned kernel on all rows.

    Parameters
    ----------
    {learned}
    epsilon : float, default=None
        The half-width of the tube, in the target's units. None learns it, and a number is held
        fixed.
    {learning}

    Attributes
    ----------
    epsilon_ : float
        The epsilon of the final fit.
    {learned_attributes}

    Examples
    --------
    The target depends on the first of three features alone:

    >>> import numpy as np
    >>> from widemargin import LearnedKernelSVR
    >>> random = np.random.RandomState(0)
    >>> X = random.uniform(-3, 3, size=(80, 3))
    >>> y = np.sin(X[:, 0]) + random.normal(scale=0.1, size=80)
    >>> LearnedKernelSVR(cv=3).fit(X, y).feature_relevances_.round(1).tolist()
    [1.0, 0.0, 0.0]
    """

    epsilon: float | None = None

    _plain = SVR
    score = KernelLearner.score
