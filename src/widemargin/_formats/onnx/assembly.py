"""What is exported of a model, and putting its whole graph together."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import onnx
from sklearn.exceptions import NotFittedError

from widemargin._formats.onnx.answers import PREDICTION, PROBABILITIES, SCORES, answers, labels_of
from widemargin._formats.onnx.expansions import Expansion, Planes, expansion_of
from widemargin._formats.onnx.graph import Graph, Outputs, Value, in_parts
from widemargin._formats.onnx.inputs import ROWS, Inputs, Matrix
from widemargin._formats.onnx.tables import inputs_of
from widemargin._model.unwrap import unwrap

# The input is dense, so one row of this many features takes 32 MB in float64.
MOST_FEATURES = 2**22


@dataclass(frozen=True)
class Subject:
    model: Any  # what the export must agree with
    estimator: Any  # the innermost
    expansion: Expansion
    inputs: Inputs

    @classmethod
    def of(cls, model: Any) -> Self:
        inside = unwrap(model)
        estimator, table = inside.estimator, inside.table
        if not getattr(estimator, "__sklearn_is_fitted__", lambda: True)():
            raise NotFittedError(f"this {type(estimator).__name__} is not fitted. Call fit first.")
        if inside.expansion is None and inside.linear is None:
            kind = type(estimator)
            raise TypeError(
                f"cannot export a {kind.__module__}.{kind.__qualname__}: to_onnx takes "
                "widemargin's estimators. For scaling and encoding, put one in a TableModel."
            )
        expansion = expansion_of(inside)
        inputs = Matrix(estimator, expansion.width) if table is None else inputs_of(table)
        if inputs.width > MOST_FEATURES:
            raise ValueError(
                f"it has {inputs.width:,} features, and ONNX's inputs are dense, so the limit is "
                f"{MOST_FEATURES:,}"
            )
        return cls(estimator if table is None else table, estimator, expansion, inputs)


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
