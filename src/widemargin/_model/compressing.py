"""Turning a kernel expansion into one with fewer terms, and measuring what that changes."""

from dataclasses import replace
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._kernels.base import MAYBE_INDEFINITE
from widemargin._kernels.features import Explicit
from widemargin._model.centres import CentreExpansion
from widemargin._model.compression import Compression
from widemargin._model.expansion import KernelExpansion
from widemargin._model.relatives import FullExpansion
from widemargin._solver.centres.reduction import Values, reduced_set
from widemargin._support.arrays import Floats, Integers
from widemargin._support.blas import one_blas_thread
from widemargin._support.limits import require_room

_ROWS_A_VECTOR, _FEWEST_ROWS, _MOST_CELLS = 100, 20_000, 2**25
_FAR_WEIGHT = 0.01  # of a row far from the boundary, whose value still ranks it


def rows_to_fit(X: Any, expansion: KernelExpansion, count: int) -> Any:
    """Return X, or a sample of it that determines so many coefficients as well."""
    most = min(_ROWS_A_VECTOR * count, _MOST_CELLS // len(expansion.intercepts))
    drawn = np.random.default_rng(0).permutation(batches.count(X))[: max(most, _FEWEST_ROWS)]
    return batches.take(X, np.sort(drawn))


@one_blas_thread()
def compressed(
    expansion: KernelExpansion,
    count: int,
    X: Any,
    *,
    is_by_pairs: bool,
    has_boundary: bool,
    threads: int,
) -> FullExpansion:
    """Return an expansion with the same intercepts and at most `count` of the vectors.

    With rows X, it is fitted to the values there. If it `has_boundary` at zero, those near it count
    most.
    """
    kernel, vectors, outputs = expansion.kernel, expansion.vectors, len(expansion.intercepts)
    shape = (outputs, len(expansion.support))
    require_room("the model's values at its vectors", shape, "use fewer classes", copies=3)
    sizes = np.sqrt(batches.squares(expansion.weights)) + 1e-300
    own, given = Values(vectors, _sums(expansion, vectors, threads), sizes), None
    if X is not None:
        given = Values(X, _sums(expansion, X, threads), np.ones(batches.count(X)))
        if has_boundary and outputs == 1:
            given = replace(given, weights=_nearness(given.sums[0] + expansion.intercepts))
    places: Integers
    if count >= len(sizes) and not isinstance(kernel, Explicit):
        places, coefficients = np.arange(len(sizes)), expansion.weights.T.toarray()
    else:
        places, coefficients = reduced_set(kernel, own, count, given, threads)

    order = places.argsort()
    places, coefficients = places[order], np.ascontiguousarray(coefficients[:, order])
    labels = expansion.class_sizes.cumsum().searchsorted(places, "right")
    class_sizes = np.bincount(labels, minlength=len(expansion.class_sizes)).astype(np.int32)
    kept = expansion.support[places], batches.take(vectors, places), class_sizes, coefficients
    kind = CentreExpansion if is_by_pairs else FullExpansion
    small = kind(kernel, *kept, expansion.intercepts.copy(), sums_to_zero=False)
    bound = _bound(expansion, own.sums, small, own.sums[:, places], threads)
    report = Compression(len(sizes), len(places), bound)
    if given is not None:
        changes = np.abs(_sums(small, X, threads) - given.sums)
        largest, typical = float(changes.max()), float(np.sqrt(np.square(changes).mean()))
        report = replace(report, rows=batches.count(X), largest_change=largest, rms_change=typical)
    return replace(small, compression=report)


def _nearness(values: Floats) -> Floats:
    """Return weights that favour the rows near a boundary, where only a value's sign matters."""
    sizes = np.abs(values)
    return _FAR_WEIGHT + (1 + np.square(np.minimum(sizes / (np.median(sizes) or 1), 1e6))) ** -4


def _sums(expansion: KernelExpansion, X: Any, threads: int) -> Floats:
    if not batches.count(X):
        return np.empty((len(expansion.intercepts), 0))
    return np.hstack(list(expansion.values_by_part(X, threads))) - expansion.intercepts[:, None]


def _bound(
    large: KernelExpansion, at_own: Floats, small: FullExpansion, at_kept: Floats, threads: int
) -> float:
    """Return the greatest distance between an output and its stand-in, in the kernel's space."""
    if large.kernel._definiteness() == MAYBE_INDEFINITE:
        return np.inf  # it has no such space
    if isinstance(large.kernel, Explicit) and len(small.support):
        return float(np.sqrt(batches.squares(large.normals - small.normals).max()))
    whole = large.weights.T.multiply(at_own)
    parts = small.coefficients * (_sums(small, small.vectors, threads) - 2 * at_kept)
    rounding = 1e-13 * (abs(whole).sum(axis=1) + np.abs(parts).sum(axis=1))
    return float(np.sqrt(max((whole.sum(axis=1) + parts.sum(axis=1) + rounding).max(), 0)))
