"""From a learned kernel to a solved member."""

import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn
from widemargin._meta.auto import centres
from widemargin._meta.learning.likelihood import Likelihood, Position
from widemargin._meta.learning.observations import LEAST_NOISE, Observations, as_columns
from widemargin._model.ensemble import LOGISTIC, SQUARED, Member
from widemargin._model.relatives import FullExpansion
from widemargin._solver.relatives import least_squares, log_loss
from widemargin._solver.relatives.gram import Gram
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.deadline import Deadline

# The residual of ridge, as a share of the model's own errors.
_RIDGE_AIM = 0.01
# The most that the last Newton step may change a logit by, which leaves about an eighth of that.
# Among many rows, the one that changes most is far from typical.
_LOGISTIC_AIM, _AIM_OF_MANY, _MANY_ROWS = 0.2, 1.0, 5_000
# Logistic regression couples its scores, so with more of them than this it is too slow.
_MOST_COUPLED_SCORES = 60_000
# Classes that are all but separable would have C grow without bound, to no avail.
_LEAST_CLASS_NOISE, _LEAST_ERROR = 0.03, 0.05
_LOGISTIC_SHARE, _SLOPE_SHARE = 0.4, 0.5
_ABSENT = -30.0  # the logit of a class that the rows lack
_CHECKED_ROWS = 256
# Under a time limit: the rows of the first solve, how many times more the next may have, and the
# power of the rows that its time is taken to grow with.
_FIRST_ROWS, _LEAST_GROWTH, _MOST_GROWTH, _POWER = 500, 1.2, 4.0, 2.5


@dataclass(frozen=True)
class Problem:
    """Distinct rows. Those that are held out have no weight."""

    X: Rows
    targets: Any  # class numbers, or quantities
    weights: Floats
    classes: int  # or zero
    most_rows: int | None = None  # to solve on

    @property
    def loss(self) -> str:
        is_cheap = self.classes == 2 or 0 < self.classes * len(self.targets) <= _MOST_COUPLED_SCORES
        return LOGISTIC if is_cheap else SQUARED


@dataclass(frozen=True)
class Recipe:
    kernel: BuiltIn
    C: float
    slope: float  # from a class's least-squares score to its logit
    error: float  # what to expect of the root mean square, over the targets' deviation

    @classmethod
    def of(cls, likelihood: Likelihood, found: Position, data: Observations, loss: str) -> Self:
        """Newton's step for the log loss is ridge regression, with weights p (1 - p).

        Those are about the squared error, so the likelihood's noise gives C for both losses.
        """
        noise = likelihood.noise(found.point, data)
        curvature = max(found.error + data.scatter, _LEAST_ERROR) * data.variance
        C = (
            1 / noise
            if loss == SQUARED
            else _LOGISTIC_SHARE / max(noise, _LEAST_CLASS_NOISE) / curvature
        )
        error = np.clip(found.error, LEAST_NOISE, 1) ** 0.5
        return cls(likelihood.kernel(found.point), C / data.unit, _SLOPE_SHARE / curvature, error)


