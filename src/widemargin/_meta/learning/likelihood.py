"""Weighting a kernel's features by the marginal likelihood of a Gaussian process.

The targets are taken for a function drawn with the kernel as its covariance, plus noise. Each step
follows the likelihood of one small block of rows, so a step's cost does not depend on how many
there are. With C the block's covariance and A = C⁻¹Y, the negative logarithm changes by
½ Σ (C⁻¹ - AAᵀ) ∘ dC for each target.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from widemargin import _native
from widemargin._data import batches
from widemargin._kernels.base import BuiltIn, Constant, Product, Sum, operands
from widemargin._kernels.distance import Weighted
from widemargin._meta.learning import expression
from widemargin._meta.learning.observations import LEAST_NOISE, Block, Observations
from widemargin._solver.relatives.gram import Gram
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.deadline import Deadline
from widemargin._support.forks import cached_property

# As shares of the targets' variance.
_FIRST_NOISE, _JITTER = 0.2, 1e-6
# Of the normal priors on logarithms: the noise, a term's size or reach, a column's weight in all
# the terms, and its weight in one.
_NOISE_SPREAD, _TERM_SPREAD, _COLUMN_SPREAD, _OWN_SPREAD = 3.0, 2.0, 1.0, 0.6
# Adam's step, the memories of its two averages, and a slope that is too slight for a full step.
_RATE, _MOMENTUM, _MEMORY, _SLIGHT = 0.25, 0.7, 0.9, 0.3
_FARTHEST = 8.0
_POOL = 16  # blocks of rows, among which neighbours are sought
# Up to so many rows: the most steps of learning, and the rows of a block.
_SCHEDULES = ((20_000, 50, 384), (np.inf, 80, 512))
_FEWEST_STEPS, _ROWS_FOR_A_STEP = 8, 10
# Going on from an earlier position takes this share of the steps, and of their length.
_RESUMED = 0.6


class Term(NamedTuple):
    """A kernel of distances with a gamma for each feature, or a product of such kernels."""

    kernel: BuiltIn
    reach: float  # about the mean of -log k between two rows. Far below 1, k is nearly additive


@dataclass(frozen=True)
class Position:
    point: Floats  # logarithms, which are zero at the start
    error: float = 1.0  # of leaving one row out of a block: its mean square, over the variance


@dataclass(frozen=True)
class Likelihood:
    """For a sum of terms. Features of one column move together, and those of a `part` as one."""

    terms: list[Term]
    columns: Integers  # of each feature
    parts: Integers

    @cached_property
    def _sizes(self) -> list[int]:
        count = len(self.terms)
        return [1, count, count, self.columns.max() + 1, count * (self.parts.max() + 1)]

    @cached_property
    def _spreads(self) -> Floats:
        spreads = _NOISE_SPREAD, _TERM_SPREAD, _TERM_SPREAD, _COLUMN_SPREAD, _OWN_SPREAD
        return np.repeat(spreads, self._sizes)

    def start(self) -> Position:
        return Position(np.zeros(sum(self._sizes)))

    def noise(self, point: Floats, data: Observations) -> float:
        return LEAST_NOISE + _FIRST_NOISE * np.exp(point[0]) if data.noise is None else data.noise

    def kernel(self, point: Floats) -> BuiltIn:
        terms: list[BuiltIn] = [
            Product(Constant(size), term.kernel) for size, term in self._terms_at(point)
        ]
        return reduce(Sum, terms)

    def _terms_at(self, point: Floats) -> list[tuple[float, Term]]:
        """Return each term with its factor, which keeps the variance of a broad one as it was."""
        _, sizes, reaches, shared, own = np.split(point, np.cumsum(self._sizes[:-1]))
        found, own = [], own.reshape(len(self.terms), -1)
        for number, term in enumerate(self.terms):
            logs = reaches[number] + shared[self.columns] + own[number, self.parts]
            values = expression.values_of(term.kernel) * np.exp(_per_gamma(term, logs))
            reach = term.reach * np.exp(reaches[number])
            size = np.exp(sizes[number]) / len(self.terms) / min(reach, 1)
            found.append((float(size), Term(expression.at(term.kernel, values), reach)))
        return found

    def slope(self, point: Floats, data: Observations, rows: Integers) -> tuple[Floats, float]:
        """Return the gradient of the negative log likelihood, and the leave-one-out error."""
        block, terms = data.block(rows), self._terms_at(point)
        X = block.X
        linearised = [expression.linearised(term.kernel, X, X, _by_tiles) for _, term in terms]
        # The 1 is for an intercept.
        C = np.ones((len(rows), len(rows)))
        for (size, _), (K, _) in zip(terms, linearised, strict=True):
            C += size * K
        noises = self.noise(point, data) / block.weights
        np.einsum("ii->i", C)[:] += noises + _JITTER
        W, error = _pulls(C, block)

        by_size, by_reach, by_feature = [], [], []
        for (size, term), (K, gradient) in zip(terms, linearised, strict=True):
            by_gamma = size * gradient(W) * expression.values_of(term.kernel) * _per_gamma(term, 1)
            by_feature.append(by_gamma.reshape(-1, len(self.columns)).sum(axis=0))
            by_size.append(size * np.einsum("ij,ij->", W, K))
            by_reach.append(by_gamma.sum() - by_size[-1] * (term.reach < 1))
        by_noise = W.diagonal() @ (noises - LEAST_NOISE / block.weights) * (data.noise is None)
        by_column = np.bincount(self.columns, np.sum(by_feature, axis=0))
        by_part = [np.bincount(self.parts, each) for each in by_feature]
        return np.hstack([by_noise, by_size, by_reach, by_column, *by_part]), error

    def ascend(
        self, data: Observations, random: np.random.RandomState, earlier: Position | None = None
    ) -> Iterator[Position]:
        """Yield the position after each of Adam's steps."""
        sizes, spreads = block_sizes(len(data), is_resumed=bool(earlier)), self._spreads
        point, error, haste = (earlier or self.start()).point, 1.0, _RESUMED if earlier else 1.0
        mean, square = np.zeros((2, len(point)))
        for step, rows in enumerate(_blocks(len(data), sizes, random), start=1):
            if step % 2 == 0 and len(data) > 2 * len(rows):
                rows = self._neighbours(point, data, rows, random)
            slope, seen = self.slope(point, data, rows)
            slope = slope * data.evidence / len(rows) + point / spreads**2
            mean += (1 - _MOMENTUM) * (slope - mean)
            square += (1 - _MEMORY) * (slope**2 - square)
            usual = np.sqrt(square / (1 - _MEMORY**step)) + _SLIGHT
            rate = haste * _RATE * min(1.6 * (1 - (step - 1) / len(sizes)), 1)
            move = rate * np.minimum(spreads, 1) * mean / (1 - _MOMENTUM**step) / usual
            point = np.clip(point - move, -_FARTHEST, _FARTHEST)
            error += (seen - error) * max(1 - _MEMORY, 1 / step)
            yield Position(point, error)

    def _neighbours(
        self, point: Floats, data: Observations, rows: Integers, random: np.random.RandomState
    ) -> Integers:
        """Return as many rows that lie near the first. Scattered rows hide the fine structure."""
        pool = random.permutation(len(data))[: _POOL * len(rows)]
        others, centre = (batches.take(data.source, data.rows[each]) for each in (pool, rows[:1]))
        likeness = self.kernel(point)._evaluate(others, centre)[:, 0]
        return pool[np.argsort(-likeness, kind="stable")[: len(rows)]]


