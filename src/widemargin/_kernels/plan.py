"""What an engine needs to evaluate a kernel by itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from widemargin._support.arrays import Rows


@dataclass(frozen=True)
class Leaf:
    """One of the formulas that engines know, applied to ``embed(rows)``.

    ========== ==========================================
    polynomial (gamma ⟨x, z⟩ + coef0)^degree
    sigmoid    tanh(gamma ⟨x, z⟩ + coef0)
    tanimoto   ⟨x, z⟩ / (|x|² + |z|² - ⟨x, z⟩)
    gaussian   exp(-gamma |x - z|²)
    laplacian  exp(-gamma |x - z|), in the norm `degree`
    spline     Π B(gamma (x - z)) / B(0), of that `degree`
    ========== ==========================================
    """

    kind: Literal["polynomial", "sigmoid", "tanimoto", "gaussian", "laplacian", "spline"] = (
        "polynomial"
    )
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1
    embed: Callable[[Any], Rows] = lambda rows: rows


# An expression in postfix order. A float is a constant kernel.
Plan: TypeAlias = list[Leaf | float | Literal["+", "*"]]
