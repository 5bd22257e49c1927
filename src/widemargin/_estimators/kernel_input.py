"""The kernel that an estimator's parameters name, and rows in the form that it takes."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from widemargin._data import batches
from widemargin._data.tensors import is_tensor, on_host
from widemargin._engines import devices
from widemargin._engines.devices import GpuRows
from widemargin._estimators.kernel_defaults import kernel_from_data, kernel_of
from widemargin._estimators.missing_values import require_no_missing
from widemargin._estimators.plain_input import are_plain_rows, are_plain_targets
from widemargin._kernels import description, precomputed
from widemargin._kernels.base import BuiltIn, as_fitted, understood
from widemargin._kernels.features import Linear, Spectrum
from widemargin._kernels.names import ALIASES, KERNELS, defaults_of
from widemargin._kernels.precomputed import Precomputed
from widemargin._support.arrays import Floats

KERNEL_NAMES = (*KERNELS, *ALIASES, "precomputed")
_INPUT_KERNELS = {"precomputed": Precomputed(), "spectrum": Spectrum(), "linear": Linear()}


def training_data(estimator: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Check X and y for a fit, and record X's features. y is ignored if none is needed."""
    targets = estimator.__sklearn_tags__().target_tags
    needs_y, many = targets.required, targets.multi_output
    kernel = input_kernel(estimator.kernel)
    is_matrix = isinstance(estimator.kernel, str) and isinstance(kernel, Precomputed)
    takes_numbers, y = kernel._takes() == "numbers", on_host(y)
    if needs_y:
        require_no_missing(y)
    if _wants_gpu(estimator):
        devices.require_gpu()
    if takes_numbers and _wants_gpu(estimator) and is_tensor(X):
        X = GpuRows.checked(X)
        if is_matrix:
            X.require_gram_matrix()
        validate_data(estimator, X, skip_check_array=True)
        return X, _checked_targets(estimator, X, y) if needs_y else y
    if takes_numbers:
        X = on_host(X)
        if are_plain_rows(X) and (not needs_y or are_plain_targets(y, len(X))):
            vars(estimator).pop("feature_names_in_", None)
            estimator.n_features_in_ = X.shape[1]
        elif needs_y:
            X, y = validate_data(estimator, X, y, multi_output=many, **batches.ARRAY_CHECKS)
        else:
            X = validate_data(estimator, X, **batches.ARRAY_CHECKS)
        X = batches.canonical(X)
        if is_matrix:
            precomputed.require_gram_matrix(X)
        return X, y

    X = kernel._check(on_host(X) if _wants_gpu(estimator) else X)
    if batches.count(X) == 0:
        raise ValueError("X has no rows")
    vars(estimator).pop("n_features_in_", None)
    validate_data(estimator, X if batches.has_columns(X) else [None], skip_check_array=True)
    if needs_y:
        if y is None:
            raise ValueError(f"{type(estimator).__name__} requires y to be passed, but it is None")
        y = np.asarray(y) if many else column_or_1d(y, warn=True)
        check_consistent_length(np.empty(batches.count(X), bool), y)
    return X, y


def _wants_gpu(estimator: Any) -> bool:
    return getattr(estimator, "device", devices.CPU) == devices.CUDA


def _checked_targets(estimator: Any, X: GpuRows, y: Any) -> Any:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but it is None")
    check_consistent_length(np.empty(len(X), bool), y := validate_data(estimator, y=y, reset=False))
    return y


def new_rows(estimator: Any, kernel: BuiltIn, X: Any) -> Any:
    """Check X against what the estimator was fitted on."""
    if kernel._takes() == "numbers":
        fitted = vars(estimator)
        is_plain = are_plain_rows(X) and "feature_names_in_" not in fitted
        if is_plain and X.shape[1] == fitted.get("n_features_in_") and X.flags.aligned:
            return X
        if is_tensor(X) and _wants_gpu(estimator) and devices.has_gpu():
            return validate_data(estimator, GpuRows.checked(X), reset=False, skip_check_array=True)
        X = on_host(X)
        X = batches.canonical(validate_data(estimator, X, reset=False, **batches.ARRAY_CHECKS))
        if isinstance(kernel, Precomputed):
            precomputed.require_dense(X)
        return X
    X = on_host(X) if _wants_gpu(estimator) else X
    X = as_fitted(kernel, X, has_columns=hasattr(estimator, "n_features_in_"))
    if batches.count(X) == 0:
        raise ValueError("X has no rows")
    if hasattr(estimator, "n_features_in_"):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return X


def resolve_kernel(estimator: Any, X: Any, weights: Floats) -> BuiltIn:
    """Return the estimator's kernel as a checked value that `set_params` cannot reach."""
    if not isinstance(estimator.kernel, str):
        return description.checked(description.describe(estimator.kernel))
    if estimator.kernel == "precomputed":
        return Precomputed()
    return kernel_from_data(estimator.kernel, _parameters(estimator), X, weights)


def named_kernel(estimator: Any, gamma: float) -> BuiltIn:
    """Return the kernel that the estimator names, at this gamma."""
    return kernel_of(estimator.kernel, _parameters(estimator) | {"gamma": gamma})


def _parameters(estimator: Any) -> dict[str, Any]:
    """Return those of the named kernel: the estimator's own, and else the defaults."""
    gamma = estimator.gamma if isinstance(estimator.gamma, str | None) else float(estimator.gamma)
    own = {"gamma": gamma, "degree": int(estimator.degree), "coef0": float(estimator.coef0)}
    own |= getattr(estimator, "_kernel_defaults", {})
    return {name: own.get(name, usual) for name, usual in defaults_of(estimator.kernel).items()}


def input_kernel(kernel: Any) -> BuiltIn:
    """Return a kernel that takes the same rows as this value of a `kernel` parameter."""
    if not isinstance(kernel, str):
        return understood(kernel)
    return _INPUT_KERNELS.get(kernel, _INPUT_KERNELS["linear"])
