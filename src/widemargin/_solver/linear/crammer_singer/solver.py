"""Coordinate ascent while it pays, then Newton's method, until the duality gap closes."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._native import LinearStopping, core
from widemargin._solver.linear.calls import native_limits
from widemargin._solver.linear.columns import centred
from widemargin._solver.linear.crammer_singer.newton import MOST_FACTORED, Newton
from widemargin._solver.linear.crammer_singer.objective import Problem
from widemargin._solver.linear.problem import Limits
from widemargin._support.arrays import Floats
from widemargin._support.blas import one_blas_thread

_FEWEST_PASSES_IN_A_STEP = 8
# What NumPy's calls in one step cost on the smallest problem, in the units of `_pass_work`.
_STEP_OVERHEAD = 1e6


class Sweeps:
    """Coordinate ascent on the dual: quickest when rows are near to orthogonal, as in text."""

    def __init__(self, problem: Problem) -> None:
        self._problem, X = problem, problem.X
        self._core = core()
        self._pool = self._core.ThreadPool(1)
        self._rows, self._squares = batches.native_parts(X), batches.squares(X)
        self._constant_square = problem.scaling**2
        if math.isinf(problem.scaling):
            self._constant_square = 0.1 * self._squares.mean()
        self.duals = np.zeros((X.shape[0], problem.classes))
        self.intercepts = np.zeros(problem.classes)
        if sparse.issparse(X):
            self._stored = self.weights = np.zeros((X.shape[1], problem.classes))
        else:
            self._stored = np.zeros((problem.classes, X.shape[1]))
            self.weights = self._stored.T
        self.passes = 0.0
        self._steps = 0

    def step(self) -> Floats:
        """Advance, and return the scores."""
        problem = self._problem
        if math.isinf(problem.scaling):
            # The method of multipliers, for the constraint that a free intercept brings.
            self.intercepts += self._constant_square * self.duals.sum(axis=0)
        self._steps += 1
        self.passes += self._core.sweep_class_duals(  # type: ignore[call-overload]  # 1 or 3 arrays
            self._pool,
            *self._rows,
            self._squares,
            problem.labels,
            problem.costs,
            self.duals,
            self._stored,
            self.intercepts,
            self._constant_square,
            max(_FEWEST_PASSES_IN_A_STEP, int(_STEP_OVERHEAD / _pass_work(problem))),
            self._steps,
        )
        return problem.scores(self.weights, self.intercepts)


@dataclass(frozen=True)
class JointSolution:
    weights: Floats  # features × classes
    intercepts: Floats
    duals: Floats  # feasible
    primal: float
    gap: float
    steps: int
    status: int


class _Best:
    """The best model and the best duals so far. Neither method improves both at every step."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.weights = np.zeros((problem.X.shape[1], problem.classes))
        self.intercepts = np.zeros(problem.classes)
        self.duals = np.zeros((problem.X.shape[0], problem.classes))
        self.primal, self.dual = float(problem.costs.sum()), 0.0

    def offer(self, weights: Floats, intercepts: Floats, scores: Floats, duals: Floats) -> None:
        problem = self._problem
        losses = problem.losses(scores).max(axis=1)
        if losses.max() < 0.01:
            self._offer_separating(weights, intercepts)
        else:
            primal = problem.penalty(weights, intercepts) + problem.costs @ losses
            self._keep(primal, weights, intercepts)
        duals = problem.feasible(duals)
        if (dual := problem.dual(duals)) > self.dual:
            self.dual, self.duals = dual, duals

    def _offer_separating(self, weights: Floats, intercepts: Floats) -> None:
        """Under a large C, mere rounding in a margin outweighs the penalty. Stretching cures it."""
        problem = self._problem
        losses = problem.losses(problem.scores(weights, intercepts)).max(axis=1)
        penalty, loss = problem.penalty(weights, intercepts), float(problem.costs @ losses)
        self._keep(penalty + loss, weights, intercepts)
        if loss < 5e-15 * penalty:
            return
        for stretch in (1 + 2 * losses.max() + 1e-15, 1 + 10 * losses.max() + 1e-13):
            model = stretch * weights, stretch * intercepts
            self._keep(problem.primal(*model), *model)

    def _keep(self, primal: float, weights: Floats, intercepts: Floats) -> None:
        if primal <= self.primal * (1 + 1e-15):
            self.primal, self.weights, self.intercepts = primal, weights.copy(), intercepts.copy()


def solve(problem: Problem, limits: Limits) -> JointSolution:
    with one_blas_thread(), np.errstate(all="ignore"):
        centre = np.zeros(problem.X.shape[1])
        if math.isinf(problem.scaling):
            X, centre = centred(problem.X, problem.costs)
            problem = replace(problem, X=X)
        best = _Best(problem)
        stopping = core().LinearStopping(*native_limits(limits), math.prod(problem.X.shape))
        is_over = stopping.is_over(best.primal, best.dual)
        if not is_over and _newton_work(problem) > _STEP_OVERHEAD:
            is_over = _sweep(problem, best, stopping, most_steps=max(limits.max_iter // 4, 1))
        if not is_over:
            _take_newton_steps(problem, best, stopping, limits.threads)

        # Judged as it will be stored, since moving the origin back rounds the intercepts.
        shift = centre @ best.weights
        intercepts = best.intercepts - shift
        primal = problem.primal(best.weights, intercepts + shift)
    gap = max(primal - best.dual, 0)
    status = stopping.status(primal, gap)
    return JointSolution(best.weights, intercepts, best.duals, primal, gap, stopping.steps, status)


def _sweep(problem: Problem, best: _Best, stopping: LinearStopping, most_steps: int) -> bool:
    """Return whether the fit is over, or else that Newton's method would now be quicker."""
    sweeps, most_passes = Sweeps(problem), min(_newton_work(problem) / _pass_work(problem), 1000)
    while sweeps.passes < most_passes and stopping.steps < most_steps:
        scores = sweeps.step()
        best.offer(sweeps.weights, sweeps.intercepts, scores, sweeps.duals)
        if stopping.is_over(best.primal, best.dual, is_advancing=True):
            return True
        # Large columns or offsets hold the dual near zero for thousands of passes.
        if sweeps.passes > 0.1 * most_passes and best.dual < 0.03 * best.primal:
            break
    return False


def _take_newton_steps(
    problem: Problem, best: _Best, stopping: LinearStopping, threads: int
) -> None:
    start = (best.weights, best.intercepts, best.duals) if best.primal < 2 * best.dual else None
    newton = Newton(problem, threads, start)
    most_steps = max(int(30 * _STEP_OVERHEAD / _newton_work(problem)), 1)
    while True:
        newton.advance(stopping, most_steps)
        best.offer(*newton.model(), newton.scores, newton.duals)
        if stopping.is_over(best.primal, best.dual, is_advancing=newton.is_advancing):
            return


def _newton_work(problem: Problem) -> float:
    """Return about half of what Newton's method would cost."""
    rows, width = problem.X.shape
    side = min(problem.classes * width, 2 * rows, MOST_FACTORED)
    return 20 * (1.5 * _pass_work(problem) + side**3 / 30)


def _pass_work(problem: Problem) -> float:
    return problem.classes * (problem.X.size + 16 * problem.X.shape[0])
