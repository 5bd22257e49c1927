"""The entrance: the one place where the kinds of X are told apart, and the kernel that takes them.

A Dask collection becomes `ShardedRows`, a tensor for the GPU becomes `GpuRows`, other numbers
become a float64 array or CSR matrix, and objects stay a sequence. `_data.batches` serves them all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, check_X_y, column_or_1d, validate_data

from widemargin import _native
from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._data.cluster.collections import header, is_dask
from widemargin._data.cluster.rows import ShardedRows
from widemargin._data.parted import PartedRows, SpooledRows
from widemargin._data.tensors import is_tensor, on_host
from widemargin._engines import devices
from widemargin._engines.devices import GpuRows
from widemargin._estimators.targets import checked_weights, require_no_missing
from widemargin._kernels import description, precomputed
from widemargin._kernels.base import BuiltIn, as_fitted, understood
from widemargin._kernels.features import Linear, Spectrum
from widemargin._kernels.precomputed import Precomputed
from widemargin._native import thread_count
from widemargin._support.arrays import Floats, all_finite

_CELLS_OF_ONE_THREAD = 2**19
_INPUT_KERNELS = {"precomputed": Precomputed(), "spectrum": Spectrum(), "linear": Linear()}


@contextmanager
def entered(estimator: Any, X: Any, y: Any, weights: Any) -> Iterator[tuple[Any, Any, Floats]]:
    """Yield checked rows, targets and weights. Shards stay on the workers until the block ends."""
    if is_dask(X) and estimator._trains_on_shards:
        _require_shardable(estimator, y)
        check = input_kernel(estimator.kernel)._check
        with ShardedRows(X, check, y=y, sample_weight=weights) as rows:
            y, weights = rows.vectors
            y = _targets_of_shards(estimator, rows, y)
            _record_columns(estimator, _header_of_shards(X, rows))
            yield rows, y, checked_weights(weights, batches.count(rows))
    elif isinstance(X, SpooledRows):
        y = _targets_of_shards(estimator, X, y)
        _record_columns(estimator, np.empty((0, X.shape[1])))
        yield X, y, checked_weights(weights, batches.count(X))
    else:
        X, y, weights = aligned(X, y=y, sample_weight=weights)
        rows, y = training_data(estimator, X, y)
        yield rows, y, checked_weights(weights, batches.count(rows))


def training_data(estimator: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Check X and y, which are on this machine, and record X's features.

    y is ignored if none is needed.
    """
    targets = estimator.__sklearn_tags__().target_tags
    needs_y, many = targets.required, targets.multi_output
    given = getattr(estimator, "kernel", "linear")
    kernel, wants_gpu, y = input_kernel(given), _wants_gpu(estimator), on_host(y)
    is_matrix = isinstance(given, str) and isinstance(kernel, Precomputed)
    if needs_y:
        require_no_missing(y)
    if wants_gpu:
        devices.require_gpu()

    if kernel._takes() != "numbers":
        X = _with_rows(kernel._check(on_host(X) if wants_gpu else X))
        _record_columns(estimator, X)
        if needs_y:
            _require_y(estimator, y)
            y = np.asarray(y) if many else column_or_1d(y, warn=True)
            check_consistent_length(np.empty(batches.count(X), bool), y)
    elif wants_gpu and is_tensor(X):
        X = GpuRows.checked(X)
        if is_matrix:
            X.require_gram_matrix()
        _record_columns(estimator, X)
        if needs_y:
            _require_y(estimator, y)
            y = validate_data(estimator, y=y, reset=False)
            check_consistent_length(np.empty(len(X), bool), y)
    else:
        batches.refuse_dicts(X := on_host(X))
        is_plain = not needs_y or _are_plain_targets(y, X)
        if is_plain and (plain := _plain_rows(X, estimator)) is not None:
            X = plain
            vars(estimator).pop("feature_names_in_", None)
            estimator.n_features_in_ = X.shape[1]
        elif needs_y:
            X, y = validate_data(estimator, X, y, multi_output=many, **batches.ARRAY_CHECKS)
        else:
            X = validate_data(estimator, X, **batches.ARRAY_CHECKS)
        X = batches.canonical(X)
        if is_matrix:
            precomputed.require_square(X)
    return X, y


