"""The course that learning took, and its form as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._meta.learning import expression
from widemargin._meta.learning.relevances import Relevances
from widemargin._model.state import State
from widemargin._model.stored_parts import array_in, require
from widemargin._support.arrays import Floats


@dataclass(frozen=True)
class Record:
    values: Floats  # a line for each step: the kernel's parameters, C and epsilon
    losses: Floats
    criteria: Floats
    trials: int
    relevances: Relevances | None

    def to_state(self) -> State:
        return vars(self) | {"relevances": self.relevances and self.relevances._asdict()}

    @classmethod
    def from_state(cls, state: State, model: Any) -> "Record":
        """`model` is the fit that it ended in."""
        steps, width = len(state["losses"]), len(expression.values_of(model.kernel)) + 2
        require(steps > 0 and isinstance(state["trials"], int), "record")
        relevances = state["relevances"]
        if relevances is not None:
            shape = (len(relevances["features"]),)
            features = array_in(relevances, "features", np.int64, shape)
            require(((features >= 0) & (features < model.n_features_in_)).all(), "features")
            relevances = Relevances(features, array_in(relevances, "shares", np.float64, shape))
        return cls(
            array_in(state, "values", np.float64, (steps, width)),
            array_in(state, "losses", np.float64, (steps,)),
            array_in(state, "criteria", np.float64, (steps,)),
            state["trials"],
            relevances,
        )
