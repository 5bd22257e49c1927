"""A Pipeline's transformers as one ONNX model, which skl2onnx writes."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import skl2onnx
from skl2onnx.common import data_types as types
from skl2onnx.common.exceptions import MissingConverter, MissingShapeCalculator
from sklearn.impute import SimpleImputer

from widemargin._formats.onnx.converters import Fragment
from widemargin._formats.onnx.graph import DOUBLE, OPSET

# A tensor of strings has no NaN. This is how skl2onnx spells one among an encoder's categories.
MISSING_TEXT = "nan"

# An input's name, whether it is text, and its width.
Entry = tuple[str, bool, int]


def converted(steps: Any, entries: list[Entry]) -> onnx.ModelProto:
    """Compute in float64, unless a step has an operator that ONNX Runtime has only in float32."""
    for numbers in (types.DoubleTensorType, types.FloatTensorType):
        declared = [
            (name, (types.StringTensorType if is_text else numbers)([None, width]))
            for name, is_text, width in entries
        ]
        try:
            return _runnable(steps, declared)
        except (MissingConverter, MissingShapeCalculator) as error:
            reason = str(error).splitlines()[0]
            raise ValueError(f"skl2onnx has no converter for one of its steps: {reason}") from error
        except Exception as error:  # these two libraries raise all kinds
            failure = error
    raise ValueError(f"skl2onnx cannot convert one of its steps: {failure!s:.400}") from failure


def _runnable(steps: Any, declared: list[Any]) -> onnx.ModelProto:
    model = skl2onnx.convert_sklearn(
        steps,
        initial_types=declared,
        target_opset=OPSET,
        custom_conversion_functions={SimpleImputer: _impute},
        custom_shape_calculators={SimpleImputer: _set_imputed_type},
    )
    for opset in model.opset_import:
        opset.version = opset.version if opset.domain else OPSET
    if not model.graph.output[-1].type.HasField("tensor_type"):
        raise ValueError("it has only a classifier's outputs for it, and no `transform`")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return model


def _set_imputed_type(operator: Any) -> None:
    operator.outputs[0].set_type(type(operator.inputs[0].type)())


def _impute(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx's own imputer has only float32, and refuses text whose missing value is NaN."""
    imputer, fragment = operator.raw_operator, Fragment(scope, operator, container)
    X, is_nan = fragment.graph.joined(fragment.inputs, 1), pd.isna(imputer.missing_values)
    if X.kind == onnx.TensorProto.STRING:
        fills = np.array([*map(str, imputer.statistics_)], object)
        is_missing = X.op("Equal", X.like(MISSING_TEXT if is_nan else imputer.missing_values))
    else:
        X, fills = X.cast(DOUBLE), imputer.statistics_
        is_missing = X.op("IsNaN") if is_nan else X.op("Equal", X.like(imputer.missing_values))
    kept = np.flatnonzero(~pd.isna(imputer.statistics_) | imputer.keep_empty_features)
    parts = [X.unless(is_missing, fills).take(kept, axis=1)]
    marked = imputer.indicator_.features_ if imputer.add_indicator else ()
    if len(marked):
        parts.append(is_missing.cast(X.kind).take(marked, axis=1))
    fragment.finish([(fragment.graph.joined(parts, 1), [len(kept) + len(marked)])])
