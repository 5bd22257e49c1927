"""Solving all the problems of one fit, and gathering their solutions into a model."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from widemargin import _native
from widemargin._data import batches
from widemargin._data.batches import shape_of
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed, vectors_of
from widemargin._model.expansion import KernelExpansion
from widemargin._model.fit import FittedModel
from widemargin._solver.certificate import qualify
from widemargin._solver.fold_assignment import FoldAssignment
from widemargin._solver.formulations import Formulation
from widemargin._solver.schedule import Schedule
from widemargin._solver.separability import Prover
from widemargin._solver.settings import Settings
from widemargin._solver.solver import Solver
from widemargin._solver.training import Batch, Support, TrainingSet
from widemargin._support.arrays import Floats, Rows
from widemargin._support.deadline import NEVER, Deadline
from widemargin._support.progress import Watcher


class WarmStart:
    """Rows are matched by position, and classes by label. A wrong match costs only time."""

    def __init__(self, fit: FittedModel, names: Sequence[Any], training: TrainingSet) -> None:
        """`names` are the earlier fit's classes, if it had any."""
        expansion = fit.expansion
        self.formulation = fit.formulation
        self._coefficients = expansion.coefficients * (-1 if len(names) == 2 else 1)
        places = {name: place for place, name in enumerate(names)}
        # For each class of the new fit, its place in the earlier one, or -1.
        self._former = np.array([places.get(name, -1) for name in training.names] or [0])

        size = max(fit.shape[0], int(training.rows.max()) + 1)
        self._labels = np.full(size, -1)
        self._labels[training.rows] = training.labels
        labels = self._labels[expansion.support]
        earlier = np.arange(len(expansion.class_sizes)).repeat(expansion.class_sizes)
        stayed = np.flatnonzero((labels >= 0) & (self._former[labels] == earlier))
        self._columns = np.full(size, -1)
        self._columns[expansion.support[stayed]] = stayed

    def coefficients(self, batch: Batch) -> Floats:
        """Return one for each entry, in the solver's signs, and zero where there was none."""
        rows = batch.samples.rows
        entries = np.flatnonzero(self._columns[rows] >= 0)
        rows, slots = rows[entries], batch.slots[entries]
        if len(self._former) > 1:
            own = self._labels[rows]
            rival = self._former[slots + (slots >= own)]
            slots = rival - (rival > self._former[own])
        found = np.zeros(len(batch.slots))
        found[entries] = np.where(slots >= 0, self._coefficients[slots, self._columns[rows]], 0)
        return found


def train(
    X: Any,
    training: TrainingSet,
    kernel: BuiltIn,
    formulation: Formulation,
    settings: Settings,
    *,
    watcher: Watcher | None = None,
    deadline: Deadline = NEVER,
    warm: WarmStart | None = None,
    folds: FoldAssignment | None = None,
) -> FittedModel:
    """With `folds`, fit the sigmoids for probabilities too."""
    prover = None
    if formulation.is_hard:
        prover = Prover(kernel, X, training, getattr(formulation, "epsilon", None))
        prover.refuse_conflicting_copies()
    solver = Solver.for_data(
        X,
        training.rows,
        kernel,
        settings,
        class_sizes=training.class_sizes,
        sums_to_zero=formulation.sums_to_zero,
        deadline=deadline,
    )
    schedule = Schedule(
        training, formulation, solver, watcher=watcher, prover=prover, warm=warm, folds=folds
    )
    schedule.run(deadline)
    found, steps = schedule.supports.values(), schedule.steps
    table, sigmoids = schedule.table, schedule.sigmoids
    matrix_on, origin = solver.engine.matrix_on, solver.origin
    del solver, schedule  # to make room for the support vectors

    expansion = gather_expansion(X, training, kernel, formulation, found, origin, settings.threads)
    qualify(table, kernel, training.rows, expansion.support, matrix_on)
    return FittedModel(expansion, formulation, settings.tol, shape_of(X), steps, table, sigmoids)


def gather_expansion(
    X: Any,
    training: TrainingSet,
    kernel: BuiltIn,
    formulation: Formulation,
    found: Collection[Support],
    origin: Rows | None,
    threads: int = 1,
) -> KernelExpansion:
    """Join the supports of a training set's batches, in order. `origin` is their solver's."""
    is_support = np.zeros(shape_of(X)[0], bool)
    for part in found:
        is_support[part.rows] = True
    is_kept = is_support[training.rows]
    support = training.rows[is_kept]
    column = np.empty(len(is_support), np.intp)
    column[support] = np.arange(len(support))
    sign = training.first_class_sign
    coefficients = np.zeros((max(len(training.class_sizes) - 1, 1), len(support)))
    for part in found:
        coefficients[part.slots, column[part.rows]] = sign * part.coefficients
    expansion = KernelExpansion(
        kernel,
        support := support.astype(np.int32),
        _vectors(kernel, X, support, threads),
        np.add.reduceat(is_kept, training.class_starts, dtype=np.int32),
        coefficients,
        sign * np.concatenate([part.intercepts for part in found]),
        formulation.sums_to_zero,
    )
    if origin is not None:
        expansion.intercepts[:] -= batches.products(expansion.normals, origin)[:, 0]
    return expansion


def _vectors(kernel: BuiltIn, X: Any, support: Any, threads: int) -> Any:
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64
    if threads == 1 or not (is_plain and X.flags.c_contiguous) or isinstance(kernel, Precomputed):
        return batches.unshared(vectors_of(kernel, X, support))
    core, vectors = _native.core(), np.empty((len(support), X.shape[1]))
    core.take_rows(core.ThreadPool(threads), X, support, vectors)
    return vectors
