"""Models as JSON plus raw arrays, and back, with no way to name code.

None, bool, int, str, finite floats and lists are themselves in JSON. Every other value is an
object with one key, its tag. Arrays take their bytes from the payload in the order in which they
appear, so a header can never ask for more memory than the payload has bytes.
"""

import math
import re
import sys
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np
from sklearn.utils._param_validation import validate_parameter_constraints

import widemargin
from widemargin._estimators.stored import StoredEstimator
from widemargin._formats.storage import limits
from widemargin._kernels.base import BUILT_INS
from widemargin._kernels.description import describe, rebuild
from widemargin._model.migrations import migrated
from widemargin._support.errors import NetworkError

# The only classes that a file can name.
STORED_CLASSES = (
    "SVC",
    "NuSVC",
    "SVR",
    "NuSVR",
    "QuantileSVR",
    "OneClassSVM",
    "NystroemSVC",
    "NystroemSVR",
    "LinearSVC",
    "LinearSVR",
    "ClassMeanClassifier",
    "KernelLogisticRegression",
    "KernelRidge",
    "SVCCV",
    "SVRCV",
    "LearnedKernelSVC",
    "LearnedKernelSVR",
    "TableModel",
    "AutoKernelClassifier",
    "AutoKernelRegressor",
    "DeepKernelSVC",
)

# scikit-learn's splitters, which a search keeps as its `cv`.
_SPLITTERS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)

# The other parameters matter only to a new fit, which checks them itself.
_READ_BY_PREDICTIONS = ("n_jobs", "probability", "break_ties", "decision_function_shape")

_PLAIN_DTYPE = re.compile(r"[<|]([biufcSU][1-9]\d*|[Mm]8(\[([1-9]\d*)?[a-zA-Z]+\])?)")
_MERSENNE_WORDS = 624


def is_stored_class(cls: type) -> bool:
    return cls.__name__ in STORED_CLASSES and cls is getattr(widemargin, cls.__name__)


class Encoder:
    """Turns values into JSON data, and gathers the bytes of their arrays in `payload`."""

    def __init__(self) -> None:
        self.payload: list[memoryview] = []

    def encode(self, value: Any, place: str) -> Any:
        """Return JSON data for `value`, or raise ValueError saying what `place` holds."""
        # Exact types only: a subclass would come back as something else.
        kind = type(value)
        if value is None or kind in (bool, int, str):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is bytes:
            return {"bytes": value.hex()}
        if kind is list:
            return [self.encode(item, place) for item in value]
        if kind is tuple:
            return {"tuple": self.encode(list(value), place)}
        if isinstance(value, dict):
            return {"dict": [self.encode(list(pair), place) for pair in value.items()]}
        if isinstance(value, np.generic):
            return {"scalar": self._array(np.asarray(value), place)}
        if isinstance(value, np.ndarray):
            return self._array(np.asarray(value), place)
        if kind is np.random.RandomState:
            state = value.get_state(legacy=False)
            if state["bit_generator"] == "MT19937":
                return {"random_state": self.encode(state, place)}
        if kind in BUILT_INS.values():
            return {"kernel": self.encode(describe(value), place)}
        if kind.__name__ in _SPLITTERS and kind is _splitter(kind.__name__):
            return {"splitter": [kind.__name__, self.encode(_splitter_settings(value), place)]}
        if is_stored_class(kind):
            return {"estimator": self._estimator(value)}
        if _is_network(value) and place.startswith("DeepKernelSVC"):
            # The estimator stores the weights, and the caller of `load` brings the code.
            return {"network": kind.__name__}
        if callable(value):
            raise _not_plain(place, f"the callable {getattr(value, '__qualname__', kind.__name__)}")
        raise _not_plain(place, f"a {kind.__module__}.{kind.__qualname__}")

    def _array(self, array: np.ndarray, place: str) -> Any:
        shape = list(array.shape)
        if array.dtype == object:
            return {"objects": {"shape": shape, "items": self.encode(list(array.flat), place)}}
        dtype = array.dtype.newbyteorder("<") if array.dtype.byteorder != "|" else array.dtype
        if not _PLAIN_DTYPE.fullmatch(dtype.str):
            raise _not_plain(place, f"an array of {array.dtype}")
        self.payload.append(np.ascontiguousarray(array, dtype).reshape(-1).view(np.uint8).data)
        return {"array": {"dtype": dtype.str, "shape": shape}}

    def _estimator(self, model: StoredEstimator) -> Any:
        name = type(model).__name__
        given = getattr(model, "_export_parameters", lambda: model.get_params(deep=False))()
        parameters = {
            key: self.encode(value, f"{name}'s parameter {key!r}") for key, value in given.items()
        }
        fit = None
        if model.__sklearn_is_fitted__():
            _require_usable_parameters(model)
            fit = model._export_fit()
        return {"class": name, "parameters": parameters, "fit": self.encode(fit, f"{name}'s fit")}


def _require_usable_parameters(model: StoredEstimator) -> None:
    read = {name: value for name, value in vars(model).items() if name in _READ_BY_PREDICTIONS}
    constraints = getattr(model, "_parameter_constraints", {})
    validate_parameter_constraints(constraints, read, type(model).__name__)


