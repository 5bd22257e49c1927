"""What is exported of a model: its inputs, and its raw values before any vote or calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from widemargin._data import batches
from widemargin._formats.onnx.answers import answers
from widemargin._formats.onnx.graph import Outputs, Value, in_parts
from widemargin._formats.onnx.inputs import Inputs, Matrix, inputs_of
from widemargin._formats.onnx.kernels import kernel_matrix, products, require_expressible
from widemargin._model.expansion import KernelExpansion
from widemargin._model.linear import Rounding
from widemargin._model.relatives import FullExpansion
from widemargin._model.unwrap import Unwrapped, unwrap
from widemargin._native import thread_count
from widemargin._support.arrays import Floats, Rows

# The input is dense, so one row of this many features takes 32 MB in float64.
MOST_FEATURES = 2**22


@dataclass(frozen=True)
class Planes:
    """A linear model: ``X @ normals.T + intercepts``."""

    normals: Rows
    intercepts: Floats
    rounding: Rounding | None = None  # if the fit measured it
    training_rows = 0

    @property
    def width(self) -> int:
        return self.normals.shape[1]

    def build(self, X: Value) -> Value:
        return products(X, self.normals) + self.intercepts

    def values(self, X: Rows) -> Floats:
        return batches.dense(X @ self.normals.T) + self.intercepts


@dataclass(frozen=True)
class KernelSums:
    """A kernel model."""

    expansion: KernelExpansion
    threads: int

    @property
    def width(self) -> int:
        return self.expansion.vectors.shape[1]

    @property
    def intercepts(self) -> Floats:
        return self.expansion.intercepts

    @property
    def training_rows(self) -> int:
        """How many of them `build` puts in the graph."""
        return 0 if self.expansion.uses_normals else len(self.expansion.support)

    def build(self, X: Value) -> Value:
        expansion = self.expansion
        if not len(expansion.support):
            return X.take([0], axis=1) * 0 + self.intercepts
        if expansion.uses_normals:
            return products(X, expansion.normals) + self.intercepts
        K = kernel_matrix(expansion.kernel, X, expansion.vectors)
        if isinstance(expansion, FullExpansion) or len(expansion.class_sizes) < 3:
            return products(K, expansion.weights.T) + self.intercepts
        return _pair_sums(K, expansion) + self.intercepts

    def values(self, X: Rows) -> Floats:
        parts = self.expansion.values_by_part(batches.numbers(X), self.threads)
        return np.concatenate([values.T for values in parts])


@dataclass(frozen=True)
class AddedSums(KernelSums):
    """A kernel model and `others` on the same vectors, added up."""

    others: list[KernelSums]

    @property
    def intercepts(self) -> Floats:
        return sum((other.intercepts for other in self.others), self.expansion.intercepts)

    def build(self, X: Value) -> Value:
        first = KernelSums(self.expansion, self.threads)
        return sum((other.build(X) for other in self.others), first.build(X))

    def values(self, X: Rows) -> Floats:
        return sum((other.values(X) for other in self.others), super().values(X))


Expansion = Planes | KernelSums


def _expansion_of(inside: Unwrapped) -> Expansion:
    """Return what gives the estimator's values, (rows, outputs)."""
    if linear := inside.linear:
        coef = linear.weights
        normals = batches.numbers(coef.reshape(-1, coef.shape[-1]), "coef_")
        return Planes(normals, np.zeros(normals.shape[0]) + linear.intercept, linear.rounding)
    if ensemble := inside.ensemble:
        first, *rest = ensemble.trimmed_expansions()
        threads = thread_count(inside.estimator.n_jobs)
        return AddedSums(first, threads, [KernelSums(other, threads) for other in rest])
    expansion = inside.expansion
    assert expansion is not None
    require_expressible(expansion.kernel)
    if len(getattr(expansion.vectors, "shape", ())) != 2:
        raise ValueError("it was not fitted on rows of numbers")
    return KernelSums(expansion, thread_count(inside.estimator.n_jobs))


def _pair_sums(K: Value, expansion: KernelExpansion) -> Value:
    """Sum class by class, as the coefficients are stored: by pairs they are nearly all zero."""
    classes = len(expansion.class_sizes)
    K.graph.holds(classes * classes)
    ends = expansion.class_sizes.cumsum().tolist()
    shares = [
        K.op("Slice", [start], [end], [1]) @ expansion.coefficients[:, start:end].T
        if end > start
        else K.take([0], axis=1) * np.zeros(classes - 1)
        for start, end in zip([0, *ends], ends, strict=False)
    ]
    by_class = K.graph.joined(shares, 1)
    first, second = (side.astype(np.int32) for side in np.triu_indices(classes, 1))
    of_first = by_class.take(first * (classes - 1) + second - 1, axis=1)
    return of_first + by_class.take(second * (classes - 1) + first, axis=1)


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
        if inside.expansion is None and inside.linear is None and inside.ensemble is None:
            kind = type(estimator)
            raise TypeError(
                f"cannot export a {kind.__module__}.{kind.__qualname__}: to_onnx takes "
                "widemargin's estimators, alone, in a TableModel or at the end of a Pipeline. "
                "widemargin.io.from_sklearn converts scikit-learn's SVMs."
            )
        expansion = _expansion_of(inside)
        inputs = Matrix(estimator, expansion.width) if table is None else inputs_of(table)
        if inputs.width > MOST_FEATURES:
            raise ValueError(
                f"it has {inputs.width:,} features, and ONNX's inputs are dense, so the limit is "
                f"{MOST_FEATURES:,}"
            )
        return cls(estimator if table is None else table, estimator, expansion, inputs)

    def outputs(self, inputs: Sequence[Value]) -> Outputs:
        """Compute them in the inputs' graph. A class is still its place in the labels."""
        expansion, count = self.expansion, len(self.expansion.intercepts)
        inputs[0].graph.holds(max(self.inputs.width, expansion.width, count))

        def compute(part: Sequence[Value]) -> Outputs:
            return answers(self.estimator, expansion.build(self.inputs.encode(part)), count)

        # A bare linear model has nothing much larger than its input and output.
        is_plain = isinstance(self.inputs, Matrix) and isinstance(expansion, Planes) and count < 3
        return compute(inputs) if is_plain else in_parts(inputs, compute)
