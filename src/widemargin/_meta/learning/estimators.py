"""Support vector machines that learn their kernel."""

from sklearn.base import RegressorMixin

from widemargin._estimators.classification import SVC
from widemargin._estimators.docstrings import public_with
from widemargin._estimators.parameters import parameters
from widemargin._estimators.regression import SVR
from widemargin._meta.learning.base import KernelLearner
from widemargin._meta.tuning.refitted import RefittedClassifierMixin

_PARTS = {
    "kernel": """
    kernel : str, kernel or callable, default=None
        The form to learn: any kernel of `SVC` but "precomputed". Its weights, gammas, widths and
        coef0 are learned, and each term of a sum gets a weight that may become exactly zero.
        "rbf" and ``RBF()`` learn one gamma, and ``RBF(gamma=np.ones(n_features))`` one for each
        feature. None is the latter, or the former for over 1,000 features.
    C : float, default=None
        A number is held fixed, and None asks for it to be learned.""",
    "learning": """
    cv : int, splitter or iterable of splits, default=None
        The folds of the criterion, as in `SVCCV`. None is 5 for up to 2,000 rows, repeated three
        times for up to 500, then 3 for up to 6,000, and else 2.
    max_rows : int or None, default=10_000
        The kernel is learned on a sample of about so many rows. The final fit uses all.
    max_iter : int, default=300
        The most settings to try. Each is solved on every fold.
    max_time : float, default=None
        Seconds after which learning stops and warns. The best kernel so far is then fitted in
        full.""",
    "attributes": """
    kernel_ : kernel
        The learned kernel, which any other estimator can take.
    C_ : float
        The C that goes with it.
    feature_relevances_ : ndarray of shape (n_features,)
        How much the decision values change when one feature takes another row's value, as shares
        that sum to 1. `widemargin.plot.relevances` draws them.
    history_ : dict
        The start and each improvement, under "criterion", "loss" (the criterion without its
        penalty), "kernel", "C" and, for regression, "epsilon".
    n_iter_ : int
        How many settings were tried.
    best_estimator_ : SVC or SVR
        The final fit. Its ``certificate_``, ``support_``, ``dual_coef_`` and the like are
        attributes of this estimator too.""",
}


@public_with(_PARTS)
@parameters
class LearnedKernelSVC(RefittedClassifierMixin, KernelLearner):
    """An `SVC` whose kernel is learned by gradient descent on its cross-validated logistic loss.

    Parameters
    ----------
    {kernel}
    {learning}
    probability, class_weight, decision_function_shape, break_ties, random_state
        As in `SVC`. Learning itself needs no seed.
    tol, cache_size, verbose, n_jobs
        As in `SVC`.

    Attributes
    ----------
    {attributes}
    """

    _plain = SVC
    score = KernelLearner.score


@public_with(_PARTS)
@parameters
class LearnedKernelSVR(RegressorMixin, KernelLearner):
    """An `SVR` whose kernel is learned by gradient descent on its cross-validated squared error.

    Parameters
    ----------
    {kernel}
    epsilon : float, default=None
        The half-width of the tube, in the target's units. None asks for it to be learned.
    {learning}
    tol, cache_size, verbose, n_jobs
        As in `SVR`.

    Attributes
    ----------
    epsilon_ : float
        The tube of the final fit.
    {attributes}
    """

    epsilon: float | None = None

    _plain = SVR
    score = KernelLearner.score
