"""Noticing columns whose scales leave gamma="scale" blind to the others.

That gamma is 1 / (n_features * X.var()), one number for all columns. A column that spreads far
more widely than the rest sets it alone, and so do columns that lie far apart.
"""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin._data.batches import Columns, spread_out
from widemargin._support.arrays import Floats, Integers, Rows

_SAMPLE_CELLS = 2**18
_FEWEST_ROWS, _LEAST_SAMPLED, _MOST_SAMPLED = 10, 32, 1000
# Columns with fewer non-zeros are rare words or categories, which are meant to be small.
_COMMON = 0.05
# A column is drowned if its whole range is under this share of the widest one's deviation, and it
# matters if this share of the columns are.
_DROWNED, _MANY = 0.2, 0.25
# The same share for a column that is mostly zero. Counts of words differ by hundreds of times.
_DROWNED_IF_SPARSE = 1e-3
# By how much the gaps between the columns' means may shrink gamma. On iris it is 3.4.
_MOST_INFLATION = 50
_OR_A_NUMBER = ", or give gamma a number"


def warning(X: Rows, weights: Floats, names: Any = None, *, is_searched: bool = False) -> str:
    """Return what is wrong with the scales of X's columns, if anything.

    A gamma that `is_searched` is still one for all columns, but their means do not mislead it.
    """
    rows: Integers = weights.nonzero()[0]
    if len(rows) < _FEWEST_ROWS:
        return ""
    cells_per_row = X.nnz // X.shape[0] + 1 if sparse.issparse(X) else X.shape[1]
    rows = spread_out(rows, min(max(_SAMPLE_CELLS // cells_per_row, _LEAST_SAMPLED), _MOST_SAMPLED))
    summary = Columns.of(X, rows)
    is_common = summary.non_zeros >= _COMMON * len(rows)
    columns, non_zeros, means, deviations, ranges = (part[is_common] for part in summary)
    with np.errstate(all="ignore"):
        middle = means.sum() / X.shape[1]
        between = np.square(means - middle).sum() + (X.shape[1] - len(columns)) * middle**2
        within = np.square(summary.deviations).sum()
        inflation = 1 + between / within
    if not (len(columns) and 0 < within < np.inf):
        return ""

    def name(place: np.intp) -> str:
        return f"column {columns[place] if names is None else repr(names[columns[place]])}"

    widest, filled = deviations.argmax(), 2 * non_zeros > len(rows)
    floors = np.where(filled, _DROWNED, _DROWNED_IF_SPARSE) * deviations[widest]
    drowned = (ranges > 0) & (ranges < floors)
    others = np.count_nonzero(ranges[filled | drowned]) - 1
    if np.count_nonzero(drowned) >= max(_MANY * others, 1):
        narrowest = np.where(drowned, deviations, np.inf).argmin()
        cause = (
            f"{name(widest)} has a standard deviation of {deviations[widest]:.3g} and "
            f"{name(narrowest)} of {deviations[narrowest]:.3g}, so the kernel all but ignores "
            f"{drowned.sum():,} of the {X.shape[1]:,} columns"
        )
    elif inflation > _MOST_INFLATION and not is_searched:
        farthest = np.abs(means).argmax()
        cause = (
            f"{name(farthest)} lies around {means[farthest]:.3g}, far from other columns, which "
            f"makes gamma {inflation:.3g} times smaller than their spread calls for"
        )
    else:
        return ""
    gamma, otherwise = ("any one gamma", "") if is_searched else ("gamma='scale'", _OR_A_NUMBER)
    return (
        f"The columns of X differ too much in scale for {gamma}: {cause}. Standardise them, "
        f"as make_pipeline(StandardScaler(), model) does{otherwise}."
    )
