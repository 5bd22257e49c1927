"""A reduced set: the few of an expansion's vectors that stand in for all of them best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from widemargin._data import batches
from widemargin._engines.sums import KernelSums
from widemargin._kernels.base import MAYBE_INDEFINITE, BuiltIn
from widemargin._solver.centres import basis
from widemargin._support.arrays import Floats, Integers
from widemargin._support.limits import require_room

_CANDIDATES_A_VECTOR, _FEWEST_CANDIDATES, _MOST_CELLS = 12, 4096, 2**27
# With rows, so many times the vectors are chosen without them, and the rows choose among those.
_SHORTLISTED, _FEWEST_SHORTLISTED = 3, 1000
# A pivot below this share of its diagonal would need coefficients that cancel each other.
_EXHAUSTED = 1e-9
_BLOCK, _GOOD_ENOUGH = 256, 0.5  # candidates at a time, and the share of the best gain to accept
_MOST_OUTPUTS = 16  # more are mixed at random into so many, for choosing
# Between the rows, only the distance in the kernel's space holds the model. This is its weight.
_NORM_WEIGHT = 1e-6


@dataclass(frozen=True)
class Values:
    """What the expansion's outputs are at some rows, intercepts aside, and how much each counts."""

    rows: Any
    sums: Floats  # (outputs, rows)
    weights: Floats


