"""How far a solve goes, where it runs, and how much memory it may use there."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._data.cluster.rows import ShardedRows
from widemargin._engines.base import Engine
from widemargin._engines.dask.engine import DaskEngine
from widemargin._engines.devices import CPU
from widemargin._kernels.base import BuiltIn
from widemargin._solver.linear.engine import FeatureSpaceEngine
from widemargin._support.arrays import Integers
from widemargin._support.deadline import NEVER, Deadline

# All the arrays, here and in the engine, that one row of one problem takes up at the peak.
_BYTES_PER_ENTRY = 300


@dataclass(frozen=True)
class Settings:
    """The fields mean what `SVC`'s parameters do."""

    tol: float
    max_iter: int = -1
    shrinking: bool = True
    cache_size: float = 200  # in MB; a GPU goes by its free memory instead
    threads: int = 1
    device: str = CPU

    @property
    def _cache_bytes(self) -> int:
        return int(min(self.cache_size, 2**30) * 2**20)

    def batch_entries(self) -> int:
        """Return how many rows a batch may have in all, on a quarter of the memory."""
        if self.device == CPU:
            return min(max(self._cache_bytes // 4 // _BYTES_PER_ENTRY, 2**12), 2**18)
        from widemargin._engines.gpu.runtime import free_bytes

        return int(np.clip(free_bytes() // 4 // _BYTES_PER_ENTRY, 2**12, 2**22))

    def engine(
        self,
        X: Any,
        rows: Integers,
        kernel: BuiltIn,
        *,
        sums_to_zero: bool,
        tol: float,
        deadline: Deadline = NEVER,
    ) -> Engine:
        """Return an engine for problems on some of `rows`."""
        if self.device != CPU:
            from widemargin._engines.gpu.engine import GpuEngine

            return GpuEngine(X, rows, kernel, sums_to_zero=sums_to_zero, tol=tol)
        return (DaskEngine if isinstance(X, ShardedRows) else FeatureSpaceEngine)(
            X,
            rows,
            kernel,
            deadline=deadline,
            sums_to_zero=sums_to_zero,
            tol=tol,
            threads=self.threads,
            cache_bytes=self._cache_bytes - self._cache_bytes // 4,
        )
