"""A model that was read from LIBSVM's model file, and so decides as LIBSVM does."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from widemargin._data import batches
from widemargin._data.tensors import on_host
from widemargin._kernels import precomputed
from widemargin._kernels.distance import RBF
from widemargin._kernels.precomputed import Precomputed
from widemargin._model import voting
from widemargin._model.expansion import KernelExpansion, pair_number
from widemargin._model.state import State, array_in, require
from widemargin._support.arrays import Flags, Floats, Integers, Rows
from widemargin._support.forks import cached_property


@dataclass(frozen=True)
class ImportedExpansion(KernelExpansion):
    """The file has no number of features: rows of any width are zero beyond their end."""

    listing: Integers  # the classes in the file's order, which settles ties
    spread: Floats  # a regression's Laplace scale, a one-class model's density marks, or nothing

    @classmethod
    def restored(cls, expansion: KernelExpansion, state: State) -> Self:
        classes = len(expansion.class_sizes)
        listing = array_in(state, "listing", np.int64, (classes,))
        require(np.array_equal(np.sort(listing), np.arange(classes)), "listing")
        is_table = sparse.issparse(expansion.vectors)
        require(is_table or isinstance(expansion.kernel, Precomputed), "vectors")
        spread = array_in(state, "spread", np.float64, (np.size(state["spread"]),))
        return cls(**_parts(replace(expansion, sums_to_zero=False)), listing=listing, spread=spread)

    def checked(self, X: Any) -> Rows:
        X = batches.numbers(on_host(X))
        if batches.count(X) == 0:
            raise ValueError("X has no rows")
        if isinstance(self.kernel, Precomputed):
            precomputed.require_dense(X)
            if X.shape[1] <= self.vectors.max(initial=-1):
                raise ValueError(
                    f"X has {X.shape[1]} columns, but the model needs the kernel's values against "
                    f"at least {self.vectors.max() + 1} training rows"
                )
        return X

    def values(self, X: Any, threads: int) -> Floats:
        return self._padded.values(self._fitted(X), threads)

    def decide(self, X: Any, threads: int, **rules: Callable[..., Any]) -> NDArray[Any]:
        parts = map(self._fitted, self.chunks(X))
        return np.concatenate([self._padded.decide(part, threads, **rules) for part in parts])

    def winners(self, X: Any, threads: int) -> Integers:
        """Return each row's class by vote, with the pairs taken as the file has them."""
        classes = len(self.listing)
        pairs, signs = relisted_pairs(self.listing)
        signs = signs[:, None] * (-1 if classes == 2 else 1)

        def exactly(values: Floats) -> Integers:
            return voting.winners(signs * values[pairs], classes)

        def roughly(values: Floats, errors: Floats) -> tuple[Integers, Flags]:
            return voting.winners_despite(signs * values[pairs], errors[pairs], classes)

        return self.listing[self.decide(X, threads, exactly=exactly, roughly=roughly)]

    @cached_property
    def _padded(self) -> KernelExpansion:
        """The same expansion with one more column, which stands for all the further ones."""
        plain = KernelExpansion(**_parts(self))
        if isinstance(self.kernel, Precomputed):
            return plain
        return replace(plain, vectors=_widened(self.vectors, self.vectors.shape[1] + 1))

    def _fitted(self, X: Rows) -> Rows:
        if isinstance(self.kernel, Precomputed):
            return X
        X, width = sparse.csr_array(X), self.vectors.shape[1]
        if X.shape[1] <= width:
            return _widened(X, width + 1)
        if not isinstance(self.kernel, RBF):
            return _widened(X[:, :width], width + 1)
        # Where all the vectors are zero, only a row's length adds to its distance from them.
        rest = np.sqrt(batches.squares(X[:, width:]))
        return sparse.hstack([X[:, :width], sparse.csr_array(rest[:, None])], format="csr")


def relisted_pairs(order: Integers) -> tuple[Integers, Floats]:
    """Return each pair's old number once classes are put in `order`, and -1 if it was turned."""
    first, second = (order[places] for places in np.triu_indices(len(order), 1))
    pairs = pair_number(first, second - (second > first), len(order))
    return pairs, np.where(first < second, 1.0, -1.0)


def _parts(expansion: KernelExpansion) -> dict[str, Any]:
    return {each.name: getattr(expansion, each.name) for each in fields(KernelExpansion)}


def _widened(X: Rows, width: int) -> Rows:
    return sparse.csr_array((X.data, X.indices, X.indptr), shape=(X.shape[0], width))
