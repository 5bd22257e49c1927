"""Vecchia's approximation of what a thin factor leaves of K, as a preconditioner.

Rows are taken in groups of neighbours, and each group is regressed on the earlier rows that are
most like it. That gives a sparse triangle G with GᵀG ≈ (K - LᵀL + alpha I)⁻¹. L holds the
far-reaching part of K, and G the local part, which makes a rough kernel slow at a small alpha.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse

from widemargin._solver.relatives.gram import MULTIPLY, Gram
from widemargin._solver.relatives.nystrom import Nystrom
from widemargin._support.arrays import Floats, Integers
from widemargin._support.workers import side_by_side

# In groups' sizes: a group with the rows that it is regressed on, and the candidates for those.
_WIDTH, _CANDIDATES = 3, 24
_MOST_SEEDS = 16
_SIDES = (96, 64, 32)
# The share of the passes that it is expected to save. Clustered rows gain more, and noise less.
_SAVED = 0.25


def repaying_side(nystrom: Nystrom, roots: Floats, alpha: float) -> int:
    """Return the number of rows for a group, or 0 if the passes saved would not repay the work."""
    gram, L = nystrom.gram, nystrom.L
    # G removes small eigenvalues, and there are none unless alpha is far below what L leaves.
    if np.mean(nystrom.left * roots**2) < 5 * alpha:
        return 0
    side = next((side for side in _SIDES if _bytes(nystrom, side) < gram.room / 2), 0)
    entries = side * (_CANDIDATES / 2 + _WIDTH**2) * (gram.entry_work + 8)
    products = len(L) * (40 + _WIDTH**2 * side * MULTIPLY * L.itemsize / 2)
    saved = _SAVED * nystrom.passes * nystrom.pass_work
    return side if gram.size * (entries + products) < saved else 0


def _bytes(nystrom: Nystrom, side: int) -> int:
    return nystrom.gram.size * _WIDTH * (side * nystrom.L.itemsize + 32)


class Vecchia:
    """Preconditions RKR + alpha I, with groups of `side` rows. It overwrites L with L R Gᵀ."""

    def __init__(self, nystrom: Nystrom, roots: Floats, alpha: float, side: int) -> None:
        gram = nystrom.gram
        gram.room -= _bytes(nystrom, side)
        nystrom.shorten(gram.room)
        gram.room -= nystrom.nbytes
        L = nystrom.L
        self._nystrom, self._roots, self._alpha = nystrom, roots, alpha
        groups = list(_groups(gram, side))
        # Each group's lines of G, with their columns. Short ones are padded with zeros.
        self._blocks = np.zeros((len(groups), _WIDTH * side, side), L.dtype)
        self._columns = np.zeros((len(groups), _WIDTH * side), np.intp)
        self._order = np.concatenate([own for _, own in groups])
        # From the last group back, so that none reads a column of L that has been overwritten.
        scratch = _WIDTH * side * (2 * L.itemsize * len(L) + 24 * _WIDTH * side)
        together = int(np.clip(gram.room / scratch, 2, 4 * gram.threads))
        for end in range(len(groups), 0, -together):
            first = max(end - together, 0)
            self._fill(first, groups[first:end])
        count = self._columns.size
        self._scatter = sparse.csc_array(
            (np.ones(count), self._columns.ravel(), np.arange(count + 1)), (gram.size, count)
        )
        self._factor = nystrom.factorised(nystrom.grams(np.ones((1, gram.size)))[0], 1)

    def __call__(self, residuals: Floats, _alpha: float) -> Floats:
        blocks, size = self._blocks, len(self._order)
        gathered = residuals.astype(blocks.dtype).T[self._columns]
        products = (blocks.swapaxes(1, 2) @ gathered).reshape(-1, len(residuals))
        whitened = np.empty(residuals.shape)
        whitened[:, self._order] = products[:size].T
        whitened -= self._nystrom.through(self._factor, whitened)
        products[:size] = whitened[:, self._order].T
        spread = blocks @ products.reshape(len(blocks), -1, len(residuals))
        return np.ascontiguousarray((self._scatter @ spread.reshape(-1, len(residuals))).T)

    def _fill(self, first: int, groups: list[tuple[Integers, Integers]]) -> None:
        """Find these groups' lines of G side by side, and then their columns of L R Gᵀ."""
        gram, L = self._nystrom.gram, self._nystrom.L
        places = [np.concatenate(group) for group in groups]
        squares = [gram.entries(each) for each in places]

        def whiten(at: int, *_: object) -> Floats:
            columns, count = places[at], len(groups[at][1])
            part, roots = L.take(columns, axis=1), self._roots[columns]
            lines = _regression(_remainder(squares[at], part, roots, self._alpha), count)
            self._columns[first + at, : len(columns)] = columns
            self._blocks[first + at, : len(columns), :count] = lines
            return part @ (roots[:, None] * lines).astype(L.dtype)

        found = side_by_side(whiten, len(groups), gram.threads)
        for (_, own), columns in zip(groups, found, strict=True):
            L[:, own] = columns


