"""A model taken apart into what an export needs."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.exceptions import NotFittedError

from widemargin._formats.onnx.expansions import Expansion, expansion_of
from widemargin._formats.onnx.inputs import Inputs, Matrix
from widemargin._formats.onnx.tables import inputs_of
from widemargin._model.unwrap import unwrap

# The input is dense, so one row of this many features takes 32 MB in float64.
MOST_FEATURES = 2**22


@dataclass(frozen=True)
class Subject:
    model: Any  # what the export must agree with
    estimator: Any  # the innermost
    expansion: Expansion
    inputs: Inputs

    @classmethod
    def of(cls, model: Any) -> Self:
        inside = unwrap(model)
        estimator, table = inside.estimator, inside.table
        if not getattr(estimator, "__sklearn_is_fitted__", lambda: True)():
            raise NotFittedError(f"this {type(estimator).__name__} is not fitted. Call fit first.")
        if inside.expansion is None and inside.linear is None:
            kind = type(estimator)
            raise TypeError(
                f"cannot export a {kind.__module__}.{kind.__qualname__}: to_onnx takes "
                "widemargin's estimators. For scaling and encoding, put one in a TableModel."
            )
        expansion = expansion_of(inside)
        inputs = Matrix(estimator, expansion.width) if table is None else inputs_of(table)
        if inputs.width > MOST_FEATURES:
            raise ValueError(
                f"it has {inputs.width:,} features, and ONNX's inputs are dense, so the limit is "
                f"{MOST_FEATURES:,}"
            )
        return cls(estimator if table is None else table, estimator, expansion, inputs)
