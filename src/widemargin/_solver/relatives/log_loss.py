"""Minimising ½‖w‖² + Σ costs × log loss, with free intercepts, by Newton's method."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from widemargin._solver.relatives.gram import Gram
from widemargin._solver.relatives.newton_step import Curvature, Step, newton_step
from widemargin._solver.relatives.nystrom import Nystrom
from widemargin._support.arrays import Floats, Integers

# The most that the last step may change a training score by without a warning.
_ACCEPTED = 1e-3
_MOST_STEPS = 100
# The error that a step may have, as a share of its length, unless the aim is far looser.
_FORCING = 0.03
# Products with K, in all: as many as this work pays for, within these limits.
_WORK, _MOST_PASSES = 1e11, (1500, 10_000)


@dataclass(frozen=True)
class LogisticSolution:
    coefficients: Floats  # (scores, rows)
    intercepts: Floats
    converged: bool


@dataclass(frozen=True)
class _Point:
    coefficients: Floats
    images: Floats  # K times the coefficients
    intercepts: Floats
    probabilities: Floats
    objective: float
    gradient: Floats  # zero at the optimum


class _Problem:
    """Scores have one row fewer than there are classes: `contrasts` turns them into logits."""

    def __init__(self, codes: Integers, costs: Floats) -> None:
        classes = int(codes.max()) + 1
        # Two classes have one weight vector. More have one each, and those sum to zero.
        self.contrasts = np.array([[-0.5], [0.5]]) if classes == 2 else linalg.helmert(classes).T
        self._own, self._costs = (codes, np.arange(len(codes))), costs
        self._totals = np.bincount(codes, costs)

    def start(self) -> _Point:
        """Return the best model that has only intercepts."""
        zeros = np.zeros((self.contrasts.shape[1], len(self._costs)))
        return self.at(zeros, zeros, np.linalg.pinv(self.contrasts) @ np.log(self._totals)[:, None])

    def at(self, coefficients: Floats, images: Floats, intercepts: Floats) -> _Point:
        logits = self.contrasts @ (images + intercepts)
        logits -= logits.max(axis=0)
        probabilities = np.exp(logits)
        probabilities /= (totals := probabilities.sum(axis=0))
        # 1 - p is summed from the other classes, which keeps its digits when it is tiny.
        errors = probabilities.copy()
        errors[self._own] = 0
        missed = errors.sum(axis=0)
        errors[self._own] = -missed
        losses = np.log(totals) - logits[self._own]
        losses = np.where(missed < 0.5, -np.log1p(-np.minimum(missed, 0.5)), losses)
        objective = float(np.vdot(coefficients, images) / 2 + self._costs @ losses)
        gradient = coefficients + self.contrasts.T @ (self._costs * errors)
        return _Point(coefficients, images, intercepts, probabilities, objective, gradient)

    def moved(self, point: _Point, step: Step, length: float) -> _Point:
        return self.at(
            point.coefficients + length * step.coefficients,
            point.images + length * step.images,
            point.intercepts + length * step.intercepts,
        )


def solve(gram: Gram, codes: Integers, costs: Floats, aim: float = 1e-6) -> LogisticSolution:
    """Return one score for two classes, and otherwise one for each.

    It ends with a step that changes no training score by more than `aim`.
    """
    problem, forcing = _Problem(codes, costs), max(_FORCING, aim / 8)
    point, width = problem.start(), problem.contrasts.shape[1]
    gram.reserve(20 * (width + 1))
    # The system's eigenvalues are all 1 or more.
    gram.use_float32_if(costs / 4, 0.5)
    passes = int(np.clip(_WORK / (1 + gram.product_work(1)), *_MOST_PASSES))
    nystrom, change, least_gradient, drift = None, np.inf, np.inf, 0.0
    for _ in range(_MOST_STEPS):
        curvature = Curvature(point.probabilities, costs, problem.contrasts)
        if nystrom is None or nystrom.left.any():
            nystrom = None  # to make room
            nystrom = Nystrom(gram, curvature.weights, 1, width, -np.log(forcing), coupled=True)
            # The intercepts absorb the mean, which would otherwise cost digits.
            nystrom.L -= nystrom.L.mean(axis=1, keepdims=True)
        gram.room -= nystrom.nbytes
        step = newton_step(nystrom, curvature, point.gradient, forcing, passes)
        gram.room += nystrom.nbytes
        passes -= step.passes
        change = np.abs(step.images + step.intercepts).max() if step.is_accurate else np.inf
        change += drift
        least_gradient = min(least_gradient, float(np.linalg.norm(point.gradient)))
        better = _line_search(problem, point, step, least_gradient)
        if change <= aim or passes <= 0 or (better is None and gram.dtype == np.float64):
            point = better or point
            break
        # How far rounding may have taken the scores from those of the coefficients.
        moved = np.linalg.norm(point.gradient) + np.linalg.norm(step.coefficients)
        drift += 4 * gram.entry_error * float(moved)
        if better is None:
            gram.use_float64()
        point = better or point
        if better is None or drift > max(1e-3 * change, aim / 4):
            images, drift = gram.times(point.coefficients, exactly=True), 0
            point = problem.at(point.coefficients, images, point.intercepts)
    spread = problem.contrasts if width > 1 else np.ones((1, 1))
    return LogisticSolution(
        spread @ point.coefficients, spread @ point.intercepts[:, 0], change <= max(_ACCEPTED, aim)
    )


def _line_search(
    problem: _Problem, point: _Point, step: Step, least_gradient: float
) -> _Point | None:
    """Return a better point along the step, if there is one."""
    for length in 0.5 ** np.arange(30):
        trial = problem.moved(point, step, length)
        if trial.objective < point.objective - 1e-13 * abs(point.objective):
            # Far from the optimum the loss is nearly exponential, and Newton's steps fall short.
            while 1 <= length < 8 and trial.objective < 0.99 * point.objective:
                further = problem.moved(point, step, length := 1.5 * length)
                if not further.objective < trial.objective:
                    break
                trial = further
            return trial
        # Near the optimum the objective's fall is lost in rounding, but the gradient's is not.
        if length == 1 and np.linalg.norm(trial.gradient) < least_gradient / 2:
            return trial
    return None
