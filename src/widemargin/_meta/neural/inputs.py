"""Rows of any shape, checked, as arrays that PyTorch can share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from widemargin._support.limits import require_room

Shape = tuple[int, ...]

# Pixels stay bytes until their batch is drawn. Any other type becomes the first.
_DTYPES = [np.float64, np.float32, *map(np.dtype, "bhiqBHIQ")]


def untensored(values: Any) -> Any:
    """Return a tensor as an array, wherever it lives, and anything else as it is."""
    if not hasattr(values, "requires_grad"):
        return values
    is_narrow = values.is_floating_point() and values.element_size() < 4
    return (values.float() if is_narrow else values).to_dense().numpy(force=True)


def checked_rows(estimator: Any, X: Any, shape: Shape | None, name: str = "X") -> NDArray[Any]:
    """Check that each row has `shape`. Without one, record X's features on the estimator."""
    X = untensored(X)
    rows = check_array(
        X, accept_sparse="csr", dtype=_DTYPES, allow_nd=True, estimator=estimator, input_name=name
    )
    is_table = name == "X" and rows.ndim == 2 and len(shape or ()) < 2
    if shape is not None and rows.shape[1:] != shape and not is_table:
        raise ValueError(
            f"each row of {name} has shape {rows.shape[1:]}, but the training rows have {shape}"
        )
    if 0 in rows.shape:
        raise ValueError(f"{name} has shape {rows.shape}, so its rows are empty")
    validate_data(estimator, X, reset=shape is None, skip_check_array=True)
    if sparse.issparse(rows):
        require_room(f"{name} as a dense array", rows.shape, "reduce its columns, or use SVC")
        rows = rows.toarray()
    dtype = rows.dtype.newbyteorder("=")
    if dtype.kind == "u" and dtype.itemsize > 1:
        # PyTorch has few operations for these.
        dtype = np.dtype(np.int64 if int(rows.max()) < 2**63 else np.float64)
    rows = np.require(rows, dtype, ["C", "A", "W", "E"])
    # NumPy lets an axis of length 1 run backwards in a contiguous array, and PyTorch does not.
    return rows.copy() if min(rows.strides) < 0 else rows
