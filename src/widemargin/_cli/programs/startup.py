"""Shortening the time that a program takes to import the solver."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any


@contextmanager
def quick_imports() -> Iterator[None]:
    """Spare a new process the collector, and two libraries that scikit-learn loads but won't use.

    It does without pandas if that fails to import. It insists on `scipy.stats`, which is put off.
    """
    stand_ins: dict[str, Any] = {"pandas": None, "scipy.stats": _Deferred("scipy.stats")}
    if sys.modules.keys() & {"sklearn", *stand_ins}:
        yield
        return
    gc.disable()
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        for name, stand_in in stand_ins.items():
            _withdraw(name, stand_in)
        gc.freeze()
        gc.enable()


class _Deferred(ModuleType):
    """Imports the real module once anything is wanted from it."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__path__", "__all__"):
            raise AttributeError(name)
        _withdraw(self.__name__, self)
        return getattr(import_module(self.__name__), name)


def _withdraw(name: str, stand_in: object) -> None:
    if name in sys.modules and sys.modules[name] is stand_in:
        del sys.modules[name]
