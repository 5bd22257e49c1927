"""Newton's method on the weights, which cares little about C or the columns' scales.

It needs a loss with a continuous slope. So each row has Huber's loss of the distance of f(x) from
its interval, whose slopes are the duals. Its stiffness is its second derivative, and a squared loss
is one with no cap on the slope. Other losses, and those too stiff to start with, are reached
through softer ones, each moved by the last one's duals: the augmented Lagrangian method.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from widemargin._solver.linear.curvature import MOST_FACTORED, Curvature
from widemargin._solver.linear.design import Design, dot
from widemargin._solver.linear.objective import judged
from widemargin._solver.linear.problem import LinearSolution, Loss
from widemargin._support.arrays import Floats

_MOST_STEPS_A_ROUND = 40
# A row's stiffness times its squared norm, at the start. Far stiffer rows come in one at a time.
_FIRST_TENSION = 1e3
# Data too large to factor leans on conjugate gradients, which stiff rows slow down as well.
_FIRST_TENSION_UNFACTORED = 10
_MOST_STIFFENING = 1e8


class Step(NamedTuple):
    slopes: Floats  # before the step
    promise: float  # the decrease that the quadratic model predicted
    duals: Floats  # the slopes that it predicted, which balance the weights exactly
    length: float  # 1 if the model was right, and 0 if no move was possible


class Newton:
    def __init__(self, design: Design, loss: Loss, scaling: float, start: LinearSolution) -> None:
        self._design, self._loss, self._scaling = design, loss, scaling
        self._curvature = Curvature(design)
        centred = start.intercept + dot(start.weights, design.shifts)
        self._parameters = np.append(start.weights, centred)
        self._values = design.times(self._parameters)
        # A large shift would swamp an intercept that was worked out from the parameters.
        self._intercept = start.intercept
        self._to_intercept = np.append(-design.shifts, 1)
        self._total_dual = 0.0  # as the intercept's penalty or constraint wants it
        self._last = start
        self._ends = np.minimum(np.abs(loss.lower), np.abs(loss.upper))

    def rounds(self, aim: float) -> Iterator[LinearSolution | None]:
        """Yield after each step: a solution if it is worth judging for a gap of `aim` or less."""
        loss, duals = self._loss, self._last.duals
        tension = dot(loss.costs, self._design.squares() - 1) / self._design.size
        natural = 2 if loss.squared else 1 / self._typical_distance()
        is_large = min(self._design.size, self._design.width) > MOST_FACTORED
        first = _FIRST_TENSION_UNFACTORED if is_large else _FIRST_TENSION
        stiffness = natural if natural * tension <= first else first / tension
        if loss.squared and stiffness == natural:
            stiffness = math.inf
        last_travel = math.inf
        while True:
            smooth = self._smoothed(duals, stiffness)
            for count in range(1, _MOST_STEPS_A_ROUND + 1):
                step = self._step(smooth)
                change = step.slopes - duals
                travel = dot(change, change / loss.costs) / (2 * stiffness)
                enough = max(0.1 * travel, aim * self._objective(step.slopes))
                if step.length == 0 or (step.promise <= enough and 0.5 < step.length < 2):
                    break
                if count < _MOST_STEPS_A_ROUND:
                    yield None
            duals, _ = self._derivatives(smooth)
            yield self.solution(step.duals)
            # A stiffer loss needs fewer rounds, but more steps in each, and it magnifies rounding.
            if travel > 1e-3 * last_travel and stiffness < _MOST_STIFFENING * natural:
                stiffness *= 8 if count <= 2 else 4 if count <= 6 else 2 if count <= 15 else 1
            last_travel = travel

    def _objective(self, slopes: Floats) -> float:
        """Estimate it where that is free, which lets a squared loss stop early."""
        weights, loss = self._parameters[:-1], self._loss
        return (
            dot(weights, weights) / 2 + dot(slopes, slopes / loss.costs) / 4 if loss.squared else 0
        )

    def _smoothed(self, duals: Floats, stiffness: float) -> Any:
        loss = self._loss
        rest = duals / (stiffness * loss.costs)
        lower, upper = loss.lower + rest, loss.upper + rest
        if loss.squared:
            in_series = 1 / (1 / stiffness + 1 / 2)
            return self._design.core.SmoothLoss(lower, upper, loss.costs, in_series, math.inf)
        # Rows must end inside their margins despite rounding, which a huge C would magnify.
        reach = dot(np.abs(self._parameters[:-1]), np.abs(self._design.shifts))
        nudge = np.minimum(1e-13 * self._ends + 1e-15 * reach, (loss.upper - loss.lower) / 2)
        return self._design.core.SmoothLoss(lower + nudge, upper - nudge, loss.costs, stiffness, 1)

    def _typical_distance(self) -> float:
        loss, values = self._loss, self._values
        distances = np.maximum(loss.lower - values, values - loss.upper)
        outside = distances > 0
        return float(np.average(distances, weights=loss.costs * outside)) if outside.any() else 1.0

    def solution(self, duals: Floats | None = None) -> LinearSolution:
        free = math.isinf(self._scaling)
        intercept = dot(self._to_intercept, self._parameters) if free else self._intercept
        weights = self._parameters[:-1].copy()
        duals = self._last.duals if duals is None else duals
        self._last = judged(self._design, self._loss, self._scaling, weights, intercept, duals)
        return self._last

    def _derivatives(self, smooth: Any) -> tuple[Floats, Floats]:
        slopes, curvatures = np.empty_like(self._values), np.empty_like(self._values)
        smooth.derivatives(self._values, slopes, curvatures)
        return slopes, curvatures

    def _step(self, smooth: Any) -> Step:
        design, weights = self._design, self._parameters[:-1]
        slopes, curvatures = self._derivatives(smooth)
        downhill = design.transposed_times(slopes)
        downhill[:-1] -= weights
        direction, intercept_change = self._direction(downhill, curvatures)
        changes = design.times(direction)

        slope, curvature = dot(weights, direction[:-1]), dot(direction[:-1], direction[:-1])
        descent = dot(downhill, direction)
        if 0 < self._scaling < math.inf:
            relative = intercept_change / self._scaling
            slope += self._intercept / self._scaling * relative
            descent -= self._intercept / self._scaling * relative
            curvature += relative * relative
        length = 0.0
        if descent > 0:
            length = smooth.line_search(self._values, changes, slope, curvature, descent)
        before = self._parameters
        self._parameters = before + length * direction
        self._intercept += length * intercept_change
        self._values += length * changes
        moved = (np.abs(length * direction) > 1e-14 * np.abs(before)).any()
        return Step(slopes, descent / 2, slopes - curvatures * changes, length if moved else 0)

    def _direction(self, downhill: Floats, curvatures: Floats) -> tuple[Floats, float]:
        """Return Newton's step in the parameters, and what it does to the intercept."""
        if not curvatures.any():
            # Nothing curves the intercept. A trace of one row does, and the line search mends it.
            curvatures = curvatures.copy()
            curvatures[0] = 1e-6 * self._loss.costs[0]
        inverse = self._curvature.inverse(curvatures)
        if math.isinf(self._scaling):
            return inverse(downhill), 0.0
        # The intercept's penalty is kept out of H, which a large shift would let it swamp.
        along, square = self._to_intercept, self._scaling * self._scaling
        direction, response = inverse(downhill - self._total_dual * along), inverse(along)
        excess = self._intercept + dot(along, direction) - square * self._total_dual
        more = excess / (square + dot(along, response))
        self._total_dual += more
        direction -= more * response
        # The intercept must follow the parameters exactly: a long step would magnify any rounding.
        if square == 0:
            direction[-1] -= dot(along, direction)
        return direction, dot(along, direction) if square > 0 else 0.0
