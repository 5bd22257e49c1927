"""The kernel matrix of the training rows, which is stored only if it is small."""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from widemargin._data import batches
from widemargin._data import linalg as _linalg
from widemargin._engines.sums import KernelSums
from widemargin._kernels.base import SEMIDEFINITE, BuiltIn
from widemargin._kernels.features import Explicit
from widemargin._kernels.precomputed import Precomputed, matrix_on, require_symmetric, vectors_of
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.forks import cached_property

# The most rows whose matrix is kept, in 72 MB.
HELD_ROWS = 3000

_BLOCK = 64
_SAMPLE_ROWS = 256
# Negative curvature that float32 entries could cause, as a share of the greatest.
_NOISE = 1e-5
_FACTOR_CELLS = 2**24
# What rounding leaves of a diagonal that has been factored away, as a share of its greatest entry.
_EXHAUSTED = 1e-13


class Gram:
    """K on some rows of X.

    With `shifted`, explicit features are measured from their middle, as `KernelExpansion.normals`
    measures them. A model with a free intercept does not change, and large offsets lose no digits.
    """

    def __init__(
        self, kernel: BuiltIn, X: Any, rows: Integers, threads: int, *, shifted: bool = False
    ) -> None:
        self.kernel, self.rows, self.threads, self.size = kernel, rows, threads, len(rows)
        self.is_small = self.size <= HELD_ROWS
        self.vectors = batches.unshared(vectors_of(kernel, X, rows))
        self.origin: Rows = None
        self._X = X
        self._sample = np.arange(0, self.size, -(-self.size // _SAMPLE_ROWS))
        self.features: Rows = None
        if isinstance(kernel, Explicit):
            self.features = kernel._features(self.vectors)
            if shifted:
                self.features, self.origin = batches.centred(self.features)
            if sparse.issparse(self.features):
                (self.features,) = batches.without_empty_columns(self.features)

    @cached_property
    def matrix(self) -> Floats:
        """All of K, for small data."""
        if self.features is not None:
            return _finite(_linalg.gram(self.features.T))
        K = self._columns(np.arange(self.size))
        K += K.T
        K /= 2
        return K

    @cached_property
    def diagonal(self) -> Floats:
        if self.features is not None:
            return _finite(batches.squares(self.features))
        if self.is_small:
            return self.matrix.diagonal()
        parts = np.array_split(self.rows, self.size // _BLOCK + 1)
        return np.concatenate([self._block(part).diagonal().copy() for part in parts])

    def times(self, V: Floats) -> Floats:
        """Return K @ V."""
        if self.features is not None:
            return self.features @ (self.features.T @ V)
        if self.is_small:
            return self.matrix @ V
        if isinstance(self.kernel, Precomputed):
            spread = np.zeros((len(self._X), V.shape[1]))
            spread[self.rows] = V
            return (self._X @ spread)[self.rows]
        return self._sums(self.vectors, sparse.csr_array(V))

    def roughly_times(self, V: Floats, allowed: float) -> Floats:
        """Return K @ V, in float32 if the errors in K's entries then average under `allowed`."""
        if self.is_tiled and self._single_error <= allowed:
            # Scaled, because float32 has a narrow range.
            scale = np.abs(V).max() or 1.0
            expansion = KernelSums(self.kernel, self.vectors, sparse.csr_array(V / scale))
            return scale * expansion(self.vectors, self.threads, single=True)[0].T
        return self.times(V)

    @cached_property
    def is_tiled(self) -> bool:
        """Whether each product has the native core compute all of K."""
        is_stored = self.is_small or self.features is not None
        return not is_stored and self.kernel._plan(self.vectors) is not None

    @cached_property
    def _single_error(self) -> float:
        """The worst row's mean error in float32, over a sample of columns."""
        sample = batches.take(self.vectors, self._sample)
        mean = sparse.csr_array(np.full((batches.count(sample), 1), 1 / batches.count(sample)))
        expansion = KernelSums(self.kernel, sample, mean)
        values, errors = expansion(self.vectors, self.threads, single=True)
        return float(errors.max()) if np.isfinite(values).all() else np.inf

    def is_indefinite(self) -> bool:
        """Look for negative curvature in a sample, and raise ValueError if it is not symmetric."""
        if self.kernel._definiteness() >= SEMIDEFINITE:
            return False
        sample = self.rows[self._sample]
        K = self._block(sample)
        require_symmetric(K, sample)
        return has_negative(linalg.eigvalsh(K + K.T))

    def factor(self, most_rank: int) -> tuple[Floats, Floats]:
        """Return a thin L with LLᵀ ≈ K, and the diagonal of K - LLᵀ, all zero if L is exact.

        This is Cholesky's method, with pivots drawn in proportion to the diagonal that is left.
        """
        affordable = max(_FACTOR_CELLS // self.size, _BLOCK // 2)
        if isinstance(self.features, np.ndarray):
            affordable = max(affordable, self.features.shape[1])
        elif self.features is not None and self.features.shape[1] > affordable:
            # Products with sparse features are cheaper than a wide factor that cannot be exact.
            affordable = min(affordable, 2 * _BLOCK)
        L = np.empty((self.size, min(most_rank, affordable, self.size)), order="F")
        left = np.maximum(self.diagonal, 0)
        floor, rank, random = _EXHAUSTED * left.max(), 0, np.random.default_rng(0)
        while rank < L.shape[1] and left.any():
            drawn = random.choice(self.size, _BLOCK, p=left / left.sum())
            pivots = np.union1d(drawn, [left.argmax()])
            columns = self.matrix[:, pivots] if self.is_small else self._columns(pivots)
            columns -= L[:, :rank] @ L[pivots, :rank].T
            # A pivot far below the greatest would magnify rounding in the other rows.
            least = max(floor, 1e-3 * left.max())
            corner, order, found, _ = linalg.lapack.dpstrf(columns[pivots], tol=least, lower=True)
            found = min(found, L.shape[1] - rank)
            if found == 0:
                break
            chosen = order[:found] - 1
            new = linalg.solve_triangular(corner[:found, :found], columns[:, chosen].T, lower=True)
            L[:, rank : rank + found] = new.T
            rank += found
            left -= batches.squares(new.T)
            left[pivots[chosen]] = left[left <= floor] = 0
        return L[:, :rank], left

    def _block(self, rows: Integers) -> Floats:
        return _finite(matrix_on(self.kernel, self._X, rows))

    def _columns(self, places: Integers) -> Floats:
        if self.features is not None:
            return _finite(batches.products(self.features, self.features[places]))
        if isinstance(self.kernel, Precomputed):
            return self._X[np.ix_(self.rows, self.rows[places])]
        identity = sparse.eye_array(len(places), format="csr")
        return self._sums(batches.take(self.vectors, places), identity)

    def _sums(self, vectors: Any, weights: sparse.csr_array) -> Floats:
        return _finite(KernelSums(self.kernel, vectors, weights)(self.vectors, self.threads)[0].T)


def has_negative(eigenvalues: Floats) -> bool:
    return bool(eigenvalues.min(initial=0) < -_NOISE * np.abs(eigenvalues).max(initial=0))


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ValueError("the kernel overflows float64 on X: scale the features")
    return values
