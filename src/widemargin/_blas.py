"""Keeping BLAS on one thread, so that results do not depend on how many it would use."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded before it can be found)
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)
        # Newer threadpoolctl would now ignore other threads, and one of them may lift the limit.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


class _Limit:
    """The limit belongs to the process, so the first to come sets it and the last lifts it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock, self._holders = threading.Lock(), set[object]()

    @contextmanager
    def held(self) -> Iterator[None]:
        holder = object()
        try:
            with self._lock:
                if not self._holders:
                    self._before = [library.num_threads for library in _libraries()]
                    _set_threads([1] * len(self._before))
                self._holders.add(holder)
            yield
        finally:
            with self._lock:
                if self._holders == {holder}:
                    _set_threads(self._before)
                self._holders.discard(holder)


_limit = _Limit()
# A child has none of the threads that held the lock or the limit.
os.register_at_fork(after_in_child=_limit.reset)
one_blas_thread = _limit.held
