"""LIBSVM's predictions and probability estimates, from a model as its file has it."""

from typing import Any

import numpy as np
from scipy.special import expit

from widemargin._formats.libsvm.model import CLASSIFIERS, REGRESSORS, LibsvmModel
from widemargin._formats.libsvm.model_text import MARKS
from widemargin._model.imported import ImportedExpansion
from widemargin._native import thread_count
from widemargin._support.arrays import Floats

LAPLACE_NOTE = (
    "Prob. model for test data: target value = predicted value + z,\n"
    "z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma="
)
_LEAST_PROBABILITY = 1e-7


def predict(
    model: LibsvmModel, expansion: ImportedExpansion, rows: Any, with_probabilities: bool
) -> tuple[Floats, Floats]:
    """Return each row's prediction, and its probabilities, of which there may be none."""
    none, threads = np.empty((rows.shape[0], 0)), thread_count(None)
    if len(model.labels) == 1:
        return np.full(len(none), float(model.labels[0])), np.ones(
            (len(none), with_probabilities * 1)
        )
    if model.svm_type not in CLASSIFIERS:
        values = single_output(expansion, rows)
        if model.svm_type in REGRESSORS:
            return values, none
        probabilities = _density_probabilities(values, model.spread) if with_probabilities else none
        return np.where(values > 0, 1.0, -1.0), probabilities
    if not with_probabilities:
        return model.labels[expansion.winners(rows, threads)].astype(np.float64), none
    probabilities = np.vstack(
        [
            _class_probabilities(model, expansion.values(part, threads))
            for part in expansion.chunks(rows)
        ]
    )
    return model.labels[probabilities.argmax(axis=1)].astype(np.float64), probabilities


def single_output(expansion: ImportedExpansion, rows: Any) -> Floats:
    threads = thread_count(None)
    return np.concatenate([expansion.values(part, threads)[0] for part in expansion.chunks(rows)])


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
    classes, (slopes, offsets) = len(model.labels), model.sigmoids
    logits = slopes * (-values.T if classes == 2 else values.T) + offsets
    wins = np.clip(expit(-logits), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    return np.hstack([wins, 1 - wins]) if classes == 2 else _coupled_roughly(wins, classes)


def _coupled_roughly(wins: Floats, classes: int) -> Floats:
    """Approach `coupling.couple` by coordinate descent, and stop as early as LIBSVM does.

    The exact answer differs in the third digit, which would show in the output.
    """
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    form = -beats * beats.transpose(0, 2, 1)
    form[:, np.arange(classes), np.arange(classes)] = np.square(beats).sum(axis=1)
    probabilities, going = np.full((len(wins), classes), 1 / classes), np.arange(len(wins))
    for _ in range(max(100, classes)):
        p = probabilities[going]
        slope = np.einsum("rij,rj->ri", form, p)
        level = (p * slope).sum(axis=1, keepdims=True)
        is_far = np.abs(slope - level).max(axis=1) >= 0.005 / classes
        if not is_far.any():
            break
        going, form, p, slope = going[is_far], form[is_far], p[is_far], slope[is_far]
        for own in range(classes):
            step = ((p * slope).sum(axis=1) - slope[:, own]) / form[:, own, own]
            p[:, own] += step
            p /= 1 + step[:, None]
            slope = (slope + step[:, None] * form[:, own]) / (1 + step[:, None])
        probabilities[going] = p
    return probabilities
