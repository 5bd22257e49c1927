"""Fitting on a Dask collection: its rows stay on the workers, and its targets come here."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils.validation import check_X_y, column_or_1d, validate_data

from widemargin._cluster.collections import computed, header, is_dask
from widemargin._cluster.row_order import warn_of_other_order
from widemargin._cluster.rows import ShardedRows
from widemargin._estimators import kernel_input
from widemargin._kernels import batches
from widemargin._kernels.base import understood
from widemargin._solver.engines.devices import CPU


@contextmanager
def training_data(estimator: Any, X: Any, y: Any) -> Iterator[tuple[Any, Any]]:
    """Like `kernel_input.training_data`, but a Dask X becomes shards until the block ends."""
    if not is_dask(X):
        yield kernel_input.training_data(estimator, X, computed(y))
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
    kernel = None if isinstance(estimator.kernel, str) else understood(estimator.kernel)
    with ShardedRows(X, batches.numbers if kernel is None else kernel._check) as rows:
        if needs_y:
            given = computed(y)
            y = column_or_1d(given, warn=True)
            if len(y) != rows.shape[0]:
                raise ValueError(f"y has {len(y):,} entries, but X has {rows.shape[0]:,} rows")
            warn_of_other_order(rows.labels, given)
            _, y = check_X_y(np.zeros((len(y), 1), bool), y, estimator=estimator)
        columns: Any = [None]
        if len(rows.shape) == 2:
            columns = header(X) if hasattr(X, "columns") else np.empty((0, rows.shape[1]))
        vars(estimator).pop("n_features_in_", None)
        validate_data(estimator, columns, skip_check_array=True)
        yield rows, y
