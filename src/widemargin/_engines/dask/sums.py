"""On a worker: sums of kernel values between a shard's rows and the vectors that it is sent."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist

from widemargin import _native
from widemargin._data import batches
from widemargin._data.batches import dense
from widemargin._engines.called_kernel import BLOCK_SIDE
from widemargin._engines.layout import NativeKernel
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Floats, Integers

# The rows between two chances to give up.
_PANEL_ROWS = 2**17
# A cell of the shard must repay a call into the core.
_CELL_ROWS, _VECTOR_CELL_ROWS = 1024, 96
_MOST_COLUMNS, _SAMPLE_ROWS, _MOST_KEPT_SHARE = 256, 64, 0.25
# An entry under 2^-bits is far below the rounding of any entry that matters, by `single`.
_NEGLIGIBLE_BITS = {True: 32, False: 64}


class Sums(Protocol):
    """Σⱼ weights[j] k(x, vectors[j]), with each side prepared on its own."""

    def panel(self, rows: Any) -> Any:
        """Prepare some of the shard's rows."""

    def terms(self, vectors: Any, weights: Floats, *, single: bool) -> Any:
        """Prepare the vectors. `single` allows float32."""

    def evaluate(self, panel: Any, terms: Any) -> tuple[Floats, Floats]:
        """Return the sums, and their errors: bounds for float32, and estimates for float64."""


def sums_for(kernel: BuiltIn, X: Any, rows: Integers, far: float, threads: int) -> Sums:
    """`rows` are those of X that have weight."""
    if isinstance(kernel, Explicit):
        return _FeatureSums(kernel)
    plan = kernel._plan(X)
    if plan is None:
        return _CalledSums(kernel)
    tiled, (leaf, *others) = _TiledSums(plan, X, rows, far, threads), plan
    if others or not isinstance(leaf, Leaf) or leaf.kind != "gaussian":
        return tiled
    return PrunedSums(tiled, leaf) if pays_to_prune(leaf.embed(X), rows, leaf.gamma) else tiled


def panels_of(sums: Sums, X: Any, rows: Integers) -> Iterator[Any]:
    """Prepare these rows, which are distinct and in rising order, a part at a time."""
    for first in range(0, len(rows), _PANEL_ROWS):
        part = rows[first : first + _PANEL_ROWS]
        is_run = part[-1] - part[0] == len(part) - 1
        yield sums.panel(batches.take(X, slice(part[0], part[-1] + 1) if is_run else part))


class _TiledSums:
    def __init__(self, plan: Plan, X: Any, rows: Integers, far: float, threads: int) -> None:
        self._core = _native.core()
        self._pool = self._core.ThreadPool(threads)
        self._bound, _ = NativeKernel.bind(self._core, self._pool, plan, X, rows, far)

    def panel(self, rows: Any) -> Any:
        return self._bound.gram(self._core, self._pool, rows), batches.count(rows)

    def terms(self, vectors: Any, weights: Floats, *, single: bool) -> Any:
        return self.some_terms(self.panel(vectors), np.arange(len(weights)), weights, single=single)

    def some_terms(self, panel: Any, places: Integers, weights: Floats, *, single: bool) -> Any:
        precision = self._core.Precision.float32 if single else self._core.Precision.float64
        places = places.astype(np.int32)
        return panel[0].expansion(precision, places, np.zeros_like(places), weights, 1)

    def evaluate(self, panel: Any, terms: Any) -> tuple[Floats, Floats]:
        gram, count = panel
        values, errors = np.empty((2, 1, count))
        terms.evaluate(self._pool, gram, values, errors)
        return values[0], errors[0]


class _FeatureSums:
    """The vectors add up to one vector in the feature space. It is all float64."""

    def __init__(self, kernel: Explicit) -> None:
        self._kernel = kernel

    def panel(self, rows: Any) -> Any:
        features = self._kernel._features(rows)
        return features, np.sqrt(batches.squares(features))

    def terms(self, vectors: Any, weights: Floats, *, single: bool) -> Any:
        features, norms = self.panel(vectors)
        return _times(features.T, weights), (np.abs(weights) * norms).sum()

    def evaluate(self, panel: Any, terms: Any) -> tuple[Floats, Floats]:
        (features, norms), (normal, travel) = panel, terms
        roundings = 3.5 + np.sqrt(features.size / len(norms)) / 8  # as in native/kernel/formula.hpp
        return _times(features, normal), 2.0**-53 * roundings * travel * norms


