"""Recomputing the certificate of a model over centres, in NumPy and with no sampling."""

from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn
from widemargin._model.centre_training import qualify_over_centres
from widemargin._model.fit import FittedModel
from widemargin._solver.centres.basis import Centres, slices
from widemargin._solver.centres.gap import certificate_line, feasible
from widemargin._solver.centres.problem import Problem
from widemargin._solver.centres.solver import CentreSolver
from widemargin._solver.certificate import STATUS
from widemargin._solver.settings import Settings
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers
from widemargin._support.blas import one_blas_thread
from widemargin._support.deadline import NEVER

_BLOCK_ROWS = 512


@one_blas_thread()
def audit_over_centres(fit: FittedModel, X: Any, training: TrainingSet, threads: int) -> Floats:
    """The model has no duals, so a solve finds some. Any feasible duals bound the optimum."""
    expansion, sign, kernel = fit.expansion, training.first_class_sign, fit.expansion.kernel
    ones = np.ones(len(expansion.support))
    among = TrainingSet.whole(ones, ones)
    random = np.random.default_rng(0)
    centres = Centres.choose(kernel, expansion.vectors, among, len(ones), random, threads)
    solver = CentreSolver(X, np.sort(training.rows), centres, Settings(fit.tol, threads=threads))
    table = np.empty_like(fit.table)
    for number, batch in enumerate(training.batches(1)):
        problem = Problem.of(fit.formulation, batch.samples)
        own = sign * expansion.coefficients[number]
        values = _sums(kernel, X, problem.rows, expansion.support, own)[0]
        values += sign * expansion.intercepts[number] - problem.offset
        primal = _square(kernel, X, expansion.support, own)[0] / 2 + problem.losses(values)[0]
        duals = feasible(problem, solver.solve(problem, fit.tol / 4, NEVER).duals)
        square = sum(_square(kernel, X, problem.rows[duals != 0], duals[duals != 0]))
        claim = int(fit.table[number, STATUS])
        table[number] = certificate_line(primal, problem.earned(duals), square, 0, claim, fit.tol)
    qualify_over_centres(table, kernel, X, training)
    return table


def _sums(kernel: BuiltIn, X: Any, rows: Integers, terms: Integers, weights: Floats) -> Floats:
    """Return a line of the sums at these rows, and one of the sums of their terms' sizes."""
    sums = np.zeros((2, len(rows)))
    parts = [(batches.take(X, terms[at]), weights[at]) for at in slices(len(terms), _BLOCK_ROWS)]
    for block in slices(len(rows), _BLOCK_ROWS):
        queries = batches.take(X, rows[block])
        for vectors, own in parts:
            K = kernel._evaluate(queries, vectors)
            sums[:, block] += K @ own, np.abs(K) @ np.abs(own)
    return sums


def _square(kernel: BuiltIn, X: Any, rows: Integers, weights: Floats) -> tuple[float, float]:
    """Return it with its rounding error, which a large offset in the rows can make the greater."""
    sums, sizes = _sums(kernel, X, rows, rows, weights)
    return float(weights @ sums), float(2.0**-53 * np.abs(weights) @ sizes)
