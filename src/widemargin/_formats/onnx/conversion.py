"""Choosing the input type, building the graph and checking it."""

import json
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from widemargin._data import batches
from widemargin._formats.onnx.answers import PREDICTION, PROBABILITIES, SCORES, labels_of
from widemargin._formats.onnx.check import Agreement, Trial, Yardstick, probes, rows_at_a_time
from widemargin._formats.onnx.expansions import Subject
from widemargin._formats.onnx.graph import Graph
from widemargin._formats.onnx.inputs import ROWS
from widemargin._formats.onnx.pipelines import subject_of
from widemargin._formats.onnx.precision import bears_float32


@dataclass(frozen=True)
class Export:
    proto: onnx.ModelProto
    training_rows: int  # that it holds
    on_probes: Agreement
    on_given_rows: Agreement

    @property
    def inputs(self) -> list[dict[str, Any]]:
        return [_described(entry) for entry in self.proto.graph.input]

    @property
    def outputs(self) -> list[dict[str, Any]]:
        return [_described(entry) for entry in self.proto.graph.output]


def convert(model: Any, data: list[Any], dtype: type | None) -> Export:
    subject = subject_of(model, data)
    inputs, expansion = subject.inputs, subject.expansion
    given = [part for X in data for part in _parts(subject, inputs.checked(X))]
    random = np.random.default_rng(0)
    with warnings.catch_warnings():
        # The probes are meant to be odd, and the user's rows have had their warnings.
        warnings.simplefilter("ignore", UserWarning)
        rows = probes(expansion, inputs.width, random)
        trials = inputs.data_like(rows, random)
        typical = expansion.values(inputs.rows(batches.take(trials, slice(len(rows)))))
        made = _parts(subject, trials)
        if dtype is not np.float64:
            is_enough = bears_float32(subject, made, given, typical[: 3 * len(rows) // 4])
            if dtype is not None and not is_enough:
                raise ValueError(
                    "rounding its input to float32 changes its predictions, as happens with "
                    "timestamps and other values far from zero. Export it with float64 input"
                )
            dtype = np.float32 if is_enough else np.float64

        export = Export(assemble(subject, dtype), expansion.training_rows, Agreement(), Agreement())
        trial = Trial(subject, export.proto, dtype, Yardstick.of(expansion, typical))
        for part in made:
            trial.run(part, export.on_probes, "those made from the model")
        for part in given:
            trial.run(part, export.on_given_rows, "the data")
    return export


def _parts(subject: Subject, X: Any) -> list[Any]:
    step = rows_at_a_time(subject.expansion, subject.inputs.width)
    return [batches.take(X, slice(at, at + step)) for at in range(0, batches.count(X), step)]


def _described(entry: onnx.ValueInfoProto) -> dict[str, Any]:
    tensor = entry.type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
    return {
        "name": entry.name,
        "type": "string" if dtype.kind == "O" else dtype.name,
        "shape": [side.dim_param or side.dim_value for side in tensor.shape.dim],
        "meaning": entry.doc_string,
    }


def assemble(subject: Subject, dtype: type) -> onnx.ModelProto:
    graph = Graph()
    outputs = subject.outputs(subject.inputs.declare(graph, dtype))
    labels = labels_of(subject.estimator)
    if labels is not None:
        outputs[PREDICTION] = graph.constant(labels).take(outputs[PREDICTION][0]), []
    for name in (PREDICTION, PROBABILITIES, SCORES):
        if name in outputs:
            graph.output(name, outputs[name][0], [ROWS, *outputs[name][1]])

    proto = graph.model(type(subject.estimator).__name__)
    facts = {
        "classes": labels if hasattr(subject.estimator, "classes_") else None,
        "feature_names": getattr(subject.model, "feature_names_in_", None),
    }
    known = {key: json.dumps(fact.tolist()) for key, fact in facts.items() if fact is not None}
    onnx.helper.set_model_props(proto, known)
    return proto
