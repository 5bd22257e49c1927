"""Matching an earlier fit's coefficients to the rows and classes of a new one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from widemargin._model.fit import FittedModel
from widemargin._solver.training import Batch, TrainingSet
from widemargin._support.arrays import Floats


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
