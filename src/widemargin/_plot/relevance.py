"""Which features to show, if the caller does not say."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin._support.arrays import Floats


def relevance(numbers: Any, y: Any, is_quantity: bool) -> Floats:
    """Return the share of each column's variance that y explains, or -1 if it has none.

    The first columns of wide data often say little, and no boundary crosses their slice.
    """
    rows = numbers.shape[0]
    if not sparse.issparse(numbers):
        table = pd.DataFrame(np.where(np.isfinite(numbers), numbers, np.nan))
        numbers = (table - table.median()).fillna(0).to_numpy()
    means = numbers.sum(axis=0) / rows
    total = (numbers * numbers).sum(axis=0) - rows * means**2
    varies = total > 1e-12 * rows * means**2
    if y is None:
        explained = np.zeros_like(total)
    elif is_quantity:
        centred = y.astype(np.float64) - y.astype(np.float64).mean()
        explained = (centred @ numbers) ** 2 / (centred @ centred or 1)
    else:
        codes, _ = pd.factorize(y, use_na_sentinel=False)
        members = sparse.csr_array((np.bincount(codes)[codes] ** -0.5, (codes, np.arange(rows))))
        sums = members @ numbers
        explained = (sums * sums).sum(axis=0) - rows * means**2
    return np.divide(explained, total, out=np.full_like(total, -1), where=varies)
