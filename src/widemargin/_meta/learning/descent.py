"""One run of L-BFGS-B on the penalised criterion."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize

from widemargin._meta.learning.chart import Chart
from widemargin._meta.learning.criterion import Trial
from widemargin._support.arrays import Flags, Floats

# A descent ends when so many trials in a row have together gained next to nothing.
_PATIENCE = 4
# How far a coordinate may go in one step, and in all.
_LONGEST_STEP, _REACH = 2.0, 9.0


@dataclass(frozen=True)
class Position:
    chart: Chart
    point: Floats
    trial: Trial
    total: float  # the loss summed over the rows, and the penalty


class _Levelled(Exception):
    """Leaves the optimiser, whose own tests expect a function without kinks."""


def descend(
    start: Position,
    moves: Flags,
    visit: Callable[[Floats, Position], Position],
    slope_at: Callable[[Position], Floats],
    least_gain: float,
) -> Position:
    """Return the best position found by changing the coordinates that `moves` marks.

    ``visit(point, near)`` solves the folds at a point, starting from those of another.
    """
    moving = np.flatnonzero(moves & start.chart.moves)
    best, best_slope, totals, unit = start, np.empty(0), list[float](), 0.0

    def objective(coordinates: Floats) -> tuple[float, Floats]:
        nonlocal best, best_slope, unit
        step = coordinates - best.point[moving]
        if totals and np.abs(step).max() > _LONGEST_STEP:
            rise, slope = _parabola(best_slope, step)
            return (best.total + rise) / unit, slope / unit
        point = start.point.copy()
        point[moving] = coordinates
        position = visit(point, best) if totals else start
        best = min(best, position, key=lambda each: each.total)
        totals.append(best.total)
        is_level = len(totals) > _PATIENCE and totals[-1 - _PATIENCE] - best.total < least_gain
        if is_level or not np.isfinite(position.total):
            raise _Levelled
        slope = slope_at(position)[moving]
        if not np.isfinite(slope).all():
            raise _Levelled
        best_slope = slope if position is best else best_slope
        # The optimiser's first step is as long as its first gradient.
        unit = unit or max(float(np.abs(slope).max()), 1.0)
        return position.total / unit, slope / unit

    if moving.size:
        first = start.point[moving]
        bounds = Bounds(np.minimum(first, -_REACH), np.maximum(first, _REACH))
        with suppress(_Levelled):
            minimize(
                objective,
                first,
                method="L-BFGS-B",
                jac=True,
                bounds=bounds,
                options={"ftol": 0, "gtol": 1e-6, "maxcor": 20},
            )
    return best


def _parabola(slope: Floats, step: Floats) -> tuple[float, Floats]:
    """Return a made-up rise and gradient, whose minimum along `step` is within reach.

    Far settings can be very slow to solve, so the line search is sent back without trying them.
    """
    bend = abs(slope @ step) * np.abs(step).max() / _LONGEST_STEP
    return float(slope @ step + bend), slope + 2 * bend * step / (step @ step)
