"""What a LIBSVM model file holds, in its own order and signs."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed
from widemargin._model.expansion import KernelExpansion
from widemargin._model.imported import ImportedExpansion, relisted_pairs
from widemargin._support.arrays import Floats, Integers

# In the order of svm-train's -s.
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
CLASSIFIERS, REGRESSORS = SVM_TYPES[:2], SVM_TYPES[3:]


@dataclass(frozen=True)
class LibsvmModel:
    """A pair's value is Σ coefficient × kernel - rho, and above zero votes for its first class."""

    svm_type: str
    kernel: BuiltIn
    vectors: Any  # CSR whose columns are the indices as written; if precomputed, serial numbers
    coefficients: Floats  # (classes - 1, vectors)
    rho: Floats
    class_sizes: Integers  # one number, if there are no classes
    labels: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    sigmoids: Floats = field(default_factory=lambda: np.empty((2, 0)))  # probA and probB
    spread: Floats = field(default_factory=lambda: np.empty(0))  # see ImportedExpansion

    @classmethod
    def of(cls, svm_type: str, expansion: KernelExpansion, first_index: int, **more: Any) -> Self:
        """Take over an expansion, whose column 0 is written as `first_index`."""
        sign = sign_of(expansion.class_sizes)
        return cls(
            svm_type,
            expansion.kernel,
            renumbered(expansion.kernel, expansion.vectors, first_index),
            sign * expansion.coefficients,
            -sign * expansion.intercepts,
            expansion.class_sizes,
            **more,
        )

    @property
    def is_precomputed(self) -> bool:
        return isinstance(self.kernel, Precomputed)

    @property
    def has_probabilities(self) -> bool:
        return bool(self.sigmoids.size or self.spread.size)

    def expansion(self, vectors: Any, listing: Integers | None = None) -> ImportedExpansion:
        """Return its expansion with these columns for the vectors, and classes in this order."""
        sign = sign_of(self.class_sizes)
        return ImportedExpansion(
            self.kernel,
            vectors if self.is_precomputed else np.arange(vectors.shape[0], dtype=np.int32),
            vectors,
            self.class_sizes.astype(np.int32),
            np.ascontiguousarray(sign * self.coefficients),
            -sign * self.rho,
            sums_to_zero=False,  # which a file does not promise
            listing=np.arange(len(self.class_sizes)) if listing is None else listing,
            spread=self.spread,
        )

    def relisted(self, order: Integers) -> Self:
        """Return the same model with its classes in this order."""
        classes = len(order)
        if classes < 2:
            return self
        members = np.split(np.arange(self.coefficients.shape[1]), self.class_sizes.cumsum()[:-1])
        columns = []
        for place, own in enumerate(order.tolist()):
            others = np.delete(order, place)
            is_turned = (np.delete(np.arange(classes), place) > place) != (others > own)
            block = self.coefficients[np.ix_(others - (others > own), members[own])]
            columns.append(np.where(is_turned[:, None], -block, block))
        pairs, signs = relisted_pairs(order)
        sigmoids = self.sigmoids
        if sigmoids.size:
            sigmoids = np.array([sigmoids[0, pairs], signs * sigmoids[1, pairs]])
        return replace(
            self,
            vectors=self.vectors[np.concatenate([members[own] for own in order])],
            coefficients=np.hstack(columns),
            rho=signs * self.rho[pairs],
            class_sizes=self.class_sizes[order],
            labels=self.labels[order],
            sigmoids=sigmoids,
        )


def renumbered(kernel: BuiltIn, vectors: Any, first_index: int) -> Any:
    """Return an expansion's vectors as `LibsvmModel` holds them."""
    if isinstance(kernel, Precomputed):
        return vectors.astype(np.int64) + 1
    rows = sparse.csr_array(vectors)
    parts = (rows.data, rows.indices.astype(np.int64) + first_index, rows.indptr)
    return sparse.csr_array(parts, shape=(rows.shape[0], rows.shape[1] + first_index))


def sign_of(class_sizes: Integers) -> int:
    """An expansion makes the second of two classes positive, as scikit-learn does."""
    return -1 if len(class_sizes) == 2 else 1
