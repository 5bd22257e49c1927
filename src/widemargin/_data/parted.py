"""Rows that lie in several parts, of which this process holds at most one at a time."""

import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from widemargin._data import batches
from widemargin._data.cluster.partitions import stacked
from widemargin._support.arrays import Floats, Integers, Rows

Result = TypeVar("Result")

_CELLS_AT_A_TIME = 2**18


class PartedRows(batches.RemoteRows):
    def map(self, function: Callable[..., Result], *vectors: Any) -> list[Result]:
        """Return ``function(rows, *vectors)`` for each part, with its entries of each vector."""
        raise NotImplementedError

    def moment(self, origin: float, power: int, shares: Floats) -> float:
        return sum(self.map(partial(_moment, origin, power), shares))

    def extremes(self, weights: Floats) -> Floats:
        return np.concatenate(self.map(_extremes, weights))


class SpooledRows(PartedRows):
    """Checked rows in an unnamed file in `folder`, which goes when it is closed.

    A part is mapped only while it is read, so the system decides how much stays in memory.
    """

    def __init__(self, parts: Iterable[Rows], folder: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (see `close`)
        self._layouts: list[list[dict[str, Any]]] = []  # of each part's one array, or CSR's three
        sizes, self._width = [0], 0
        try:
            for part in parts:
                arrays = (part.data, part.indices, part.indptr) if sparse.issparse(part) else [part]
                self._layouts.append(list(map(self._written, arrays)))
                sizes.append(part.shape[0])
                self._width = part.shape[1]
            self._file.flush()
        except BaseException:
            self.close()
            raise
        self._starts = np.cumsum(sizes)

    def close(self) -> None:
        self._file.close()

    def _written(self, array: Any) -> dict[str, Any]:
        offset = self._file.tell()
        self._file.write(np.ascontiguousarray(array).data)
        self._file.write(bytes(8 - array.nbytes % 8))  # aligns the next, and none is empty
        return {"dtype": array.dtype, "offset": offset, "shape": array.shape}

    def _part(self, number: int) -> Rows:
        arrays = [
            np.asarray(np.memmap(self._file, mode="r", **each))
            if all(each["shape"])
            else np.empty(each["shape"], each["dtype"])
            for each in self._layouts[number]
        ]
        if len(arrays) == 1:
            return arrays[0]
        return sparse.csr_array(tuple(arrays), shape=(len(arrays[2]) - 1, self._width))

    @property
    def shape(self) -> tuple[int, ...]:
        return int(self._starts[-1]), self._width

    def __getitem__(self, rows: Integers) -> Rows:
        if (rows[1:] < rows[:-1]).any():
            distinct, places = np.unique(rows, return_inverse=True)
            return batches.take(self[distinct], places)
        edges = rows.searchsorted(self._starts)
        parts = [
            batches.take(self._part(at), rows[edges[at] : edges[at + 1]] - self._starts[at])
            for at in np.flatnonzero(np.diff(edges)).tolist() or [0]
        ]
        return stacked(parts)

    def map(self, function: Callable[..., Result], *vectors: Any) -> list[Result]:
        spans = enumerate(map(slice, self._starts, self._starts[1:]))
        return [function(self._part(at), *(v[span] for v in vectors)) for at, span in spans]

    def for_each_row(self, function: Callable[[Any], Any]) -> Any:
        return np.concatenate(self.map(function))


def _moment(origin: float, power: int, rows: Rows, shares: Floats) -> float:
    kept, width, total = np.flatnonzero(shares), rows.shape[1], 0.0
    with np.errstate(over="ignore", invalid="ignore"):
        for part in np.array_split(kept, rows.size // _CELLS_AT_A_TIME + 1):
            cells = rows[part]
            if sparse.issparse(cells):
                cells.data = (cells.data - origin) ** power
                zeros = width - np.diff(cells.indptr)
                sums = cells.sum(axis=1) + zeros * np.float64(-origin) ** power
            else:
                sums = ((cells - origin) ** power).sum(axis=1)
            total += float((sums * shares[part]).sum())
    return total / width


def _extremes(rows: Rows, weights: Floats) -> list[float]:
    counted = rows[np.flatnonzero(weights)]
    return [counted.min(), counted.max()] if counted.shape[0] else []
