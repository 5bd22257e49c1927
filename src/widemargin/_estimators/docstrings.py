"""The parts of their docstrings that the estimators share."""

from collections.abc import Callable
from inspect import cleandoc
from typing import TypeVar

_PARTS = {
    "kernel": """
    kernel : str, kernel or callable, default="rbf"
        "rbf" is exp(-gamma |x - z|²), "linear" ⟨x, z⟩, "poly" (gamma ⟨x, z⟩ + coef0)^degree and
        "sigmoid" tanh(gamma ⟨x, z⟩ + coef0). With "precomputed", X holds the kernel values against
        the training rows. The other classes of `widemargin.kernels` have their names in lower case,
        such as "laplacian". A value from there, or any callable of two batches of rows, brings its
        own parameters and ignores the next three.
    degree : int, default=3
        Of the polynomial and B-spline kernels.
    gamma : {"scale", "auto"} or float, default="scale"
        Of the named kernels that have one. "scale" is 1 / (n_features * X.var()), or for those of
        the plain distance, such as "laplacian", 2 / the mean distance between rows. Sample weights
        count. "auto" is 1 / n_features.
    coef0 : float, default=0.0
        Of the polynomial and sigmoid kernels.""",
    "solver": """
    tol : float, default=1e-3
        The KKT violation at which to stop. It tightens where the problem's own scale is below 1.
    shrinking : bool, default=True
        Whether to set aside rows that sit safely at a bound. It affects only speed.
    cache_size : float, default=200
        The most memory, in MB, that the solver uses beyond copies of the data and the model.
    verbose : bool, default=False
        Whether to print live progress on standard error.
    max_iter : int, default=-1
        The most SMO steps for each problem, or -1 for no limit.
    n_jobs : int, default=None
        Threads for fitting and predicting. None and -1 mean every core, within
        ``OMP_NUM_THREADS``. The model is the same for any number.
    warm_start : bool, default=False
        Whether to start from the last fit's coefficients, matching rows by position. It affects
        only speed, and helps where the parameters or weights change a little or rows are appended.
    max_time : float, default=None
        Seconds after which `fit` stops, warns, and leaves a usable model with the status
        "max_time".
    device : {"cpu", "cuda"}, default="cpu"
        Where to fit and predict. "cuda" needs the ``gpu`` extra and an NVIDIA GPU, takes PyTorch
        tensors too, and goes by the GPU's free memory instead of `cache_size`.""",
    "classifier": """
    class_weight : dict or "balanced", default=None
        Multiplies the sample weights of each class. "balanced" gives every class the same total.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        A score for each class, or the raw value of each pair. Training is always one-vs-one.
    break_ties : bool, default=False
        Whether a tied vote goes to the highest score instead of the earliest class.
    probability : bool, default=False
        Whether to fit `predict_proba`, by Platt scaling on stratified folds. `predict` is then
        the most probable class, unless `class_weight` favours some. `decision_function` is
        unchanged.
    random_state : int, RandomState or None, default=None
        Deals the rows into folds for ``probability=True``, and draws any centres. All else is
        deterministic.""",
    "centres": """
    n_components : int, default=1000
        The most centres. They are training rows, chosen by randomly pivoted Cholesky, and are
        fewer if fewer span the kernel's space. The kernel cannot be "precomputed".""",
    "centre_solver": """
    tol : float, default=1e-3
        The duality gap over the centres at which to stop, as a share of the objective. The status
        is "optimal" if the gap under the true kernel is proven as small, and else "approximate".
    shrinking : bool, default=True
        Whether to take most steps on the rows near the margin alone. It affects only speed.
    cache_size : float, default=200
        The rows' features are stored if the solver can work on them in so many MB. Otherwise
        kernel values are computed again for each pass.
    verbose : bool, default=False
        Whether to print live progress on standard error.
    max_iter : int, default=-1
        The most Newton steps for each problem, or -1 for no limit.
    n_jobs : int, default=None
        Threads for fitting and predicting. None and -1 mean every core, within
        ``OMP_NUM_THREADS``. The model is the same for any number.
    warm_start : bool, default=False
        Whether a fit that is past `cache_size` starts from the last model instead of a sample's.
    max_time : float, default=None
        Seconds after which the steps stop. `fit` then finds the certificate, and warns.
    device : {"cpu"}, default="cpu"
        Where to fit.""",
    "centre_attributes": """
    certificate_ : Certificate
        Its ``primal`` and ``dual`` bracket the optimum under the true kernel, and its
        ``kkt_violation`` is ``gap / primal``. Past 20,000 support vectors ``dual`` and ``gap`` are
        estimates, whose standard error is ``gap_error``. `certify` always finds them exactly.
    support_, support_vectors_, n_support_
        The centres' positions in the training data, their rows, and how many each class gave.
    dual_coef_ : {ndarray, sparse matrix} of shape (len(intercept_), n_centres)
        Each output's coefficient on each centre. They are not bounded by C.
    intercept_ : ndarray
        One for each pair of classes, or just one.
    n_iter_ : int or ndarray
        Newton steps taken; for classifiers, by each pair.
    fit_status_ : int
        0 if the status is "optimal" or "approximate", else 1.
    shape_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.""",
    "attributes": """
    certificate_ : Certificate
        ``status``, ``kkt_violation``, ``primal``, ``dual`` and ``gap``; see `certify`.
    support_ : ndarray of shape (n_SV,)
        The support vectors' positions in the training data.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
        Empty for a precomputed kernel.
    n_support_ : ndarray
        How many support vectors each class has, or their total if there are no classes.
    dual_coef_ : {ndarray, sparse matrix} of shape (max(n_classes - 1, 1), n_SV)
        Their coefficients, in scikit-learn's layout.
    intercept_ : ndarray
        One for each pair of classes, or just one.
    coef_ : {ndarray, sparse matrix} of shape (len(intercept_), n_features)
        For a linear kernel or a ``FeatureMap`` only.
    n_iter_ : int or ndarray
        SMO steps taken; for classifiers, by each pair.
    fit_status_ : int
        0 if the status is "optimal", else 1.
    shape_fit_, n_features_in_, feature_names_in_
        As in scikit-learn.""",
    "classifier_attributes": """
    classes_ : ndarray of shape (n_classes,)
        The sorted labels that have positive weight.
    class_weight_ : ndarray of shape (n_classes,)
        The multiplier of each class.
    probA_, probB_ : ndarray of shape (len(intercept_),)
        A pair's first class has the probability 1 / (1 + exp(A f + B)), where f is the pair's
        decision value, signed to be positive for that class. Empty without
        ``probability=True``.""",
    "linear": """
    C : float, default=1.0
        The cost of the loss against the penalty.
    fit_intercept : bool, default=True
        If False, b is 0.
    penalize_intercept : bool, default=True
        Whether the penalty counts b / intercept_scaling as one more weight, as scikit-learn does.
        If False, b is free, and shifting a column changes no prediction.
    intercept_scaling : float, default=1
        The larger it is, the less a penalised intercept costs.
    tol : float, default=1e-4
        The duality gap at which to stop, as a share of the objective.
    max_iter : int, default=1000
        The most steps for each problem: Newton steps, or rounds of coordinate descent.
    max_time : float, default=None
        Seconds after which `fit` stops, warns, and leaves a usable model.
    n_jobs : int, default=None
        Threads for fitting. None and -1 mean every core, within ``OMP_NUM_THREADS``. The model is
        the same for any number.
    dual : "auto" or bool, default="auto"
        Is checked as in scikit-learn, but does not choose the algorithm.
    verbose : int, default=0
        Whether to print the fit's time, steps and gap on standard error.
    random_state : int, RandomState or None, default=None
        Has no effect: fitting is deterministic.""",
    "linear_attributes": """
    certificate_ : Certificate
        Its ``kkt_violation`` is ``gap / primal``; see `certify`.
    n_iter_ : int
        The most steps that any problem took.
    n_features_in_, feature_names_in_
        As in scikit-learn.""",
}

_Class = TypeVar("_Class", bound=type)


def public_with(parts: dict[str, str]) -> Callable[[_Class], _Class]:
    """Return a decorator that completes a docstring, and sets the path that pickles will record."""

    def publish(estimator: _Class) -> _Class:
        texts = {name: cleandoc(text) for name, text in parts.items()}
        estimator.__doc__ = cleandoc(estimator.__doc__ or "").format(**texts)
        estimator.__module__ = "widemargin"
        return estimator

    return publish


public = public_with(_PARTS)
