"""Handing a linear task to its solver, and reporting how that went."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._estimators.linear.recipe import Task
from widemargin._estimators.remedies import LimitWarning
from widemargin._solver.certificate import OPTIMAL, STATUS, summarise
from widemargin._solver.linear import l1, l2
from widemargin._solver.linear.crammer_singer import solver as crammer_singer
from widemargin._solver.linear.problem import Limits, LinearSolution
from widemargin._support.arrays import Floats


@dataclass(frozen=True)
class Outcome:
    weights: Floats  # outputs × features
    intercepts: Floats
    duals: list[Floats]  # for each problem
    table: Floats  # the certificate's
    steps: int


def train(task: Task, limits: Limits) -> Outcome:
    X, used = task.X, None
    if sparse.issparse(X) and X.shape[1] > X.nnz > 0:
        task, used = copy(task), np.unique(X.indices)
        task.X = batches.without_empty_columns(X)[0]
    found: Sequence[LinearSolution | crammer_singer.JointSolution]
    if task.is_joint:
        joint = crammer_singer.solve(task.joint_problem(), limits)
        found, weights, intercepts = [joint], joint.weights.T.copy(), joint.intercepts
    else:
        solve = l1.solve if task.recipe.penalty == "l1" else l2.solve
        found = apart = solve(task.X, task.losses(), task.recipe.scaling, limits)
        weights = np.array([each.weights for each in apart])
        intercepts = np.array([each.intercept for each in apart])
    if used is not None:
        weights, narrow = np.zeros((task.outputs, X.shape[1])), weights
        weights[:, used] = narrow
    unit = task.objective_unit
    table = np.array([line(each.status, unit * each.primal, unit * each.gap) for each in found])
    steps = max(each.steps for each in found)
    return Outcome(weights, intercepts, [each.duals for each in found], table, steps)


def line(status: int, primal: float, gap: float) -> list[float]:
    """Return a problem's line in the certificate's table."""
    return [status, gap / primal if primal > 0 else 0.0, primal - gap, gap, 1]


def explain(task: Task, table: Floats, max_iter: int, max_time: float | None) -> str | Warning:
    """Return what to tell the user of a fit that is not optimal."""
    certificate, where = summarise(table), ""
    if len(table) > 1:
        where = f" for {(table[:, STATUS] != OPTIMAL).sum()} of {len(table)} classes"
    standing = f"(relative duality gap {certificate.kkt_violation:.3g}, tol={task.recipe.tol:g})"
    if certificate.status == "stalled":
        shift = ", set penalize_intercept=False" if 0 < task.recipe.scaling < np.inf else ""
        return (
            f"The solver stalled{where} {standing}: float64 cannot prove this problem's optimum. "
            f"To fix this, centre and scale the features{shift}, lower C or raise tol."
        )
    limit = max_iter if certificate.status == "max_iter" else max_time
    return LimitWarning(
        f"The solver failed to converge within {certificate.status}={limit}{where} {standing}. "
        f"Raise {certificate.status}; scaling the features or lowering C also shortens a fit.",
        "solver",
        certificate.status,
    )
