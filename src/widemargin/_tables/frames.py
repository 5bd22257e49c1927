"""Any library's data frame or column, as pandas', so that its names and types count."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from widemargin._data.cluster.collections import is_dask


def as_pandas(data: Any) -> Any:
    """Return a Dask collection, and anything that is no data frame or column, as it is."""
    if (
        isinstance(data, pd.DataFrame | pd.Series | np.ndarray | list)
        or sparse.issparse(data)
        or is_dask(data)
    ):
        return data
    if isinstance(data, pa.Array):
        return data.to_pandas()
    found = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(found, nw.LazyFrame):
        found = found.collect()
    if isinstance(found, nw.DataFrame | nw.Series):
        return found.to_pandas()
    if hasattr(data, "__arrow_c_stream__"):  # such as a RecordBatch, which narwhals passes through
        return nw.from_arrow(data, backend="pyarrow").to_pandas()
    return data
