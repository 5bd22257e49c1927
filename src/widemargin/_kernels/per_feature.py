"""What a gamma for each feature needs: rows that are stretched by it, and sums for its gradient."""

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data import batches
from widemargin._support.arrays import Floats, Integers, Rows


def stretched(X: Rows, features: Integers | None, centre: Floats | None, by: Floats) -> Rows:
    """Return (X - centre) × by on these features, or on all. Only sparse rows have no centre."""
    if features is not None:
        X = columns_of(X, features)
    if centre is not None:
        return (batches.dense(X) - centre) * by
    if not sparse.issparse(X):
        return X * by
    return sparse.csr_array((X.data * by[X.indices], X.indices, X.indptr), shape=X.shape)


def columns_of(X: Rows, features: Integers) -> Rows:
    return X[:, features] if sparse.issparse(X) else X.take(features, axis=1)


def weighted_squares(X: Rows, Z: Rows, M: Floats) -> Floats:
    """Return Σᵢₖ Mᵢₖ (Xᵢⱼ - Zₖⱼ)² for each feature j."""
    X, origin = batches.centred(X)
    if not sparse.issparse(X):
        Z = Z - origin
        crossed = np.einsum("ij,ij->j", X, M @ Z)
    else:
        Z = batches.shifted(Z, origin)
        shared, crossed = np.intersect1d(X.indices, Z.indices), np.zeros(X.shape[1])
        for part in np.array_split(shared, len(shared) // 2048 + 1):
            crossed[part] = (X[:, part] * (M @ Z[:, part])).sum(axis=0)
    return M.sum(axis=1) @ (X * X) + M.sum(axis=0) @ (Z * Z) - 2 * crossed


def weighted_differences(X: Rows, Z: Rows, M: Floats) -> Floats:
    """Return Σᵢₖ Mᵢₖ |Xᵢⱼ - Zₖⱼ| for each feature j."""
    sums, M = np.zeros(X.shape[1]), np.ascontiguousarray(M)
    used = np.union1d(X.indices, Z.indices) if sparse.issparse(X) else np.arange(X.shape[1])
    for part in np.array_split(used, len(used) // 2048 + 1):
        x, z = (np.ascontiguousarray(batches.dense(columns_of(rows, part)).T) for rows in (X, Z))
        sums[part] = _native.core().weighted_differences(x, z, M)
    return sums
