"""Solving (RKR + alpha I) u = y by a Cholesky factor UᵀU, in as little as a quarter of K's memory.

Where the whole square does not fit, U is made in tiles, one line of them at a time. Later lines
read only the tiles to the right of their diagonal, so those on the left serve back substitution
alone. If the first lines drop them, the last unknowns are still found, and the first then solve a
system of at most half the size.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from widemargin._solver.relatives.gram import Gram
from widemargin._support.arrays import Floats, Integers
from widemargin._support.workers import side_by_side

# Large tiles multiply faster, and small ones fill the room more closely.
_SIDES = (384, 192, 96)

Tiles = dict[tuple[int, int], Floats]


def work(gram: Gram) -> float:
    """Return the work of one solve, which is infinite if there is no room for it."""
    rows = gram.size
    whole = rows**2 * (rows / 60 + gram.entry_work / 2 + 2)
    if _square_fits(rows, gram.room):
        return whole
    return np.inf if _tiling(rows, gram.room) is None else 1.3 * whole


def solve(gram: Gram, roots: Floats, alpha: float, Y: Floats) -> Floats | None:
    """Return u for each row of Y, on as many rows of K, or None if a pivot is not positive."""
    rows = Y.shape[1]
    if _square_fits(rows, gram.room):
        factor, U = _shifted(gram, roots, alpha, gram.places[:rows]), np.array(Y, order="C")
        if not gram.core.factorise(gram.pool, factor):
            return None
        gram.core.solve_factored(gram.pool, factor, U)
        return U
    tiling = _tiling(rows, gram.room)
    assert tiling is not None
    side, dropped = tiling
    parts = np.split(gram.places[:rows], range(side, rows, side))
    last = _Elimination(gram, roots, alpha, parts, dropped).last_unknowns(Y)
    if last is None or not dropped:
        return last
    first, rest = gram.places[: side * dropped], Y[:, : side * dropped].copy()
    for part in parts[dropped:]:
        rest -= gram.product(last[:, part - len(first)], gram.weighted(roots, part, first))
    found = solve(gram, roots, alpha, rest)
    return None if found is None else np.hstack([found, last])


def _square_fits(rows: int, room: float) -> bool:
    return 8 * rows * (rows + 232) < room


def _tiling(rows: int, room: float) -> tuple[int, int] | None:
    """Return a side for the tiles, and the fewest lines that must drop theirs, if any will do."""
    for side in _SIDES:
        for dropped in range(0, rows // 2 + 1, side):
            # The most entries are held when as many rows are left as were dropped.
            if 8 * ((rows + side) ** 2 / 2 - dropped * (rows + side - dropped)) < room:
                return side, dropped // side
    return None


def _shifted(gram: Gram, roots: Floats, alpha: float, places: Integers) -> Floats:
    K = gram.weighted(roots, places)
    np.einsum("ii->i", K)[:] += alpha
    return K


@dataclass(frozen=True)
class _Elimination:
    """The targets are one more column of tiles, so forward substitution comes with the factor."""

    gram: Gram
    roots: Floats
    alpha: float
    parts: Sequence[Integers]
    dropped: int

    def last_unknowns(self, Y: Floats) -> Floats | None:
        """Return those of the lines that keep their tiles."""
        gram, count, tiles = self.gram, len(self.parts), Tiles()
        for line, down in enumerate(self.parts):
            tiles[line, line] = _shifted(gram, self.roots, self.alpha, down).copy()
            _subtract_earlier(tiles, line, 0)
            if not gram.core.factorise(gram.pool, tiles[line, line]):
                return None
            for column in range(line + 1, count):
                tiles[line, column] = gram.weighted(self.roots, down, self.parts[column]).copy()
            tiles[line, count] = Y[:, down].T.copy()
            side_by_side(partial(_finish, tiles, line), count - line, gram.threads)
            for earlier in range(min(line + 1, self.dropped)):
                del tiles[earlier, line]
        found: dict[int, Floats] = {}
        for line in reversed(range(self.dropped, count)):
            rest = tiles[line, count] - sum(tiles[line, later] @ found[later] for later in found)
            found[line] = linalg.solve_triangular(tiles[line, line], rest, check_finite=False)
        return np.vstack(list(found.values())[::-1]).T


def _subtract_earlier(tiles: Tiles, line: int, apart: int) -> None:
    tile = tiles[line, line + apart]
    term = np.empty_like(tile)
    for earlier in range(line):
        tile -= np.matmul(tiles[earlier, line].T, tiles[earlier, line + apart], out=term)


def _finish(tiles: Tiles, line: int, number: int, *_: object) -> None:
    """Turn a tile to the right of the line's diagonal into that of U."""
    _subtract_earlier(tiles, line, number + 1)
    place = line, line + number + 1
    # BLAS reads the transposes in place.
    corner, tile = tiles[line, line].T, tiles[place].T
    tiles[place] = linalg.blas.dtrsm(1, corner, tile, side=1, lower=1, trans_a=1, overwrite_b=1).T
