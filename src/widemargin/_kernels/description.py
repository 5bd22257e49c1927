"""Kernels as plain data, for stored models."""

from copy import deepcopy
from typing import Any

import numpy as np

from widemargin._kernels import distance, features, products  # noqa: F401  (they fill BUILT_INS)
from widemargin._kernels.base import BUILT_INS, BuiltIn, Called, Combination, understood
from widemargin._kernels.precomputed import Precomputed

__all__ = ["BUILT_INS", "MOST_DEPTH", "checked", "describe", "rebuild"]

# A sum of this many kernels, which is far within what Python's recursion allows.
MOST_DEPTH = 64


def describe(kernel: Any, depth: int = 0) -> Any:
    """Return plain data. The user's code stays code: a pickle takes it, and `save` refuses."""
    if depth > MOST_DEPTH:
        raise ValueError(f"the kernel is nested over {MOST_DEPTH} levels deep")
    if isinstance(kernel, Called):
        return kernel.function
    if not isinstance(kernel, Precomputed) and type(kernel) not in BUILT_INS.values():
        # `set_params` reaches into a user's kernel class, and must not change a fitted model.
        return deepcopy(kernel) if hasattr(kernel, "get_params") else kernel
    parameters = {
        name: describe(value, depth + 1) if isinstance(kernel, Combination) else _copied(value)
        for name, value in kernel.get_params(deep=False).items()
    }
    return {"name": type(kernel).__name__, "parameters": parameters}


def rebuild(description: Any, depth: int = 0) -> Any:
    """Undo `describe`."""
    if depth > MOST_DEPTH:
        raise ValueError(f"the kernel is nested over {MOST_DEPTH} levels deep")
    if not isinstance(description, dict):
        return description
    name, parameters = description["name"], description["parameters"]
    if name == "Precomputed" and depth == 0:
        return Precomputed()
    if name not in BUILT_INS:
        raise ValueError(f"unknown kernel {name!r:.60}, perhaps from a newer widemargin")
    if issubclass(BUILT_INS[name], Combination):
        parameters = {key: rebuild(part, depth + 1) for key, part in parameters.items()}
    return BUILT_INS[name](**parameters)


def checked(description: Any) -> BuiltIn:
    """Return the kernel that a description gives, ready for an engine."""
    kernel = rebuild(description)
    kernel = kernel if isinstance(kernel, Precomputed) else understood(kernel)
    kernel._validate()
    return kernel


def _copied(value: Any) -> Any:
    if callable(value) or np.ndim(value) == 0:
        return value
    return deepcopy(value) if isinstance(value, list | tuple) else np.array(value)
