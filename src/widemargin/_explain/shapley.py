"""The Shapley values of kernel expansions and of linear models, on rows as those take them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._explain.games import Game, Term
from widemargin._support.arrays import Flags, Floats, Integers, Rows
from widemargin._support.forks import cached_property

_CELLS_AT_A_TIME, _MOST_CELLS = 2**19, 2**22
_FEWEST_ROWS, _MOST_ROWS, _FEWEST_VECTORS = 16, 128, 16
# Sparse rows have few players between them only if they are taken a few at a time.
_SPARSE_ROWS = 8
_MOST_EXPANDED_FEATURES = 1024


@dataclass(frozen=True)
class Players:
    """Features that join a coalition together, as a category's indicators do."""

    of_feature: Integers
    count: int

    def totals(self, cells: Floats) -> Floats:
        """Turn (rows, features) into (rows, players)."""
        return cells @ self._members

    @cached_property
    def _members(self) -> sparse.csr_array:
        width = len(self.of_feature)
        parts = np.ones(width), self.of_feature, np.arange(width + 1)
        return sparse.csr_array(parts, shape=(width, self.count))


@dataclass(frozen=True)
class LinearPart:
    normals: Rows  # (outputs, features)

    def add_values(self, out: Floats, X: Rows, background: Rows, players: Players) -> None:
        """`out` is (rows, players, outputs)."""
        mean = np.asarray(background.mean(axis=0)).ravel()
        for rows in _slices(X.shape[0], max(_CELLS_AT_A_TIME // X.shape[1], 1)):
            moves = batches.dense(X[rows]) - mean
            for output in range(out.shape[2]):
                normal = batches.dense(self.normals[[output]])
                out[rows, :, output] += players.totals(moves * normal)


@dataclass(frozen=True)
class KernelPart:
    game: Game
    vectors: Rows
    weights: sparse.csr_array  # (vectors, outputs)
    tolerance: float  # of the values of one kernel function
    threads: int

    def add_values(self, out: Floats, X: Rows, background: Rows, players: Players) -> None:
        """`out` is (rows, players, outputs)."""
        width, count = X.shape[1], background.shape[0]
        # Terms are computed again for each block, so very wide rows get more memory than usual.
        cells = _FEWEST_VECTORS * players.count
        fewest = np.clip(_MOST_CELLS // cells, 1, _FEWEST_ROWS)
        step = np.clip(_CELLS_AT_A_TIME // cells, fewest, _MOST_ROWS)
        is_sparse = sparse.issparse(self.vectors) and width > _MOST_EXPANDED_FEATURES
        if self.playing(players, 2 * _SPARSE_ROWS) < players.count:
            step, is_sparse = _SPARSE_ROWS, True
        form: Any = sparse.csr_array if is_sparse else batches.dense
        pool, is_read = _native.core().ThreadPool(self.threads), self.game.reads(width)
        for rows, others in product(_slices(X.shape[0], step), _slices(count, step)):
            sides = form(X[rows]), form(background[others])
            lineup = Lineup.of(players, is_read, *sides)
            if len(lineup.players):
                values = self._values(pool, *sides, lineup)
                out[rows, lineup.players] += values[:, : len(lineup.players)] / count

    def playing(self, players: Players, rows: int) -> int:
        """Return about how many players differ among so many rows."""
        if not sparse.issparse(self.vectors):
            return players.count
        return min(players.count, rows * self.vectors.nnz // self.vectors.shape[0] + 1)

    def _values(self, pool: Any, X: Rows, background: Rows, lineup: "Lineup") -> Floats:
        count, width = X.shape[0], len(lineup.alone) + len(lineup.groups)
        stack: Any = sparse.vstack if sparse.issparse(X) else np.vstack
        both = stack([X, background])
        values = np.zeros((count * width, self.weights.shape[1]))
        cells = max(both.shape[0] * width, 0 if sparse.issparse(X) else X.shape[1])
        step = _FEWEST_VECTORS * max(_CELLS_AT_A_TIME // (_FEWEST_VECTORS * cells), 1)
        layers = [[(t, lineup.split(both, t.stretch)) for t in own] for own in self.game.layers]
        for part in _slices(self.vectors.shape[0], step):
            vectors = self.vectors[part]
            terms = _layered(
                layers, lineup, vectors if sparse.issparse(X) else batches.dense(vectors)
            )
            each = self.game.values(pool, terms[:count], terms[count:], self.tolerance)
            values += _weighed(each.reshape(len(values), -1), self.weights[part])
        return values.reshape(count, width, -1)


@dataclass(frozen=True)
class Lineup:
    """The players of some games: first those of one feature, and then those of several.

    In sparse rows, all that are zero on both sides make a last group, whose value is zero.
    """

    players: Integers  # without that last group
    alone: Integers  # features
    groups: list[Integers]

    @classmethod
    def of(cls, players: Players, is_read: Flags, X: Rows, background: Rows) -> "Lineup":
        features = np.flatnonzero(is_read)
        owners = players.of_feature[features]
        sizes = np.bincount(owners, minlength=players.count)
        if sparse.issparse(X):
            used = players.of_feature[np.append(X.indices, background.indices)]
            sizes *= np.bincount(used, minlength=players.count) > 0
        alone, grouped = features[sizes[owners] == 1], np.flatnonzero(sizes > 1)
        groups: list[Integers] = [features[owners == player] for player in grouped]
        if len(rest := features[sizes[owners] == 0]):
            groups.append(rest)
        return cls(np.append(players.of_feature[alone], grouped), alone, groups)

    def split(self, X: Rows, stretch: Any) -> list[Rows]:
        """Return the lone features, dense, and then each group's."""
        X = sparse.csr_array(X * stretch) if sparse.issparse(X) else X * stretch
        return [batches.dense(X[:, self.alone]), *(X[:, group] for group in self.groups)]


def _layered(layers: list[list[tuple[Term, list[Rows]]]], lineup: Lineup, vectors: Rows) -> Floats:
    """Return (rows, layers, players, vectors). Each term comes with the rows, split for it."""
    sums = []
    for layer in layers:
        terms = (_terms(term, rows, lineup.split(vectors, term.stretch)) for term, rows in layer)
        sums.append(reduce(np.add, terms))
    return np.stack(sums, axis=1) if len(sums) > 1 else sums[0][:, None]


def _terms(term: Term, rows: list[Rows], vectors: list[Rows]) -> Floats:
    """Return (rows, players, vectors), from what `Lineup.split` gives."""
    with np.errstate(over="ignore"):
        cells, lines = np.ascontiguousarray(rows[0]), np.ascontiguousarray(vectors[0].T)
        terms = term.of_cells(cells[:, :, None], lines)
        if groups := list(map(term.of_rows, rows[1:], vectors[1:])):
            terms = np.concatenate([terms, np.stack(groups, axis=1)], axis=1)
    return np.ascontiguousarray(terms)


def _weighed(values: Floats, weights: sparse.csr_array) -> Floats:
    """Many classes have far more pairs than any one vector is in."""
    is_thin = 16 * weights.nnz < weights.shape[0] * weights.shape[1]
    return values @ (weights if is_thin else weights.toarray())


def _slices(count: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, count, step))
