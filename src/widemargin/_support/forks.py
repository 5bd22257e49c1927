"""Keeping a forked child from inheriting a held lock, on which it would wait for ever."""

# These lock themselves for a fork, which they must do after the wait: later hooks run earlier.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["cached_property"]


def _await_imports() -> None:
    """Wait for other threads to finish importing the package's modules.

    They are imported on first use, so often by a worker thread. A child would inherit such a
    module half made and locked.
    """
    awaited: set[str] = set()
    while names := {name for name in list(sys.modules) if name.startswith("widemargin.")} - awaited:
        for name in names & sys.modules.keys():
            # This waits for the thread that is importing it, and a failure is that thread's.
            with suppress(Exception):
                import_module(name)
        awaited |= names


os.register_at_fork(before=_await_imports)

if TYPE_CHECKING:
    from functools import cached_property  # noqa: TID251
else:

    class cached_property:
        """Python 3.11's has one lock for all instances, which also makes threads wait in turn."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self.__doc__ = compute, compute.__doc__

        def __set_name__(self, owner: type, name: str) -> None:
            self._name = name

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            # Threads that compute it at the same time all get the first one's value.
            return vars(instance).setdefault(self._name, self._compute(instance))
