"""The linear objectives written out plainly, and their optima according to Clarabel."""

import clarabel
import numpy as np
from scipy import sparse

from widemargin import LinearSVC, LinearSVR

KINDS = {
    "squared hinge": (LinearSVC, {}),
    "hinge": (LinearSVC, {"loss": "hinge"}),
    "l1": (LinearSVC, {"penalty": "l1"}),
    "crammer singer": (LinearSVC, {"multi_class": "crammer_singer"}),
    "absolute": (LinearSVR, {"epsilon": 0.1}),
    "squared": (LinearSVR, {"epsilon": 0.1, "loss": "squared_epsilon_insensitive"}),
}


def make(kind, **parameters):
    cls, settings = KINDS[kind]
    return cls(**settings | parameters)


def clouds(rows=60, columns=4, classes=3, spread=1.0, seed=0):
    """Labels 0, 1, ..., which serve as regression targets too."""
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(rows) % classes)
    centres = spread * random.normal(size=(classes, columns))
    return random.normal(size=(rows, columns)) + centres[y], y


def optimum(model, X, y, weights=None):
    """Return the least objective that the model's parameters allow, summed over its problems."""
    X, rows = np.asarray(X), len(y)
    costs = model.C * (np.ones(rows) if weights is None else weights)
    penalised = np.ones(X.shape[1])
    if model.fit_intercept:
        X = np.column_stack([X, np.full(rows, model.intercept_scaling)])
        penalised = np.append(penalised, model.penalize_intercept)
    squared, every = model.loss.startswith("squared"), np.arange(rows)
    if isinstance(model, LinearSVR):
        needs = np.r_[y, -y] - model.epsilon
        return _least(np.vstack([X, -X]), needs, np.r_[every, every], costs, penalised, squared)

    classes = y.max() + 1
    weighted = costs * [(model.class_weight or {}).get(label, 1) for label in y]
    if model.multi_class == "crammer_singer":
        owners, rivals = np.nonzero(np.arange(classes) != y[:, None])
        leads = np.eye(classes)[y[owners]] - np.eye(classes)[rivals]
        margins = (leads[:, :, None] * X[owners, None, :]).reshape(len(owners), -1)
        return _least(margins, np.ones(len(owners)), owners, weighted, np.tile(penalised, classes))
    return sum(
        _least(
            np.where(y == label, 1, -1)[:, None] * X,
            np.ones(rows),
            every,
            weighted if classes == 2 else np.where(y == label, weighted, costs),
            penalised,
            squared,
            model.penalty == "l1",
        )
        for label in ([1] if classes == 2 else range(classes))
    )


def _least(margins, needs, owners, costs, penalised, squared=False, is_l1=False):
    """Minimise penalty + costs·ξ (or ξ²) over (w, ξ ≥ 0, t ≥ |w|), if margins w + ξ ≥ needs."""
    rows, one = len(costs), np.eye(len(penalised))
    constraints = sparse.bmat(
        [
            [sparse.csr_array(-margins), -np.eye(rows)[owners], None],
            [None, -np.eye(rows), None],
            [one[penalised > 0], None, -one[penalised > 0]],
            [-one[penalised > 0], None, -one[penalised > 0]],
        ],
        format="csc",
    )
    quadratic = np.r_[penalised * (not is_l1), 2 * costs * squared, 0 * penalised]
    linear = np.r_[0 * penalised, costs * (not squared), penalised * is_l1]
    bounds = np.r_[-needs, np.zeros(constraints.shape[0] - len(needs))]
    if not is_l1:
        height, width = len(needs) + rows, len(penalised) + rows
        constraints, bounds = constraints[:height, :width], bounds[:height]
        quadratic, linear = quadratic[:width], linear[:width]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-10
    cones = [clarabel.NonnegativeConeT(len(bounds))]
    matrix = sparse.diags(quadratic, format="csc")
    solution = clarabel.DefaultSolver(matrix, linear, constraints, bounds, cones, settings).solve()
    assert "Solved" in str(solution.status)
    return solution.obj_val
