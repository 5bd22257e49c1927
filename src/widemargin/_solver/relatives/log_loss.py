"""Minimising ½‖w‖² + Σ costs × log loss, with free intercepts, by Newton's method."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg, special

from widemargin._solver.relatives.gram import Gram
from widemargin._solver.relatives.newton_step import Curvature, Step, newton_step
from widemargin._support.arrays import Floats, Integers

# Changes of any training score: the last step's aim, and the most that passes without a warning.
_AIM, _ACCEPTED = 1e-6, 1e-3
_MOST_STEPS = 100
# Products with K, in all. They cost far less where the matrix is held.
_MOST_PASSES, _MOST_SMALL_PASSES = 1500, 10_000
# The side of the preconditioner's matrix, which all classes share, and the least rank worth having.
_MOST_UNKNOWNS, _LEAST_RANK = 1280, 6


@dataclass(frozen=True)
class LogisticSolution:
    coefficients: Floats  # (rows, scores)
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
    """Scores have one column fewer than there are classes: `contrasts` turns them into logits."""

    def __init__(self, codes: Integers, costs: Floats) -> None:
        classes = int(codes.max()) + 1
        # Two classes have one weight vector. More have one each, and those sum to zero.
        self.contrasts = np.array([[-0.5], [0.5]]) if classes == 2 else linalg.helmert(classes).T
        self._own, self._costs = (np.arange(len(codes)), codes), costs
        self._totals = np.bincount(codes, costs)

    def start(self) -> _Point:
        """Return the best model that has only intercepts."""
        zeros = np.zeros((len(self._costs), self.contrasts.shape[1]))
        return self.at(zeros, zeros, np.linalg.pinv(self.contrasts) @ np.log(self._totals))

    def at(self, coefficients: Floats, images: Floats, intercepts: Floats) -> _Point:
        logs = special.log_softmax((images + intercepts) @ self.contrasts.T, axis=1)
        probabilities = np.exp(logs)
        # 1 - p is summed from the other classes, which keeps its digits when it is tiny.
        errors = probabilities.copy()
        errors[self._own] = 0
        missed = errors.sum(axis=1)
        errors[self._own] = -missed
        losses = np.where(missed < 0.5, -np.log1p(-np.minimum(missed, 0.5)), -logs[self._own])
        objective = float(np.vdot(coefficients, images) / 2 + self._costs @ losses)
        gradient = coefficients + self._costs[:, None] * errors @ self.contrasts
        return _Point(coefficients, images, intercepts, probabilities, objective, gradient)

    def moved(self, point: _Point, step: Step, length: float) -> _Point:
        return self.at(
            point.coefficients + length * step.coefficients,
            point.images + length * step.images,
            point.intercepts + length * step.intercepts,
        )


def solve(gram: Gram, codes: Integers, costs: Floats) -> LogisticSolution:
    """Return one score for two classes, and otherwise one for each."""
    problem = _Problem(codes, costs)
    rank = _MOST_UNKNOWNS // problem.contrasts.shape[1]
    L, left = gram.factor(rank if rank >= _LEAST_RANK else 0)
    # The intercepts absorb the mean, which would otherwise cost digits.
    L -= L.mean(axis=0)
    point, change, least_gradient = problem.start(), np.inf, np.inf
    passes = _MOST_SMALL_PASSES if gram.is_small else _MOST_PASSES
    # Steps may be rough while K's errors move the system's eigenvalues, all 1 or more, only a
    # little. The scores are then recomputed in float64, so that the optimum is the true one.
    times = partial(gram.roughly_times, allowed=1 / costs.sum())
    for _ in range(_MOST_STEPS):
        curvature = Curvature(point.probabilities, costs, problem.contrasts)
        step = newton_step(
            times, curvature, curvature.preconditioner(L, left), point.gradient, passes
        )
        passes -= step.passes
        change = np.abs(step.images + step.intercepts).max() if step.is_accurate else np.inf
        least_gradient = min(least_gradient, float(np.linalg.norm(point.gradient)))
        rounding = 1e-16 * np.abs(gram.diagonal).max() * np.abs(point.gradient).sum(axis=0).max()
        better = _line_search(problem, point, step, least_gradient)
        if better is None:
            break
        point = better
        if change <= _AIM or passes <= 0:
            break
        if gram.is_tiled or rounding > 1e-3 * _AIM:
            point = problem.at(point.coefficients, gram.times(point.coefficients), point.intercepts)
    spread = problem.contrasts.T if problem.contrasts.shape[1] > 1 else np.ones((1, 1))
    return LogisticSolution(
        point.coefficients @ spread, point.intercepts @ spread, change <= _ACCEPTED
    )


def _line_search(
    problem: _Problem, point: _Point, step: Step, least_gradient: float
) -> _Point | None:
    """Return a better point along the step, if there is one."""
    for length in 0.5 ** np.arange(30):
        trial = problem.moved(point, step, length)
        if trial.objective < point.objective - 1e-13 * abs(point.objective):
            return trial
        # Near the optimum the objective's fall is lost in rounding, but the gradient's is not.
        if length == 1 and np.linalg.norm(trial.gradient) < least_gradient / 2:
            return trial
    return None
