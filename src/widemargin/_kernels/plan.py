"""What an engine needs to evaluate a kernel by itself."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from widemargin._support.arrays import Rows


def _as_given(rows: Any) -> Rows:
    return rows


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

    The Laplacian is the first Matérn kernel, of nu = 1/2 + coef0. With t = gamma |x - z|, a coef0
    of 1 multiplies it by 1 + t, and one of 2 by 1 + t + t²/3. Those take the Euclidean norm only.
    """

    kind: Literal["polynomial", "sigmoid", "tanimoto", "gaussian", "laplacian", "spline"] = (
        "polynomial"
    )
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1
    embed: Callable[[Any], Rows] = _as_given

    @property
    def embeds(self) -> bool:
        return self.embed is not _as_given

    @property
    def decays(self) -> bool:
        """Whether it is 1 between equal rows, and falls to 0 as they part."""
        return self.kind == "gaussian" or self.needs_differences

    @property
    def needs_differences(self) -> bool:
        """Whether it cannot be computed from inner products."""
        return self.kind in ("laplacian", "spline")

    def spline_weights(self) -> dict[int, float]:
        """B(t) / B(0) is the sum over these knots of weight × max(knot - |t|, 0)^degree."""
        reach = (self.degree + 1) // 2
        weights = {
            knot: (-1) ** (reach - knot) * math.comb(self.degree + 1, reach - knot)
            for knot in range(1, reach + 1)
        }
        peak = sum(weight * knot**self.degree for knot, weight in weights.items())
        return {knot: weight / peak for knot, weight in weights.items()}

    def is_in_range(self, square: float, far: float) -> bool:
        """Whether products of rows up to this squared norm give the kernel's values."""
        if self.kind == "gaussian":
            return self.gamma * square <= far
        # The solver squares sums of kernel values, so half of float64's range is the limit.
        return bool(self.gamma * square + abs(self.coef0) <= 1e140 ** (1 / max(self.degree, 1)))

    def overflow(self, square: float) -> ValueError:
        remedy = ", or lower gamma or degree" if self.degree > 1 else ""
        return ValueError(
            f"the kernel overflows on these rows, whose largest norm is {square**0.5:.3g}: "
            f"scale the features{remedy}"
        )


# An expression in postfix order. A float is a constant kernel.
Plan: TypeAlias = list[Leaf | float | Literal["+", "*"]]


def only_leaf(plan: Plan | None) -> Leaf:
    """Return the formula of a kernel that is known to be just one."""
    assert plan is not None
    (leaf,) = plan
    assert isinstance(leaf, Leaf)
    return leaf
