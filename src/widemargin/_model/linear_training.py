"""From a linear model's recipe and data to its solver's problems, and back."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._model.linear import LinearModel, Recipe, Rounding, summary_of_columns
from widemargin._solver.linear import l1, l2
from widemargin._solver.linear.crammer_singer import solver as crammer_singer
from widemargin._solver.linear.crammer_singer.objective import Problem
from widemargin._solver.linear.problem import Limits, LinearSolution, Loss
from widemargin._support import limits as _limits
from widemargin._support.arrays import Floats, Rows

# Of the total cost times the square of the largest entry. The solvers square such products.
_MOST_MAGNITUDE = 1e150
_ONE_THREAD_ENTRIES = 10_000  # of X, over all problems


class Task:
    """A recipe applied to checked data, less the rows that have no weight.

    For a classifier, y holds places in `classes`, and each class has a multiplier of its weights.
    """

    def __init__(
        self, recipe: Recipe, X: Rows, y: Any, weights: Floats, classes: Any, multipliers: Floats
    ) -> None:
        self.recipe, self.classes, self._multipliers = recipe, classes, multipliers
        if np.count_nonzero(weights) < len(weights):
            X, y, weights = (each[weights > 0] for each in (X, y, weights))
        self.X, self._y, self._weights = X, y, weights
        if recipe.is_regression:
            _limits.require_targets_in_range(self._y)
        # Crammer and Singer's two classes have opposite weights, whose difference is the model.
        # Their objective is half of the hinge's at twice the C.
        is_crammer_singer = recipe.loss == "crammer_singer"
        self.is_joint = is_crammer_singer and len(self.classes) > 2
        self.objective_unit = 0.5 if is_crammer_singer and not self.is_joint else 1.0
        self.outputs = len(self.classes) if len(self.classes) > 2 else 1
        self.repays_threads = self.outputs * X.size > _ONE_THREAD_ENTRIES
        self._require_memory()

    def losses(self) -> list[Loss]:
        """Return a loss for each line of ``coef_``, unless the task is joint."""
        recipe, y = self.recipe, self._y
        costs, squared = recipe.C * self._weights, recipe.loss.startswith("squared")
        if recipe.is_regression:
            return [Loss(y - recipe.epsilon, y + recipe.epsilon, costs, squared)]
        # As in LIBLINEAR, a class's weight counts only in its own problem.
        sides = y == (np.arange(self.outputs)[:, None] if self.outputs > 1 else [[1]])
        weighted = costs * (self._multipliers / self.objective_unit)[y]
        lines = np.where(sides, weighted, costs) if self.outputs > 1 else [weighted]
        ends = np.where(sides, 1.0, -np.inf), np.where(sides, np.inf, -1.0)
        return list(map(partial(Loss, squared=squared), *ends, lines))

    def joint_problem(self) -> Problem:
        costs = self.recipe.C * self._weights * self._multipliers[self._y]
        return Problem(self.X, self._y, costs, self.outputs, self.recipe.scaling)

    def _require_memory(self) -> None:
        rows, features = self.X.shape
        arrays_of_rows, arrays_of_features = (12, 4) if self.is_joint else (4, 3)
        needed = 8 * self.outputs * (arrays_of_rows * rows + arrays_of_features * features)
        if needed > (memory := _limits.memory()):
            raise ValueError(
                f"{self.outputs:,} × {features:,} coefficients on {rows:,} rows need about "
                f"{needed / 2**30:,.1f} GiB, and this machine has {memory / 2**30:,.1f} GiB. "
                "Use fewer features or classes"
            )

    def require_range(self, threads: int) -> None:
        recipe, values = self.recipe, self.X.data if sparse.issparse(self.X) else self.X
        constant = recipe.scaling if math.isfinite(recipe.scaling) else 1
        core = _native.core()
        largest = max(core.largest_magnitude(core.ThreadPool(threads), values.ravel()), constant, 1)
        most = recipe.C * float(self._weights.max()) * float(self._multipliers.max())
        least = recipe.C * float(self._weights.min()) * float(self._multipliers.min())
        if not most * len(self._y) * largest * largest < _MOST_MAGNITUDE:
            raise ValueError(
                f"the objective would overflow float64, with entries of up to {largest:.3g} and "
                f"C times a weight of up to {most:.3g}: scale X, or lower C"
            )
        if least < 1e-300:
            raise ValueError(
                f"C times the least positive weight is {least:.3g}, which underflows float64: "
                "raise C, or set such weights to zero"
            )


@dataclass(frozen=True)
class Outcome:
    weights: Floats  # outputs × features
    intercepts: Floats
    duals: list[Floats]  # for each problem
    table: Floats  # the certificate's
    steps: int

    def model(self, task: Task, threads: int) -> LinearModel:
        recipe = task.recipe
        return LinearModel(
            coef=self.weights[0] if recipe.is_regression else self.weights,
            intercept=self.intercepts if recipe.scaling else 0.0,
            classes=None if recipe.is_regression else task.classes,
            steps=self.steps,
            recipe=recipe,
            table=self.table,
            rounding=Rounding.of(task.X, self.weights, self.intercepts, threads),
            columns=summary_of_columns(task.X),
        )


def train(task: Task, limits: Limits) -> Outcome:
    task.require_range(limits.threads)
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
