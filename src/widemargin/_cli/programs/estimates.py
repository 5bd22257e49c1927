"""LIBSVM's predictions, probability estimates and scores, from a model as its file has it."""

import math
from typing import Any

import numpy as np

from widemargin._data.batches import has_few_products
from widemargin._formats.libsvm.model import CLASSIFIERS, REGRESSORS, LibsvmModel
from widemargin._formats.libsvm.model_text import MARKS
from widemargin._model import coupling
from widemargin._model.expansion import KernelExpansion
from widemargin._model.imported import ImportedExpansion
from widemargin._native import thread_count
from widemargin._support.arrays import Floats

LAPLACE_NOTE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)


def predict(
    model: LibsvmModel, expansion: ImportedExpansion, rows: Any, with_probabilities: bool
) -> tuple[Floats, Floats]:
    """Return each row's prediction, and its probabilities, of which there may be none."""
    none, threads = np.empty((rows.shape[0], 0)), threads_for(rows, len(expansion.support))
    if len(model.labels) == 1:
        certain = np.ones((len(none), 1)) if with_probabilities else none
        return np.full(len(none), float(model.labels[0])), certain
    if model.svm_type not in CLASSIFIERS:
        values = single_output(expansion, rows)
        if model.svm_type in REGRESSORS:
            return values, none
        probabilities = _density_probabilities(values, model.spread) if with_probabilities else none
        return np.where(values > 0, 1.0, -1.0), probabilities
    if not with_probabilities:
        return model.labels[expansion.winners(rows, threads)].astype(np.float64), none
    parts = expansion.values_by_part(rows, threads)
    probabilities = np.vstack([_class_probabilities(model, values) for values in parts])
    return model.labels[probabilities.argmax(axis=1)].astype(np.float64), probabilities


def threads_for(rows: Any, others: int) -> int:
    """Finding the cores imports joblib, which takes longer than a small file's whole fit."""
    return 1 if has_few_products(rows, others) else thread_count(None)


def single_output(expansion: KernelExpansion, rows: Any) -> Floats:
    threads = threads_for(rows, len(expansion.support))
    return np.concatenate([values[0] for values in expansion.values_by_part(rows, threads)])


def laplace_scale(residuals: Floats) -> float:
    """Return the mean size of the residuals, but for those over five standard deviations."""
    sizes = np.abs(residuals)
    return float(sizes[sizes <= 5 * np.sqrt(2) * sizes.mean()].mean())


def density_marks(values: Floats) -> Floats:
    """Cut each side's training values into fifths, and return their middles, if there are five."""
    values, half = np.sort(values), MARKS // 2
    below = int(np.searchsorted(values, 0))
    above = len(values) - below
    if min(below, above) < half:
        return np.empty(0)
    steps = np.arange(half)
    lower, upper = values[steps * below // half], values[below - 1 + (steps + 1) * above // half]
    edges = np.concatenate([lower, [0], upper])
    return (edges[:-1] + edges[1:]) / 2


def _density_probabilities(values: Floats, marks: Floats) -> Floats:
    normal = np.clip(np.searchsorted(marks, values, "right") / MARKS, 0.001, 0.999)
    return np.column_stack([normal, 1 - normal])


def _class_probabilities(model: LibsvmModel, values: Floats) -> Floats:
    classes = len(model.labels)
    wins = coupling.wins_of(values, model.sigmoids, classes)
    return np.hstack([wins, 1 - wins]) if classes == 2 else coupling.couple_roughly(wins, classes)


class Tally:
    """The measures in LIBSVM's result lines, gathered a batch of rows at a time."""

    def __init__(self) -> None:
        self.count = self.correct = 0
        self._errors = 0.0
        # Of predictions and targets. Sums are measured from the first row's, to keep their digits.
        self._origin, self._sums, self._products = np.zeros(2), np.zeros(2), np.zeros((2, 2))

    def add(self, predicted: Floats, targets: Floats) -> None:
        both = np.array([predicted, targets], np.float64)
        if not self.count:
            self._origin = both[:, 0].copy()
        self.count += len(targets)
        self.correct += int(np.count_nonzero(predicted == targets))
        with np.errstate(over="ignore", invalid="ignore"):
            self._errors += float(np.square(predicted - targets).sum())
            both -= self._origin[:, None]
            self._sums += both.sum(axis=1)
            self._products += both @ both.T

    @property
    def accuracy(self) -> float:
        return 100 * self.correct / self.count if self.count else math.nan

    @property
    def squared_error(self) -> float:
        return self._errors / self.count if self.count else math.nan

    @property
    def squared_correlation(self) -> float:
        with np.errstate(all="ignore"):
            scatter = self.count * self._products - np.outer(self._sums, self._sums)
            return float(scatter[0, 1] ** 2 / (scatter[0, 0] * scatter[1, 1]))
