"""The capacity of hyperplanes, counted on a few points.

The widest margin of a labelling is half the distance between the convex hulls of its two classes.
A point of each hull bounds that distance from above, and any direction bounds it from below, so
each verdict is checked and none rests on a solver's word.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls

from widemargin._data import batches
from widemargin._estimators.classification import SVC
from widemargin._estimators.kernel_input import resolve_kernel
from widemargin._kernels import precomputed
from widemargin._kernels.base import DEFINITE, BuiltIn, is_number, understood
from widemargin._support.arrays import Floats, Integers
from widemargin._theory import images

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
    """Count the ways to split some points into two classes that a hyperplane can separate.

    The hyperplanes have an intercept. The two labellings with a single class always count.

    Parameters
    ----------
    points : array-like of shape (n_points, n_features)
        At most 16 points, in any form that the kernel takes.
    margin : float, default=0
        The least distance, in the kernel's feature space, from the hyperplane to any point.
        Reaching it to nine digits is enough. Zero asks only that no point lie on the hyperplane.
    kernel : str, kernel object or callable, default="linear"
        The kernel, as in `~widemargin.SVC`. A name has that estimator's default settings.

    Returns
    -------
    int
        The number of separable labellings, from 2 to ``2 ** n_points``.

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
    A line separates 14 of the 16 labellings of a square's corners, and fewer with a wide margin:

    >>> from widemargin.theory import count_dichotomies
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
    """Say whether hyperplanes can separate some points in every way that they could be labelled.

    The points are then said to be shattered. The hyperplanes have an intercept.

    Parameters
    ----------
    points : array-like of shape (n_points, n_features)
        At most 16 points, in any form that the kernel takes.
    kernel : str, kernel object or callable, default="linear"
        The kernel, as in `~widemargin.SVC`. A name has that estimator's default settings.
    margin : float, default=0
        The least distance from the hyperplane to any point, as in `count_dichotomies`.

    Returns
    -------
    bool
        Whether every labelling is separable.

    Raises
    ------
    ValueError
        If there are too many points, the kernel is indefinite on them, or float64 cannot decide.

    Examples
    --------
    Lines shatter the corners of a triangle, but not three points in a row:

    >>> from widemargin.theory import shatters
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
    """Return whether the images are known to be affinely dependent, and `_Search.verdicts`.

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
    search = _Search(found.coordinates / size, enough / size, too_little / size)
    return is_dependent, search.verdicts([0], [], None)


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
    return resolved, resolved._check(points)


@dataclass(frozen=True)
class _Search:
    points: Floats  # of size about 1
    enough: float  # hulls that are further apart realise their labelling
    too_little: float  # hulls that are this close do not

    def verdicts(
        self, positive: list[int], negative: list[int], heights: list[float] | None
    ) -> Iterator[bool | None]:
        """Yield a verdict on the labellings that extend this one of the first few points.

        True is for one that is realised, None for one that rounding leaves open, and False for
        a labelling of the first few points that fails, along with all its extensions.
        `heights` are along a direction that served before the last point was labelled.
        """
        verdict: bool | None = True
        if negative and (heights is None or _gap(heights, positive, negative) <= self.enough):
            verdict, heights = self._judge(positive, negative)
        following = len(positive) + len(negative)
        if verdict is False or following == len(self.points):
            yield verdict
            return
        yield from self.verdicts(positive, [*negative, following], heights)
        yield from self.verdicts([*positive, following], negative, heights)

    def _judge(
        self, positive: list[int], negative: list[int]
    ) -> tuple[bool | None, list[float] | None]:
        # The hulls' distance is that from the origin to the hull of all differences.
        differences = self.points[positive][:, None] - self.points[negative]
        differences = differences.reshape(len(positive) * len(negative), -1)
        system = np.ones((differences.shape[1] + 1, len(differences)))
        system[:-1] = differences.T
        target = np.zeros(len(system))
        target[-1] = 1
        try:
            weights = nnls(system, target, maxiter=30 * len(differences))[0]
        except (RuntimeError, np.linalg.LinAlgError):
            return None, None
        nearest = weights @ differences / weights.sum()
        if np.sqrt(nearest @ nearest) <= self.too_little:
            return False, None
        heights = self._heights(nearest)
        if _gap(heights, positive, negative) <= self.enough:
            # A short vector's direction is mostly rounding, but the face that it ends on is not.
            face = differences[weights > 0]
            heights = self._heights(np.linalg.lstsq(face, np.ones(len(face)), rcond=None)[0])
        return (True, heights) if _gap(heights, positive, negative) > self.enough else (None, None)

    def _heights(self, direction: Floats) -> list[float]:
        return (self.points @ direction / (np.sqrt(direction @ direction) or 1)).tolist()


def _gap(heights: list[float], positive: list[int], negative: list[int]) -> float:
    return min([heights[i] for i in positive]) - max([heights[i] for i in negative])
