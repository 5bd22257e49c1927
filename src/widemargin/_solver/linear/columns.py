"""Moving the origin of dense or sparse rows."""

import numpy as np
from scipy import sparse

from widemargin._data.batches import dense
from widemargin._support.arrays import Floats, Rows


def centred(X: Rows, costs: Floats) -> tuple[Rows, Floats]:
    """Return X less a centre, and that centre. Sparse columns with gaps stay where they are."""
    centre = X.T @ (costs / costs.sum())
    if not sparse.issparse(X):
        # Exact for a constant column, which must not turn into noise.
        centre = np.clip(centre, X.min(axis=0), X.max(axis=0))
        return X - centre, centre
    is_full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
    centre[~is_full] = 0
    if not is_full.any():
        return X, centre
    full = dense(X[:, np.flatnonzero(is_full)])
    centre[is_full] = np.clip(centre[is_full], full.min(axis=0), full.max(axis=0))
    return sparse.csr_array((X.data - centre[X.indices], X.indices, X.indptr), X.shape), centre
