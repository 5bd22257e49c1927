"""`to_onnx`."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import NotFittedError

from widemargin._support.errors import require_extra

if TYPE_CHECKING:
    from onnx import ModelProto

    from widemargin._formats.onnx.conversion import Export


def to_onnx(model: Any, X: Any = None, *, dtype: Any = None) -> "ModelProto":
    """Convert a fitted model to ONNX, and check the result in ONNX Runtime.

    The graph uses standard operators and computes in float64. It is run on rows made from the
    model, and on `X`, and is returned only if it predicts what the model does. This needs the
    ``onnx`` extra.

    The graph of a kernel model holds rows of the training data, its support vectors, for anyone to
    read. That of a linear model holds only weights.

    Parameters
    ----------
    model : estimator
        A fitted widemargin estimator, a `TableModel` or a search around one, or a scikit-learn
        ``Pipeline`` that ends in any of these. skl2onnx converts a Pipeline's other steps, which
        compute in float32 where it has nothing better.
    X : array-like, sparse matrix or DataFrame, default=None
        More rows to check on, as ``model.predict`` takes them. A Pipeline needs at least 10, unless
        ``inverse_transform`` undoes all its transformers, as it does scalers and PCA.
    dtype : {"float32", "float64"}, default=None
        The type of the numeric inputs. None means float32, unless rounding to it would change the
        predictions, as it does with timestamps.

    Returns
    -------
    onnx.ModelProto
        Its input is ``X``, of shape (rows, n_features). A `TableModel` or a ``ColumnTransformer``
        that was fitted on a DataFrame has instead an input of shape (rows, 1) for each column that
        it uses, under the column's name.
        Its outputs are ``prediction``, then ``probabilities`` if the model has them, then
        ``scores`` if it has a `decision_function`.

    Raises
    ------
    ValueError
        If ONNX cannot express the model, or the export's predictions differ from the model's.
    TypeError
        If `model` is not one of widemargin's.

    See Also
    --------
    widemargin.save : Store a model for use in Python.

    Examples
    --------
    >>> import numpy as np, onnxruntime
    >>> from widemargin import SVC
    >>> from widemargin.io import to_onnx
    >>> proto = to_onnx(SVC().fit([[0.0], [1.0]], ["low", "high"]))
    >>> session = onnxruntime.InferenceSession(proto.SerializeToString())
    >>> session.run(None, {"X": np.float32([[0.9]])})[0].tolist()
    ['high']

    A Pipeline's graph includes its preprocessing:

    >>> from sklearn.datasets import load_iris
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> X, y = load_iris(return_X_y=True)
    >>> pipeline = make_pipeline(StandardScaler(), SVC(probability=True)).fit(X, y)
    >>> [output.name for output in to_onnx(pipeline, X).graph.output]
    ['prediction', 'probabilities', 'scores']
    """
    return export(model, [] if X is None else [X], dtype).proto


def export(model: Any, data: list[Any], dtype: Any) -> "Export":
    """Return what `to_onnx` does, with the outcome of its check on each X of `data`."""
    _start_runtime()
    from widemargin._formats.onnx.conversion import convert

    input_type = None if dtype is None else _float_type(dtype)
    try:
        return convert(model, data, input_type)
    except NotFittedError:
        raise
    except ValueError as error:
        raise ValueError(f"cannot export the model to ONNX: {error}") from error


def _start_runtime() -> None:
    """Import ONNX Runtime without its telemetry, which describes each model to Microsoft."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    require_extra("onnx", "exporting to ONNX", "onnx", "onnxruntime")
    import onnxruntime

    # The variable comes too late if the program has imported it already.
    onnxruntime.disable_telemetry_events()


def _float_type(dtype: Any) -> type:
    for known in (np.float32, np.float64):
        with suppress(TypeError):
            if np.dtype(dtype) == known:
                return known
    raise ValueError(f"dtype must be 'float32', 'float64' or None, not {dtype!r}")
