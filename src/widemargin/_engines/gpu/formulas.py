"""What the programs are told about a formula, and how exact its values are."""

import math

import torch

from widemargin._engines.gpu.programs.arrays import Form
from widemargin._kernels.plan import Leaf

_MOST_IN_ONE_STEP = 64


def padded(features: int) -> int:
    """Return the width that matrix products need."""
    return 16 if features <= 16 else -(-features // 32) * 32


def form(leaf: Leaf, width: int = 0, by_difference: bool = False) -> Form:
    if by_difference or not width:
        return Form(leaf.kind, leaf.degree, by_difference)
    is_one_step = width <= _MOST_IN_ONE_STEP
    return Form(leaf.kind, leaf.degree, False, width if is_one_step else 32, is_one_step)


def constants(leaf: Leaf, by_difference: bool) -> list[float]:
    """See programs/formula.py."""
    if leaf.kind == "gaussian" and not by_difference:
        return [2 * leaf.gamma, -leaf.gamma, 0]
    weights = leaf.spline_weights().values() if leaf.kind == "spline" else ()
    return [leaf.gamma, 0, leaf.coef0, *weights]


def halves_constants(leaf: Leaf, stretch: float) -> list[float]:
    """The same for float32 tiles, whose rows have been multiplied by `stretch`."""
    per_product, per_square, offset = constants(leaf, by_difference=False)
    units = (math.log2(math.e) if leaf.kind == "gaussian" else 1) / stretch**2
    return [per_product * units, per_square * units, offset]


def reach(leaf: Leaf, square: float) -> float:
    """Return the size of k(x, x) for a row with this squared norm."""
    if leaf.kind not in ("polynomial", "sigmoid"):
        return 1.0
    argument = leaf.gamma * square + abs(leaf.coef0)
    return min(argument, 1) if leaf.kind == "sigmoid" else argument**leaf.degree


def noise(leaf: Leaf, squares: torch.Tensor, terms: float, by_difference: bool) -> torch.Tensor:
    """Return a generous estimate of the error in each row's Σ w k, as a share of Σ |w k|."""
    own, in_sum = leaf.gamma * squares, 0.5 + math.sqrt(terms) / 8
    if leaf.kind == "gaussian" and not by_difference:
        units = in_sum * (6 * own + 8)
    elif leaf.kind == "sigmoid":
        units = 8 * in_sum * (1 + own)
    elif leaf.kind == "spline":
        cancelled = sum(abs(w) * knot**leaf.degree for knot, w in leaf.spline_weights().items())
        units = torch.full_like(own, 8 * in_sum * cancelled)
    else:
        # A product of unrelated rows is smaller than its terms, by the root of their number.
        power = max(leaf.degree, 1)
        units = torch.full_like(own, power * (in_sum + 1) * (1 + math.sqrt(terms)))
    return 2.0**-53 * (units + 2)
