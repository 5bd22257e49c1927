"""How many threads a fit may use, so that it shares the cores with its neighbours."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from multiprocessing import dummy
from typing import Any

_MOST_THREADS = 1024


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs` as joblib does, except that None means every core that is ours to use."""
    if n_jobs is not None and n_jobs > 0:
        return min(n_jobs, _MOST_THREADS)
    # joblib sets this in its workers, to share the cores among them.
    stated = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limit = int(stated) if stated.isdecimal() else 0
    cores = min(count for count in (_cores(), limit, _openmp_limit()) if count > 0)
    if isinstance(threading.current_thread(), dummy.DummyProcess):
        # A thread pool, such as joblib's, sets no limit, but its workers can be counted.
        cores //= sum(isinstance(thread, dummy.DummyProcess) for thread in threading.enumerate())
    elif not limit and _is_joblib_worker():
        cores = 1
    return max(cores + 1 + (n_jobs or -1), 1)


@cache
def _cores() -> int:
    from joblib import cpu_count  # knows about affinity masks and container quotas

    return cpu_count()


def _openmp_limit() -> int:
    """The core has no OpenMP, but ``threadpool_limits`` leaves its mark on scikit-learn's."""
    return max((pool.num_threads or 0 for pool in _pools("openmp").lib_controllers), default=0)


def _is_joblib_worker() -> bool:
    from joblib.parallel import get_active_backend

    return bool(get_active_backend()[0].nesting_level)


@cache
def _pools(user_api: str) -> Any:
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController().select(user_api=user_api)


class _BlasLimit:
    """The limit is the whole process's, so the first fit in sets it and the last out lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0
        self._before: list[int] = []
        os.register_at_fork(after_in_child=self._forget_other_threads)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._before = [pool.num_threads for pool in _pools("blas").lib_controllers]
                _set_blas_threads([1] * len(self._before))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders = max(self._holders - 1, 0)
                if not self._holders:
                    _set_blas_threads(self._before)

    def _forget_other_threads(self) -> None:
        self._lock, self._holders = threading.Lock(), 0


def _set_blas_threads(counts: list[int]) -> None:
    for pool, count in zip(_pools("blas").lib_controllers, counts, strict=True):
        pool.set_num_threads(count)
        # Newer threadpoolctl would ignore other threads from now on, and one may lift the limit.
        if hasattr(pool, "clear_controlling_thread"):
            pool.clear_controlling_thread()


# More BLAS threads would fight the core's, and change a model's last digits.
one_blas_thread = _BlasLimit()
