"""Where an L1-penalised model starts to use its features."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_X_y
from sklearn.utils._param_validation import StrOptions, validate_params
from sklearn.utils.multiclass import check_classification_targets, is_multilabel

from widemargin._data.batches import dense
from widemargin._data.cluster.alignment import aligned
from widemargin._estimators.parameters import POSITIVE

# How steeply each loss falls at a margin of zero.
_SLOPES = {"squared_hinge": 2.0, "log": 0.5}


@validate_params(
    {
        "X": ["array-like", "sparse matrix"],
        "y": ["array-like"],
        "loss": [StrOptions(set(_SLOPES))],
        "fit_intercept": ["boolean"],
        "intercept_scaling": [POSITIVE],
    },
    prefer_skip_nested_validation=True,
)
def l1_min_c(
    X: Any,
    y: Any,
    *,
    loss: str = "squared_hinge",
    fit_intercept: bool = True,
    intercept_scaling: float = 1.0,
) -> float:
    """Return the value of C at which an L1-penalised classifier starts to use its features.

    Up to this C, all the weights of ``LinearSVC(penalty="l1")`` are zero, so it is where a search
    over C should start. The result holds for a penalised intercept or none, and without class or
    sample weights.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The training rows.
    y : array-like of shape (n_samples,)
        Class labels. With three or more classes, each is taken against the rest.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        The model's loss: "squared_hinge" for `LinearSVC`, or "log" for logistic regression.
    fit_intercept : bool, default=True
        The model's parameter of this name.
    intercept_scaling : float, default=1.0
        The model's parameter of this name.

    Returns
    -------
    float
        The largest C that gives a model of all zeros. Any larger C gives a non-zero weight or
        intercept.

    Examples
    --------
    >>> from widemargin import LinearSVC, l1_min_c
    >>> X, y = [[-2, 1], [-1, 0], [1, 1], [2, 0]], [0, 0, 1, 1]
    >>> C = l1_min_c(X, y)
    >>> round(C, 3)
    0.083
    >>> LinearSVC(penalty="l1", C=2 * C).fit(X, y).coef_.round(2).tolist()
    [[0.3, 0.0]]
    """
    X, y = aligned(X, y=y)
    X, y = check_X_y(X, y, accept_sparse="csr", dtype=np.float64, multi_output=True)
    check_classification_targets(y)
    if is_multilabel(y):
        members = sparse.csr_array(y == y.max(), dtype=np.float64).T
    else:
        codes = np.unique(y.reshape(X.shape[0]), return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    # A class's sum less the rest's is twice its sum less the whole.
    sums, whole = members @ X, X.T @ np.ones(X.shape[0])
    extremes = [dense(each).ravel() for each in (sums.min(axis=0), sums.max(axis=0))]
    steepest = np.abs(2 * np.array(extremes) - whole).max()
    if fit_intercept:
        imbalance = np.abs(2 * members.sum(axis=1) - X.shape[0]).max()
        steepest = max(steepest, intercept_scaling * imbalance)
    if steepest == 0:
        raise ValueError(
            "Ill-posed l1_min_c: no feature tells the classes apart, so an L1 penalty gives zero "
            "coefficients at every C"
        )
    return float(1 / (_SLOPES[loss] * steepest))
