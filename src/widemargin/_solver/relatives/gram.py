"""The kernel matrix of the training rows, of which as much is kept as the cache holds.

Vectors are the rows of their arrays, here and in the solvers. Work is counted in rough cycles.
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._engines.called_kernel import BLOCK_SIDE
from widemargin._engines.layout import NativeKernel
from widemargin._engines.sums import FAR, KernelSums
from widemargin._kernels.base import SEMIDEFINITE, BuiltIn
from widemargin._kernels.features import Explicit, Linear
from widemargin._kernels.precomputed import Precomputed, matrix_on, require_symmetric, vectors_of
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.forks import cached_property

# For each byte of a number's type: the work of a multiply-add in registers, and of reading it.
MULTIPLY, READ = 0.017, 0.2
_SAMPLE_ROWS, _FEW_ROWS = 256, 2000
# Negative curvature that float32 entries could cause, as a share of the greatest.
_NOISE = 1e-5
# The core's tiles write whole panels, so a line of entries is padded to a multiple of this.
_PANEL = 128


class Gram:
    """K on some rows of X. Products are in `dtype`, and `room` is the bytes that are still free.

    With `shifted`, explicit features are measured from their middle, as `KernelExpansion.normals`
    measures them. A model with a free intercept does not change, and large offsets lose no digits.
    """

    def __init__(
        self, kernel: BuiltIn, X: Any, rows: Integers, threads: int, room: float, *, shifted: bool
    ) -> None:
        self.kernel, self.rows, self.threads, self.size = kernel, rows, threads, len(rows)
        self.core, self.pool = _native.core(), _native.core().ThreadPool(threads)
        self.vectors = batches.unshared(vectors_of(kernel, X, rows))
        self.room, self._X, self.places = room, X, np.arange(self.size, dtype=np.int32)
        self.dtype: np.dtype[Any] = np.dtype(np.float64)
        self.origin: Rows = None
        self.features: Rows = None
        self._tiles: Any = None
        if isinstance(kernel, Explicit):
            self.features = kernel._features(self.vectors)
            if shifted:
                self.features, self.origin = batches.centred(self.features)
            if sparse.issparse(self.features):
                (self.features,) = batches.without_empty_columns(self.features)

    @cached_property
    def _native(self) -> Any:
        """The core's matrix, or None for a precomputed or callable kernel."""
        kernel, X = self.kernel, self.vectors
        if self.features is not None:
            kernel, X = Linear(), self.features
        if (plan := kernel._plan(X)) is None:
            return None
        bound, matrix = NativeKernel.bind(self.core, self.pool, plan, X, np.arange(self.size), FAR)
        self._cycles = max(matrix.entry_cycles, len(plan) + bound.dense_cells / 16)
        return matrix

    @cached_property
    def _stored(self) -> Floats:
        """The first lines of a precomputed or callable kernel's matrix, or all if they fit."""
        if isinstance(self.kernel, Precomputed):
            return self._X if self.size == len(self._X) else self._X[np.ix_(self.rows, self.rows)]
        count = int(np.clip(0.6 * self.room / (8 * self.size), 0, self.size))
        stored = self._called(self.places[:count], self.places)
        self.room -= stored.nbytes
        return stored

    @cached_property
    def diagonal(self) -> Floats:
        diagonal = np.empty(self.size)
        if self._native is not None:
            self.core.kernel_diagonal(self.pool, self._native, diagonal)
            return _finite(diagonal)
        diagonal[: len(self._stored)] = self._stored.diagonal()
        for top in range(len(self._stored), self.size, 64):
            diagonal[top : top + 64] = self._block(self.rows[top : top + 64]).diagonal()
        return diagonal

    def entries(self, down: Integers, across: Integers | None = None) -> Floats:
        """Return a float64 copy of a part of K. Without `across`, it is the square on `down`."""
        columns = down if across is None else across
        if self._native is None:
            if len(self._stored) < self.size:
                return self._called(down, columns)
            is_whole = np.array_equal(columns, self.places)
            return self._stored[down] if is_whole else self._stored[np.ix_(down, columns)]
        # An odd number of cache lines spreads a column over the sets of the cache.
        out = np.empty((len(down), -(-len(columns) // _PANEL) * _PANEL + 8))
        down, columns = down.astype(np.int32), columns.astype(np.int32)
        if across is None:
            self.core.kernel_matrix(self.pool, self._native, down, out)
            _finite(out.diagonal())
        else:
            self.core.kernel_lines(self.pool, self._native, down, columns, out)
        return out[:, : len(columns)]

    def weighted(self, roots: Floats, down: Integers, across: Integers | None = None) -> Floats:
        """Return that part of RKR, where R is diagonal."""
        K = self.entries(down, across)
        if (roots != 1).any():
            K *= roots[down if across is None else across]
            K *= roots[down, None]
        return K

    def times(self, V: Floats, *, exactly: bool = False) -> Floats:
        """Return V K. The first product gives the room that is left to the tiles."""
        if self._through_features:
            return np.ascontiguousarray(V @ self.features @ self.features.T)
        if self._native is None:
            kept, out = len(self._stored), self.inner(V, self._stored)
            if kept == self.size:
                return out
            rest = batches.take(self.vectors, slice(kept, None))
            far = KernelSums(self.kernel, rest, sparse.csr_array(V[:, kept:].T))(rest, 1)[0]
            return np.hstack([out, far + self.product(V[:, :kept], self._stored[:, kept:])])
        if self._tiles is None:
            kind = self.core.SingleTiles if self.dtype == np.float32 else self.core.DoubleTiles
            self._tiles = kind(self._native, self._cycles, int(self._for_tiles(self.room)))
            self.room -= self._tiles.kept_bytes()
        tiles, out = self._tiles, np.empty(V.shape)
        if exactly and self.dtype == np.float32:
            tiles = self.core.DoubleTiles(self._native, self._cycles, 0)
        tiles.times(self.pool, np.ascontiguousarray(V), out)
        return out

    def product(self, A: Floats, B: Floats) -> Floats:
        """Return A B in the precision of a long B, on all threads."""
        out = np.zeros((len(A), B.shape[1]), B.dtype)
        self.core.add_product(self.pool, np.ascontiguousarray(A, B.dtype), B, out)
        return out

    def inner(self, A: Floats, B: Floats) -> Floats:
        """Return A Bᵀ likewise."""
        out = np.zeros((len(A), len(B)))
        self.core.add_inner_products(self.pool, np.ascontiguousarray(A, B.dtype), B, out)
        return out

    def reserve(self, vectors: int) -> None:
        """Set room aside for an iteration's vectors, and for the scratch space of its products."""
        self.room -= min(8 * self.size * vectors, self.room / 2) + self.room / 5

    def suits_float32(self, weights: Floats) -> bool:
        """Whether K is large enough to gain by it, and all values are well within its range."""
        is_large = self._native is not None and 8 * self.size**2 > self.room / 2
        return is_large and 1e-10 < self.diagonal.max() < 1e10 and weights.max() < 1e10

    def use_float32_if(self, weights: Floats, allowed: float) -> None:
        """Use it if it pays, and moves no eigenvalue of the weighted K by more than is allowed."""
        if 8 * self.size**2 > self.room and self.suits_float32(weights):
            # Entries err at random, and together where they share the error of exp.
            noise = self._single_error * linalg.norm(weights) + 1e-8 * self.diagonal @ weights
            if noise < allowed and not self._through_features:
                self.dtype = np.dtype(np.float32)

    def use_float64(self) -> None:
        """Free the tiles, and make later products in float64."""
        self.room += self._tiles.kept_bytes() if self._tiles else 0
        self.dtype, self._tiles = np.dtype(np.float64), None

    @property
    def entry_error(self) -> float:
        return self._single_error if self.dtype == np.float32 else 1e-16 * abs(self.diagonal).max()

    @cached_property
    def _single_error(self) -> float:
        return self.core.single_error(self._native)

    @property
    def entry_work(self) -> float:
        if self._native is None:
            return 2 if len(self._stored) == self.size else 50
        return self._cycles * self.dtype.itemsize / 6

    def product_work(self, count: int, taken: float = 0) -> float:
        """Return the work of a product with so many vectors, once so many more bytes are taken."""
        size, entries = self.dtype.itemsize, self.size**2 / 2
        if self._through_features:
            return self.features.size * (3 * count if sparse.issparse(self.features) else 3)
        room = self._tiles.kept_bytes() if self._tiles else self._for_tiles(self.room - taken)
        kept = min(room / (size * entries), 1) if self._native else 0
        each = kept * READ * size + (1 - kept) * self.entry_work + 2.5 * count * MULTIPLY * size
        return entries * each

    def _for_tiles(self, room: float) -> float:
        """Cheap entries are computed faster than they are read, unless the processor holds them."""
        is_cheap = self.entry_work < 2 * READ * self.dtype.itemsize and self.size > _FEW_ROWS
        return 0 if is_cheap else max(room, 0)

    @cached_property
    def _through_features(self) -> bool:
        """Whether the features are fewer than the entries, or the entries could not be kept."""
        if self.features is None:
            return False
        return 5 * self.features.size < self.size**2 or 8 * self.size**2 > self.room

    def is_indefinite(self) -> bool:
        """Look for negative curvature in a sample, and raise ValueError if it is not symmetric."""
        if self.kernel._definiteness() >= SEMIDEFINITE:
            return False
        sample = self.rows[:: -(-self.size // _SAMPLE_ROWS)]
        K = self._block(sample)
        require_symmetric(K, sample)
        return has_negative(linalg.eigvalsh(K + K.T))

    def _block(self, rows: Integers) -> Floats:
        return _finite(matrix_on(self.kernel, self._X, rows))

    def _called(self, down: Integers, across: Integers) -> Floats:
        out = np.empty((len(down), len(across)))
        for top in range(0, len(down), BLOCK_SIDE):
            rows = batches.take(self.vectors, down[top : top + BLOCK_SIDE])
            for left in range(0, len(across), BLOCK_SIDE):
                part = slice(left, left + BLOCK_SIDE)
                block = self.kernel._evaluate(rows, batches.take(self.vectors, across[part]))
                out[top : top + BLOCK_SIDE, part] = _finite(block)
        return out


def has_negative(eigenvalues: Floats) -> bool:
    return bool(eigenvalues.min(initial=0) < -_NOISE * np.abs(eigenvalues).max(initial=0))


def _finite(values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ValueError("the kernel overflows float64 on X: scale the features")
    return values
