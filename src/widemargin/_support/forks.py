"""Making a fork wait for other threads to finish importing the package's modules.

They are imported on first use, so often by a worker thread. A child would inherit such a module
half made and locked, and would wait for ever when it came to use it.
"""

# These lock themselves for a fork, which they must do after the wait: later hooks run earlier.
import concurrent.futures.thread  # noqa: F401
import logging  # noqa: F401
import os
import sys
from contextlib import suppress
from importlib import import_module


def _await_imports() -> None:
    awaited: set[str] = set()
    while names := {name for name in list(sys.modules) if name.startswith("widemargin.")} - awaited:
        for name in names & sys.modules.keys():
            # This waits for the thread that is importing it, and a failure is that thread's.
            with suppress(Exception):
                import_module(name)
        awaited |= names


os.register_at_fork(before=_await_imports)
