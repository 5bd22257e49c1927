"""One SVM over centres: minimise ½‖w‖² + Σ costs × hinge, with a free intercept."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from widemargin._engines.problem import Samples
from widemargin._solver.formulations import CClassification, EpsilonRegression, Formulation
from widemargin._solver.linear.problem import Loss
from widemargin._support.arrays import Floats, Integers

# In the objective that a tolerance is a share of, no row's error counts for more than so many
# typical ones. Otherwise one wild target would let the solver stop at once.
_MOST_TYPICAL_ERRORS = 100


@dataclass(frozen=True)
class Problem:
    rows: Integers  # in rising order
    targets: Floats  # ±1 for classes; for regression, less `offset`
    costs: Floats
    epsilon: float | None = None  # None for classes
    offset: float = 0
    scale: float = 1  # a typical error of a constant model

    @classmethod
    def of(cls, formulation: Formulation, samples: Samples) -> Self:
        assert isinstance(formulation, CClassification | EpsilonRegression)
        order = samples.rows.argsort(kind="stable")
        rows, targets = samples.rows[order], samples.targets[order]
        with np.errstate(over="ignore"):
            costs = formulation.C * samples.weights[order]
            if not costs.sum() < 1e140:
                raise ValueError("the objective overflows float64: lower C or the weights")
        if isinstance(formulation, CClassification):
            return cls(rows, targets, costs)
        offset = float(np.median(targets))
        targets -= offset
        scale = float(np.median(np.abs(targets[targets != 0]))) if targets.any() else 1.0
        return cls(rows, targets, costs, formulation.epsilon, offset, scale)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, places: Any) -> Self:
        rows, targets, costs = self.rows[places], self.targets[places], self.costs[places]
        return replace(self, rows=rows, targets=targets, costs=costs)

    def hinges(self, values: Floats) -> list[tuple[Any, Floats]]:
        """Return the sign of each hinge's duals, and how far each row falls short of its corner."""
        if self.epsilon is None:
            return [(self.targets, 1 - self.targets * values)]
        errors = self.targets - values
        return [(1.0, errors - self.epsilon), (-1.0, -errors - self.epsilon)]

    def losses(self, values: Floats) -> tuple[float, float]:
        """Return the loss, and the same with a cap on each row's error."""
        errors = np.maximum.reduce([short for _, short in self.hinges(values)], initial=0)
        capped = np.minimum(errors, _MOST_TYPICAL_ERRORS * self.scale)
        return float(self.costs @ errors), float(self.costs @ capped)

    def earned(self, duals: Floats) -> float:
        """Return the dual objective's linear part."""
        tube = self.epsilon * np.abs(duals).sum() if self.epsilon else 0
        return float(duals @ self.targets - tube)

    def as_loss(self) -> Loss:
        if self.epsilon is not None:
            return Loss(self.targets - self.epsilon, self.targets + self.epsilon, self.costs, False)
        is_positive = self.targets > 0
        bounds = np.where(is_positive, 1, -np.inf), np.where(is_positive, np.inf, -1)
        return Loss(*bounds, self.costs, False)
