"""The centres, and the features that they give every row."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._data.cluster.partitions import stacked
from widemargin._data.linalg import eigh
from widemargin._engines.sums import KernelSums
from widemargin._kernels.base import MAYBE_INDEFINITE, BuiltIn
from widemargin._solver.relatives.gram import Gram
from widemargin._solver.relatives.nystrom import extend
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers, all_finite
from widemargin._support.forks import cached_property
from widemargin._support.limits import require_room

_CANDIDATES_A_CENTRE, _FEWEST_CANDIDATES = 4, 4096
# What is left of a diagonal entry below this share of it is mostly rounding.
_EXHAUSTED, _LEAST_DIAGONAL = 1e-12, 1e-100
_MOST_PIVOTS = 64  # at a time
_CELLS_OF_A_TILE, _CELLS_OF_A_PART = 2**22, 2**21
_FEWEST_ROWS, _MOST_ROWS = 256, 2**15


@dataclass(frozen=True)
class Centres:
    """A row's features are `whitening` times its kernel values against the centres.

    The features' products are the Nyström approximation of the kernel, and the model with weights
    w on them has the coefficients ``w @ whitening`` and the norm ‖w‖.
    """

    kernel: BuiltIn
    rows: Integers  # their places in X, class by class
    labels: Integers
    vectors: Any
    root: Floats  # (features, centres): the centres' own features
    whitening: Floats  # (features, centres)

    @classmethod
    def choose(
        cls,
        kernel: BuiltIn,
        X: Any,
        training: TrainingSet,
        count: int,
        random: np.random.Generator,
        threads: int,
    ) -> Self:
        """Take `count` rows, or fewer if those span the kernel's space to within rounding."""
        count = min(count, len(training.rows))
        shape = (2 * _CANDIDATES_A_CENTRE * count, count)
        require_room("the centres' matrices", shape, "lower n_components")
        places, shares = _candidates(training, count, random)
        candidates = batches.take(X, training.rows[places])
        gram = gram_of(kernel, candidates, threads)
        factor = _by_eigenvalues if kernel._definiteness() == MAYBE_INDEFINITE else _by_pivots
        pivots, root, whitening = factor(gram, shares, count, random)
        order = pivots.argsort()
        places, vectors = places[pivots[order]], batches.take(gram.vectors, pivots[order])
        labels = training.class_starts.searchsorted(places, "right") - 1
        root, whitening = (each.take(order, axis=1) for each in (root, whitening))
        return cls(kernel, training.rows[places], labels, vectors, root, whitening)

    @cached_property
    def matrix(self) -> Floats:
        """The kernel among the centres."""
        return product(np.ascontiguousarray(self.root.T), self.root, 1)

    def features(self, X: Any, rows: Integers, threads: int) -> Floats:
        """Return those of these rows, (rows, features)."""
        features = np.empty((len(rows), len(self.root)))
        for part, tile in tiles(self.kernel, self.vectors, X, rows, threads):
            features[part] = product(self.whitening, tile, threads).T
        return features

    def values(self, weights: Floats, X: Any, rows: Integers, threads: int) -> Floats:
        """Return ``features(X, rows) @ weights``, at far less cost."""
        return values_at(self.kernel, self.vectors, weights @ self.whitening, X, rows, threads)


def _candidates(
    training: TrainingSet, count: int, random: np.random.Generator
) -> tuple[Integers, Floats]:
    """Return places among the training rows, and how much each counts."""
    # A rare class needs more than its share of the centres.
    totals = np.add.reduceat(training.weights, training.class_starts)
    shares = training.weights / np.sqrt(totals).repeat(training.class_sizes)
    wanted = max(_CANDIDATES_A_CENTRE * count, _FEWEST_CANDIDATES)
    if len(shares) <= wanted:
        return np.arange(len(shares)), shares
    # The least of these keys are a weighted sample without replacement.
    keys = random.standard_exponential(len(shares)) / shares
    places = np.sort(keys.argpartition(wanted)[:wanted])
    return places, np.maximum(shares[places], 1 / keys[places].max())


