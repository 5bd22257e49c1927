"""What kernel ridge, kernel logistic regression and class means learn, as plain data."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._engines.sums import KernelSums
from widemargin._kernels.features import Explicit
from widemargin._model.compression import Compression
from widemargin._model.expansion import KernelExpansion
from widemargin._model.state import State, require
from widemargin._solver.relatives.gram import Gram
from widemargin._support.arrays import Floats, Integers
from widemargin._support.forks import cached_property


@dataclass(frozen=True)
class FullExpansion(KernelExpansion):
    """Every vector has a coefficient in every output: `coefficients` is (outputs, vectors)."""

    compression: Compression | None = field(default=None, kw_only=True)

    @cached_property
    def weights(self) -> sparse.csr_array:
        return sparse.csr_array(self.coefficients.T)

    @classmethod
    def solved(cls, gram: Gram, coefficients: Floats, intercepts: Floats | None = None) -> Self:
        """Return the expansion with a solver's (outputs, rows) coefficients."""
        sizes, lines = np.array([gram.size], np.int32), np.ascontiguousarray(coefficients)
        zeros, is_free = np.zeros(len(lines)), intercepts is not None
        expansion = cls(gram.kernel, gram.rows, gram.vectors, sizes, lines, zeros, is_free)
        return expansion if intercepts is None else expansion._with_intercepts(intercepts, gram)

    def _with_intercepts(self, intercepts: Floats, gram: Gram) -> Self:
        """They are for features that are measured from the Gram matrix's origin, if it has one."""
        if gram.origin is not None:
            intercepts = intercepts - batches.products(self.normals, gram.origin)[:, 0]
        return replace(self, intercepts=intercepts)

    def by_row(self, rows: int) -> Floats:
        """Return each output's coefficient on each training row, with zero for removed rows."""
        coefficients = np.zeros((len(self.intercepts), rows))
        coefficients[:, self.support] = self.coefficients
        return coefficients

    @staticmethod
    def _lines_and_outputs(sizes: Integers, state: State) -> tuple[int, int]:
        return len(state["intercepts"]), len(state["intercepts"])

    def _has_its_vectors(self) -> bool:
        return bool(self.compression or self.class_sizes.all())

    def to_state(self) -> State:
        report = {"compression": asdict(self.compression)} if self.compression else {}
        return {**super().to_state(), "centred": self.sums_to_zero, **report}

    @classmethod
    def from_state(cls, state: State, shape: tuple[int, ...], sums_to_zero: bool) -> Self:
        expansion = super().from_state(state, shape, sums_to_zero)
        if "compression" in state:
            expansion = replace(expansion, compression=Compression.from_state(state["compression"]))
        require(expansion._has_its_vectors(), "class_sizes")
        require(len(expansion.intercepts), "coefficients")
        if sums_to_zero and isinstance(expansion.kernel, Explicit):
            return replace(expansion, sums_to_zero=bool(state["centred"]))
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

    @staticmethod
    def _lines_and_outputs(sizes: Integers, state: State) -> tuple[int, int]:
        return 1, score_count(len(sizes))


def class_means(gram: Gram, X: Any, codes: Integers, weights: Floats) -> MeansExpansion:
    """Return the nearest-mean rule for the Gram matrix's rows, which are sorted by class."""
    shares = weights / np.bincount(codes, weights)[codes]
    sizes = np.bincount(codes).astype(np.int32)
    zeros = np.zeros(score_count(len(sizes)))
    means = MeansExpansion(gram.kernel, gram.rows, gram.vectors, sizes, shares[None], zeros, True)
    intercepts = -0.5 * _squared_norms(gram, X, means)
    return means._with_intercepts(np.diff(intercepts) if len(sizes) == 2 else intercepts, gram)


def _squared_norms(gram: Gram, X: Any, expansion: MeansExpansion) -> Floats:
    """Return ‖c‖² of each class mean, which needs only that class's own block of K."""
    kernel, ends = gram.kernel, expansion.class_sizes.cumsum()
    norms = np.empty(len(ends))
    for number, part in enumerate(map(slice, ends - expansion.class_sizes, ends)):
        shares, vectors = expansion.coefficients[0, part], batches.take(gram.vectors, part)
        if isinstance(kernel, Explicit):
            norms[number] = np.square(shares @ gram.features[part]).sum()
            continue
        mean = KernelSums(kernel, vectors, sparse.csr_array(shares[:, None]))
        norms[number] = mean(batches.take(X, gram.rows[part]), gram.threads)[0][0] @ shares
    return norms


def score_count(classes: int) -> int:
    return 1 if classes == 2 else classes