def block_sizes(rows: int, *, is_resumed: bool) -> list[int]:
    """Few rows move the weights little, and the first steps need no precision."""
    most, size = next(rule[1:] for rule in _SCHEDULES if rows <= rule[0])
    steps = int(np.clip(rows // _ROWS_FOR_A_STEP, _FEWEST_STEPS, most))
    if is_resumed:
        return [size] * int(_RESUMED * steps)
    return [2 * size // 3] * (steps // 3) + [size] * (steps - steps // 3)


def weighted(kernel: Weighted, data: Observations, deadline: Deadline) -> Floats:
    """Return better gammas for a kernel that has one for each feature, at a sensible scale."""
    features = np.arange(len(kernel.gamma))
    likelihood = Likelihood([Term(kernel, 1.0)], features, features)
    point = likelihood.start().point
    # RandomState's stream never changes.
    for position in likelihood.ascend(data, np.random.RandomState(0)):
        point = position.point
        if deadline.has_passed():
            break
    return expression.values_of(likelihood.kernel(point))[1:]  # after the term's size


def _per_gamma(term: Term, logs: Any) -> Floats:
    """Turn logarithms of the features' weights in a sum over them into those of the gammas."""
    leaves: list[Any] = operands(term.kernel)
    return np.hstack([logs * np.ones(len(leaf.gamma)) / leaf._power for leaf in leaves])


def _by_tiles(leaf: BuiltIn, X: Rows, _: Rows) -> Floats:
    gram = Gram(leaf, X, np.arange(X.shape[0]), threads=1, room=0, shifted=False)
    return gram.entries(gram.places)


def _pulls(C: Floats, block: Block) -> tuple[Floats, float]:
    """Return the gradient in the upper triangle of C, which is overwritten, and the error."""
    core, A = _native.core(), np.array(block.Y.T, order="C")
    pool = core.ThreadPool(1)
    if not core.factorise(pool, C):
        raise ValueError("the kernel's matrix is singular to within rounding")
    core.solve_factored(pool, C, A)
    # It only steers, and from a float64 factor it keeps most of float32's digits.
    inverse = lapack.spotri(C.astype(np.float32).T, lower=True, overwrite_c=True)[0].T
    W = np.matmul(A.T / -len(A), A, out=C)
    W += inverse
    W *= ~np.tri(len(W), k=-1, dtype=bool)
    np.einsum("ii->i", W)[:] /= 2
    squares = np.mean((A / inverse.diagonal()) ** 2, axis=0)
    return W, float(np.average(squares, weights=block.weights))


def _blocks(count: int, sizes: list[int], random: np.random.RandomState) -> Iterator[Integers]:
    """Deal the rows into blocks, and shuffle them anew when too few are left."""
    left = np.empty(0, np.intp)
    for size in sizes:
        left = left if len(left) >= size else random.permutation(count)
        block, left = left[:size], left[size:]
        yield block
