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

_holders: dict[object, int] = {}  # of the limit, and the thread of each
_counts_before: list[int] = []


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(counts: list[int]) -> None:
    for library, count in zip(_libraries(), counts, strict=True):
        library.set_num_threads(count)
        # Newer threadpoolctl would now ignore other threads, and one of them may lift the limit.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit belongs to the process, so the first to come sets it and the last lifts it."""
    holder = object()
    try:
        with library_lock:
            if not _holders:
                _counts_before[:] = [library.num_threads for library in _libraries()]
                _set_threads([1] * len(_counts_before))
            _holders[holder] = threading.get_ident()
        yield
    finally:
        _release(holder)


def _release(holder: object) -> None:
    with library_lock:
        if _holders.keys() == {holder}:
            _set_threads(_counts_before)
        _holders.pop(holder, None)


def _forget_other_threads() -> None:
    """A child has only the thread that forked it, so the others will never lift the limit."""
    for holder, thread in list(_holders.items()):
        if thread != threading.get_ident():
            _release(holder)


os.register_at_fork(after_in_child=_forget_other_threads)
