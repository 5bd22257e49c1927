"""On a worker: sums of a narrow Gaussian, without the terms that lie too far from a row to matter.

Both sides are cut into compact cells, whose boxes bound every entry between them. What is left out
is added to the error, as in native/kernel/pruned_gram.cpp, which needs both sides in one data set.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist

from widemargin._data.batches import dense
from widemargin._kernels.plan import Leaf
from widemargin._support.arrays import Floats, Integers

# A cell of the shard must repay a call into the core.
_CELL_ROWS, _VISITOR_CELL_ROWS = 1024, 96
_MOST_COLUMNS, _SAMPLE_ROWS, _MOST_KEPT_SHARE = 256, 64, 0.25
# An entry under 2^-bits is far below the rounding of any entry that matters, by `single`.
_NEGLIGIBLE_BITS = {True: 32, False: 64}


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

    def members(self) -> list[Integers]:
        return [self.order[first:last] for first, last in pairwise(self.edges)]


class PrunedSums:
    """It wraps the plain sums of dense rows."""

    def __init__(self, inner: Any, leaf: Leaf) -> None:
        self._inner, self._leaf = inner, leaf

    def panel(self, rows: Floats) -> Any:
        cells = Cells.of(self._leaf.embed(rows), _CELL_ROWS)
        return cells, [(own, self._inner.panel(rows[own])) for own in cells.members()]

    def terms(self, vectors: Floats, weights: Floats, *, single: bool) -> Any:
        cells = Cells.of(dense(self._leaf.embed(vectors)), _VISITOR_CELL_ROWS)
        return cells, self._inner.panel(vectors[cells.order]), weights[cells.order], single

    def evaluate(self, panel: Any, terms: Any) -> tuple[Floats, Floats]:
        (cells, parts), (visitors, laid_out, weights, single) = panel, terms
        bits, sizes = _NEGLIGIBLE_BITS[single], np.diff(visitors.edges)
        # A seed's tiniest values still tell which rows are nearer.
        reach = bits * math.log(2) / self._leaf.gamma if len(weights) > 1 else math.inf
        values = np.zeros(len(cells.order))
        errors = np.full(len(values), np.abs(weights).sum() * 2.0**-bits)
        for (own, part), low, high in zip(parts, cells.low, cells.high, strict=True):
            gaps = np.maximum(np.maximum(visitors.low - high, low - visitors.high), 0)
            near = np.flatnonzero((np.einsum("ij,ij->i", gaps, gaps) < reach).repeat(sizes))
            if near.size:
                some = self._inner.some_terms(laid_out, near, weights[near], single=single)
                values[own], rounding = self._inner.evaluate(part, some)
                errors[own] += rounding
        return values, errors