class _CalledSums:
    def __init__(self, kernel: BuiltIn) -> None:
        self._kernel = kernel
        self._noise = 2.0**-52

    def panel(self, rows: Any) -> Any:
        return rows

    def terms(self, vectors: Any, weights: Floats, *, single: bool) -> Any:
        parts = (slice(at, at + BLOCK_SIDE) for at in range(0, len(weights), BLOCK_SIDE))
        return [(batches.take(vectors, part), weights[part]) for part in parts]

    def evaluate(self, panel: Any, terms: Any) -> tuple[Floats, Floats]:
        values, masses = np.zeros((2, batches.count(panel)))
        for top in range(0, len(values), BLOCK_SIDE):
            lines = slice(top, top + BLOCK_SIDE)
            for vectors, weights in terms:
                K = self._kernel._evaluate(batches.take(panel, lines), vectors)
                values[lines] += _times(K, weights)
                masses[lines] += _times(np.abs(K), np.abs(weights))
                if K.size >= 64 and batches.looks_like_float32(K[:16, :256]):
                    self._noise = 2.0**-24
        return values, self._noise * masses


def _times(matrix: Any, vector: Floats) -> Floats:
    # Not BLAS, whose result can depend on its number of threads.
    is_dense = isinstance(matrix, np.ndarray)
    return np.einsum("ij,j->i", matrix, vector) if is_dense else matrix @ vector


def pays_to_prune(X: Any, rows: Integers, gamma: float) -> bool:
    if not isinstance(X, np.ndarray) or X.shape[1] > _MOST_COLUMNS or len(rows) < 2 * _CELL_ROWS:
        return False
    bits = gamma / math.log(2) * pdist(X[rows[:: len(rows) // _SAMPLE_ROWS]], "sqeuclidean")
    return bool(np.mean(bits < _NEGLIGIBLE_BITS[True]) < _MOST_KEPT_SHARE)


@dataclass(frozen=True)
class Cells:
    order: Integers  # the rows, cell after cell
    edges: Integers
    low: Floats  # each cell's box
    high: Floats

    @classmethod
    def of(cls, X: Floats, most_rows: int) -> "Cells":
        # Cuts through the middle of the widest side fall into the gaps between clusters.
        tree = cKDTree(X, most_rows, balanced_tree=False)
        starts, pending = [], [tree.tree]
        while pending:
            node = pending.pop()
            if node.lesser is None:
                starts.append(node.start_idx)
            else:
                pending += [node.greater, node.lesser]
        ordered = X[tree.indices]
        boxes = np.minimum.reduceat(ordered, starts), np.maximum.reduceat(ordered, starts)
        return cls(tree.indices, np.array([*starts, len(X)]), *boxes)


class PrunedSums:
    """Sums of a narrow Gaussian on dense rows, without the terms that lie too far off to matter.

    Both sides are cut into compact cells, whose boxes bound every entry between them. What is left
    out is added to the error, as in native/kernel/pruned_gram.cpp, which needs both sides in one
    data set.
    """

    def __init__(self, inner: Any, leaf: Leaf) -> None:
        self._inner, self._leaf = inner, leaf

    def panel(self, rows: Floats) -> Any:
        cells = Cells.of(self._leaf.embed(rows), _CELL_ROWS)
        members = np.split(cells.order, cells.edges[1:-1])
        return cells, [(own, self._inner.panel(rows[own])) for own in members]

    def terms(self, vectors: Floats, weights: Floats, *, single: bool) -> Any:
        cells = Cells.of(dense(self._leaf.embed(vectors)), _VECTOR_CELL_ROWS)
        return cells, self._inner.panel(vectors[cells.order]), weights[cells.order], single

    def evaluate(self, panel: Any, terms: Any) -> tuple[Floats, Floats]:
        (cells, parts), (boxes, laid_out, weights, single) = panel, terms
        bits, sizes = _NEGLIGIBLE_BITS[single], np.diff(boxes.edges)
        # A seed's tiniest values still tell which rows are nearer.
        reach = bits * math.log(2) / self._leaf.gamma if len(weights) > 1 else math.inf
        values = np.zeros(len(cells.order))
        errors = np.full(len(values), np.abs(weights).sum() * 2.0**-bits)
        for (own, part), low, high in zip(parts, cells.low, cells.high, strict=True):
            gaps = np.maximum(np.maximum(boxes.low - high, low - boxes.high), 0)
            near = np.flatnonzero((np.einsum("ij,ij->i", gaps, gaps) < reach).repeat(sizes))
            if near.size:
                some = self._inner.some_terms(laid_out, near, weights[near], single=single)
                values[own], rounding = self._inner.evaluate(part, some)
                errors[own] += rounding
        return values, errors
