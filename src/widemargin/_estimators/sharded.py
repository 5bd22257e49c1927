"""Fitting on a Dask collection: its rows stay on the workers, and its targets come here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_X_y, column_or_1d, validate_data

from widemargin._data.cluster.alignment import aligned
from widemargin._data.cluster.collections import header, is_dask
from widemargin._data.cluster.rows import ShardedRows
from widemargin._engines.devices import CPU
from widemargin._estimators import kernel_input
from widemargin._estimators.missing_values import require_no_missing


def in_memory(estimator: Any, X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Return checked X and y, and the weights, with any Dask collection among them computed."""
    X, y, weights = aligned(X, y=y, sample_weight=weights)
    return *kernel_input.training_data(estimator, X, y), weights


@contextmanager
def training_data(estimator: Any, X: Any, y: Any, weights: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Yield checked X and y, and the weights. A Dask X becomes shards until the block ends."""
    if not is_dask(X):
        yield in_memory(estimator, X, y, weights)
        return
    if estimator.kernel == "precomputed":
        raise ValueError(
            "kernel='precomputed' cannot be trained on a Dask collection, because every row of the "
            "matrix is as long as the data. Pass the features and a kernel, or X.compute()"
        )
    if estimator.device != CPU:
        raise ValueError("a Dask collection is trained on the workers' CPUs: pass device='cpu'")
    needs_y = estimator.__sklearn_tags__().target_tags.required
    if needs_y and y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but it is None")
    check = kernel_input.input_kernel(estimator.kernel)._check
    with ShardedRows(X, check, y=y, sample_weight=weights) as rows:
        y, weights = rows.vectors
        if needs_y:
            require_no_missing(y)
            y = column_or_1d(y, warn=True)
            if len(y) != rows.shape[0]:
                raise ValueError(f"y has {len(y):,} entries, but X has {rows.shape[0]:,} rows")
            _, y = check_X_y(np.zeros((len(y), 1), bool), y, estimator=estimator)
        columns: Any = [None]
        if len(rows.shape) == 2:
            columns = header(X) if hasattr(X, "columns") else np.empty((0, rows.shape[1]))
        vars(estimator).pop("n_features_in_", None)
        validate_data(estimator, columns, skip_check_array=True)
        yield rows, y, weights
