"""Recomputing a certificate's table from a model's coefficients, in NumPy and in float64."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._kernels.features import Explicit
from widemargin._kernels.precomputed import matrix_on
from widemargin._model.expansion import KernelExpansion, pair_number
from widemargin._model.linear_training import Task, line, train
from widemargin._solver.audit import audit
from widemargin._solver.certificate import OPTIMAL, PROMISE, STALLED, STATUS, qualify
from widemargin._solver.formulations import Formulation
from widemargin._solver.linear import l1, l2
from widemargin._solver.linear.columns import centred
from widemargin._solver.linear.problem import Limits
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import Deadline

_BLOCK_ROWS = 512
_BATCH_ENTRIES = 2**18
_LEAST_STEPS = 1000


def audit_expansion(
    expansion: KernelExpansion,
    formulation: Formulation,
    X: Any,
    training: TrainingSet,
    tol: float,
    claimed: Any,
) -> Floats:
    """Return a kernel SVM's table. `claimed` is the fit's own, if it has one."""
    kernel = expansion.kernel
    # Both are in the layout of `dual_coef_`, with a column for every row.
    sums = _sums(expansion, X, training)
    coefficients = np.zeros_like(sums)
    coefficients[:, expansion.support] = expansion.coefficients
    sign = training.first_class_sign
    tables = []
    for batch in training.batches(_BATCH_ENTRIES):
        own = (batch.slots, batch.samples.rows)
        beta, intercepts = sign * coefficients[own], sign * expansion.intercepts[batch.problems]
        tables.append(audit(formulation, batch.samples, beta, sign * sums[own], intercepts, tol))
    table = np.concatenate(tables)
    qualify(table, kernel, training.rows, expansion.support, partial(matrix_on, kernel, X))
    if claimed is not None:
        claims, found = claimed[:, STATUS], table[:, STATUS]
        table[:, STATUS] = np.where((found == OPTIMAL) | (claims == OPTIMAL), found, claims)
    return table


def _sums(expansion: KernelExpansion, X: Any, training: TrainingSet) -> Floats:
    """Return Σⱼ coefficientⱼ k(x, zⱼ) for each row, in each problem that it belongs to."""
    kernel, classes = expansion.kernel, len(training.class_sizes)
    slots = np.arange(max(classes - 1, 1))
    sums = np.zeros((len(slots), batches.count(X)))
    weights = expansion.weights.tocsc()
    for own, rows in enumerate(np.split(training.rows, training.class_starts[1:])):
        outputs = pair_number(np.array(own), slots, classes) if classes > 1 else slots
        relevant = weights[:, outputs].tocsr()
        for block in _blocks(rows):
            queries = batches.take(X, block)
            if expansion.uses_normals and isinstance(kernel, Explicit):
                sums[:, block] = batches.products(
                    expansion.normals[outputs], kernel._features(queries)
                )
                continue
            for part in _blocks(np.flatnonzero(np.diff(relevant.indptr))):
                values = kernel._evaluate(queries, batches.take(expansion.vectors, part))
                sums[:, block] += (values @ relevant[part].toarray()).T
    return sums


def _blocks(indices: Integers) -> Iterator[Integers]:
    return (indices[start : start + _BLOCK_ROWS] for start in range(0, len(indices), _BLOCK_ROWS))


def audit_linear(
    task: Task, weights: Floats, intercepts: Floats, claimed: Any, max_iter: int, threads: int
) -> Floats:
    """Return a linear model's table. `claimed` is the fit's own, if it has one.

    The lower bound comes from duals that our solver finds afresh. They need no trust: NumPy makes
    them feasible, and any feasible duals bound the optimum.
    """
    recipe = task.recipe
    limits = Limits(recipe.tol / 4, max(max_iter, _LEAST_STEPS), Deadline(), threads)
    duals = train(task, limits).duals
    if math.isinf(recipe.scaling):
        # The same problem, in which the rounding of Σ duals is not multiplied by an offset.
        task.X, centre = centred(task.X, np.ones(task.X.shape[0]))
        intercepts = intercepts + weights @ centre
    objectives = task.objective_unit * np.array(_objectives(task, weights, intercepts, duals))

    claims = np.full(len(objectives), OPTIMAL) if claimed is None else claimed[:, STATUS]
    table = []
    for (primal, gap), claim in zip(objectives, claims, strict=True):
        excuse = STALLED if claim == OPTIMAL else claim
        status = OPTIMAL if gap <= PROMISE * recipe.tol * primal < math.inf else excuse
        table.append(line(status, primal, max(gap, 0)))
    return np.array(table)


def _objectives(
    task: Task, weights: Floats, intercepts: Floats, duals: list[Floats]
) -> list[tuple[float, float]]:
    """Return the primal objective and the gap of each problem."""
    X, scaling = task.X, task.recipe.scaling
    if task.is_joint:
        problem = task.joint_problem()
        primal = problem.primal(weights.T, intercepts)
        return [(primal, primal - problem.dual(problem.feasible(duals[0])))]
    found = []
    for loss, normal, intercept, beta in zip(
        task.losses(), weights, intercepts, duals, strict=True
    ):
        if task.recipe.penalty == "l1":
            primal = l1.primal_objective(X, loss, scaling, normal, intercept)
            dual = l1.dual_objective(loss.costs, l1.feasible(X, loss, scaling, beta))
            found.append((primal, primal - dual))
        else:
            found.append(l2.primal_and_gap(X, loss, scaling, normal, intercept, beta))
    return found
