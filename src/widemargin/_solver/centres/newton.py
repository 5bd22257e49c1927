"""Newton's method on rounded hinges, for rows whose features are too many to store.

It solves ever larger samples, each from the solution of the last, and narrows the rounding until
the duality gap meets the tolerance. Between passes over all of a sample, it takes steps on the rows
near the margin alone. A *point* is the weights on the features, and then the intercept.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from widemargin import _native
from widemargin._solver.centres.basis import Centres, damped_factor
from widemargin._solver.centres.problem import Problem
from widemargin._solver.centres.share import Share
from widemargin._solver.centres.shares import Shares
from widemargin._solver.certificate import MAX_ITER, MAX_TIME, OPTIMAL, STALLED
from widemargin._solver.linear.problem import Limits, LinearSolution
from widemargin._support.arrays import Floats

# Gets the share of the work that is done, the steps, and the relative gap.
Report = Callable[[float, int, float], None]

_GROWTH = 4  # from one sample to the next
_ROWS_A_FEATURE, _FEWEST_ROWS = 4, 1000  # of the first sample
# A sample's optimum misses the whole's by about features / rows, so it needs no more accuracy.
_SAMPLE_GAP = 0.2
# In typical errors: wide enough for most rows to be curved, and for those near the margin.
_COLD_WIDTH, _WARM_WIDTH = 4, 0.25
_MOST_NEAR_SHARE, _MOST_NEAR_STEPS = 0.5, 20
# With so many curved rows for each feature, they are a crowd whose members hardly matter.
_CROWD = 3
# The share of the width by which values that only steer may be out, at worst.
_SLACK = 0.25
_PROMISE_OVER_LEFT = 20  # what a step gains, over what it leaves
_PATIENCE = 40  # passes in a row that narrow neither the gap nor the objective


@dataclass(frozen=True)
class _Gap:
    primal: float
    objective: float  # with capped errors: see `Problem.losses`
    of_rounding: float  # the part of the gap that only a narrower band removes
    of_gradient: float  # the part that steps remove

    @property
    def whole(self) -> float:
        return self.of_rounding + self.of_gradient


class Newton:
    def __init__(
        self, shares: Shares, centres: Centres, problem: Problem, limits: Limits, report: Report
    ) -> None:
        self._shares, self._centres, self._problem = shares, centres, problem
        self._limits, self._report = limits, report
        self._point = np.zeros(len(centres.root) + 1)
        self._width = _COLD_WIDTH * problem.scale
        self._pull = np.zeros_like(self._point)  # Σ dual × (features, 1)
        self._steps, self._status = 0, OPTIMAL
        self._is_whitened = centres.root.shape[0] < centres.root.shape[1]
        self._mean_cost = float(problem.costs.mean())
        self._greatest_square = float(np.square(centres.root).sum(axis=0).max())
        self._magnification = float(np.square(centres.whitening).sum())
        self._typical_change = math.inf  # of a row's value, along the last step over all rows
        self._rows = 0  # in the sample
        # The loss's last Hessian for the rows of a crowd, and the fraction of all that it was for.
        self._crowd: tuple[Floats, float] | None = None
        self._fraction = self._slack = 0.0

    def solve(self, start: Floats | None) -> LinearSolution:
        self._shares.pose(self._centres, self._problem)
        if start is None:
            first = max(_ROWS_A_FEATURE * len(self._point), _FEWEST_ROWS)
            for level in range(int(math.log(len(self._problem) / first, _GROWTH)), 0, -1):
                if self._status not in (MAX_ITER, MAX_TIME):
                    self._shares.despite_losses(partial(self._solve_sample, _GROWTH**-level))
        else:
            self._point, self._width = start, _WARM_WIDTH * self._problem.scale
        return self._shares.despite_losses(self._solve_whole)

    def _solve_whole(self) -> LinearSolution:
        gap = self._solve_sample(1)
        found = self._point[:-1], float(self._point[-1]), self._shares.finish()
        return LinearSolution(*found, gap.primal, gap.whole, self._steps, self._status)

    def _solve_sample(self, fraction: float) -> _Gap:
        is_whole, tol = fraction == 1, self._limits.tol
        if not is_whole:
            tol = max(tol, _SAMPLE_GAP * len(self._point) / (fraction * len(self._problem)))
        self._slack = 0 if is_whole else _SLACK
        model = self._model(self._point)
        self._shares.ask(Share.begin, fraction, self._mean_cost, model, self._slack * self._width)
        if self._is_whitened:
            self._shares.ask(Share.whiten, self._centres.whitening)
        self._status, self._fraction, self._typical_change = OPTIMAL, fraction, math.inf
        promise, least_gap, least_primal, idle = math.inf, math.inf, math.inf, 0
        while True:
            gap = self._measure(self._point, self._width)
            self._report(fraction / 2, self._steps, gap.whole / (gap.objective or 1))
            allowed, left = tol * gap.objective, min(promise, gap.of_gradient)
            # A sample needs no proof, so what the last step promised stands for what is left.
            if (gap.whole if is_whole else gap.of_rounding + left / _PROMISE_OVER_LEFT) <= allowed:
                return gap
            is_better = gap.whole < 0.9 * least_gap or gap.primal < least_primal - allowed / 10
            least_gap, least_primal = min(gap.whole, least_gap), min(gap.primal, least_primal)
            idle = 0 if is_better else idle + 1
            if idle > _PATIENCE:
                self._status = STALLED
            if self._status == STALLED or self._is_at_a_limit():
                return gap
            band = self._width
            if gap.of_rounding > max(0 if self._crowd else left, 0.75 * allowed):
                # Where rows crowd the margin, that part of the gap is as the square of the width.
                self._width *= max(math.sqrt(0.5 * allowed / gap.of_rounding), 0.25)
                if self._crowd:
                    band = self._width
                    self._measure(self._point, band)
            promise = self._advance(band, allowed)

    def _is_at_a_limit(self) -> bool:
        if self._steps >= self._limits.max_iter:
            self._status = MAX_ITER
        elif self._steps and self._limits.deadline.has_passed():
            self._status = MAX_TIME
        return self._status in (MAX_ITER, MAX_TIME)

    def _advance(self, band: float, allowed: float) -> float:
        """Move, with one pass over all the rows. Return a guess at what is left to gain."""
        reach = band / 2 + self._typical_change
        may_shrink = self._limits.shrinking and reach < math.inf
        near = self._shares.total(Share.count_near, reach) if may_shrink else math.inf
        if may_shrink and near <= _MOST_NEAR_SHARE * self._rows:
            self._shares.ask(Share.shrink)
            step, promise = self._steps_on_near_rows(band, allowed)
            self._shares.ask(Share.restore)
        else:
            step, promise = self._newton_step(self._point, band)
        square, self._rows = self._shares.total(
            Share.aim, self._model(step), self._slack * self._width
        )
        self._typical_change = math.sqrt(square / max(self._rows, 1))
        length = self._search(self._point, step)
        self._point = self._point + length * step
        return promise if length > 0.5 else math.inf

    def _steps_on_near_rows(self, band: float, allowed: float) -> tuple[Floats, float]:
        """Return their sum, and what the last promised."""
        point = self._point
        for _ in range(_MOST_NEAR_STEPS):
            step, promise = self._newton_step(point, band)
            self._shares.ask(Share.aim, self._model(step), _SLACK * self._width)
            length = self._search(point, step)
            if not length and band == self._width:
                break
            point, band = point + length * step, self._width
            gap = self._measure(point, band)
            needs_proof = self._fraction == 1 and gap.of_rounding <= 0.75 * allowed
            left = (
                gap.of_gradient
                if needs_proof
                else min(promise, gap.of_gradient) / _PROMISE_OVER_LEFT
            )
            if left <= max(allowed, gap.of_rounding) / 4 or self._is_at_a_limit():
                break
        return point - self._point, promise

    def _model(self, point: Floats) -> Floats:
        return np.append(point[:-1] @ self._centres.whitening, point[-1])

    def _gradient(self, point: Floats) -> Floats:
        return np.append(point[:-1], [0]) - self._pull

    def _measure(self, point: Floats, band: float) -> _Gap:
        sums = self._shares.total(Share.measure, self._width, band)
        if not np.isfinite(sums).all():
            raise ValueError("the objective overflows float64: scale X and y, or lower C")
        loss, capped, of_rounding, size = sums[:4]
        self._pull = np.append(self._centres.whitening @ sums[4:-1], sums[-1])
        penalty, gradient = point[:-1] @ point[:-1] / 2, self._gradient(point)
        # Duals must sum to zero. Making them do so moves their pull, and gives up what they earn.
        excess = abs(gradient[-1])
        distance = np.linalg.norm(gradient[:-1]) + excess * math.sqrt(self._greatest_square)
        of_gradient = distance**2 / 2 + (penalty + capped) * excess / max(size, excess, 1e-300)
        return _Gap(penalty + loss, penalty + capped, max(of_rounding, 0), float(of_gradient))

    def _newton_step(self, point: Floats, band: float) -> tuple[Floats, float]:
        """Return it with the fall that it promises.

        Just after the width has shrunk, `band` is the old one. Its rows are taken to stay curved,
        which is what becomes of the free support vectors.
        """
        self._steps += 1
        if band != self._width:
            self._measure(point, band)
        factor, root = self._hessian_factor(band), self._centres.root
        core, downhill = _native.core(), -self._gradient(point)
        step = (
            downhill.copy() if self._is_whitened else np.append(downhill[:-1] @ root, downhill[-1])
        )
        core.solve_factored(core.ThreadPool(1), factor, step[None])
        if not self._is_whitened:
            step = np.append(root @ step[:-1], step[-1])
        return step, float(downhill @ step / 2)

    def _curvature(self, band: float) -> Floats:
        """Return the loss's Hessian. Over the kernel's values it costs a third as much as over the
        features, and serves unless whitening would magnify its rounding too far."""
        if self._crowd and self._crowd[1] < self._fraction:
            # A new sample's first step changes most of the crowd, so the old one does as well.
            (hessian, fraction), self._crowd = self._crowd, (self._crowd[0], self._fraction)
            return hessian * (self._fraction / fraction)
        gram = self._shares.total(Share.gram, band)
        hessian, curved_rows = gram / self._width, gram[-1, -1] / self._mean_cost
        rounding = 1e-16 * math.sqrt(len(gram)) * hessian.diagonal()[:-1].max()
        if not self._is_whitened and rounding * self._magnification > 0.1:
            self._is_whitened, self._crowd = True, None
            self._shares.ask(Share.whiten, self._centres.whitening)
            return self._curvature(band)
        self._crowd = (hessian, self._fraction) if curved_rows > _CROWD * len(gram) else None
        return hessian

    def _hessian_factor(self, band: float) -> Floats:
        hessian = self._curvature(band).copy()
        hessian[:-1, :-1] += np.eye(len(hessian) - 1) if self._is_whitened else self._centres.matrix
        # With no curved row, nothing holds the intercept back but the line search.
        hessian[-1, -1] = hessian[-1, -1] or self._mean_cost / self._width
        return damped_factor(hessian, self._limits.threads)

    def _search(self, point: Floats, step: Floats) -> float:
        """Move the shares to about the least objective along the step, and return how far."""
        slope, curvature = self._gradient(point) @ step, step[:-1] @ step[:-1]

        def derivatives(length: float) -> tuple[float, float]:
            first, second = self._shares.total(Share.slopes, length, self._width)
            return slope + length * curvature + first, curvature + second

        length = least_along(derivatives, 0.1)
        self._shares.ask(Share.move, length)
        return length


def least_along(derivatives: Callable[[float], tuple[float, float]], tol: float) -> float:
    """Return about where a convex function is least, from 0 on, given its two derivatives."""
    descent, low, high, length = -derivatives(0)[0], 0.0, math.inf, 1.0
    for attempt in range(60 if descent > 0 else 0):
        first, second = derivatives(length)
        if abs(first) <= tol * min(descent, second * length):
            return length
        low, high = (length, high) if first < 0 else (low, length)
        guess = length - first / second if second else math.inf
        middle = high / 8 if not low else 8 * low if high == math.inf else math.sqrt(low * high)
        length = guess if low < guess < high and attempt % 4 != 3 else middle
    return low