def new_rows(estimator: Any, kernel: BuiltIn, X: Any) -> Any:
    """Check X against what the estimator was fitted on."""
    if kernel._takes() == "numbers":
        fitted = vars(estimator)
        plain = None if "feature_names_in_" in fitted else _plain_rows(X, estimator)
        if plain is not None and plain.shape[1] == fitted.get("n_features_in_"):
            return plain
        if is_tensor(X) and _wants_gpu(estimator) and devices.has_gpu():
            return validate_data(estimator, GpuRows.checked(X), reset=False, skip_check_array=True)
        batches.refuse_dicts(X := on_host(X))
        X = batches.canonical(validate_data(estimator, X, reset=False, **batches.ARRAY_CHECKS))
        if isinstance(kernel, Precomputed):
            precomputed.require_dense(X)
        return X
    X = on_host(X) if _wants_gpu(estimator) else X
    X = _with_rows(as_fitted(kernel, X, has_columns=hasattr(estimator, "n_features_in_")))
    if hasattr(estimator, "n_features_in_"):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return X


def resolve_kernel(estimator: Any, X: Any, weights: Floats) -> BuiltIn:
    """Return the estimator's kernel as a checked value that `set_params` cannot reach."""
    if not isinstance(estimator.kernel, str):
        return description.resolved(estimator.kernel, X, weights)
    if estimator.kernel == "precomputed":
        if X is None or isinstance(X, GpuRows):
            return Precomputed()
        return precomputed.kernel_of(X, thread_count(getattr(estimator, "n_jobs", 1)))
    kernel = named_kernel(estimator, estimator.gamma)
    kernel._resolve(X, weights)
    return kernel


def kernel_of_sklearn(svm: Any) -> BuiltIn:
    """Return the kernel of one of scikit-learn's SVMs, which is fitted."""
    if svm.kernel in ("rbf", "poly", "sigmoid"):
        return named_kernel(svm, svm._gamma)
    return resolve_kernel(svm, None, np.empty(0))


def named_kernel(estimator: Any, gamma: Any) -> BuiltIn:
    """Return the kernel that the estimator names, at this gamma."""
    gamma = gamma if isinstance(gamma, str | None) else float(gamma)
    own = {"gamma": gamma, "degree": int(estimator.degree), "coef0": float(estimator.coef0)}
    return description.named(estimator.kernel, own | getattr(estimator, "_kernel_defaults", {}))


def input_kernel(kernel: Any) -> BuiltIn:
    """Return a kernel that takes the same rows as this value of a `kernel` parameter."""
    if not isinstance(kernel, str):
        return understood(kernel)
    return _INPUT_KERNELS.get(kernel, _INPUT_KERNELS["linear"])


def _plain_rows(X: Any, estimator: Any) -> Floats | None:
    """Return an array of finite numbers as scikit-learn's slower checks would."""
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf"):
        return None
    rows, core = X.astype(np.float64, "C", copy=not X.flags.aligned), _native.core()
    threads = thread_count(getattr(estimator, "n_jobs", 1)) if X.size > _CELLS_OF_ONE_THREAD else 1
    return rows if core.all_finite(core.ThreadPool(threads), rows) else None


def _are_plain_targets(y: Any, X: Any) -> bool:
    if type(y) is not np.ndarray or type(X) is not np.ndarray or y.shape != X.shape[:1]:
        return False
    return y.dtype.kind in "biuU" or (y.dtype.kind == "f" and all_finite(y))


def _wants_gpu(estimator: Any) -> bool:
    return getattr(estimator, "device", devices.CPU) == devices.CUDA


def _with_rows(X: Any) -> Any:
    if batches.count(X) == 0:
        raise ValueError("X has no rows")
    return X


def _require_y(estimator: Any, y: Any) -> None:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but it is None")


def _record_columns(estimator: Any, X: Any) -> None:
    vars(estimator).pop("n_features_in_", None)
    validate_data(estimator, X if batches.has_columns(X) else [None], skip_check_array=True)


def _require_shardable(estimator: Any, y: Any) -> None:
    if estimator.kernel == "precomputed":
        raise ValueError(
            "kernel='precomputed' cannot be trained on a Dask collection, because every row of the "
            "matrix is as long as the data. Pass the features and a kernel, or X.compute()"
        )
    if _wants_gpu(estimator):
        raise ValueError("a Dask collection is trained on the workers' CPUs: pass device='cpu'")
    if estimator.__sklearn_tags__().target_tags.required:
        _require_y(estimator, y)


def _targets_of_shards(estimator: Any, rows: PartedRows, y: Any) -> Any:
    if not estimator.__sklearn_tags__().target_tags.required:
        return y
    require_no_missing(y)
    y = column_or_1d(y, warn=True)
    if len(y) != rows.shape[0]:
        raise ValueError(f"y has {len(y):,} entries, but X has {rows.shape[0]:,} rows")
    return check_X_y(np.zeros((len(y), 1), bool), y, estimator=estimator)[1]


def _header_of_shards(X: Any, rows: ShardedRows) -> Any:
    if not batches.has_columns(rows):
        return None
    return header(X) if hasattr(X, "columns") else np.empty((0, rows.shape[1]))