def _remainder(K: Floats, part: Floats, roots: Floats, alpha: float) -> Floats:
    """Overwrite a square of K with that of R (K - LᵀL) R + alpha I, given its part of L."""
    rounding = np.finfo(part.dtype).eps * np.sqrt(len(K)) * abs(K.diagonal())
    K -= part.T @ part
    K *= roots
    K *= roots[:, None]
    np.einsum("ii->i", K)[:] += alpha + rounding * roots**2
    return K


def _regression(square: Floats, count: int) -> Floats:
    """Return the last `count` columns of the inverse of its upper Cholesky factor."""
    try:
        factor = np.linalg.cholesky(square).T
    except np.linalg.LinAlgError:  # the kernel is indefinite, so the rows are only scaled
        factor = np.sqrt(abs(square).max()) * np.eye(len(square))
    last = np.eye(len(square), count, count - len(square), order="F")
    return linalg.blas.dtrsm(1, factor, last, overwrite_b=True)


def _scales(gram: Gram) -> Floats:
    """Return the factors that turn entries of K into correlations."""
    return 1 / np.sqrt(np.maximum(gram.diagonal, 1e-300))


def _groups(gram: Gram, side: int) -> Iterator[tuple[Integers, Integers]]:
    """Yield the rows that a group is regressed on, and its own: the free ones nearest a seed."""
    is_free, scales = np.ones(gram.size, bool), _scales(gram)
    # Groups spread outward from one row, since scattered groups leave gaps that are ill-shaped.
    outward = np.argsort(-gram.entries(gram.places[:1], gram.places)[0] * scales, kind="stable")
    # Wide rows take longer to fetch than to multiply, so several seeds' lines are computed at once.
    count = int(np.clip(gram.entry_work / 2, 1, _MOST_SEEDS))
    while is_free.any():
        seeds = outward[is_free[outward]][: count * side : side]
        for seed, line in zip(seeds, gram.entries(seeds, gram.places), strict=True):
            if not is_free[seed]:
                continue
            likeness = line * scales
            own = _greatest(likeness, np.flatnonzero(is_free), side)
            earlier = _greatest(likeness, np.flatnonzero(~is_free), _CANDIDATES * side)
            if len(earlier) > (_WIDTH - 1) * side:
                # Rows at the group's edge need their own neighbours, not more of the seed's.
                block = gram.entries(own, earlier)
                block *= scales[own, None]
                likeness[earlier] = block.max(axis=0) * scales[earlier]
                earlier = _greatest(likeness, earlier, (_WIDTH - 1) * side)
            is_free[own] = False
            yield earlier, own


def _greatest(values: Floats, places: Integers, count: int) -> Integers:
    """Return so many of these places, with the greatest values, in their order."""
    if len(places) <= count:
        return places
    return np.sort(places[np.argpartition(values[places], -count)[-count:]])
