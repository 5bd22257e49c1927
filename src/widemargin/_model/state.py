"""The one versioned state that model files and pickles both carry, and checks of its parts.

A part is checked as far as the native core will take it on trust.
"""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._kernels.base import BuiltIn, as_fitted
from widemargin._kernels.precomputed import Precomputed

FORMAT_VERSION = 3

# Plain data: None, bool, int, float, str, NumPy arrays, and lists and str-keyed dicts of these.
State = dict[str, Any]


def require_known_format(version: int) -> None:
    """Raise ValueError for a state that only a later release can read."""
    if version > FORMAT_VERSION:
        raise ValueError(
            f"the model was stored in format {version} by a newer widemargin, and this one reads "
            f"formats up to {FORMAT_VERSION}: upgrade widemargin"
        )


def require(holds: object, part: str) -> None:
    if not holds:
        raise ValueError(f"the stored model is inconsistent in its {part!r}")


def array_in(state: State, name: str, dtype: type, shape: tuple[int, ...]) -> Any:
    array = state[name]
    require(isinstance(array, np.ndarray) and array.shape == shape, name)
    require(array.dtype.kind == np.dtype(dtype).kind, name)
    return np.require(array, dtype, ["C", "A"])


def are_names(names: Any, shape: tuple[int, ...]) -> bool:
    is_array = isinstance(names, np.ndarray) and names.shape == shape
    return is_array and all(isinstance(name, str) for name in names.flat)


def store_vectors(vectors: Any) -> Any:
    if not sparse.issparse(vectors):
        return vectors
    return {"data": vectors.data, "indices": vectors.indices, "indptr": vectors.indptr}


def restore_sparse(stored: State, shape: tuple[int, ...], part: str) -> sparse.csr_array:
    data, indices, indptr = (np.asarray(stored[key]) for key in ("data", "indices", "indptr"))
    require(data.dtype.kind in "biuf" and indices.dtype.kind == indptr.dtype.kind == "i", part)
    # SciPy leaves this unchecked if the last entry is not positive, and then reads past the data.
    require(indptr.ndim == 1 and (indptr[1:] >= indptr[:-1]).all(), part)
    matrix = sparse.csr_array((data, indices, indptr), shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def restore_vectors(stored: Any, kernel: BuiltIn, count: int, fitted_shape: tuple[int, ...]) -> Any:
    """Undo `store_vectors`, for `count` vectors out of training data of the given shape."""
    shape = (count, *fitted_shape[1:])
    if isinstance(kernel, Precomputed):
        positions = array_in({"vectors": stored}, "vectors", np.int32, (count,))
        require(((positions >= 0) & (positions < fitted_shape[1])).all(), "vectors")
        return positions
    if isinstance(stored, dict):
        stored = restore_sparse(stored, shape, "vectors")
    vectors = as_fitted(kernel, stored, has_columns=len(shape) == 2)
    require(batches.count(vectors) == count, "vectors")
    require(kernel._takes() == "objects" or vectors.shape == shape, "vectors")
    return vectors
