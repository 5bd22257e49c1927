"""Solving problems again without some of their rows, to see what those rows would be given.

A row that is held out stays in its problem, pinned at zero. The solver keeps its gain like any
other, and the gain gives its decision value, so no prediction is needed.
"""

from dataclasses import dataclass, replace

import numpy as np

from widemargin._engines.optimality import Balance
from widemargin._engines.problem import Point, Problems
from widemargin._solver.formulations import Formulation
from widemargin._solver.warm import group_sums, started_near
from widemargin._support.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Outputs:
    """A batch's decision values on its own rows, before they are divided by the margin."""

    values: Floats  # one for each row of each problem
    margin: Floats  # one for each problem; see Formulation.margin

    @classmethod
    def at(
        cls,
        formulation: Formulation,
        problems: Problems,
        point: Point,
        offsets: Floats | None = None,
    ) -> "Outputs":
        if offsets is None:
            offsets = Balance.at(problems, point).offsets
        values = problems.spread(offsets.mean(axis=0)) - (point.neg_gradient + problems.linear)
        return cls(values[:: formulation.variables_per_row], formulation.margin(offsets))


def resumed(problems: Problems, point: Point) -> Problems:
    """Return the problems, starting where a solve has left them."""
    return replace(problems, start=point.beta, known=point)


def gather(problems: Problems, variables: Integers, sizes: Integers) -> Problems:
    """Return new problems of these sizes, made of these variables.

    Each must come from one problem, and hold all whose start or known β is not zero.
    """
    known = problems.known
    if known is not None:
        error = None if known.error is None else known.error[variables]
        known = Point(known.beta[variables], known.neg_gradient[variables], error)
    return Problems(
        starts=np.concatenate([[0], sizes.cumsum()]),
        rows=problems.rows[variables],
        linear=problems.linear[variables],
        low=problems.low[variables],
        high=problems.high[variables],
        group=problems.group[variables],
        start=problems.start[variables],
        known=known,
    )


def hold_out(problems: Problems, held: Flags, weights: Floats) -> Problems:
    """Return a copy of the batch for each line of `held`, in which its variables are pinned.

    `held` is (folds, variables), and `weights` has each variable's sample weight. Every copy starts
    near the batch's own start. The sums of the nu forms fall with the weight that is left, and
    further if a group could not hold them.
    """
    count, pinned = len(held), held.ravel()
    everything = np.tile(np.arange(len(problems.rows)), count)
    copies = gather(problems, everything, np.tile(problems.sizes, count))
    folds = replace(
        copies, low=np.where(pinned, 0, copies.low), high=np.where(pinned, 0, copies.high)
    )
    sums = np.tile(group_sums(problems), count)
    # Where both signs share a group its sum is zero, and all that a start adds is rounding.
    if problems.groups == 1 and (problems.low < 0).any():
        return started_near(folds, copies.start, np.zeros_like(sums), copies.known)

    share = folds.total((weights * ~held).ravel()) / np.tile(problems.total(weights), count)
    for group, wanted in enumerate(sums):
        room = folds.total((folds.high - folds.low) * (folds.group == group))
        share = np.minimum(share, room / np.abs(wanted))
    return started_near(folds, copies.start, share * sums, copies.known)
