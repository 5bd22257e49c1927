"""A kernel expansion, Σ coefficient × k(x, vector) + intercept, and the decisions it gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._engines import devices
from widemargin._engines.sums import KernelSums
from widemargin._kernels import description
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit, Linear
from widemargin._model import voting
from widemargin._model.state import State, array_in, require, restore_vectors, store_vectors
from widemargin._support.arrays import Flags, Floats, Integers, Rows, all_finite
from widemargin._support.forks import cached_property
from widemargin._support.limits import require_room

_CELLS_AT_A_TIME = 2**21
# Products of values this many times their spread keep only half of their digits.
_RUINOUS = 1e4
_VECTORS_OF_A_PAIR = 4  # with fewer, the pairs cost more than the kernel values do
_WORTH_TWO_PASSES = 200_000  # kernel values


@dataclass(frozen=True)
class KernelExpansion:
    """Arrays in scikit-learn's layouts and signs. There is an output for each intercept."""

    kernel: BuiltIn
    support: Integers
    vectors: Any  # for a precomputed kernel, their positions
    class_sizes: Integers  # support vectors in each class
    coefficients: Floats  # (classes - 1, support vectors)
    intercepts: Floats
    sums_to_zero: bool  # see Formulation
    device: str = field(default=devices.CPU, kw_only=True)  # where it is evaluated

    def to_state(self) -> State:
        return {
            "kernel": description.describe(self.kernel),
            "support": self.support,
            "vectors": store_vectors(self.vectors),
            "class_sizes": self.class_sizes,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
        }

    @classmethod
    def from_state(cls, state: State, shape: tuple[int, ...], sums_to_zero: bool) -> Self:
        """Undo `to_state`, checking whatever the native core will take on trust."""
        kernel = description.checked(state["kernel"])
        sizes = array_in(state, "class_sizes", np.int32, np.shape(state["class_sizes"])[:1])
        require(sizes.size > 0 and sizes.min() >= 0, "class_sizes")
        count = int(sizes.sum())
        support = array_in(state, "support", np.int32, (count,))
        require(((support >= 0) & (support < shape[0])).all(), "support")
        vectors = restore_vectors(state["vectors"], kernel, count, shape)
        lines, outputs = cls._lines_and_outputs(sizes, state)
        coefficients = array_in(state, "coefficients", np.float64, (lines, count))
        intercepts = array_in(state, "intercepts", np.float64, (outputs,))
        return cls(kernel, support, vectors, sizes, coefficients, intercepts, sums_to_zero)

    @staticmethod
    def _lines_and_outputs(sizes: Integers, state: State) -> tuple[int, int]:
        """Return the lengths that a state's coefficients and intercepts must have."""
        classes = len(sizes)
        return max(classes - 1, 1), max(classes * (classes - 1) // 2, 1)

    def on(self, device: str) -> Self:
        if device == self.device:
            return self
        return self._on_other_devices.setdefault(device, replace(self, device=device))

    @cached_property
    def _on_other_devices(self) -> dict[str, Self]:
        return {}

    @cached_property
    def weights(self) -> sparse.csr_array:
        """Each support vector's coefficient in each output."""
        classes = len(self.class_sizes)
        vector, slot = np.nonzero(self.coefficients.T)
        own = np.arange(classes).repeat(self.class_sizes)[vector]
        output = pair_number(own, slot, classes) if classes > 1 else slot
        shape = (len(self.support), len(self.intercepts))
        return sparse.csr_array((self.coefficients[slot, vector], (vector, output)), shape)

    @cached_property
    def normals(self) -> Rows:
        """For an explicit kernel, each output's weight on each feature."""
        if not isinstance(self.kernel, Explicit):
            raise AttributeError("coef_ is only available after fitting with a linear kernel")
        vectors = self._features(self.vectors)
        if self.sums_to_zero:
            # Measured from their middle, a large common offset cannot swamp the sum.
            vectors, _ = batches.centred(vectors)
        if not sparse.issparse(vectors):
            shape = (len(self.intercepts), vectors.shape[1])
            require_room("coef_", shape, "use fewer classes or features")
            return np.ascontiguousarray(self.weights.T @ vectors)
        narrow = sparse.csr_array(self.weights.T @ batches.without_empty_columns(vectors)[0])
        narrow.sort_indices()
        parts = (narrow.data, np.unique(vectors.indices)[narrow.indices], narrow.indptr)
        return sparse.csr_array(parts, shape=(narrow.shape[0], vectors.shape[1]))

    def _features(self, X: Any) -> Rows:
        assert isinstance(self.kernel, Explicit)
        return self.kernel._features(X)

    @cached_property
    def uses_normals(self) -> bool:
        """Whether they are fewer than the vectors, or an offset would ruin those' products."""
        if not isinstance(self.kernel, Explicit) or not len(self.support):
            return False
        if len(self.intercepts) <= len(self.support):
            return True
        sample = batches.take(self.vectors, slice(None, None, len(self.support) // 16 + 1))
        return batches.far_centre(sparse.csr_array(self._features(sample)), _RUINOUS).nnz > 0

    def _terms(self) -> tuple[BuiltIn, Any, sparse.csr_array]:
        if not self.uses_normals:
            return self.kernel, self.vectors, self.weights
        return Linear(), self.normals, sparse.eye_array(len(self.intercepts), format="csr")

    @cached_property
    def _sums(self) -> KernelSums:
        return KernelSums(*self._terms())

    @cached_property
    def _gpu_sums(self) -> Callable[[Any], Floats]:
        from widemargin._engines.gpu.sums import GpuKernelSums

        return GpuKernelSums(*self._terms())

    def chunks(self, X: Any) -> Iterator[Any]:
        """Cut X so that the work on a part takes little memory."""
        rows, width = batches.count(X), 1024
        if sparse.issparse(X) and sparse.issparse(self.vectors):
            width = 4 * self.vectors.nnz // max(len(self.support), 1)
        elif len(getattr(X, "shape", ())) == 2:
            width = X.shape[1]
        step = max(_CELLS_AT_A_TIME // max(len(self.intercepts), width // 4, 16), 1)
        if rows <= step:
            yield X
        else:
            yield from (batches.select(X, slice(at, at + step)) for at in range(0, rows, step))

    def values(self, X: Any, threads: int) -> Floats:
        """Return the decision values in float64, (outputs, rows)."""
        if self.uses_normals:
            X = self._features(X)
        on_cpu = self.device == devices.CPU
        sums = self._sums(X, threads)[0] if on_cpu else self._gpu_sums(X)
        if not all_finite(sums):
            raise ValueError(
                "the kernel overflows on X: its values are far larger than those that "
                "the model was trained on"
            )
        sums += self.intercepts[:, None]
        return sums

    def values_by_part(self, X: Any, threads: int) -> Iterator[Floats]:
        return (self.values(part, threads) for part in self.chunks(X))

    def is_negative(self, X: Any, threads: int) -> Flags:
        """Return the rows whose first output is below zero."""
        return self.decide(
            X,
            threads,
            exactly=lambda values: values[0] < 0,
            roughly=lambda values, errors: (values[0] < 0, ~(np.abs(values[0]) > errors[0])),
        )

    def winners(self, X: Any, threads: int) -> Integers:
        """Return each row's class by the vote of the pairs."""
        classes = len(self.class_sizes)
        if classes == 2:
            return (~self.is_negative(X, threads)).astype(np.intp)
        if self._suits_tournament():
            return np.concatenate([self._by_tournament(part, threads) for part in self.chunks(X)])
        return self.decide(
            X,
            threads,
            exactly=partial(voting.winners, classes=classes),
            roughly=partial(voting.winners_despite, classes=classes),
        )

    def _suits_tournament(self) -> bool:
        has_many_pairs = _VECTORS_OF_A_PAIR * len(self.intercepts) > len(self.support) > 0
        return has_many_pairs and self.device == devices.CPU and not self.uses_normals

    @cached_property
    def _kernel_values(self) -> KernelSums:
        each_alone = sparse.eye_array(len(self.support), format="csr")
        return KernelSums(self.kernel, self.vectors, each_alone)

    def _by_tournament(self, X: Any, threads: int) -> Integers:
        """Evaluate only the pairs that decide the vote. See native/classes/voting.hpp."""
        core, winners = _native.core(), np.empty(batches.count(X), np.int64)
        model = self.coefficients, np.append([0], self.class_sizes.cumsum()), self.intercepts
        values, errors = self._kernel_values(X, threads)
        core.hold_tournaments(core.ThreadPool(threads), *model, values, errors, winners)
        if (unsure := np.flatnonzero(winners < 0)).size:
            values = self.values(batches.take(X, unsure), threads)
            winners[unsure] = voting.winners(values, len(self.class_sizes))
        return winners

    def decide(
        self,
        X: Any,
        threads: int,
        *,
        exactly: Callable[[Floats], NDArray[Any]],
        roughly: Callable[[Floats, Floats], tuple[NDArray[Any], Flags]],
    ) -> NDArray[Any]:
        """Return ``exactly(values(X))``, sparing most rows the cost of float64.

        `roughly` takes float32 values and bounds on their errors. It returns its decisions, and
        the rows where such errors could have changed them.
        """
        tiled = self.device == devices.CPU and not self.uses_normals and self._sums.plan is not None
        if batches.count(X) == 1:
            return exactly(self.values(X, threads))
        parts = []
        for part in self.chunks(X):
            if not tiled or batches.count(part) * len(self.support) < _WORTH_TWO_PASSES:
                parts.append(exactly(self.values(part, threads)))
                continue
            sums, errors = self._sums(part, threads, single=True)
            if not all_finite(sums):
                errors[~np.isfinite(sums)] = np.inf
            sums += self.intercepts[:, None]
            decisions, unsure = roughly(sums, errors)
            if unsure.any():
                again = batches.take(part, np.flatnonzero(unsure))
                decisions[unsure] = exactly(self.values(again, threads))
            parts.append(decisions)
        return np.concatenate(parts)


def pair_number(own: Integers, slot: Integers, classes: int) -> Integers:
    """Return the output that a class's coefficient on a line of `dual_coef_` belongs to."""
    other = slot + (slot >= own)
    first, second = np.minimum(own, other), np.maximum(own, other)
    return first * (2 * classes - first - 1) // 2 + second - first - 1
