"""Finding the column by which a table's rows are in order of time, if there is one."""

from typing import Any

import numpy as np
import pandas as pd

from widemargin._tables.read import names
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.date_cells import as_moments, scan_dates
from widemargin._tables.read.kinds import kind_of

# Fewer cannot give five folds a past to train on.
_FEWEST_TIMES = 6
# Of the steps between unequal neighbours. It allows for late entries, and for one series below
# another.
_SHARE_IN_ORDER = 0.85


def find_time_order(
    features: Any, others: Any, reader: CellReader
) -> tuple[str, np.ndarray] | None:
    """Return the column, and a time for each row. The latest may be first or last.

    Dates come before numbers with a name such as "week". `features` have been read. The `others`
    tell the order too, so they are read leniently. They map names to columns.
    """
    kinds = getattr(features, "dtypes", {}).items()
    columns = {
        name: features[name] for name, one in kinds if one.kind == "M" or names.says_when(name)
    }
    for name, cells in others.items():
        column, scan = kind_of(cells)
        if scan:
            reader.observe([(column, scan)])
            values = reader.loosely(column, scan)
            columns[name] = pd.Series(as_moments(values) if column.kind == "date" else values)
    columns = {name: one for name, one in columns.items() if not names.says_birth(name)}
    dates = {name: one for name, one in columns.items() if one.dtype.kind == "M"}
    candidates = {name: scan_dates(one).readings[0] for name, one in dates.items()}
    for name, cells in columns.items():
        if cells.dtype.kind == "f" and names.says_when(name):
            candidates[name] = cells.to_numpy()
    for name, times in candidates.items():
        if _is_in_order(times[np.isfinite(times)], len(times), may_restart=name in dates):
            return name, pd.Series(times).ffill().bfill().to_numpy()
    return None


def _is_in_order(times: np.ndarray, n_rows: int, *, may_restart: bool) -> bool:
    if 2 * len(times) < n_rows or len(np.unique(times)) < _FEWEST_TIMES:
        return False
    steps = np.diff(times)
    rising, falling = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    # Months and hours start again, and a later one is then no later in time.
    if not may_restart and abs(np.corrcoef(times, np.arange(len(times)))[0, 1]) < 0.9:
        return False
    return bool(max(rising, falling) >= _SHARE_IN_ORDER * (rising + falling))
