"""Which labellings of a few points a hyperplane realises.

The widest margin of a labelling is half the distance between the convex hulls of its two classes.
A point of each hull bounds that distance from above, and any direction bounds it from below, so
each verdict is checked and none rests on a solver's word.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from widemargin._support.arrays import Floats


@dataclass(frozen=True)
class Search:
    points: Floats  # of size about 1
    enough: float  # hulls that are further apart realise their labelling
    too_little: float  # hulls that are this close do not

    def verdicts(self) -> Iterator[bool | None]:
        """Yield a verdict on the labellings that make the first point positive.

        True is for one that is realised, None for one that rounding leaves in doubt, and False for
        a labelling of the first few points that fails, along with all its extensions.
        """
        return self._extend([0], [], None)

    def _extend(
        self, positive: list[int], negative: list[int], heights: list[float] | None
    ) -> Iterator[bool | None]:
        """`heights` are along a direction that served before the last point was labelled."""
        verdict: bool | None = True
        if negative and (heights is None or _gap(heights, positive, negative) <= self.enough):
            verdict, heights = self._judge(positive, negative)
        following = len(positive) + len(negative)
        if verdict is False or following == len(self.points):
            yield verdict
            return
        yield from self._extend(positive, [*negative, following], heights)
        yield from self._extend([*positive, following], negative, heights)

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
