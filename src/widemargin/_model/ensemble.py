"""What the automatic estimators learn: a few kernel expansions on the same rows, added up."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from widemargin._model.relatives import FullExpansion
from widemargin._model.state import State, array_in, require, store_vectors
from widemargin._support.arrays import Floats, Integers, Rows

LOSSES = SQUARED, LOGISTIC = "squared", "logistic"


@dataclass(frozen=True)
class Member:
    """A machine that minimises ½‖w‖² + C Σ loss, where the squared loss is half the square."""

    expansion: FullExpansion  # its share of the ensemble's values, so `weight` is in it already
    loss: str
    C: float
    residual: float  # of its optimality conditions, over the targets' deviation
    weight: float = 1.0

    def weighted(self, weight: float) -> Self:
        own = self.expansion
        scaled = replace(
            own, coefficients=weight * own.coefficients, intercepts=weight * own.intercepts
        )
        return replace(self, expansion=scaled, weight=weight * self.weight)

    @property
    def rows(self) -> int:
        return int(self.expansion.coefficients.any(axis=0).sum())


@dataclass(frozen=True)
class OutOfFold:
    """How rows fared under models that knew nothing of their targets, not even in their kernels."""

    errors: Floats  # target less prediction, or for classes the log loss
    weights: Floats  # copies of a row are one row with their total weight
    score: float  # R² or accuracy
    loss: float  # the root mean squared error, or the mean log loss


@dataclass(frozen=True)
class Ensemble:
    """Its values are predictions, the log odds of the second class, or each class's logit."""

    members: list[Member]
    out_of_fold: OutOfFold
    row_weights: Floats  # of the vectors, which all members share
    columns: Integers  # for each feature, the column of the table that it comes from

    @property
    def expansions(self) -> list[FullExpansion]:
        return [member.expansion for member in self.members]

    def trimmed_expansions(self) -> list[FullExpansion]:
        """Return them without the rows that no member uses, which over centres are most."""
        used = np.flatnonzero(np.any([own.coefficients.any(axis=0) for own in self.expansions], 0))
        if len(used) in (0, len(self.row_weights)):
            return self.expansions
        vectors, sizes = self.vectors[used], np.array([len(used)], np.int32)
        shared: State = {"support": used.astype(np.int32), "vectors": vectors, "class_sizes": sizes}
        return [
            replace(own, coefficients=own.coefficients.take(used, axis=1), **shared)
            for own in self.expansions
        ]

    @property
    def vectors(self) -> Rows:
        return self.members[0].expansion.vectors

    @property
    def outputs(self) -> int:
        return len(self.members[0].expansion.intercepts)

    def values(self, X: Rows, threads: int) -> Floats:
        """Return (outputs, rows)."""
        each = (np.hstack(list(own.values_by_part(X, threads))) for own in self.expansions)
        return sum(each, np.zeros((self.outputs, X.shape[0])))

    def to_state(self) -> State:
        members = [
            vars(member) | {"expansion": member.expansion.to_state() | {"vectors": None}}
            for member in self.members
        ]
        own = {"out_of_fold": dict(vars(self.out_of_fold)), "vectors": store_vectors(self.vectors)}
        return {"members": members, "row_weights": self.row_weights, "columns": self.columns} | own

    @classmethod
    def from_state(cls, state: State) -> Self:
        count, width = shape = len(state["row_weights"]), len(state["columns"])
        weights = array_in(state, "row_weights", np.float64, (count,))
        require((weights > 0).all() and np.isfinite(weights.sum()), "row_weights")
        members = [_member(each, state["vectors"], shape) for each in state["members"]]
        require(len({len(member.expansion.intercepts) for member in members}) == 1, "members")
        held = state["out_of_fold"]
        size = (len(held["errors"]),)
        errors, counts = (array_in(held, name, np.float64, size) for name in ("errors", "weights"))
        out_of_fold = OutOfFold(errors, counts, float(held["score"]), float(held["loss"]))
        return cls(members, out_of_fold, weights, array_in(state, "columns", np.int64, (width,)))


def _member(state: State, vectors: Any, shape: tuple[int, int]) -> Member:
    expansion = FullExpansion.from_state(state["expansion"] | {"vectors": vectors}, shape, False)
    require(state["loss"] in LOSSES and len(expansion.support) == shape[0], "members")
    numbers = (float(state[name]) for name in ("C", "residual", "weight"))
    return Member(expansion, state["loss"], *numbers)
