"""The compiled core: which build of it runs, and on how many threads."""

import os
import threading
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import dummy
from typing import Any

from widemargin._native.bindings import *  # noqa: F403
from widemargin._native.bindings import Core

FORCING_VARIABLE = "WIDEMARGIN_ISA"
_MOST_THREADS = 1024

# Held while threadpoolctl searches or sets the loaded libraries. A fork waits for it, because the
# search holds a lock of the dynamic loader, which a child would find locked for ever.
library_lock = threading.RLock()
os.register_at_fork(
    before=library_lock.acquire,
    after_in_parent=library_lock.release,
    after_in_child=library_lock.release,
)


@cache
def instruction_sets() -> tuple[str, ...]:
    """Return the installed builds that this processor can run, the fastest last."""
    supported = import_module(f"{__name__}.processor").instruction_sets
    return tuple(name for name in supported if find_spec(f"{__name__}.core_{name}"))


def core() -> Core:
    """Return the module of the fastest build, or of the one that the environment names."""
    return _build(os.environ.get(FORCING_VARIABLE) or instruction_sets()[-1])


@cache
def _build(name: str) -> Any:
    if name not in instruction_sets():
        raise ValueError(
            f"{FORCING_VARIABLE} is {name!r}, but the builds that run here are "
            f"{', '.join(instruction_sets())}"
        )
    return import_module(f"{__name__}.core_{name}")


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
    return max((pool.num_threads or 0 for pool in _openmp_pools()), default=0)


def _is_joblib_worker() -> bool:
    from joblib.parallel import get_active_backend

    return bool(get_active_backend()[0].nesting_level)


@cache
def _openmp_pools() -> Any:
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    with library_lock:
        return ThreadpoolController().select(user_api="openmp").lib_controllers
