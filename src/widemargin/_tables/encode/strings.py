"""A column that reaches the estimator as it was written, for kernels on strings."""

from typing import Any

import numpy as np
import pandas as pd

from widemargin._kernels.features import Spectrum
from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.read.cells import listed, place, spelled
from widemargin._tables.read.column import Column, find

NEEDS_TEXT = "the spectrum kernel needs a table with a column of text, and this is a LIBSVM file"


def takes_strings(estimator: Any) -> bool:
    # The deep parameters include the parts of a sum, and the kernel inside a search.
    return any(map(_has_spectrum, estimator.get_params().values()))


def _has_spectrum(value: Any) -> bool:
    if isinstance(value, list | tuple):  # the kernels that a search compares
        return any(
            _has_spectrum(one) or (hasattr(one, "k1") and takes_strings(one)) for one in value
        )
    return isinstance(value, Spectrum) or (isinstance(value, str) and value == "spectrum")


def name_column(table: pd.DataFrame) -> Encoding:
    """Record the one column as text without levels: its values are never compared whole."""
    if table.shape[1] != 1:
        raise ValueError(
            "the spectrum kernel takes one column of text and no other feature, but there are "
            f"{table.shape[1]:,}: {listed(table.columns)}"
        )
    return Encoding([Column(str(table.columns[0]), "text", "the kernel takes strings", levels=[])])


def strings_of(table: pd.DataFrame) -> pd.DataFrame:
    """Return a file's cells as text, those of a workbook that are numbers included."""
    return table.astype(object).map(spelled).astype(object)


def read_strings(X: Any, encoding: Encoding | None) -> list[str]:
    """Return one string a row. Case and padding count, and "NA" is a string like any other."""
    if not isinstance(X, pd.DataFrame):
        return Spectrum()._check(X)
    cells = find(X, (encoding or name_column(X)).names[0])
    strings = cells.tolist()
    bad = np.array([not isinstance(cell, str) for cell in strings], bool)
    if bad.any():
        found = f"{strings[bad.argmax()]!r:.40}"
        raise ValueError(f"{place(cells, bad)}: the spectrum kernel takes text, not {found}")
    return strings
