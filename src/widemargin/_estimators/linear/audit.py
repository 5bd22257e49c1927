"""Recomputing a linear model's certificate from its public coefficients.

The lower bound comes from duals that our solver finds afresh. They need no trust: NumPy makes
them feasible, and any feasible duals bound the optimum.
"""

import math
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from widemargin._data import batches
from widemargin._estimators.linear.base import LinearSVM
from widemargin._estimators.linear.recipe import Recipe, Task
from widemargin._estimators.linear.train import line, train
from widemargin._native import thread_count
from widemargin._solver.certificate import OPTIMAL, PROMISE, STALLED, STATUS, Certificate, summarise
from widemargin._solver.linear import l1
from widemargin._solver.linear.columns import centred
from widemargin._solver.linear.objective import primal_and_gap
from widemargin._solver.linear.problem import Limits
from widemargin._support.arrays import Floats
from widemargin._support.deadline import Deadline

_LEAST_STEPS = 1000


def is_linear_svm(model: Any) -> bool:
    """Return whether it is a LinearSVC or a LinearSVR, ours or scikit-learn's."""
    return isinstance(model, LinearSVM) or any(
        cls.__module__.startswith("sklearn.svm") and cls.__name__ in ("LinearSVC", "LinearSVR")
        for cls in type(model).__mro__
    )


def certify_linear(model: Any, X: Any, y: Any, sample_weight: Any) -> Certificate:
    check_is_fitted(model)
    recipe = getattr(model, "_recipe", None) or Recipe.of(model)
    task = _task(model, recipe, X, y, sample_weight)
    weights = np.atleast_2d(np.asarray(batches.dense(model.coef_), dtype=np.float64))
    if weights.shape != (task.outputs, task.X.shape[1]):
        raise ValueError(f"X has shape {task.X.shape}, but coef_ has shape {weights.shape}")
    intercepts = np.broadcast_to(np.asarray(model.intercept_, dtype=np.float64), task.outputs)
    if not (np.isfinite(weights).all() and np.isfinite(intercepts).all()):
        raise ValueError("the model's coef_ or intercept_ is not finite")
    if not recipe.scaling and intercepts.any():
        raise ValueError("the model has an intercept_, but it was fitted with fit_intercept=False")

    threads = thread_count(getattr(model, "n_jobs", None))
    limits = Limits(recipe.tol / 4, max(model.max_iter, _LEAST_STEPS), Deadline(), threads)
    duals = train(task, limits).duals
    if math.isinf(recipe.scaling):
        # The same problem, in which the rounding of Σ duals is not multiplied by an offset.
        task.X, centre = centred(task.X, np.ones(task.X.shape[0]))
        intercepts = intercepts + weights @ centre
    objectives = task.objective_unit * np.array(_objectives(task, weights, intercepts, duals))

    claimed = np.full(len(objectives), OPTIMAL)
    if hasattr(model, "certificate_"):
        claimed = model.certificate_._table[:, STATUS]
    table = []
    for (primal, gap), claim in zip(objectives, claimed, strict=True):
        excuse = STALLED if claim == OPTIMAL else claim
        status = OPTIMAL if gap <= PROMISE * recipe.tol * primal < math.inf else excuse
        table.append(line(status, primal, max(gap, 0)))
    return summarise(np.array(table))


def _task(model: Any, recipe: Recipe, X: Any, y: Any, sample_weight: Any) -> Task:
    if y is None:
        raise ValueError(f"certifying a {type(model).__name__} needs its training targets y")
    X, y = batches.numbers(X), column_or_1d(y)
    if len(y) != X.shape[0]:
        raise ValueError(f"y has {len(y)} entries, but X has {X.shape[0]} rows")
    task = Task(recipe, X, y, sample_weight)
    if not recipe.is_regression and task.classes.tolist() != list(model.classes_):
        raise ValueError(
            f"the classes that have weight in y are {task.classes.tolist()}, but the model's are "
            f"{np.asarray(model.classes_).tolist()}"
        )
    return task


def _objectives(
    task: Task, weights: Floats, intercepts: Floats, duals: list[Floats]
) -> list[tuple[float, float]]:
    """Return the primal objective and the gap of each problem."""
    X, scaling = task.X, task.recipe.scaling
    if task.is_joint:
        problem = task.joint_problem()
        primal = problem.primal(weights.T, intercepts)
        return [(primal, primal - problem.dual(problem.feasible(duals[0])))]
    found = []
    for loss, normal, intercept, beta in zip(
        task.losses(), weights, intercepts, duals, strict=True
    ):
        if task.recipe.penalty == "l1":
            primal = l1.primal_objective(X, loss, scaling, normal, intercept)
            found.append(
                (
                    primal,
                    primal - l1.dual_objective(loss.costs, l1.feasible(X, loss, scaling, beta)),
                )
            )
        else:
            found.append(primal_and_gap(X, loss, scaling, normal, intercept, beta))
    return found
