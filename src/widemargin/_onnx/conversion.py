"""Choosing the input type, building the graph and checking it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from widemargin._kernels import batches
from widemargin._onnx.assembly import assemble
from widemargin._onnx.check import Agreement, Trial
from widemargin._onnx.probes import probes, rows_at_a_time
from widemargin._onnx.subject import Subject
from widemargin._onnx.tolerance import Yardstick


@dataclass(frozen=True)
class Export:
    proto: onnx.ModelProto
    dtype: type
    on_probes: Agreement
    on_given_rows: Agreement


def convert(model: Any, X: Any, dtype: type | None) -> Export:
    subject = Subject.of(model)
    inputs, expansion = subject.inputs, subject.expansion
    given = [] if X is None else list(_parts(subject, inputs.checked(X)))
    random = np.random.default_rng(0)
    with warnings.catch_warnings():
        # The probes are meant to be odd, and the user's rows have had their warnings.
        warnings.simplefilter("ignore", UserWarning)
        made = inputs.data_like(probes(expansion, inputs.width, random), random)
        yardstick = Yardstick.of(expansion, expansion.values(inputs.rows(made)))
        if dtype is not np.float64:
            is_enough = all(_bears_float32(subject, yardstick, part) for part in (made, *given))
            if dtype is not None and not is_enough:
                raise ValueError(
                    "rounding its input to float32 changes its predictions, as happens with "
                    "timestamps and other values far from zero. Export it with float64 input"
                )
            dtype = np.float32 if is_enough else np.float64

        export = Export(assemble(subject, dtype), dtype, Agreement(), Agreement())
        trial = Trial(subject, export.proto, dtype, yardstick)
        trial.run(made, export.on_probes, "those made from the model")
        for part in given:
            trial.run(part, export.on_given_rows, "the data")
    return export


def _parts(subject: Subject, X: Any) -> Iterator[Any]:
    step = rows_at_a_time(subject.expansion, subject.inputs.width)
    return (batches.take(X, slice(at, at + step)) for at in range(0, batches.count(X), step))


def _bears_float32(subject: Subject, yardstick: Yardstick, X: Any) -> bool:
    inputs, expansion = subject.inputs, subject.expansion
    try:
        _, rounded = inputs.feed(X, np.float32)
    except FloatingPointError:
        return False
    return yardstick.bears(*(expansion.values(inputs.rows(data)) for data in (X, rounded)))
