"""The preconditioner of both solvers: a thin factor of K, of the rank that repays its work."""

import numpy as np
from scipy import linalg

from widemargin._data import batches
from widemargin._solver.relatives.gram import MULTIPLY, READ, Gram
from widemargin._support.arrays import Floats, Integers

_FEWEST_PIVOTS, _MOST_PIVOTS = 32, 96
# What rounding leaves of a factored diagonal, as a share of its greatest entry, by size of type.
_EXHAUSTED = {4: 5e-7, 8: 1e-13}
# The interpreter's part of an iteration.
_OVERHEAD = 1e6
# An iteration that needs more may not converge at all, so any rank is worth its work.
_MANY_PASSES = 300


def extend(
    gram: Gram,
    L: Floats,
    rank: int,
    left: Floats,
    pivots: Integers,
    floor: float,
    scales: Floats | None = None,
) -> Integers:
    """Add lines to a Cholesky factor after its first `rank`, and return the pivots that got one.

    `left` is the diagonal of K - LᵀL. It is kept up to date, with zero for `floor` and less.
    With `scales`, K's lines and columns are multiplied by them first.
    """
    part = pivots, gram.places
    lines = gram.entries(*part) if scales is None else gram.weighted(scales, *part)
    # Products with subnormal numbers are slow, and this is far below what is resolved.
    lines = np.add(lines, 1e-9 * floor, out=np.empty(lines.shape, L.dtype))
    gram.core.add_product(gram.pool, np.ascontiguousarray(-L[:rank, pivots].T), L[:rank], lines)
    # A pivot far below the greatest would magnify rounding in the other rows.
    least = max(floor, 1e-3 * left[pivots].max())
    corner, order, found, _ = linalg.lapack.dpstrf(lines[:, pivots], tol=least, lower=True)
    found = min(found, len(L) - rank)
    chosen, new = order[:found] - 1, L[rank : rank + found]
    inverse = np.zeros((found, len(pivots)))
    inverse[:, chosen] = np.linalg.inv(np.tril(corner[:found, :found]))
    new[:] = gram.product(inverse, lines)
    left -= batches.squares(new.T)
    left[pivots[chosen]] = left[left <= floor] = 0
    return pivots[chosen]


