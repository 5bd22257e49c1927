"""The parts of their docstrings that the linear estimators share."""

from widemargin._estimators.docstrings import public_with

_PARTS = {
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

public = public_with(_PARTS)
