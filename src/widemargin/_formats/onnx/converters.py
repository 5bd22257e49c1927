"""skl2onnx's converters for our estimators: our graphs, with the outputs that it gives its SVMs."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx
import skl2onnx
from skl2onnx import _parse
from skl2onnx.common import data_types as types
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.base import is_classifier, is_outlier_detector
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import widemargin
from widemargin._estimators.linear.estimators import LinearSVC
from widemargin._formats.onnx.answers import (
    PREDICTION,
    PROBABILITIES,
    SCORES,
    in_onnx_type,
    two_probabilities,
)
from widemargin._formats.onnx.expansions import Subject
from widemargin._formats.onnx.graph import DOUBLE, LEAST_OPSET, OPSET, Graph, Outputs, Shape, Value
from widemargin._formats.onnx.inputs import Columns, from_matrix
from widemargin._formats.storage.codec import STORED_CLASSES
from widemargin._model.unwrap import unwrap

_OPTIONS = {
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
    "zipmap": [True, False, "columns"],
}


def register() -> None:
    # A network has no graph of ours, and its class would import PyTorch.
    for name in set(STORED_CLASSES) - {"DeepKernelSVC"}:
        skl2onnx.update_registered_converter(
            getattr(widemargin, name),
            f"Widemargin{name}",
            _set_types,
            _convert,
            parser=_declare_outputs,
            options=_OPTIONS,
        )


class Fragment:
    """A graph of ours that stands for one of skl2onnx's operators."""

    def __init__(self, scope: Any, operator: Any, container: Any) -> None:
        if (opset := min(container.target_opset_onnx, OPSET)) < LEAST_OPSET:
            raise ValueError(f"it needs target_opset={LEAST_OPSET} or later, not {opset}")
        self.graph = Graph(opset, scope.get_unique_variable_name("widemargin"))
        self._operator, self._container = operator, container
        # Copies, because skl2onnx may rename its variables, and misses their uses inside loops.
        self.inputs = [
            Value(self.graph, one.full_name, _kind(one)).op("Identity") for one in operator.inputs
        ]

    def finish(self, outputs: Iterable[tuple[Value, Shape]]) -> None:
        """Give the operator's outputs these values, each with its shape for a row."""
        rows, container = self._operator.inputs[0].get_first_dimension(), self._container
        for variable, (value, shape) in zip(self._operator.outputs, outputs, strict=True):
            kind, variable.type.shape = _kind(variable), [rows, *shape]
            self.graph.define(Value(self.graph, variable.full_name, kind), value.cast(kind))
        nodes, constants = self.graph.contents()
        for node in _with_those_in_loops(nodes):
            container.check_white_black_list(node.op_type)
        # Its `add_initializer` would lose the content of a tensor of strings.
        container.initializers += constants
        for node in nodes:
            attributes = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
            container.add_node(
                node.op_type,
                [*node.input],
                [*node.output],
                op_version=self.graph.opset,
                name=node.name,
                **attributes,
            )


def _kind(variable: Any) -> int:
    return variable.type.to_onnx_type().tensor_type.elem_type


