"""What the graph is fed, and how that becomes the estimator's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import validate_data

from widemargin._data import batches
from widemargin._formats.onnx.graph import DOUBLE, INT64, Graph, Value
from widemargin._support.arrays import Floats, Rows

ROWS = "rows"


class Inputs(Protocol):
    """`X` is data as the model takes it, and `rows` are what its estimator sees."""

    @property
    def width(self) -> int: ...

    def declare(self, graph: Graph, dtype: type) -> list[Value]: ...

    def encode(self, inputs: Sequence[Value]) -> Value:
        """Return the rows, in the graph."""

    def rows(self, X: Any) -> Rows:
        """Return the rows, in Python."""

    def data_like(self, rows: Floats, random: np.random.Generator) -> Any:
        """Return an X that gives about these rows."""

    def checked(self, X: Any) -> Any:
        """Return the user's X in the form that the other methods take."""

    def feed(self, X: Any, dtype: type) -> tuple[list[NDArray[Any]], Any]:
        """Return the graph's inputs, and X as they have it: rounded to `dtype`."""


@dataclass(frozen=True)
class Matrix:
    """The one input of an estimator."""

    estimator: Any
    width: int

    def declare(self, graph: Graph, dtype: type) -> list[Value]:
        return [graph.input("X", dtype, [ROWS, self.width])]

    def encode(self, inputs: Sequence[Value]) -> Value:
        return finite(inputs[0].cast(DOUBLE), "X contains NaN or infinity")

    def rows(self, X: Any) -> Rows:
        return batches.numbers(X)

    def data_like(self, rows: Floats, random: np.random.Generator) -> Any:
        return rows

    def checked(self, X: Any) -> Any:
        X = validate_data(self.estimator, X, reset=False, **batches.ARRAY_CHECKS)
        return batches.canonical(X)

    def feed(self, X: Any, dtype: type) -> tuple[list[NDArray[Any]], Any]:
        fed = rounded(batches.dense(X), dtype)
        names = getattr(self.estimator, "feature_names_in_", None)
        wide = fed.astype(np.float64)
        return [fed], wide if names is None else pd.DataFrame(wide, columns=names)


def rounded(numbers: Floats, dtype: type) -> NDArray[Any]:
    """Raise FloatingPointError if a number is too large for `dtype`."""
    with np.errstate(over="raise"):
        return np.ascontiguousarray(numbers, dtype)


def finite(X: Value, message: str) -> Value:
    """Return X, and make the run fail if it is not finite: NaN would vote for the first class."""
    is_bad = (X * 0).op("ReduceSum", keepdims=0).op("IsNaN").cast(INT64)
    # ONNX has no way to raise, but a runtime names the node whose index is out of range.
    return X * X.like([1]).op("Gather", is_bad, name=message)
