"""Missing values among labels, which would fail to sort or turn into the class "nan"."""

from typing import Any

import numpy as np


def require_no_missing(labels: Any, name: str = "y") -> None:
    """Raise ValueError for None, NaN, NaT or pd.NA in labels that are not plain numbers.

    Call it before they become an array: NumPy makes text of a NaN in a list of text.
    """
    dtype = getattr(labels, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "biufcSU":
        return
    cells = np.asarray(labels, dtype=object)
    if cells.ndim == 0:
        return
    import pandas as pd

    if len(places := np.argwhere(pd.isna(cells))):
        raise ValueError(
            f"Input {name} contains NaN or another missing value: row {places[0, 0]} is "
            f"{cells[tuple(places[0])]!r}. Drop such rows, or fill them in"
        )