class Nystrom:
    """LᵀL ≈ K, for a system alpha I + √W K √W. `left` is the diagonal of K - LᵀL.

    This is Cholesky's method, with pivots drawn in proportion to the weighted diagonal that is
    left. The system has `count` vectors, and the logarithm of its residual is to `fall` so far.
    `passes` is how many products that is expected to take, each of `pass_work`.
    """

    def __init__(
        self,
        gram: Gram,
        weights: Floats,
        alpha: float,
        count: int,
        fall: float,
        most_work: float = np.inf,
        *,
        coupled: bool = False,
    ) -> None:
        self.gram, self._random = gram, np.random.default_rng(0)
        # Float32 holds twice the rank, but resolves only the top of the spectrum.
        is_coarse = gram.suits_float32(weights) and alpha > 1e-9 * gram.diagonal @ weights
        for dtype in map(np.dtype, ("f4", "f8") if is_coarse else ("f8",)):
            self.L, self.left = np.empty((0, 0), dtype), np.maximum(gram.diagonal, 0)
            self._floor = _EXHAUSTED[dtype.itemsize] * self.left.max()
            spread = self._grow(weights, alpha, count, fall, count if coupled else 1, most_work)
            if spread * _EXHAUSTED[4] < 4:
                break

    def _grow(
        self, weights: Floats, alpha: float, count: int, fall: float, width: int, most: float
    ) -> float:
        """Fill L, and return K's greatest eigenvalue over the greatest that is left, roughly."""
        gram, rows = self.gram, self.gram.size
        # The greatest rank for which L and two square matrices, of side width × rank, fit.
        line, square = self.L.itemsize * rows, 8 * (width**2 + 1)
        limit = (np.sqrt(line**2 + 4 * square * max(gram.room, 0)) - line) / (2 * square)
        if isinstance(gram.features, np.ndarray) and width == 1:
            limit = max(limit, min(gram.features.shape[1], 1024))  # no more than a copy of the data
        self.L = np.empty((int(min(max(limit, _FEWEST_PIVOTS / width), rows)), rows), self.L.dtype)
        rank, top, greatest, ranks, passes = 0, 0.0, 0.0, list[int](), list[float]()
        bare = gram.product_work(count) + _OVERHEAD + 300 * rows * count
        self.passes, self.pass_work, self.nbytes = 1.0, bare, 0
        while rank < len(self.L) and (weights * self.left).any():
            added = len(
                extend(gram, self.L, rank, self.left, self._draw(rank, weights), self._floor)
            )
            lengths = np.square(self.L[rank : rank + added]) @ weights.astype(self.L.dtype)
            rank, left, top = rank + len(lengths), self.left * weights, lengths.max(initial=top)
            self.nbytes = rank * (line + square * rank)
            # The new lines are about as long as the greatest eigenvalue of what is left.
            greatest = min(lengths.sum() / max(len(lengths), 1), left.sum())
            # If even the lowest tenth of the diagonal is left large, no eigenvalue is likely small.
            least = max(alpha + np.sort(left[::16])[rows // 160] / 2, 1e-200)
            root = np.sqrt(1 + greatest / least)
            self.passes = 1 + fall / np.log1p(2 / max(root - 1, 1e-9))
            # A pass reads L and its square, and computes the tiles whose room they took.
            more = 2 * rank * line * (READ + count * MULTIPLY) + READ * square * rank**2
            more += gram.product_work(count, self.nbytes) - gram.product_work(count)
            self.pass_work = bare + more
            squares = (2 + width * (width + 1)) / 4 * rank**2 * line * MULTIPLY
            work = rank * rows * (gram.entry_work + 10) + squares + (width * rank) ** 3 / 50
            # Compare what a doubling of the rank costs and saves, going by the last one.
            ranks, passes = [*ranks, rank], [*passes, self.passes]
            halved = np.interp(rank / 2, ranks, passes)
            rate = np.clip(np.log2(halved / self.passes), 0.3, 1.2)
            saved = rate * (self.passes - 1) * self.pass_work / (2 if width > 1 else 1)
            is_enough = work + squares + self.passes * more > saved and self.passes < _MANY_PASSES
            if is_enough or work > most or not len(lengths):
                break
        self.L.resize((rank, rows), refcheck=False)
        return top / max(alpha + greatest, 1e-200)

    def _draw(self, rank: int, weights: Floats) -> Integers:
        gram, shares = self.gram, weights * self.left
        affordable = int(gram.room / (80 * gram.size))
        count = max(min(rank // 2, affordable, _MOST_PIVOTS), _FEWEST_PIVOTS)
        drawn = self._random.choice(gram.size, count, p=shares / shares.sum())
        return np.union1d(drawn, [shares.argmax()])

    def shorten(self, room: float) -> None:
        """Drop the last lines of L, if it does not fit in so many bytes."""
        if self.nbytes > room:
            rank = int(len(self.L) * max(room, 0) / self.nbytes)
            self.left += batches.squares(self.L[rank:].T)
            self.nbytes = self.nbytes * rank // len(self.L)
            self.L.resize((rank, self.gram.size), refcheck=False)

    def grams(self, weights: Floats) -> Floats:
        """Return L diag(w) Lᵀ for each row w of the weights."""
        rank, gram = len(self.L), self.gram
        out = np.empty((len(weights) * rank, rank))
        gram.core.weighted_grams(gram.pool, self.L, weights.astype(self.L.dtype, order="C"), out)
        return out.reshape(len(weights), rank, rank)

    def factorised(self, inner: Floats, shift: float) -> Floats | None:
        """Return the Cholesky factor of inner + shift I in its place, from the upper triangle."""
        rounding = _EXHAUSTED[self.L.itemsize] * inner.diagonal().max(initial=1e-290)
        inner[np.diag_indices_from(inner)] += shift + rounding
        return inner if self.gram.core.factorise(self.gram.pool, inner) else None

    def through(self, factor: Floats | None, V: Floats) -> Floats:
        """Return V Lᵀ (inner + shift I)⁻¹ L, which is the heart of Woodbury's formula."""
        if factor is None or not factor.size:
            return np.zeros_like(V)
        parts = self.gram.inner(V, self.L)
        self.gram.core.solve_factored(self.gram.pool, factor, parts.reshape(-1, len(factor)))
        return self.gram.product(parts, self.L).astype(np.float64)


class Woodbury:
    """Preconditions RKR + alpha I for any alpha, by taking K as LᵀL plus a multiple of I."""

    def __init__(self, nystrom: Nystrom, roots: Floats) -> None:
        self._nystrom, self._roots = nystrom, roots
        self._inner = nystrom.grams(roots[None] ** 2)[0]
        self._tail = np.mean(nystrom.left * roots**2)
        self._factor: Floats | None = None
        self._shift = -1.0

    def __call__(self, residuals: Floats, alpha: float) -> Floats:
        nystrom, roots, shift = self._nystrom, self._roots, alpha + self._tail
        if not shift / 2 <= self._shift <= 4 * shift:
            self._factor = None  # to make room
            self._factor, self._shift = nystrom.factorised(self._inner.copy(), shift), shift
        return residuals - roots * nystrom.through(self._factor, roots * residuals)
