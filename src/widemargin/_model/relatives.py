"""What the relatives learn, and its form as plain data."""

from typing import Self

import numpy as np
from scipy import sparse

from widemargin._kernels import description
from widemargin._kernels.features import Explicit
from widemargin._model.expansion import KernelExpansion
from widemargin._model.state import State, array_in, require, restore_vectors, store_vectors
from widemargin._support.caching import cached_property


class FullExpansion(KernelExpansion):
    """Every vector has a coefficient in every output: `coefficients` is (outputs, vectors)."""

    @cached_property
    def weights(self) -> sparse.csr_array:
        return sparse.csr_array(self.coefficients.T)

    def _is_consistent(self) -> bool:
        return len(self.coefficients) == len(self.intercepts)

    def to_state(self) -> State:
        return {
            "kernel": description.describe(self.kernel),
            "support": self.support,
            "vectors": store_vectors(self.vectors),
            "class_sizes": self.class_sizes,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            "centred": self.sums_to_zero,
        }

    @classmethod
    def from_state(cls, state: State, shape: tuple[int, ...], sums_to_zero: bool) -> Self:
        """Rebuild a machine, checking whatever the native core will take on trust."""
        kernel = description.checked(state["kernel"])
        class_sizes = array_in(state, "class_sizes", np.int32, np.shape(state["class_sizes"])[:1])
        require(class_sizes.size > 0 and class_sizes.min() > 0, "class_sizes")
        count = int(class_sizes.sum())
        support = array_in(state, "support", np.int32, (count,))
        require(((support >= 0) & (support < shape[0])).all(), "support")
        vectors = restore_vectors(state["vectors"], kernel, count, shape)
        if sums_to_zero and isinstance(kernel, Explicit):
            sums_to_zero = bool(state["centred"])
        expansion = cls(
            kernel,
            support,
            vectors,
            class_sizes,
            array_in(state, "coefficients", np.float64, (len(state["coefficients"]), count)),
            array_in(state, "intercepts", np.float64, (len(state["intercepts"]),)),
            sums_to_zero,
        )
        require(len(expansion.intercepts) > 0 and expansion._is_consistent(), "coefficients")
        return expansion


class MeansExpansion(FullExpansion):
    """Vectors are sorted by class, and `coefficients` is one line: each one's share of its class.

    There is an output for each class, or for two classes their difference.
    """

    @cached_property
    def weights(self) -> sparse.csr_array:
        classes, shares = len(self.class_sizes), self.coefficients[0]
        own = np.arange(classes).repeat(self.class_sizes)
        if classes == 2:
            return sparse.csr_array(np.where(own, shares, -shares)[:, None])
        return sparse.csr_array((shares, (np.arange(len(own)), own)), (len(own), classes))

    def _is_consistent(self) -> bool:
        outputs = score_count(len(self.class_sizes))
        return len(self.coefficients) == 1 and len(self.intercepts) == outputs


def score_count(classes: int) -> int:
    return 1 if classes == 2 else classes
