"""Checking each partition where it lies, and dealing the rows out evenly among the workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin._data import batches


@dataclass(frozen=True)
class Summary:
    shape: tuple[int, ...]
    size: int  # in bytes
    fingerprint: str


class Piece(NamedTuple):
    """Rows `start` up to `stop` of one partition."""

    partition: int
    start: int
    stop: int


def checked(batch: Any, check: Callable[[Any], Any], columns: Any, number: int) -> Any:
    """Return the checked rows, or what is wrong: raising it here would fill the worker's log."""
    if not batches.count(batch):
        return []
    try:
        batch = with_columns(batch, columns)
        return check(batch)
    except (ValueError, TypeError) as error:
        return located(error, batch, number)


def with_columns(batch: Any, columns: Any) -> Any:
    """Return a partition's columns by the names, and in the order, that its DataFrame has."""
    if columns is None or batch.columns.equals(columns):
        return batch
    if lacking := [name for name in columns if name not in batch.columns]:
        raise ValueError(f"it lacks the column {lacking[0]!r}")
    return batch[columns]


def located(error: Exception, batch: Any, number: int) -> Exception:
    """Return the error with its place in X."""
    if "NaN" in str(error) or "infinity" in str(error):
        for row, column, value in _not_finite(batch):
            name = repr(batch.columns[column]) if hasattr(batch, "columns") else column
            return ValueError(
                f"X contains {'NaN' if np.isnan(value) else 'infinity'} in partition {number}, at "
                f"row {row} of that partition and column {name}. Fill in or drop such values"
            )
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(f"partition {number} of X: {error}")


def _not_finite(batch: Any) -> list[tuple[int, int, float]]:
    """Return the first such cell, if the batch is one of numbers."""
    try:
        if hasattr(batch, "to_numpy"):
            batch = batch.to_numpy(np.float64, na_value=np.nan)
        cells = sparse.coo_array(batch if sparse.issparse(batch) else np.asarray(batch, float))
    except (ValueError, TypeError):
        return []
    first = np.flatnonzero(~np.isfinite(cells.data))[:1]
    return [(int(cells.row[at]), int(cells.col[at]), cells.data[at]) for at in first]


def summarise(rows: Any) -> Summary | Exception:
    from dask.base import tokenize
    from dask.sizeof import sizeof

    if isinstance(rows, Exception):
        return rows
    shape = tuple(getattr(rows, "shape", None) or (len(rows),))
    content = (rows.data, rows.indices, rows.indptr) if sparse.issparse(rows) else rows
    return Summary(shape, sizeof(rows), tokenize(content))


def deal(
    sizes: Sequence[int], holders: Sequence[str | None], workers: dict[str, int]
) -> dict[str, list[Piece]]:
    """Give each worker rows in proportion to its threads, moving few from their holders."""
    threads = np.array(list(workers.values()))
    ends = sum(sizes) * threads.cumsum() // threads.sum()
    room = dict(zip(workers, np.diff(ends, prepend=0).tolist(), strict=True))
    hands: dict[str, list[Piece]] = {worker: [] for worker in workers}
    dealt = [0] * len(sizes)

    def give(partition: int, worker: str) -> None:
        start = dealt[partition]
        if count := min(sizes[partition] - start, room[worker]):
            hands[worker].append(Piece(partition, start, start + count))
            dealt[partition] += count
            room[worker] -= count

    for partition, holder in enumerate(holders):
        if holder in room:
            give(partition, holder)
    for partition in range(len(sizes)):
        for worker in workers:
            give(partition, worker)
    return {worker: sorted(hand) for worker, hand in hands.items() if hand}


def stacked(parts: Sequence[Any]) -> Any:
    """Return batches of rows as one."""
    if len(parts) == 1:
        return parts[0]
    if any(sparse.issparse(part) for part in parts):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    if hasattr(parts[0], "iloc"):
        import pandas as pd

        return pd.concat(parts)
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    return [row for part in parts for row in part]
