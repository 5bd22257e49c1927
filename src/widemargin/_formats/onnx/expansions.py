"""An estimator's raw values, before any vote or calibration: in the graph, and in Python."""

from dataclasses import dataclass

import numpy as np

from widemargin._data import batches
from widemargin._formats.onnx.graph import Value
from widemargin._formats.onnx.kernels import kernel_matrix, require_expressible
from widemargin._formats.onnx.vectors import products
from widemargin._model.expansion import KernelExpansion
from widemargin._model.linear import Rounding
from widemargin._model.relatives import FullExpansion
from widemargin._model.unwrap import Unwrapped
from widemargin._native import thread_count
from widemargin._support.arrays import Floats, Rows


@dataclass(frozen=True)
class Planes:
    """A linear model: ``X @ normals.T + intercepts``."""

    normals: Rows
    intercepts: Floats
    rounding: Rounding | None = None  # if the fit measured it

    @property
    def width(self) -> int:
        return self.normals.shape[1]

    @property
    def training_rows(self) -> int:
        return 0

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


Expansion = Planes | KernelSums


def expansion_of(inside: Unwrapped) -> Expansion:
    """Return what gives the estimator's values, (rows, outputs)."""
    if linear := inside.linear:
        coef = linear.weights
        normals = batches.numbers(coef.reshape(-1, coef.shape[-1]), "coef_")
        return Planes(normals, np.zeros(normals.shape[0]) + linear.intercept, linear.rounding)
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
