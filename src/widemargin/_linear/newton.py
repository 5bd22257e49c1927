"""Newton's method on the weights, which cares little about C or the columns' scales.

It needs a loss with a continuous slope. Each row is taken as a spring that pulls f(x) toward its
interval, harder with distance, up to a limit. A squared loss is such springs with no limit. Any
other is a sequence of them, each moved by the last one's pulls: the augmented Lagrangian method.
The pulls are the duals.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from widemargin._arrays import Floats
from widemargin._linear.curvature import Curvature
from widemargin._linear.design import Design, dot
from widemargin._linear.objective import judged
from widemargin._linear.problem import Loss, Solution

_MOST_STEPS_A_ROUND = 40
_MOST_STIFFENING = 1e9


class Step(NamedTuple):
    promise: float  # the decrease that the quadratic model predicted
    duals: Floats  # the pulls that it predicted, which balance the weights exactly
    moved: bool


class Newton:
    def __init__(self, design: Design, loss: Loss, scaling: float, start: Solution) -> None:
        self._design, self._loss, self._scaling = design, loss, scaling
        self._curvature = Curvature(design)
        centred = start.intercept + dot(start.weights, design.shifts)
        self._parameters = np.append(start.weights, centred)
        self._values = design.times(self._parameters)
        # A large shift would swamp an intercept that was worked out from the parameters.
        self._intercept = start.intercept
        self._to_intercept = np.append(-design.shifts, 1)
        self._total_pull = 0.0  # as the intercept's penalty or constraint wants it
        self._last = start

    def rounds(self, aim: float) -> Iterator[Solution | None]:
        """Yield after each step: a solution if it is worth judging for a gap of `aim` or less."""
        return self._smooth_rounds(aim) if self._loss.squared else self._lagrangian_rounds()

    def _smooth_rounds(self, aim: float) -> Iterator[Solution | None]:
        loss = self._loss
        springs = self._design.core.Springs(loss.lower, loss.upper, loss.costs, 2, math.inf)
        while True:
            step = self._step(springs)
            weights = self._parameters[:-1]
            objective = dot(weights, weights) / 2 + dot(step.duals, step.duals / loss.costs) / 4
            is_close = step.promise <= max(10 * aim, 1e-9) * objective or not step.moved
            yield self.solution(step.duals) if is_close else None

    def _lagrangian_rounds(self) -> Iterator[Solution | None]:
        loss, duals = self._loss, self._last.duals
        stiffness = softest = 1 / self._typical_distance()
        while True:
            rest = duals / (stiffness * loss.costs)
            lower, upper = loss.lower + rest, loss.upper + rest
            springs = self._design.core.Springs(lower, upper, loss.costs, stiffness, 1)
            for count in range(1, _MOST_STEPS_A_ROUND + 1):
                step = self._step(springs)
                change = np.minimum(np.maximum(step.duals, -loss.costs), loss.costs) - duals
                travel = dot(change, change / loss.costs) / (2 * stiffness)
                if step.promise <= 0.01 * travel or not step.moved or count == _MOST_STEPS_A_ROUND:
                    break
                yield None
            duals, _ = self._respond(springs)
            yield self.solution(step.duals)
            # Stiffer springs need fewer rounds, but more steps in each.
            factor = 5 if count <= 5 else 2.5 if count <= 15 else 1
            stiffness = min(stiffness * factor, _MOST_STIFFENING * softest)

    def _typical_distance(self) -> float:
        loss, values = self._loss, self._values
        distances = np.maximum(loss.lower - values, values - loss.upper)
        outside = distances > 0
        return float(np.average(distances, weights=loss.costs * outside)) if outside.any() else 1.0

    def solution(self, duals: Floats | None = None) -> Solution:
        free = math.isinf(self._scaling)
        intercept = dot(self._to_intercept, self._parameters) if free else self._intercept
        weights = self._parameters[:-1].copy()
        duals = self._last.duals if duals is None else duals
        self._last = judged(self._design, self._loss, self._scaling, weights, intercept, duals)
        return self._last

    def _respond(self, springs: Any) -> tuple[Floats, Floats]:
        pulls, rates = np.empty_like(self._values), np.empty_like(self._values)
        springs.respond(self._values, pulls, rates)
        return pulls, rates

    def _step(self, springs: Any) -> Step:
        design, weights = self._design, self._parameters[:-1]
        pulls, rates = self._respond(springs)
        downhill = design.transposed_times(pulls)
        downhill[:-1] -= weights
        direction, intercept_change = self._direction(downhill, rates)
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
            length = springs.line_search(self._values, changes, slope, curvature, descent)
        before = self._parameters
        self._parameters = before + length * direction
        self._intercept += length * intercept_change
        self._values += length * changes
        rates = rates * changes
        moved = bool((np.abs(length * direction) > 1e-14 * np.abs(before)).any())
        return Step(descent / 2, pulls - rates, moved)

    def _direction(self, downhill: Floats, rates: Floats) -> tuple[Floats, float]:
        """Return Newton's step in the parameters, and what it does to the intercept."""
        if not rates.any():
            # Nothing curves the intercept. A trace of one row does, and the line search mends it.
            rates = rates.copy()
            rates[0] = 1e-6 * self._loss.costs[0]
        inverse = self._curvature.inverse(rates)
        if math.isinf(self._scaling):
            return inverse(downhill), 0.0
        # The intercept's penalty is kept out of H, which a large shift would let it swamp.
        along, square = self._to_intercept, self._scaling * self._scaling
        direction, response = inverse(downhill - self._total_pull * along), inverse(along)
        excess = self._intercept + dot(along, direction) - square * self._total_pull
        more = excess / (square + dot(along, response))
        self._total_pull += more
        return direction - more * response, square * self._total_pull - self._intercept
