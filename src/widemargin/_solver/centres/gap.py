"""How far a model over centres is from the optimum under the true kernel.

The model lies in the true kernel's space, so its objective is an upper bound as it stands. Its
duals β are feasible for the true problem too. Their objective there is lower than over the centres
by ½ βᵀRβ, where R is what the centres leave of the kernel matrix.
"""

from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._solver.centres.basis import Centres
from widemargin._solver.centres.problem import Problem
from widemargin._solver.centres.shares import Shares
from widemargin._solver.certificate import APPROXIMATE, OPTIMAL
from widemargin._solver.linear.problem import LinearSolution
from widemargin._support.arrays import Floats, Integers

# The exact term takes the square of this in kernel values, and a sample's a few passes' worth.
_MOST_EXACT_VECTORS, _SAMPLED_VECTORS = 20_000, 1000


def feasible(problem: Problem, duals: Floats) -> Floats:
    """Return the duals with the heavier sign scaled down, so that they sum to zero."""
    ups, downs = duals.clip(0, problem.costs), duals.clip(-problem.costs, 0)
    up, down = ups.sum(), -downs.sum()
    heavier = ups if up > down else downs
    heavier *= min(up, down) / max(up, down, 1e-300)
    return np.add(ups, downs, out=ups)


def certificate_line(
    primal: float, earned: float, square: float, error: float, status: int, tol: float
) -> list[float]:
    """`square` is βᵀKβ, with its standard `error`. `status` is the solve's over the centres."""
    # Shrinking the duals keeps them feasible, and pays where the centres leave much.
    factor = max(min(earned / square, 1), 0) if square > 0 else float(earned > 0)
    dual = min(factor * earned - factor**2 * square / 2, primal)
    relative = (primal - dual) / primal if primal else 0.0
    if relative <= tol and not error:  # an estimate proves nothing
        status = OPTIMAL
    elif status == OPTIMAL:
        status = APPROXIMATE
    return [status, relative, dual, primal - dual, True, factor**2 * error / 2]


def true_certificate(
    X: Any,
    centres: Centres,
    problem: Problem,
    solution: LinearSolution,
    tol: float,
    random: np.random.Generator,
    threads: int,
) -> list[float]:
    """Return a line of the certificate's table."""
    duals = feasible(problem, solution.duals)
    earned, rows, duals = problem.earned(duals), problem.rows[duals != 0], duals[duals != 0]
    square = error = 0.0
    if len(rows) > _MOST_EXACT_VECTORS:
        square, error = _estimated_square(X, centres, rows, duals, random, threads)
    elif len(rows):
        vectors = batches.take(X, rows)
        sums, rounding = Shares.of(X, threads).sums_over(centres.kernel, vectors, duals, rows)
        square = float(duals @ sums + np.abs(duals) @ rounding)
    return certificate_line(solution.primal, earned, square, error, solution.status, tol)


def _estimated_square(
    X: Any,
    centres: Centres,
    rows: Integers,
    duals: Floats,
    random: np.random.Generator,
    threads: int,
) -> tuple[float, float]:
    """Return βᵀKβ and its standard error. Only βᵀRβ is sampled, which is far less noisy."""
    shares, kernel, ends = Shares.of(X, threads), centres.kernel, np.abs(duals).cumsum()
    drawn = ends.searchsorted(np.sort(random.random(_SAMPLED_VECTORS)) * ends[-1])
    vectors = batches.take(X, rows[drawn])
    pull = centres.whitening @ shares.sums_over(kernel, centres.vectors, duals, rows)[0]
    spanned = centres.values(pull, vectors, np.arange(len(drawn)), threads)
    residuals = shares.sums_over(kernel, vectors, duals, rows)[0] - spanned
    terms = ends[-1] * np.sign(duals[drawn]) * residuals
    error = max(terms.std(ddof=1) / np.sqrt(len(terms)), 1e-16 * ends[-1])
    return float(pull @ pull + max(terms.mean(), 0)), float(error)
