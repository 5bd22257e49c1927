"""Coordinate ascent on the dual: the cheapest way for wide rows, if they are well scaled."""

import math
from collections.abc import Iterator

import numpy as np

from widemargin._solver.linear.design import Design, dot
from widemargin._solver.linear.objective import judged
from widemargin._solver.linear.problem import Loss, Solution

_MOST_PASSES_A_ROUND = 15


def sweeps(
    design: Design, loss: Loss, scaling: float, start: Solution, aim: float, most_passes: int
) -> Iterator[tuple[Solution, int]]:
    """Yield each round's solution, and its work in passes over all rows.

    `start` has no weights. Rounds are sized to reach a relative gap of `aim` in few of them.
    """
    free = math.isinf(scaling)
    squares = design.squares()
    # A free intercept makes the shifts irrelevant. It moves as if it had a typical row's scale.
    shifts = np.zeros_like(design.shifts) if free else design.shifts
    square = 0.1 * float(squares.mean() - 1) + 1e-10 if free else scaling * scaling
    leans = design.times(np.append(shifts, 0)) if shifts.any() else np.zeros(design.size)
    lift = dot(shifts, shifts) + square - 1
    duals, pulled = np.zeros(design.size), np.zeros(design.width)
    offset = start.intercept
    target = 0.03 * start.primal / loss.costs.sum()
    target = math.sqrt(0.03 * target) if loss.squared else target
    while most_passes > 0:
        offset, violation, visits = design.core.sweep(
            design.pool,
            design.native,
            loss.lower,
            loss.upper,
            loss.costs,
            loss.squared,
            squares,
            leans,
            lift,
            duals,
            pulled,
            offset,
            free,
            target,
            float(min(most_passes, _MOST_PASSES_A_ROUND) * design.size),
            most_passes,
        )
        passes = min(math.ceil(visits / design.size), most_passes)
        most_passes -= passes
        weights = pulled[:-1] + pulled[-1] * shifts
        intercept = offset - dot(weights, design.shifts) if free else square * pulled[-1]
        solution = judged(design, loss, scaling, weights, float(intercept), duals)
        yield solution, passes
        # The gap falls with the violation, or under a squared loss with its square.
        share = aim * solution.primal / solution.gap
        target = violation * min(0.5 * (math.sqrt(share) if loss.squared else share), 0.5)
