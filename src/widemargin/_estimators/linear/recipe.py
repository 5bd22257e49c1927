"""From an estimator's parameters and data to the problems that the linear solvers take."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets

from widemargin._estimators.targets import checked_weights, weigh_classes
from widemargin._solver.linear.crammer_singer.objective import Problem
from widemargin._solver.linear.problem import Loss
from widemargin._support import limits as _limits
from widemargin._support.arrays import Floats, Integers, Rows

_MOST_CLASSES = 50_000
# Of the total cost times the square of the largest entry. The solvers square such products.
_MOST_MAGNITUDE = 1e150


@dataclass(frozen=True)
class Recipe:
    """The parameters that define the objective, out of the reach of `set_params`."""

    penalty: str
    loss: str  # scikit-learn's name for it, or "crammer_singer"
    C: float
    epsilon: float
    scaling: float  # as in `_solver/linear/problem.py`
    class_weight: Any
    tol: float

    @classmethod
    def of(cls, model: Any) -> "Recipe":
        """Read our estimator or scikit-learn's."""
        scaling = float(model.intercept_scaling)
        if not getattr(model, "penalize_intercept", True):
            scaling = math.inf
        is_joint = getattr(model, "multi_class", None) == "crammer_singer"
        return cls(
            penalty="l2" if is_joint else getattr(model, "penalty", "l2"),
            loss="crammer_singer" if is_joint else model.loss,
            C=float(model.C),
            epsilon=float(getattr(model, "epsilon", 0)),
            scaling=scaling if model.fit_intercept else 0.0,
            class_weight=copy(getattr(model, "class_weight", None)),
            tol=float(model.tol),
        )

    @property
    def is_regression(self) -> bool:
        return self.loss.endswith("epsilon_insensitive")


class Task:
    """A recipe applied to checked data, less the rows and classes that have no weight."""

    def __init__(self, recipe: Recipe, X: Rows, y: Any, sample_weight: Any) -> None:
        self.recipe = recipe
        weights = checked_weights(sample_weight, X.shape[0])
        self.classes: NDArray[Any] = np.empty(0)
        self._multipliers = np.ones(1)
        if recipe.is_regression:
            y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        else:
            y, weights = self._find_classes(y, weights)
        kept = weights > 0
        self.X = X if kept.all() else X[kept]
        self._y, self._weights = y[kept], weights[kept]
        if recipe.is_regression:
            _limits.require_targets_in_range(self._y)
        # Crammer and Singer's two classes have opposite weights, whose difference is the model.
        # Their objective is half of the hinge's at twice the C.
        is_crammer_singer = recipe.loss == "crammer_singer"
        self.is_joint = is_crammer_singer and len(self.classes) > 2
        self.objective_unit = 0.5 if is_crammer_singer and not self.is_joint else 1.0
        self.outputs = len(self.classes) if len(self.classes) > 2 else 1
        self._require_memory()
        self._require_range()

    def losses(self) -> list[Loss]:
        """Return a loss for each line of ``coef_``, unless the task is joint."""
        recipe, y = self.recipe, self._y
        costs, squared = recipe.C * self._weights, recipe.loss.startswith("squared")
        if recipe.is_regression:
            return [Loss(y - recipe.epsilon, y + recipe.epsilon, costs, squared)]
        weighted = costs * self._multipliers[y] / self.objective_unit
        if self.outputs == 1:
            return [_hinge(y == 1, weighted, squared)]
        # As in LIBLINEAR, a class's weight counts only in its own problem.
        sides = (y == label for label in range(self.outputs))
        return [_hinge(side, np.where(side, weighted, costs), squared) for side in sides]

    def joint_problem(self) -> Problem:
        costs = self.recipe.C * self._weights * self._multipliers[self._y]
        return Problem(self.X, self._y, costs, self.outputs, self.recipe.scaling)

    def _find_classes(self, y: Any, weights: Floats) -> tuple[Integers, Floats]:
        check_classification_targets(y)
        labels, codes = np.unique(y, return_inverse=True)
        totals = np.bincount(codes, weights, len(labels)).astype(np.float64)
        multipliers, kept = weigh_classes(self.recipe.class_weight, labels, totals)
        _limits.require_few_classes(kept.sum(), "LinearSVR", _MOST_CLASSES)
        self.classes, self._multipliers = labels[kept], multipliers[kept]
        return (kept.cumsum(dtype=np.int64) - 1)[codes], weights * kept[codes]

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

    def _require_range(self) -> None:
        recipe, values = self.recipe, self.X.data if sparse.issparse(self.X) else self.X
        constant = recipe.scaling if math.isfinite(recipe.scaling) else 1
        largest = float(max(values.max(initial=1), -values.min(initial=0), constant))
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


def _hinge(is_positive: NDArray[np.bool_], costs: Floats, squared: bool) -> Loss:
    return Loss(
        np.where(is_positive, 1.0, -np.inf), np.where(is_positive, np.inf, -1.0), costs, squared
    )
