"""The capacity of hyperplanes, counted on a few points."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._estimators.classification import SVC
from widemargin._estimators.kernel_input import resolve_kernel
from widemargin._kernels import precomputed
from widemargin._kernels.base import DEFINITE, BuiltIn, is_number, understood
from widemargin._support.arrays import Integers
from widemargin._theory import images
from widemargin._theory.labellings import Search

# Each further point can double the time.
MOST_POINTS = 16
# A margin that is short by this share counts as attained, since few can be written exactly.
_ATTAINED = 1e-9
# Hulls that meet to within rounding do meet, unless rounding is this large a share of the figure.
_COARSE, _COARSE_SINGLE = 1e-5, 1e-3
_UNDECIDED = (
    "rounding is too large beside the distances between the points' images. Centre and scale the "
    "points, or move them or the margin away from the borderline case"
)


def count_dichotomies(points: Any, margin: float = 0, kernel: Any = "linear") -> int:
    """Count the labellings of the points that some hyperplane, with an intercept, realises.

    The two labellings with a single class always count.

    Parameters
    ----------
    points : batch of at most 16 rows
        As the kernel takes them: for most, of shape (n_points, n_features).
    margin : float, default=0
        The least distance 1/‖w‖, in the feature space, from the hyperplane to any point. Attaining
        it to nine digits is enough. Zero asks only that no point lie on the hyperplane.
    kernel : str, kernel or callable, default="linear"
        As in `SVC`, whose default settings the names have.

    Returns
    -------
    int
        From 2 to ``2 ** n_points``.

    Raises
    ------
    ValueError
        If there are too many points, the kernel is indefinite on them, or float64 cannot decide.

    Notes
    -----
    Points that are collinear, or otherwise degenerate, to within their own rounding count as
    exactly so.

    Examples
    --------
    >>> square = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> count_dichotomies(square), count_dichotomies(square, margin=0.5)
    (14, 6)
    """
    _, verdicts = _verdicts(points, margin, kernel)
    tally = Counter(verdicts)
    # Each labelling stands for its mirror image too.
    least, most = 2 * tally[True], 2 * (tally[True] + tally[None])
    if least < most:
        raise ValueError(f"float64 cannot decide the count, from {least} to {most}: {_UNDECIDED}")
    return least


def shatters(points: Any, kernel: Any = "linear", *, margin: float = 0) -> bool:
    """Say whether hyperplanes, with an intercept, realise every labelling of the points.

    Parameters
    ----------
    points : batch of at most 16 rows
    kernel : str, kernel or callable, default="linear"
    margin : float, default=0
        All as in `count_dichotomies`.

    Returns
    -------
    bool

    Raises
    ------
    ValueError
        If there are too many points, the kernel is indefinite on them, or float64 cannot decide.

    Examples
    --------
    >>> shatters([[0, 0], [0, 1], [1, 0]]), shatters([[0, 0], [1, 1], [2, 2]])
    (True, False)
    """
    is_dependent, verdicts = _verdicts(points, margin, kernel)
    if is_dependent:
        return False
    in_doubt = False
    for verdict in verdicts:
        if verdict is False:
            return False
        in_doubt |= verdict is None
    if in_doubt:
        raise ValueError(f"float64 cannot decide whether the points are shattered: {_UNDECIDED}")
    return True


def _verdicts(points: Any, margin: float, kernel: Any) -> tuple[bool, Iterator[bool | None]]:
    """Return whether the images are known to be affinely dependent, and `Search.verdicts`.

    By Radon's theorem, dependent points are never shattered.
    """
    if not (is_number(margin) and margin >= 0):
        raise ValueError(f"margin must be a finite number, zero or more, not {margin!r}")
    kernel, X = _checked(points, kernel)
    given = batches.count(X)
    # Copies must share a label, so they add no labellings.
    distinct = _distinct_rows(X)
    X = batches.take(X, distinct)
    if isinstance(kernel, precomputed.Precomputed):
        X = X[:, distinct]
    count = batches.count(X)
    is_dependent = count < given
    everything = repeat(True, 2 ** (count - 1))
    # A strictly definite kernel separates distinct points, however close float64 finds them.
    if count == 1 or (margin == 0 and kernel._definiteness() == DEFINITE):
        return is_dependent, everything

    if margin > 0:
        found = images.to_scale(kernel, X, 2 * margin)
        enough = 2 * margin * (1 - _ATTAINED) + found.noise
        too_little = 2 * margin * (1 - _ATTAINED / 2) - found.noise
    else:
        is_single = getattr(points, "dtype", None) == np.float32
        found = images.evened(kernel, X, images.SINGLE if is_single else images.DOUBLE)
        if found.coordinates.shape[1] == count - 1:  # the corners of a simplex
            return is_dependent, everything
        is_sharp = found.noise <= (_COARSE_SINGLE if is_single else _COARSE)
        is_dependent |= is_sharp
        enough, too_little = found.noise, found.noise if is_sharp else -math.inf
    size = float(np.abs(found.coordinates).max(initial=0)) or 1.0
    search = Search(found.coordinates / size, enough / size, too_little / size)
    return is_dependent, search.verdicts()


def _distinct_rows(X: Any) -> Integers:
    rows = images.used_columns(X) if sparse.issparse(X) else getattr(X, "values", X)
    keys = [_key(row) for row in rows]
    return np.unique([keys.index(key) for key in keys])


def _key(row: Any) -> object:
    if isinstance(row, np.ndarray) and row.dtype.kind in "biuf":
        return row.tolist()
    # Other objects need not define equality.
    return row if isinstance(row, str | Real) else object()


def _checked(points: Any, kernel: Any) -> tuple[BuiltIn, Any]:
    count = batches.count(batches.objects(points))
    if not 0 < count <= MOST_POINTS:
        raise ValueError(
            f"there must be from 1 to {MOST_POINTS} points, not {count:,}: the limit is there "
            "because each point doubles the labellings to try"
        )
    settings = SVC(kernel=kernel)
    settings._validate_params()
    if isinstance(kernel, str) and kernel != "spectrum":
        points = batches.numbers(points, "points")
    elif not isinstance(kernel, str):
        points = understood(kernel)._check(points)
    resolved = resolve_kernel(settings, points, np.ones(count))
    X = resolved._check(points)
    if isinstance(resolved, precomputed.Precomputed):
        precomputed.require_gram_matrix(X)
    return resolved, X
