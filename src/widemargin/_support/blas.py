"""Keeping BLAS on one thread, so that results do not depend on how many it would use."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy's BLAS must be loaded before it can be found)
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from widemargin._native import library_lock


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
        self._holders: dict[object, int] = {}  # and the thread of each

    @contextmanager
    def held(self) -> Iterator[None]:
        holder = object()
        try:
            with library_lock:
                if not self._holders:
                    self._before = [library.num_threads for library in _libraries()]
                    _set_threads([1] * len(self._before))
                self._holders[holder] = threading.get_ident()
            yield
        finally:
            self._release(holder)

    def _release(self, holder: object) -> None:
        with library_lock:
            if self._holders.keys() == {holder}:
                _set_threads(self._before)
            self._holders.pop(holder, None)

    def forget_other_threads(self) -> None:
        """A child has only the thread that forked it, so the others will never lift the limit."""
        for holder, thread in list(self._holders.items()):
            if thread != threading.get_ident():
                self._release(holder)


_limit = _Limit()
os.register_at_fork(after_in_child=_limit.forget_other_threads)
one_blas_thread = _limit.held
