"""How far a solve goes, where it runs, and how much memory it may use there."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._engines.devices import CPU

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

    @classmethod
    def of(cls, estimator: Any, threads: int) -> "Settings":
        limits = float(estimator.tol), int(estimator.max_iter), bool(estimator.shrinking)
        return cls(*limits, float(estimator.cache_size), threads, estimator.device)

    @property
    def cache_bytes(self) -> int:
        return int(min(self.cache_size, 2**30) * 2**20)

    def batch_entries(self) -> int:
        """Return how many rows a batch may have in all, on a quarter of the memory."""
        if self.device == CPU:
            return min(max(self.cache_bytes // 4 // _BYTES_PER_ENTRY, 2**12), 2**18)
        from widemargin._engines.gpu.runtime import free_bytes

        return int(np.clip(free_bytes() // 4 // _BYTES_PER_ENTRY, 2**12, 2**22))
