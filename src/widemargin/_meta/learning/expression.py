"""A kernel expression as a function of one flat vector of its continuous parameters."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from widemargin._kernels.base import (
    BuiltIn,
    Combination,
    Constant,
    Product,
    Sum,
    operands,
    understood,
)
from widemargin._support.arrays import Floats


@dataclass(frozen=True)
class Parameter:
    leaf: BuiltIn
    name: str
    places: slice  # in the flat vector

    @property
    def is_per_feature(self) -> bool:
        return np.ndim(getattr(self.leaf, self.name)) > 0


@dataclass(frozen=True)
class Term:
    kernel: BuiltIn  # with its weight
    places: slice
    weight: int  # its place
    weights: list[int]  # the places of all the weights of its sum


def with_weights(kernel: Any, is_term: bool = False) -> Any:
    """Return the same kernel, with a constant factor in each term of each sum."""
    if type(kernel) is Sum:
        return Sum(with_weights(kernel.k1, True), with_weights(kernel.k2, True))
    if type(kernel) is Product:
        kernel = Product(with_weights(kernel.k1), with_weights(kernel.k2))
    has_weight = any(type(factor) is Constant for factor in operands(kernel, Product))
    return Product(Constant(1.0), kernel) if is_term and not has_weight else kernel


def parameters(kernel: Any) -> list[Parameter]:
    found, end = [], 0
    for leaf in operands(kernel):
        for name in leaf._learned:
            size = np.size(getattr(leaf, name))
            found.append(Parameter(leaf, name, slice(end, end + size)))
            end += size
    return found


def values_of(kernel: Any) -> Floats:
    return np.hstack([[], *(getattr(each.leaf, each.name) for each in parameters(kernel))])


def at(kernel: Any, values: Floats) -> Any:
    """Return a copy with these values. The user's code stays as it is."""
    return _rebuilt(kernel, iter(parameters(kernel)), values)


def _rebuilt(part: Any, remaining: Iterator[Parameter], values: Floats) -> Any:
    if type(part) in (Sum, Product):
        return type(part)(*(_rebuilt(one, remaining, values) for one in (part.k1, part.k2)))
    names = understood(part)._learned
    part = copy(part) if names else part
    for name in names:
        parameter = next(remaining)
        own = values[parameter.places]
        setattr(part, name, own.copy() if parameter.is_per_feature else float(own[0]))
    return part


def terms(kernel: Any, first: int = 0) -> Iterator[Term]:
    """Yield each term of each sum, inner ones first. They must have weights."""
    if not isinstance(understood(kernel), Combination):
        return
    own = []
    for part in operands(kernel, type(kernel)):
        yield from terms(part, first)
        end = first + len(values_of(part))
        if type(kernel) is Sum:
            factors = operands(part, Product)
            before = factors[: [type(factor) for factor in factors].index(Constant)]
            weight = first + sum(len(values_of(factor)) for factor in before)
            own.append((part, slice(first, end), weight))
        first = end
    yield from (Term(*each, weights=[weight for *_, weight in own]) for each in own)


def linearised(
    kernel: BuiltIn, X: Any, Z: Any, evaluate: Callable[[BuiltIn, Any, Any], Floats] | None = None
) -> tuple[Floats, Callable[[Floats], Any]]:
    """Return the kernel matrix K, and a function from W to the gradient of Σ W ∘ K.

    `evaluate` stands in for the formulas of the leaves.
    """
    if not isinstance(kernel, Combination):
        K = evaluate(kernel, X, Z) if evaluate else kernel._evaluate(X, Z)
        return K, partial(kernel._gradient, X, Z, K)
    (K1, first), (K2, second) = (linearised(part, X, Z, evaluate) for part in kernel._parts())
    if isinstance(kernel, Sum):
        return K1 + K2, lambda W: np.hstack([first(W), second(W)])
    return K1 * K2, lambda W: np.hstack([first(W * K2), second(W * K1)])