@dataclass(frozen=True)
class MemberSolver:
    threads: int
    room: float  # bytes

    def in_time(self, recipe: Recipe, problem: Problem, deadline: Deadline) -> tuple[Member, bool]:
        """Return the member on as many rows as there is time for, and whether those are all.

        A solve cannot be cut short, so smaller ones measure what it would take.
        """
        order = _classes_first(problem)[: problem.most_rows]
        count = len(order)
        if deadline.seconds_left() < np.inf:
            count = min(max(_FIRST_ROWS, problem.classes), count)
        while True:
            started = time.perf_counter()
            member = self.solve(recipe, problem, np.sort(order[:count]))
            growth = (deadline.seconds_left() / (time.perf_counter() - started)) ** (1 / _POWER)
            more = int(min(count * min(growth, _MOST_GROWTH), len(order)))
            if count == len(order) or more < min(_LEAST_GROWTH * count, len(order)):
                return member, count == len(order)
            count = more

    def solve(self, recipe: Recipe, problem: Problem, rows: Integers) -> Member:
        """This is the one place where a member is solved."""
        targets, costs = problem.targets[rows], recipe.C * problem.weights[rows]
        Y = as_columns(targets).T
        means = np.average(Y, axis=1, weights=costs)
        if len(rows) > centres.MOST_WHOLE_ROWS:
            task = recipe.kernel, problem.X, rows, Y, costs, problem.loss == LOGISTIC, self.threads
            return self._member(recipe, problem, targets, means, centres.over_centres(*task))
        gram = Gram(recipe.kernel, problem.X, rows, self.threads, self.room, shifted=False)
        if problem.loss == LOGISTIC:
            codes = np.unique(targets, return_inverse=True)[1]
            aim = _AIM_OF_MANY if len(rows) > _MANY_ROWS else _LOGISTIC_AIM
            found = log_loss.solve(gram, codes, costs, aim)
            lines, intercepts = found.coefficients, found.intercepts
        else:
            centred, alphas = Y - means[:, None], np.full(len(Y), recipe.C**-1)
            weights, aim = problem.weights[rows], _RIDGE_AIM * recipe.error
            ridge = least_squares.solve(gram, weights, centred, alphas, None, aim)
            lines, intercepts = ridge.coefficients, means
        del gram

        solved = _expansion(recipe.kernel, problem.X, rows, lines, intercepts)
        residual = self._residual(solved, rows, Y, costs, problem.loss)
        whole = centres.Solved(rows, lines, intercepts, residual)
        return self._member(recipe, problem, targets, means, whole)

    def _member(
        self, recipe: Recipe, problem: Problem, targets: Any, means: Floats, solved: centres.Solved
    ) -> Member:
        rows, lines, intercepts, residual = solved
        if problem.classes and problem.loss == SQUARED:
            lines = recipe.slope * lines
            intercepts = np.log(means) if len(means) > 1 else special.logit(means)
        if problem.classes > 2:
            lines, intercepts = _for_all_classes(lines, intercepts, targets, problem.classes)
        expansion = _expansion(recipe.kernel, problem.X, rows, lines, intercepts)
        return Member(expansion, problem.loss, float(recipe.C), residual)

    def _residual(
        self, solved: FullExpansion, rows: Integers, Y: Floats, costs: Floats, loss: str
    ) -> float:
        """At the optimum, a row's coefficient is its cost times its error. Check some, afresh."""
        some = batches.spread_out(np.arange(len(rows)), _CHECKED_ROWS)
        fitted = solved.values(batches.take(solved.vectors, rows[some]), self.threads)
        if loss == LOGISTIC:
            fitted = special.expit(fitted) if len(Y) == 1 else special.softmax(fitted, axis=0)
        misses = Y[:, some] - fitted - solved.coefficients[:, rows[some]] / costs[some]
        square = np.average(np.mean(misses**2, axis=0), weights=costs[some])
        return float(np.sqrt(square / (Y.var(axis=1).mean() or 1)))


def _expansion(
    kernel: BuiltIn, X: Rows, rows: Integers, lines: Floats, intercepts: Floats
) -> FullExpansion:
    """Its vectors are all of X, so that members can share them."""
    count = X.shape[0]
    coefficients = np.zeros((len(lines), count))
    coefficients[:, rows] = lines
    support, sizes = np.arange(count, dtype=np.int32), np.array([count], np.int32)
    return FullExpansion(kernel, support, X, sizes, coefficients, intercepts, False)


def _for_all_classes(
    lines: Floats, intercepts: Floats, targets: Integers, classes: int
) -> tuple[Floats, Floats]:
    """A fold may lack some."""
    present = np.unique(targets)
    if len(present) == 2:
        lines, intercepts = lines * [[-0.5], [0.5]], intercepts * [-0.5, 0.5]
    all_lines, all_intercepts = np.zeros((classes, lines.shape[1])), np.full(classes, _ABSENT)
    all_lines[present], all_intercepts[present] = lines, intercepts
    return all_lines, all_intercepts


def _classes_first(problem: Problem) -> Integers:
    """Return the rows that have weight, shuffled, but with one of each class in front."""
    rows = np.random.RandomState(0).permutation(np.flatnonzero(problem.weights))
    if not problem.classes:
        return rows
    firsts = np.unique(problem.targets[rows], return_index=True)[1]
    return np.append(rows[firsts], np.delete(rows, firsts))
