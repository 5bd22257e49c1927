"""Kernels from plain data: their names, and the descriptions in stored models."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from widemargin._kernels import distance, features, products  # noqa: F401  (they fill BUILT_INS)
from widemargin._kernels.base import BUILT_INS, BuiltIn, Called, Combination, understood
from widemargin._kernels.precomputed import Precomputed

# A sum of this many kernels, which is far within what Python's recursion allows.
MOST_DEPTH = 64

NAMED = {name: kind for kind in BUILT_INS.values() for name in kind._names}


def named(name: str, given: Mapping[str, Any] = {}) -> BuiltIn:
    """Return the kernel of this name, unchecked, with those of the parameters that it has."""
    kind = NAMED[name]
    return kind(**{key: given.get(key, usual) for key, usual in kind._defaults.items()})


def resolved(kernel: Any, X: Any = None, weights: Any = None) -> BuiltIn:
    """Return a checked copy, with its scales taken from these rows. See `BuiltIn._resolve`."""
    copy = _engine_kernel(describe(kernel))
    copy._resolve(X, weights)
    return copy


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
    kernel = _engine_kernel(description)
    kernel._validate()
    return kernel


def _engine_kernel(description: Any) -> BuiltIn:
    kernel = rebuild(description)
    return kernel if isinstance(kernel, Precomputed) else understood(kernel)


def _copied(value: Any) -> Any:
    if callable(value) or np.ndim(value) == 0:
        return value
    return deepcopy(value) if isinstance(value, list | tuple) else np.array(value)
