"""Whether float32 input is enough for a model."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from widemargin._data import batches
from widemargin._formats.onnx.check import Yardstick, feet
from widemargin._formats.onnx.expansions import KernelSums, Planes, Subject
from widemargin._model.linear import spreads_of
from widemargin._support.arrays import Floats

# How far rounding the input may move a value, as a share of the amount by which values vary.
_ALLOWED = 1e-3
# Fewer rows say too little about that amount.
_LEAST_ROWS = 8
_PROBES = 16
_FLOAT32 = np.finfo(np.float32)


def bears_float32(subject: Subject, made: list[Any], given: list[Any], like_data: Floats) -> bool:
    """Judge by the rows made from the model and the user's, each in parts.

    `like_data` are the values of those probes that lie as the training rows do.
    """
    expansion = subject.expansion
    yardstick = Yardstick.of(expansion, like_data)
    if isinstance(expansion, KernelSums) and expansion.expansion.uses_normals:
        # Its values are unbounded, and its coefficients say nothing of their size.
        planes = Planes(expansion.expansion.normals, expansion.intercepts)
        yardstick = replace(Yardstick.of(planes, like_data), spread=spreads_of(like_data))
    try:
        if isinstance(expansion, Planes) and not _planes_bear(subject, expansion, given):
            return False
        return all(
            (moves <= yardstick.slack(values, _ALLOWED)).all()
            for values, moves in (_values_and_moves(subject, X) for X in made + given)
        )
    # A Pipeline may refuse a rounded number, if it is a category.
    except (FloatingPointError, ValueError):
        return False


def _values_and_moves(subject: Subject, X: Any) -> tuple[Floats, Floats]:
    """Return the values of X, and how far rounding it moves them."""
    inputs, expansion = subject.inputs, subject.expansion
    _, rounded = inputs.feed(X, np.float32)
    values, moved = (expansion.values(inputs.rows(data)) for data in (X, rounded))
    return values, np.abs(moved - values)


def _planes_bear(subject: Subject, planes: Planes, given: list[Any]) -> bool:
    """Probes cannot show where a linear model's rows lie, nor how much their values vary."""
    measured = planes.rounding
    if measured is not None and len(measured.spreads) != len(planes.intercepts):
        measured = None  # coef_ has been replaced
    found = [_values_and_moves(subject, X) for X in given]
    values, moves = map(np.vstack, zip(*found, strict=True)) if found else (np.empty(0),) * 2
    lengths = np.sqrt(batches.squares(planes.normals))
    if measured is not None:
        if (measured.shares > _ALLOWED).any():
            return False
        spreads = measured.spreads
    elif len(values) >= _LEAST_ROWS:
        spreads = spreads_of(values)
    elif _hint_at_extreme_columns(subject, planes, lengths):
        return False
    else:
        # A classifier's margin is 1, and otherwise the columns are taken to be well scaled.
        spreads = np.ones_like(lengths) if is_classifier(subject.estimator) else lengths
    spreads = np.where((spreads > 0) & (lengths > 0), spreads, np.inf)
    if found and (moves > _ALLOWED * (spreads + np.abs(values - np.median(values, axis=0)))).any():
        return False

    # A table's scaling moves its columns' offsets to the origin, where the fit cannot see them.
    random, anchors = np.random.default_rng(0), np.zeros((_PROBES, planes.width))
    if measured is None and len(values) < _LEAST_ROWS:
        anchors[::2] = feet(planes, np.resize(random.permutation(len(lengths)), _PROBES // 2))
    step = np.min(spreads / np.where(lengths > 0, lengths, 1))
    if np.isinf(step):
        return True
    probes = subject.inputs.data_like(anchors + step * random.normal(size=anchors.shape), random)
    return bool((_values_and_moves(subject, probes)[1] <= _ALLOWED * spreads).all())


def _hint_at_extreme_columns(subject: Subject, planes: Planes, lengths: Floats) -> bool:
    """For a model that comes with no measurements, look at what its weights give away."""
    if ((lengths > 0) & (lengths < 1e6 / _FLOAT32.max) | (lengths > 1e-6 / _FLOAT32.tiny)).any():
        return True
    # A table's numbers come first. The indicators that follow cancel by their nature.
    scaling = getattr(subject.model, "_scaling", None)
    numbers = planes.normals if scaling is None else planes.normals[:, : len(scaling.kept)]
    lines = (batches.dense(numbers[[at]])[0] for at in range(len(lengths)))
    return any(_cancel(line[line != 0], len(lengths)) for line in lines)


def _cancel(weights: Floats, outputs: int) -> bool:
    """Whether all or two of them cancel more closely than chance has it, as a start and an end do.

    Two may be in units a power of 1,000 apart.
    """
    if len(weights) < 2:
        return False
    logs = np.log(np.abs(weights)) % np.log(1000)
    order = np.argsort(logs)
    gaps = np.diff(logs[order])[np.diff(np.sign(weights[order])) != 0]
    gaps = np.append(gaps, abs(weights.sum()) / np.abs(weights).sum())
    return bool((gaps < 4e-3 / (outputs * len(weights) ** 2)).any())