def reduced_set(
    kernel: BuiltIn, own: Values, count: int, given: Values | None, threads: int
) -> tuple[Integers, Floats]:
    """Return places among the expansion's `own` vectors, and the (outputs, places) coefficients.

    They are the nearest model in the kernel's space, or else by least squares on the `given` rows.
    An indefinite kernel has no such space, so its own vectors serve as rows if none are given.
    """
    random, is_indefinite = np.random.default_rng(0), kernel._definiteness() == MAYBE_INDEFINITE
    if is_indefinite and given is None:
        given = replace(own, weights=np.ones(len(own.weights)))
    first = count if given is None else max(_SHORTLISTED * count, _FEWEST_SHORTLISTED)
    first = min(first, len(own.weights))
    most = max(min(_CANDIDATES_A_VECTOR * count, _MOST_CELLS // first), first, _FEWEST_CANDIDATES)
    require_room("the vectors' matrices", (3 * first, most), "lower n_vectors")
    places = (random.standard_exponential(len(own.weights)) / own.weights).argsort()[:most]
    if is_indefinite and given is not None and first:
        return _fitted_to_rows(kernel, own, places[:first], count, given, threads)
    gram = basis.gram_of(kernel, batches.take(own.rows, places), threads)
    chosen, coefficients = _greedy(gram.entries, gram.diagonal, own.sums[:, places], first, threads)
    if given is None or not len(chosen):
        return places[chosen], coefficients
    fitted = _fitted_to_rows(kernel, own, places[chosen], count, given, threads)
    if len(fitted[0]) == min(count, len(chosen)):
        return fitted
    # Least squares has half the digits, so among much alike vectors it runs out of them sooner.
    nearest = reduced_set(kernel, own, count, None, threads)
    return min(fitted, nearest, key=lambda each: _misfit(kernel, own, each, given, threads))


def _misfit(
    kernel: BuiltIn, own: Values, terms: tuple[Integers, Floats], given: Values, threads: int
) -> float:
    """Return the weighted sum of squares of what these terms change on the rows."""
    places, coefficients = terms
    sums = KernelSums(kernel, batches.take(own.rows, places), sparse.csr_array(coefficients.T))
    return float((np.square(sums(given.rows, threads)[0] - given.sums) @ given.weights).sum())


def _fitted_to_rows(
    kernel: BuiltIn, own: Values, places: Integers, count: int, given: Values, threads: int
) -> tuple[Integers, Floats]:
    """Return `count` of these places and their coefficients, by least squares on the rows."""
    vectors, shares = batches.take(own.rows, places), given.weights / given.weights.sum()
    gram = basis.gram_of(kernel, vectors, threads)
    has_norm = kernel._definiteness() != MAYBE_INDEFINITE
    weight = has_norm * _NORM_WEIGHT * np.abs(gram.diagonal).mean()
    normal, pulls = weight * gram.entries(gram.places), weight * own.sums[:, places]
    for part, tile in basis.tiles(kernel, vectors, given.rows, np.arange(len(shares)), threads):
        normal += basis.weighted_gram(tile, shares[part], threads)
        pulls += (given.sums[:, part] * shares[part]) @ tile.T
    chosen, coefficients = _greedy(
        lambda down, across: normal[np.ix_(down, across)], normal.diagonal(), pulls, count, threads
    )
    return places[chosen], coefficients


def _greedy(
    entries: Callable[[Integers, Integers], Floats],
    diagonal: Floats,
    pulls: Floats,
    count: int,
    threads: int,
) -> tuple[Integers, Floats]:
    """Minimise ½ aᵀGa - pullsᵀa for each output, with at most `count` non-zeros in common.

    This is Cholesky's method on G, with the pivots that lower the objective most. They are found
    within a block of good candidates, and then brought to all the others at once.
    """
    random, size = np.random.default_rng(0), len(diagonal)
    residuals = pulls.copy()
    if len(pulls) > _MOST_OUTPUTS:
        residuals = random.normal(size=(_MOST_OUTPUTS, len(pulls))) @ pulls
    L, chosen = np.empty((min(count, size), size)), np.empty(0, np.intp)
    left, floors = diagonal.copy(), _EXHAUSTED * np.abs(diagonal)
    while (rank := len(chosen)) < len(L) and (gains := _gains(residuals, left, floors)).any():
        # The very best are much alike, so the block is drawn from all that are good.
        keys = np.square(gains / gains.max()) / random.standard_exponential(size)
        block = np.union1d(keys.argsort()[-_BLOCK:], [gains.argmax()])
        known = L[:rank].take(block, axis=1)
        square = entries(block, block) - basis.product(known.T.copy(), known, threads)
        found, corner = _pivots(square, residuals[:, block], left[block], floors[block])
        found = found[: len(L) - rank]
        corner, pivots = corner[: len(found), : len(found)], block[found]
        earlier = np.ascontiguousarray(known[:, found].T)
        lines = entries(pivots, np.arange(size)) - basis.product(earlier, L[:rank], threads)
        inverse = np.ascontiguousarray(linalg.lapack.dtrtri(corner)[0].T)
        L[rank : rank + len(found)] = new = basis.product(
            inverse, np.ascontiguousarray(lines), threads
        )
        residuals -= residuals[:, pivots] @ inverse.T @ new
        left -= batches.squares(new.T)
        left[pivots], chosen = 0, np.append(chosen, pivots)
    if not len(chosen):
        return chosen, pulls[:, :0]
    return chosen, linalg.cho_solve((L[: len(chosen), chosen], False), pulls[:, chosen].T).T


def _gains(residuals: Floats, left: Floats, floors: Floats) -> Floats:
    return batches.squares(residuals.T) / np.where(left > floors, left, np.inf)


def _pivots(
    square: Floats, residuals: Floats, left: Floats, floors: Floats
) -> tuple[Integers, Floats]:
    """Return a block's pivots for as long as they are good, and their upper triangular factor."""
    L, found, gains = np.empty_like(square), list[int](), _gains(residuals, left, floors)
    good_enough = _GOOD_ENOUGH * gains.max()
    while gains.max() > good_enough:
        pivot, rank = int(gains.argmax()), len(found)
        root = np.sqrt(left[pivot])
        L[rank] = (square[pivot] - L[:rank, pivot] @ L[:rank]) / root
        L[rank, pivot], left[pivot] = root, 0
        residuals -= np.outer(residuals[:, pivot] / root, L[rank])
        left -= np.square(L[rank])
        found.append(pivot)
        gains = _gains(residuals, left, floors)
    return np.array(found), np.triu(L[: len(found), found])
