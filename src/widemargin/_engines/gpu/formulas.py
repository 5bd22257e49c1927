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
    degree = leaf.degree if leaf.kind in ("polynomial", "laplacian", "spline") else 1
    if by_difference or not width:
        return Form(leaf.kind, degree, by_difference)
    is_one_step = width <= _MOST_IN_ONE_STEP
    return Form(leaf.kind, degree, False, width if is_one_step else 32, is_one_step)


def constants(leaf: Leaf, by_difference: bool) -> list[float]:
    """See programs/formula.py."""
    if by_difference:
        return [leaf.gamma, 0, 0, *(_spline_weights(leaf.degree) if leaf.kind == "spline" else ())]
    return (
        [2 * leaf.gamma, -leaf.gamma, 0] if leaf.kind == "gaussian" else [leaf.gamma, 0, leaf.coef0]
    )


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
        weights = _spline_weights(leaf.degree)
        cancelled = sum(abs(w) * knot**leaf.degree for knot, w in enumerate(weights, 1))
        units = torch.full_like(own, 8 * in_sum * cancelled)
    else:
        # A product of unrelated rows is smaller than its terms, by the root of their number.
        power = max(leaf.degree, 1)
        units = torch.full_like(own, power * (in_sum + 1) * (1 + math.sqrt(terms)))
    return 2.0**-53 * (units + 2)


def _spline_weights(degree: int) -> list[float]:
    """B(t) / B(0) is the sum over knots k = 1, 2, ... of weights[k - 1] max(k - |t|, 0)^degree."""
    pieces = (degree + 1) // 2
    weights = [
        (-1) ** (pieces - k) * math.comb(degree + 1, pieces - k) for k in range(1, pieces + 1)
    ]
    peak = sum(weight * knot**degree for knot, weight in enumerate(weights, 1))
    return [weight / peak for weight in weights]
