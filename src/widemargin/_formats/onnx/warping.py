"""The automatic estimators' features of numeric columns, in standard operators."""

import numpy as np

from widemargin._formats.onnx.graph import DOUBLE, Value
from widemargin._support.arrays import Integers
from widemargin._tables.encode.warping import BOUND, FARTHEST, KNOTS, Warping


def warped(X: Value, is_gap: Value, warping: Warping) -> Value:
    """Do what `Warping.apply` does, to cells whose gaps have been filled."""
    graph, graded, parts = X.graph, warping.graded, []
    graph.holds(KNOTS * warping.width)
    if len(graded):
        z = (X.take(graded, axis=1) - warping.centre[graded]) / warping.spread[graded]
        z = z.at_least(-FARTHEST).at_most(FARTHEST)
        values = z / (z * z / BOUND**2 + 1).op("Sqrt") / warping.deviation[graded]
        both = graph.joined([values, (values + _ranks(X, graded, warping)) / 2], 1)
        parts.append(both.take(np.arange(2 * len(graded)).reshape(2, -1).T.ravel(), axis=1))
    if len(warping.binary):
        parts.append(_ranks(X, warping.binary, warping))
    if warping.has_gaps.any():
        parts.append(is_gap.cast(DOUBLE).take(np.flatnonzero(warping.has_gaps), axis=1))
    return graph.joined(parts, 1)


def _ranks(X: Value, columns: Integers, warping: Warping) -> Value:
    """A piecewise linear function is a sum of ramps."""
    knots, ranks = warping.knots[columns], warping.ranks[columns]
    widths = np.where(np.diff(knots) > 0, np.diff(knots), 1)
    ramps = (X.take(columns, axis=1).widened(2) - knots[:, :-1]) / widths
    return (ramps.at_least(0).at_most(1) * np.diff(ranks)).sum(2) + ranks[:, 0]
