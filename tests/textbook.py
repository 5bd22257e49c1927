"""The optimality conditions of the five SVMs, from the primal side, in plain float64.

A row's *slack* is how far it lies on the wrong side of its margin or tube. At the optimum a row
with a coefficient has no negative slack, and a row below its bound has no positive slack.
"""

import numpy as np
from problems import dense


def coefficients(model, rows):
    full = np.zeros(rows)
    full[model.support_] = dense(model.dual_coef_)[0]
    return full


def breach(model, K, y, weights=None):
    """Assert that the coefficients are feasible, and return the worst breach in units of `tol`."""
    name = type(model).__name__
    weights = np.ones(len(K)) if weights is None else weights
    beta = coefficients(model, len(K))
    size, output = np.abs(beta), K @ beta + model.intercept_[0]
    bound = getattr(model, "C", 1) * weights
    assert name == "OneClassSVM" or abs(beta.sum()) <= 1e-9 * size.sum()

    if name == "OneClassSVM":
        assert beta.min() >= 0
        assert abs(beta.sum() / (model.nu * weights.sum()) - 1) <= 1e-9
        slack = -output
    elif name.endswith("SVC"):
        side = np.where(y == model.classes_[1], 1, -1)
        assert (side * beta).min() >= 0
        slack = 1 - side * output
        if name == "NuSVC":  # which is the C-SVM whose coefficients fill a share nu of their bounds
            bound = weights * size.sum() / (model.nu * weights.sum())
    else:
        slack = np.where(beta == 0, np.abs(y - output), np.sign(beta) * (y - output))
        tube = model.epsilon if name == "SVR" else _best_tube(model.nu, slack, size, bound)
        slack = slack - tube

    assert (size <= bound * (1 + 1e-9)).all()
    below = size < bound * (1 - 1e-9)
    return max(slack[below].max(initial=0), -slack[size > 0].min(initial=0)) / model.tol


def _best_tube(nu, distance, size, bound):
    """The tube has a width only if the coefficients use all of their allowance."""
    used = size.sum() / (nu * bound.sum())
    assert used <= 1 + 1e-9
    if used < 1 - 1e-9:
        return 0
    inside = distance[size < bound * (1 - 1e-9)].max(initial=0)
    return max((inside + distance[size > 0].min()) / 2, 0)
