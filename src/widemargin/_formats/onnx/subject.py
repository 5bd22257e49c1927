"""A model taken apart into what an export needs."""

from dataclasses import dataclass
from typing import Any, Self

from sklearn.exceptions import NotFittedError

from widemargin._estimators.base import KernelSVM
from widemargin._estimators.linear.base import LinearSVM
from widemargin._estimators.relatives.base import Relative
from widemargin._formats.onnx.expansions import Expansion, expansion_of
from widemargin._formats.onnx.inputs import Inputs, Matrix
from widemargin._formats.onnx.tables import inputs_of
from widemargin._tables.model import TableModel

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
        model = _chosen(model)
        is_table = isinstance(model, TableModel)
        estimator = _chosen(model.estimator_) if is_table else model
        if not isinstance(estimator, KernelSVM | LinearSVM | Relative):
            kind = type(estimator)
            raise TypeError(
                f"cannot export a {kind.__module__}.{kind.__qualname__}: to_onnx takes "
                "widemargin's estimators. For scaling and encoding, put one in a TableModel."
            )
        expansion = expansion_of(estimator)
        inputs = inputs_of(model) if is_table else Matrix(estimator, expansion.width)
        if inputs.width > MOST_FEATURES:
            raise ValueError(
                f"it has {inputs.width:,} features, and ONNX's inputs are dense, so the limit is "
                f"{MOST_FEATURES:,}"
            )
        return cls(model, estimator, expansion, inputs)


def _chosen(model: Any) -> Any:
    """Return the model, or the one that it has searched for."""
    is_fitted = getattr(model, "__sklearn_is_fitted__", lambda: True)
    if not is_fitted():
        raise NotFittedError(f"this {type(model).__name__} is not fitted. Call fit first.")
    return _chosen(model.best_estimator_) if hasattr(model, "best_estimator_") else model
