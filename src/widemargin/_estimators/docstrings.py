"""The parts of their docstrings that the estimators share.

A line of a docstring, or of a part, that is just ``{name}`` stands for the part of that name.
"""

import re
from collections.abc import Callable
from inspect import cleandoc
from textwrap import indent
from typing import TypeVar

_PARTS = {
    "kernel_choices": """
    The kernel, which measures how similar two rows x and z are:

    - "rbf" is exp(-gamma ‖x - z‖²).
    - "linear" is the dot product ⟨x, z⟩.
    - "poly" is (gamma ⟨x, z⟩ + coef0)^degree.
    - "sigmoid" is tanh(gamma ⟨x, z⟩ + coef0).
    - "laplacian", "matern", "bspline", "cosine", "tanimoto" and "spectrum" are
      described in `widemargin.kernels`.

    You can also pass an object from `widemargin.kernels`, or a function that takes two batches of
    rows and returns their kernel matrix. Such a kernel has its own parameters, and ignores the
    estimator's `gamma`, `degree` and `coef0`.""",
    "gamma": """
    gamma : {"scale", "auto"} or float, default="scale"
        The coefficient of the "rbf", "poly", "sigmoid", "laplacian" and "matern" kernels. A larger
        value lets the model follow finer detail. "scale" is ``1 / (n_features * X.var())``, or for
        "laplacian" and "matern" 2 / the mean distance between rows, and takes sample weights into
        account. "auto" is ``1 / n_features``.""",
    "degree_and_coef0": """
    degree : int, default=3
        The degree of the "poly" and "bspline" kernels.
    coef0 : float, default=0.0
        The constant term of the "poly" and "sigmoid" kernels.""",
    "kernel": """
    kernel : str, kernel object or callable, default="rbf"
        {kernel_choices}

        With "precomputed", X holds each row's kernel values against the training rows.
    {gamma}
    {degree_and_coef0}""",
    "C_for_classes": """
    C : float, default=1.0
        The penalty for a training row that is misclassified or inside the margin. A larger value
        fits the training data more closely, and a smaller one gives a smoother boundary.""",
    "C_for_regression": """
    C : float, default=1.0
        The penalty for errors outside the tube. A larger value fits the training data more closely,
        and a smaller one gives a smoother function.""",
    "epsilon": """
    epsilon : float, default=0.1
        The half-width of the tube around the prediction, in the target's units. Errors inside the
        tube cost nothing.""",
    "n_jobs": """
    n_jobs : int, default=None
        The number of threads. None and -1 mean every core, or fewer if ``OMP_NUM_THREADS`` says so,
        and -2 means one fewer than that. The model is the same for any number.""",
    "cache_size": """
    cache_size : float, default=200
        The most memory, in MB, that the solver uses beyond copies of the data and the model.""",
    "verbose": """
    verbose : bool, default=False
        Whether to print live progress on standard error.""",
    "tol": """
    tol : float, default=1e-3
        The solver stops when the optimality (KKT) conditions are violated by no more than this. It
        is tightened automatically where the problem's own scale is below 1, as with very small
        targets.""",
    "solver_without_restart": """
    {tol}
    shrinking : bool, default=True
        Whether the solver temporarily sets aside rows whose coefficients are unlikely to change.
        This affects only speed.
    {cache_size}
    max_iter : int, default=-1
        The most solver (SMO) steps for each problem, or -1 for no limit. A classifier solves one
        problem for each pair of classes.
    {n_jobs}
    device : {"cpu", "cuda"}, default="cpu"
        Where to fit and predict. "cuda" needs an NVIDIA GPU and the ``gpu`` extra. It also accepts
        PyTorch tensors, and is limited by the GPU's free memory instead of `cache_size`.
    {verbose}""",
    "solver": """
    {solver_without_restart}
    max_time : float, default=None
        A time limit in seconds. When it is reached, `fit` stops, warns, and leaves a usable model
        whose status is "max_time".
    warm_start : bool, default=False
        Whether to start from the previous fit's coefficients, matching rows by position. This
        affects only speed. It helps when the parameters or sample weights change a little, or rows
        are appended.""",
    "classifier_without_seed": """
    class_weight : dict or "balanced", default=None
        A multiplier for the sample weights of each class, as ``{label: weight}``. "balanced" gives
        every class the same total weight. None weighs all rows equally.
    probability : bool, default=False
        Whether to enable `predict_proba`, by Platt scaling on stratified folds. `predict` then
        gives the most probable class, unless the class weights are unequal. `decision_function` is
        unchanged.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` returns a score for each class ("ovr") or the raw value of each
        pair of classes ("ovo"). Training is always one-vs-one.
    break_ties : bool, default=False
        Whether a tied vote goes to the class with the highest score, instead of the first in
        `classes_`. It needs ``decision_function_shape="ovr"``.""",
    "classifier": """
    {classifier_without_seed}
    random_state : int, RandomState or None, default=None
        Seeds the folds of ``probability=True``. The rest of the fit is deterministic.""",
    "centres": """
    n_components : int, default=1000
        The most centres to use. More centres come closer to the exact model, and take longer. They
        are chosen by randomly pivoted Cholesky, which stops early if fewer centres already span the
        kernel's feature space.""",
    "centre_kernel": """
    kernel : str, kernel object or callable, default="rbf"
        {kernel_choices}

        "precomputed" is not supported.
    {gamma}
    {degree_and_coef0}""",
    "centre_solver": """
    tol : float, default=1e-3
        The solver stops when the duality gap over the centres is at most this fraction of the
        objective. The status is "optimal" if the gap under the exact kernel is proven to be as
        small, and "approximate" otherwise.
    shrinking : bool, default=True
        Whether to take most steps on the rows near the margin alone. This affects only speed.
    cache_size : float, default=200
        The rows' kernel features are stored if the solver can work on them in this many MB.
        Otherwise they are computed again in each pass over the data.
    max_iter : int, default=-1
        The most Newton steps for each problem, or -1 for no limit.
    {n_jobs}
    device : {"cpu"}, default="cpu"
        Where to fit. The GPU is not supported.
    {verbose}
    max_time : float, default=None
        A time limit in seconds for the solver's steps. When it is reached, `fit` computes the
        certificate and warns.
    warm_start : bool, default=False
        Whether a fit that is too large for `cache_size` starts from the previous model, instead of
        from a model of a sample of the rows.""",
    "features": """
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of those features, if X had column names that are all strings.""",
    "classes": """
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted. A class whose total weight is zero is left out.""",
    "centre_attributes": """
    certificate_ : Certificate
        How far the model may be from the exact SVM. The exact optimum lies between its ``dual`` and
        ``primal``, and its ``kkt_violation`` is ``gap / primal``. With over 20,000 rows on or
        inside the margin, ``dual`` and ``gap`` are estimates whose standard error is ``gap_error``.
        `certify` always computes them exactly.
    support_ : ndarray of shape (n_centres,)
        The positions of the centres in the training data.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_centres, n_features)
        The centres.
    n_support_ : ndarray
        The number of centres from each class, or their total for regression.
    dual_coef_ : {ndarray, sparse matrix} of shape (n_functions, n_centres)
        Each decision function's coefficient on each centre. They are not bounded by C.
    intercept_ : ndarray of shape (n_functions,)
        The constant term of each decision function: one for each pair of classes, or just one.
    n_iter_ : int or ndarray
        The number of Newton steps. A classifier has one count for each pair of classes.
    fit_status_ : int
        0 if the status is "optimal" or "approximate", and 1 otherwise.
    shape_fit_ : tuple of int
        The shape of the training data.
    {features}""",
    "attributes": """
    certificate_ : Certificate
        Whether the fit reached the optimum, and how closely. See `Certificate`.
    support_ : ndarray of shape (n_SV,)
        The positions of the support vectors in the training data.
    support_vectors_ : {ndarray, sparse matrix} of shape (n_SV, n_features)
        The support vectors. It is empty for a precomputed kernel.
    n_support_ : ndarray
        The number of support vectors in each class, or their total if there are no classes.
    dual_coef_ : {ndarray, sparse matrix} of shape (max(n_classes - 1, 1), n_SV)
        The coefficients of the support vectors, in scikit-learn's layout.
    intercept_ : ndarray of shape (n_functions,)
        The constant term of each decision function: one for each pair of classes, or just one.
    coef_ : {ndarray, sparse matrix} of shape (n_functions, n_features)
        The weight of each feature. It exists only for a linear kernel or a
        `~widemargin.kernels.FeatureMap`.
    n_iter_ : int or ndarray
        The number of solver steps. A classifier has one count for each pair of classes.
    fit_status_ : int
        0 if the status is "optimal", and 1 if the solver stopped short of that.
    shape_fit_ : tuple of int
        The shape of the training data.
    {features}""",
    "weighed_classes": """
    {classes}
    class_weight_ : ndarray of shape (n_classes,)
        The multiplier that `class_weight` gave each class.""",
    "classifier_attributes": """
    {weighed_classes}
    probA_, probB_ : ndarray of shape (n_pairs,)
        The parameters A and B of Platt scaling. The first class of a pair has the probability 1 /
        (1 + exp(A f + B)), where f is the pair's decision value, signed to be positive for that
        class. They are empty without ``probability=True``.""",
    "linear": """
    C : float, default=1.0
        The weight of the loss against the penalty. A larger value fits the training data more
        closely.
    fit_intercept : bool, default=True
        Whether to fit the intercept b. If False, b is 0.
    penalize_intercept : bool, default=True
        Whether the penalty counts ``b / intercept_scaling`` as one more weight, as scikit-learn
        does. If False, the intercept is free, and adding a constant to a feature changes no
        prediction. Use False if the features or targets are far from zero.
    intercept_scaling : float, default=1
        The larger this is, the less a penalised intercept costs.
    tol : float, default=1e-4
        The solver stops when the duality gap is at most this fraction of the objective.
    max_iter : int, default=1000
        The most steps for each problem. A step is a Newton step or a round of coordinate descent.
    max_time : float, default=None
        A time limit in seconds. When it is reached, `fit` stops, warns, and leaves a usable model.
    {n_jobs}
    dual : "auto" or bool, default="auto"
        Accepted and checked as in scikit-learn, but the solver chooses its own algorithm.
    verbose : int, default=0
        If not 0, `fit` prints its time, steps and duality gap on standard error.
    random_state : int, RandomState or None, default=None
        Accepted as in scikit-learn. It has no effect, because fitting is deterministic.""",
    "linear_attributes": """
    certificate_ : Certificate
        Whether the fit reached the optimum, and how closely. Its ``kkt_violation`` is
        ``gap / primal``. See `Certificate`.
    n_iter_ : int
        The most steps that any problem took.
    {features}""",
}

_PLACEHOLDER = re.compile(r"^( *)\{(\w+)\}$", re.MULTILINE)
_Class = TypeVar("_Class", bound=type)


def _filled(text: str, parts: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(
        lambda found: indent(_filled(parts[found[2]], parts), found[1]), cleandoc(text)
    )


def public_with(parts: dict[str, str]) -> Callable[[_Class], _Class]:
    """Return a decorator that completes a docstring, and sets the path that pickles will record.

    The docstring may use `parts` as well as those above.
    """

    def publish(estimator: _Class) -> _Class:
        estimator.__doc__ = _filled(estimator.__doc__ or "", _PARTS | parts)
        estimator.__module__ = "widemargin"
        return estimator

    return publish


public = public_with({})