def _by_pivots(
    gram: Gram, shares: Floats, count: int, random: np.random.Generator
) -> tuple[Integers, Floats, Floats]:
    """Randomly pivoted Cholesky. Return the pivots, the root and the whitening."""
    # Each row is measured against its own size, or one huge row would make the rest look like
    # rounding. Powers of two change no digit.
    diagonal = np.maximum(gram.diagonal, 0)
    scales = np.exp2(-np.rint(np.log2(np.maximum(diagonal, _LEAST_DIAGONAL)) / 2))
    L, left, shares = np.empty((count, gram.size)), diagonal * scales**2, shares / scales**2
    floor, pivots = _EXHAUSTED * left.max(), np.empty(0, np.intp)
    while (rank := len(pivots)) < count and (odds := shares * left).any():
        # No more are drawn than are wanted, so rounding never has to choose among equals.
        wanted = min(rank // 4 + 1, _MOST_PIVOTS, count - rank)
        drawn = np.unique(random.choice(gram.size, wanted, p=odds / odds.sum()))
        added = extend(gram, L, rank, left, drawn, floor, scales)
        if not len(added):  # rounding had left them something
            left[drawn] = 0
        pivots = np.append(pivots, added)
    if not len(pivots):  # the kernel is zero, so one centre does as well as any others
        return np.zeros(1, np.intp), np.zeros((1, 1)), np.zeros((1, 1))
    root = np.triu(L[: len(pivots), pivots]) / scales[pivots]
    return pivots, root, linalg.lapack.dtrtri(root)[0].T


def _by_eigenvalues(
    gram: Gram, shares: Floats, count: int, random: np.random.Generator
) -> tuple[Integers, Floats, Floats]:
    """An indefinite kernel has no Cholesky factor. Its negative eigenvalues are made positive."""
    pivots = (random.standard_exponential(gram.size) / shares).argsort()[:count]
    values, vectors = eigh(gram.entries(pivots).copy())
    sizes = np.abs(values)
    is_kept = sizes >= _EXHAUSTED * sizes.max()
    roots, turn = np.sqrt(sizes[is_kept])[:, None], vectors.T[is_kept]
    return pivots, turn * roots, turn / np.where(roots > 0, roots, np.inf)


def gram_of(kernel: BuiltIn, rows: Any, threads: int) -> Gram:
    return Gram(kernel, rows, np.arange(batches.count(rows)), threads, 0, shifted=False)


def product(A: Floats, B: Floats, threads: int) -> Floats:
    core, out = _native.core(), np.zeros((len(A), B.shape[1]))
    core.add_product(core.ThreadPool(threads), A, B, out)
    return out


def weighted_gram(lines: Floats, weights: Floats, threads: int) -> Floats:
    """Return lines × diag(weights) × linesᵀ."""
    core, out = _native.core(), np.empty((len(lines), len(lines)))
    core.weighted_grams(core.ThreadPool(threads), lines, weights[None], out)
    return out


def damped_factor(hessian: Floats, threads: int) -> Floats:
    """Return its upper Cholesky factor, with as little added to the diagonal as rounding allows."""
    core = _native.core()
    for damping in np.logspace(-15, 0, 6):
        factor = hessian.copy()
        np.fill_diagonal(factor, (1 + damping) * np.abs(hessian.diagonal()) + 1e-200)
        if core.factorise(core.ThreadPool(threads), factor):
            return factor
    return np.eye(len(hessian))  # a line search will make do with the gradient


def slices(count: int, step: int = _MOST_ROWS) -> Iterator[slice]:
    return (slice(at, at + step) for at in range(0, count, step))


def _parts(
    X: Any, rows: Integers, vectors: Any, most: int = _MOST_ROWS
) -> Iterator[tuple[slice, Any]]:
    """Yield these rows of X, as many like the vectors at a time as take little memory."""
    width = getattr(vectors, "size", 0) // batches.count(vectors)
    step = max(min(_CELLS_OF_A_PART // max(width, 1), most), _FEWEST_ROWS)
    for part in slices(len(rows), step):
        some = rows[part]
        is_run = type(X) is np.ndarray and (np.diff(some) == 1).all()
        yield part, X[some[0] : some[-1] + 1] if is_run else batches.take(X, some)


def tiles(
    kernel: BuiltIn, vectors: Any, X: Any, rows: Integers, threads: int
) -> Iterator[tuple[slice, Floats]]:
    """Yield the kernel's values between the vectors and a few of these rows at a time."""
    count = batches.count(vectors)
    for part, some in _parts(X, rows, vectors, min(_CELLS_OF_A_TILE // count, _MOST_ROWS)):
        gram = gram_of(kernel, stacked([vectors, some]), threads)
        yield part, gram.entries(gram.places[:count], gram.places[count:])


def values_at(
    kernel: BuiltIn,
    vectors: Any,
    coefficients: Floats,
    X: Any,
    rows: Integers,
    threads: int,
    slack: float = 0,
) -> Floats:
    """Return Σⱼ coefficients[j] k(x, vectors[j]) at each of these rows.

    Tiles are float32 for as long as the bound on their error is within `slack`.
    """
    sums = KernelSums(kernel, vectors, _column(coefficients))
    values, single = np.empty(len(rows)), bool(slack and sums.plan)
    for part, some in _parts(X, rows, vectors):
        found, errors = sums(some, threads, single=single)
        if single and not (errors.max() <= slack and all_finite(found)):
            found, single = sums(some, threads)[0], False
        values[part] = found[0]
    return values


def sums_over(
    kernel: BuiltIn, vectors: Any, weights: Floats, X: Any, rows: Integers, threads: int
) -> Floats:
    """Return Σᵢ weights[i] k(z, X[rows[i]]) at each of the vectors, and its rounding error."""
    totals = np.zeros((2, batches.count(vectors)))
    for part, some in _parts(X, rows, vectors):
        totals += np.vstack(KernelSums(kernel, some, _column(weights[part]))(vectors, threads))
    return totals


def _column(weights: Floats) -> sparse.csr_array:
    count = len(weights)
    starts = np.arange(count + 1, dtype=np.int32)
    return sparse.csr_array((weights, np.zeros(count, np.int32), starts), shape=(count, 1))
