"""Solving all the problems of one fit, and gathering their solutions into a model."""

from typing import Any

import numpy as np

from widemargin._estimators.fit import Fit
from widemargin._estimators.kernel_input import shape_of
from widemargin._estimators.machine import Machine
from widemargin._estimators.separability import Prover
from widemargin._estimators.training import Training
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import vectors_of
from widemargin._progress import Watcher
from widemargin._solver.certificate import COLUMNS, STALLED, STATUS
from widemargin._solver.convexity import qualify
from widemargin._solver.deadline import NEVER, Deadline
from widemargin._solver.engines.cpu import CpuEngine
from widemargin._solver.formulations import Formulation
from widemargin._solver.meter import Meter
from widemargin._solver.solve import solve

# All the arrays, here and in the engine, that one row of one problem takes up at the peak.
_BYTES_PER_ENTRY = 300


def train(
    X: Any,
    training: Training,
    kernel: BuiltIn,
    formulation: Formulation,
    *,
    tol: float,
    max_iter: int,
    shrinking: bool,
    cache_size: float,
    threads: int,
    watcher: Watcher | None,
    deadline: Deadline = NEVER,
) -> Fit:
    prover = None
    if formulation.is_hard:
        prover = Prover(kernel, X, training, getattr(formulation, "epsilon", None))
        prover.refuse_conflicting_copies()
    cache_bytes = int(min(cache_size, 2**30) * 2**20)
    batch_bytes = cache_bytes // 4
    engine = CpuEngine(
        X,
        training.rows,
        kernel,
        sums_to_zero=formulation.sums_to_zero,
        tol=tol,
        threads=threads,
        cache_bytes=cache_bytes - batch_bytes,
    )
    count = training.problem_count
    meter = Meter(watcher, count)
    intercepts, steps = np.empty(count), np.empty(count, np.int64)
    table = np.empty((count, len(COLUMNS)))
    found = []
    entries = int(np.clip(batch_bytes // _BYTES_PER_ENTRY, 2**12, 2**18))
    for batch in training.batches(entries if engine.likes_batches else 1):
        solution = solve(
            engine,
            formulation,
            batch.samples,
            tol=tol,
            max_iter=max_iter,
            shrinking=shrinking,
            report=meter.on_round,
        )
        if prover:
            for stalled in np.flatnonzero(solution.table[:, STATUS] == STALLED).tolist():
                prover.refuse_if_ray(batch.samples, stalled, solution.coefficients)
        meter.on_batch(solution)
        used = np.flatnonzero(solution.coefficients)
        found.append((batch.slots[used], batch.samples.rows[used], solution.coefficients[used]))
        intercepts[batch.problems] = solution.intercepts
        steps[batch.problems] = solution.steps
        table[batch.problems] = solution.table

    shape = shape_of(X)
    is_support = np.zeros(shape[0], bool)
    for _, rows, _ in found:
        is_support[rows] = True
    support = training.rows[is_support[training.rows]].astype(np.int32)
    qualify(table, kernel, training.rows, support, engine.matrix_on)
    del engine
    column = np.empty(shape[0], np.intp)
    column[support] = np.arange(len(support))
    classes = len(training.class_sizes)
    sign = training.first_class_sign
    coefficients = np.zeros((max(classes - 1, 1), len(support)))
    for slots, rows, values in found:
        coefficients[slots, column[rows]] = sign * values
    if not (np.isfinite(coefficients).all() and np.isfinite(intercepts).all()):
        raise ValueError(
            "the coefficients overflowed float64: scale the features and targets, or lower C"
        )

    machine = Machine(
        kernel,
        support,
        vectors_of(kernel, X, support),
        np.add.reduceat(is_support[training.rows], training.class_starts, dtype=np.int32),
        coefficients,
        sign * intercepts,
        formulation.sums_to_zero,
    )
    return Fit(machine, formulation, tol, shape, steps, table)
