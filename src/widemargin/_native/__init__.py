"""The compiled core: which build of it runs, and on how many threads."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from widemargin._native.threads import thread_count

__all__ = ["FORCING_VARIABLE", "core", "instruction_sets", "thread_count"]

FORCING_VARIABLE = "WIDEMARGIN_ISA"


@cache
def instruction_sets() -> tuple[str, ...]:
    """Return the installed builds that this processor can run, the fastest last."""
    supported = import_module(f"{__name__}.processor").instruction_sets
    return tuple(name for name in supported if find_spec(f"{__name__}.core_{name}"))


def core() -> Any:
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