def _is_network(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def _splitter(name: str) -> type:
    return getattr(import_module("sklearn.model_selection"), name)


def _splitter_settings(splitter: Any) -> dict[str, Any]:
    held = {**getattr(splitter, "cvargs", {}), **vars(splitter)}
    return {name: held[name] for name in signature(type(splitter)).parameters}


def _not_plain(place: str, what: str) -> ValueError:
    return ValueError(
        f"cannot save the model: {place} holds {what}, and a model file holds only plain data, "
        "never code. Use pickle for this model."
    )


class Decoder:
    """The reverse of `Encoder`. Malformed data raises one of `Decoder.ERRORS`."""

    ERRORS = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)

    def __init__(self, payload: memoryview, network: Any = None) -> None:
        self.unread = payload
        self.has_used_network = False
        self._network = network

    def decode(self, data: Any) -> Any:
        match data:
            case None | bool() | int() | float() | str():
                return data
            case list():
                return [self.decode(item) for item in data]
            case {"float": "inf" | "-inf" | "nan" as text}:
                return float(text)
            case {"bytes": str(digits)}:
                return bytes.fromhex(digits)
            case {"tuple": list(items)}:
                return tuple(self.decode(items))
            case {"dict": list(pairs)}:
                return _dictionary(self.decode(pairs))
            case {"array": {"dtype": str(dtype), "shape": list(shape)}}:
                return self._array(dtype, shape)
            case {"scalar": {"array": {"dtype": str(dtype), "shape": []}}}:
                return self._array(dtype, [])[()]
            case {"objects": {"shape": list(shape), "items": list(items)}}:
                _require_possible(shape)
                return np.fromiter(self.decode(items), object, len(items)).reshape(shape)
            case {"kernel": description}:
                return rebuild(self.decode(description))
            case {"splitter": [str(name), settings]} if name in _SPLITTERS:
                return _splitter(name)(**self.decode(settings))
            case {"network": str(name)}:
                return self._callers_network(name)
            case {"random_state": state}:
                return _random_state(self.decode(state))
            case {"estimator": {"class": str(name), "parameters": dict(parameters), "fit": fit}}:
                return self._estimator(name, parameters, fit)
        raise ValueError(f"unknown entry {str(data)[:60]}")

    def _callers_network(self, name: str) -> Any:
        if self._network is None:
            raise NetworkError(
                f"the file has the weights of a {name[:60]!r} network, but not its code: in "
                "Python, build a module like it and call load(path, network=module)"
            )
        if not _is_network(self._network):
            raise NetworkError(
                f"network must be an instance of torch.nn.Module, not {self._network!r:.80}"
            )
        self.has_used_network = True
        return self._network

    def _array(self, dtype_name: str, shape: list[Any]) -> np.ndarray:
        if not _PLAIN_DTYPE.fullmatch(dtype_name):
            raise ValueError(f"unknown array type {dtype_name[:60]!r}")
        _require_possible(shape)
        dtype = np.dtype(dtype_name)
        size = math.prod(shape) * dtype.itemsize
        if size > len(self.unread):
            raise ValueError("an array is larger than the file")
        content, self.unread = self.unread[:size], self.unread[size:]
        if dtype.kind == "U" and np.frombuffer(content, "<u4").max(initial=0) > 0x10FFFF:
            raise ValueError("an array of text is not Unicode")
        # The copy is aligned, writable and in this machine's byte order.
        return np.frombuffer(content, dtype).reshape(shape).astype(dtype.newbyteorder("="))

    def _estimator(self, name: str, parameters: dict[str, Any], fit: Any) -> StoredEstimator:
        if name not in STORED_CLASSES:
            raise ValueError(f"unknown model {name[:60]!r}, perhaps from a newer widemargin")
        cls = getattr(widemargin, name)
        if unknown := sorted(parameters.keys() - cls._default_parameters().keys()):
            raise ValueError(f"unknown parameter {unknown[0]!r}, perhaps from a newer widemargin")
        # Parameters that are younger than the file take their defaults.
        model = cls(**{key: self.decode(value) for key, value in parameters.items()})
        if fit is not None:
            _require_usable_parameters(model)
            model._restore_fit(migrated(self.decode(fit)))
        return model


def _require_possible(shape: list[Any]) -> None:
    if len(shape) > 32 or not all(type(side) is int and side >= 0 for side in shape):
        raise ValueError("an array has an impossible shape")
    # An empty array takes no bytes of the file, but a loop over it would still visit every row.
    if 0 in shape and (
        math.prod(shape[: shape.index(0)]) > limits.MOST_EMPTY_ROWS
        or math.prod(filter(None, shape)) > limits.MOST_EMPTY_CELLS
    ):
        raise ValueError("an empty array has an impossible shape")


def _dictionary(pairs: list[Any]) -> dict[Any, Any]:
    # Keys that share one hash would take quadratic time to insert.
    if len({hash(key) for key, _ in pairs}) < len(pairs) - limits.MOST_COLLISIONS:
        raise ValueError("a dict repeats its keys")
    return dict(pairs)


def _random_state(state: Any) -> np.random.RandomState:
    # NumPy indexes the generator's words with this position without checking it.
    if not 0 <= state["state"]["pos"] <= _MERSENNE_WORDS:
        raise ValueError("a random state has an impossible position")
    generator = np.random.RandomState(0)
    generator.set_state(state)
    return generator
