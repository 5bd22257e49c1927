"""Putting the whole graph together."""

import json
from collections.abc import Sequence

import onnx

from widemargin._formats.onnx.answers import PREDICTION, PROBABILITIES, SCORES, answers, labels_of
from widemargin._formats.onnx.batching import Outputs, in_parts
from widemargin._formats.onnx.expansions import Planes
from widemargin._formats.onnx.graph import Graph, Value
from widemargin._formats.onnx.inputs import ROWS, Matrix
from widemargin._formats.onnx.subject import Subject


def assemble(subject: Subject, dtype: type) -> onnx.ModelProto:
    graph, expansion = Graph(), subject.expansion
    inputs = subject.inputs.declare(graph, dtype)
    count = len(expansion.intercepts)
    graph.holds(max(subject.inputs.width, expansion.width, count))

    def compute(part: Sequence[Value]) -> Outputs:
        return answers(subject.estimator, expansion.build(subject.inputs.encode(part)), count)

    # A bare linear model has nothing much larger than its input and output.
    is_plain = isinstance(subject.inputs, Matrix) and isinstance(expansion, Planes) and count < 3
    outputs = compute(inputs) if is_plain else in_parts(inputs, compute)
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