def _with_those_in_loops(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _with_those_in_loops(attribute.g.node)


def _declare_outputs(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    model._require_fit()
    alias = skl2onnx.get_model_alias(type(model))
    if is_classifier(model) and not isinstance(model, LinearSVC):
        return _declare_as_for_svc(scope, model, inputs, alias)
    operator = scope.declare_local_operator(alias, model)
    operator.inputs = inputs
    names = ["label", "scores"] if is_outlier_detector(model) else ["variable"]
    for name in ["label", "probabilities"] if is_classifier(model) else names:
        kind = types.guess_tensor_type(inputs[0].type)
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return operator.outputs


def _declare_as_for_svc(scope: Any, model: Any, inputs: Any, alias: str) -> Any:
    """Whether an SVC gets a ZipMap depends on both libraries' versions, so skl2onnx is asked."""
    stand_in = SVC(probability=True) if hasattr(model, "predict_proba") else SVC()
    stand_in.classes_ = in_onnx_type(model.classes_)
    scope.add_options(id(stand_in), scope.get_options(model))
    outputs = _parse._parse_sklearn_classifier(scope, stand_in, inputs)
    del scope.options[id(stand_in)]
    if isinstance(outputs[-1].type, types.SequenceType):  # a ZipMap takes only float32
        (operator,) = (one for one in scope.operators.values() if one.raw_operator is stand_in)
        operator.outputs[1].set_type(types.FloatTensorType())
        outputs[-1].type.element_type.value_type = types.FloatTensorType()
    scope.replace_raw_operator(stand_in, model, alias)
    return outputs


def _set_types(operator: Any) -> None:
    """The shapes are set with the graph."""
    *labels, numbers = operator.outputs
    if not isinstance(numbers.type, types.FloatTensorType | types.DoubleTensorType):
        numbers.set_type(types.FloatTensorType())
    for label in labels:
        is_text = _labels(operator.scope_inst, operator.raw_operator).dtype == object
        kind = types.StringTensorType if is_text else types.Int64TensorType
        if not isinstance(label.type, kind):
            label.set_type(kind())


def _labels(scope: Any, model: Any) -> np.ndarray:
    if is_outlier_detector(model):
        return np.array([-1, 1])
    labels = in_onnx_type(get_label_classes(scope, model))
    return labels if labels.dtype == object else labels.astype(np.int64)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model = operator.raw_operator
    try:
        subject, fragment = Subject.of(model), Fragment(scope, operator, container)
        outputs = subject.outputs(_inputs(subject, operator, fragment))
    except ValueError as error:
        raise ValueError(f"cannot export the {type(model).__name__} to ONNX: {error}") from error
    predicted, shape = outputs[PREDICTION]
    if SCORES not in outputs:
        return fragment.finish([(predicted, shape) if shape else (predicted.widened(1), [1])])
    labels = fragment.graph.constant(_labels(scope, model)).take(predicted)
    if is_outlier_detector(model):
        return fragment.finish((one.widened(1), [1]) for one in (labels, outputs[SCORES][0]))
    is_raw = container.get_options(model, {"raw_scores": False})["raw_scores"]
    return fragment.finish([(labels, []), _class_columns(scope, model, outputs, is_raw)])


def _inputs(subject: Subject, operator: Any, fragment: Fragment) -> list[Value]:
    inputs, given = subject.inputs, fragment.inputs
    if hasattr(subject.model, "transform") and any(
        user.raw_operator is not None or user.type == "SklearnConcat"
        for user in operator.outputs[0].operators_inputs_
    ):
        raise ValueError("it can be exported only as the last step, and not as a transformer")
    by_name = {one.raw_name: value for one, value in zip(operator.inputs, given, strict=True)}
    if isinstance(inputs, Columns) and any(column.name in by_name for column in inputs.columns):
        return [_column(by_name, column.name, column.kind) for column in inputs.columns]
    if any(value.kind == onnx.TensorProto.STRING for value in given):
        raise ValueError("it takes numbers, and one of its inputs is text")
    widths = [(one.type.shape or [None])[-1] for one in operator.inputs]
    if all(type(one) is int for one in widths) and sum(widths) != subject.model.n_features_in_:
        raise ValueError(
            f"it was fitted on {subject.model.n_features_in_:,} features, and its input has "
            f"{sum(widths):,}"
        )
    X = given[0] if len(given) == 1 else fragment.graph.joined([v.cast(DOUBLE) for v in given], 1)
    return from_matrix(inputs, X)


def _column(inputs: dict[str, Value], name: str, kind: str) -> Value:
    if (value := inputs.get(name)) is None:
        raise ValueError(f"there is no input for its column {name!r}")
    is_text = value.kind == onnx.TensorProto.STRING
    if is_text != (kind == "category") or (kind == "date" and value.kind != DOUBLE):
        wanted = {
            "category": "strings",
            "number": "numbers",
            "date": "seconds since 1970 as doubles",
        }
        raise ValueError(f"the input for its column {name!r} must have {wanted[kind]}")
    if is_text and value.graph.opset < OPSET:
        raise ValueError(f"its text column {name!r} needs target_opset={OPSET} or later")
    return value


def _class_columns(scope: Any, model: Any, outputs: Outputs, is_raw: bool) -> tuple[Value, Shape]:
    """Return what skl2onnx calls "probabilities", whether or not the model has any."""
    if PROBABILITIES in outputs and not is_raw:
        return outputs[PROBABILITIES]
    scores, shape = outputs[SCORES]
    if shape:
        return scores, shape
    scores = scores.widened(1)
    if not is_raw and _is_one_against_the_rest(scope, model):
        # skl2onnx divides these by their sum, which gives wrong labels unless they are positive.
        return two_probabilities(scores), [2]
    # skl2onnx's own signs and widths, odd as they are.
    signs = [-1, 1] if is_raw else [1] if isinstance(model, LinearSVC) else [1, -1]
    return scores * signs, [len(signs)]


def _is_one_against_the_rest(scope: Any, model: Any) -> bool:
    own = unwrap(model).estimator
    return any(
        unwrap(member, pipelines=True).estimator is own
        for operator in scope.operators.values()
        if isinstance(operator.raw_operator, OneVsRestClassifier)
        for member in operator.raw_operator.estimators_
    )
