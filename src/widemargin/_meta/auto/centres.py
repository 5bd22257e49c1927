"""A member for rows that are too many for its whole kernel."""

from typing import NamedTuple

import numpy as np
from scipy import special

from widemargin._kernels.base import BuiltIn
from widemargin._solver.centres.basis import Centres
from widemargin._solver.centres.smooth import SmoothProblem
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers, Rows

# The whole kernel is the better model, so it stays until its solves would take very long.
MOST_WHOLE_ROWS, CENTRES = 100_000, 4000


class Solved(NamedTuple):
    rows: Integers
    lines: Floats  # (outputs, rows)
    intercepts: Floats
    residual: float


def over_centres(
    kernel: BuiltIn, X: Rows, rows: Integers, Y: Floats, costs: Floats, logistic: bool, threads: int
) -> Solved:
    """Y is (outputs, rows). The intercepts are those of the best constant model."""
    training = TrainingSet(rows, np.array([len(rows)]), costs, Y[0])
    centres = Centres.choose(kernel, X, training, CENTRES, np.random.default_rng(0), threads)
    means = np.average(Y, axis=1, weights=costs)
    intercepts = special.logit(means) if logistic else means
    lines, left = SmoothProblem(centres, X, rows, Y, costs, logistic, threads).solve(intercepts)
    return Solved(centres.rows, lines, intercepts, left**0.5)
