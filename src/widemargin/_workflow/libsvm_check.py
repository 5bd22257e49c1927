"""Trying a model's LIBSVM file on the user's rows, and counting the training rows that it holds."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_regressor

from widemargin._formats.libsvm.expressing import refusal
from widemargin._formats.libsvm.loading import load_libsvm_model, predict_like
from widemargin._formats.libsvm.ranges import parse_ranges
from widemargin._formats.libsvm.saving import _scaled, save_libsvm_model
from widemargin._formats.probes import are_close
from widemargin._kernels.features import Linear
from widemargin._kernels.precomputed import Precomputed
from widemargin._model.unwrap import unwrap
from widemargin._tables.new_rows import Chunk, is_precomputed, origin_of
from widemargin._tables.read.cells import row_name
from widemargin._tables.read.date_cells import SECONDS_A_DAY, scan_dates


def require_same_predictions(model: Any, chunks: Sequence[Chunk], *, has_ranges: bool) -> None:
    """Write the files aside, read them back, and raise ValueError if they predict otherwise."""
    first_index = 0 if origin_of(model).first_index == 0 else 1
    with TemporaryDirectory() as folder:
        path, range_file = Path(folder, "model"), Path(folder, "range") if has_ranges else None
        save_libsvm_model(model, path, range_file=range_file)
        written = load_libsvm_model(path, model.n_features_in_, zero_based=first_index == 0)
        ranges = range_file and parse_ranges(iter([range_file.read_bytes()]))
    predict_like(written, unwrap(model).estimator)

    for chunk in chunks:
        rows = np.asarray(chunk.features) if is_precomputed(model) else _as_libsvm_rows(chunk)
        theirs = written.predict(_scaled(rows, ranges, first_index) if ranges else rows)
        own = model.predict(chunk.features).reshape(theirs.shape)
        agrees = are_close(own, theirs) if is_regressor(model) else own == theirs
        if not agrees.all():
            at = agrees.argmin()
            raise refusal(
                f"on {row_name(chunk.lines, at)} of the data the file predicts {theirs[at]}, and "
                f"the model {own[at]}"
            )


def training_rows_in_file(model: Any) -> int:
    """A kernel SVM is written with its support vectors, even if its kernel is linear."""
    inside = unwrap(model)
    expansion = inside.expansion
    if expansion is None or isinstance(expansion.kernel, Precomputed):
        return 0
    if inside.fit is not None:
        return len(expansion.support)
    return 0 if type(expansion.kernel) is Linear else len(np.unique(expansion.weights.nonzero()[0]))


def _as_libsvm_rows(chunk: Chunk) -> sparse.csr_array:
    if not isinstance(chunk.features, pd.DataFrame):
        return sparse.csr_array(chunk.features)
    numbers = np.column_stack(
        [
            scan_dates(cells).readings[0] / SECONDS_A_DAY if cells.dtype.kind == "M" else cells
            for _, cells in chunk.features.items()
        ]
    )
    if (has_gap := np.isnan(numbers).any(axis=1)).any():
        raise refusal(
            f"{row_name(chunk.lines, has_gap.argmax())} of the data has a missing cell, which the "
            "model imputes and LIBSVM cannot. Export it to ONNX"
        )
    return sparse.csr_array(numbers)
