"""The integrals behind Shapley values: over the players' chance of joining, and over widths."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from scipy import special

from widemargin._support.arrays import Floats, Integers

# A product of d factors in [0, 1] is within e⁻³⁶ of a polynomial of degree 2√(18d).
_SQUARED_NODES_A_PLAYER = 18


class Rules(NamedTuple):
    """Gauss-Legendre rules of growing size, end to end."""

    starts: Integers
    nodes: Floats
    weights: Floats


@cache
def gauss_rule(size: int) -> tuple[Floats, Floats]:
    """Return nodes and weights on [0, 1], which are exact for degrees under twice the size."""
    nodes, weights = special.roots_legendre(size)
    return (nodes + 1) / 2, weights / 2


@lru_cache
def rules_for(players: int) -> Rules:
    """The last is exact, to rounding, for a product of a linear factor for each other player."""
    most = min(math.ceil(players / 2), math.ceil(math.sqrt(_SQUARED_NODES_A_PLAYER * players)))
    sizes = [1]
    while sizes[-1] < most:
        sizes.append(min(sizes[-1] + 1 + sizes[-1] // 8, most))
    nodes, weights = map(np.concatenate, zip(*map(gauss_rule, sizes), strict=True))
    return Rules(np.cumsum([0, *sizes]), nodes, weights)


@lru_cache
def gaussian_mixture(nu: float, tolerance: float) -> tuple[Floats, Floats]:
    """Return rising rates and weights, for which Σ weight exp(-rate t²) is a Matérn kernel of t.

    That kernel is the mean of exp(-t²/4w) over w from the Gamma(nu) distribution. This is the
    trapezoid rule in log w, whose error is that distribution's Fourier transform at 2π / step.
    """
    step = 1.0
    while special.loggamma(nu + 2j * math.pi / step).real > math.log(tolerance / 4):
        step *= 0.98
    # Where w is smaller still, the Gaussians differ from one another only if t is all but zero.
    least = special.gammaincinv(nu, tolerance)
    w = np.exp(np.arange(math.log(special.gammainccinv(nu, tolerance)), math.log(least), -step))
    weights = step * w**nu * np.exp(-w) / special.gamma(nu)
    weights[-1] += max(1 - weights.sum(), 0)
    return 1 / (4 * w), weights


@cache
def coin_cumulants(degree: int) -> tuple[Floats, Floats]:
    """Return the two tables of `shapley_of_power` in native/explain/shapley.hpp."""
    nodes, weights = gauss_rule(math.ceil(degree / 2))
    # In powers of t - ½, which cancel far less than those of t.
    cumulant, variance, centred = Polynomial([0.5, 1]), Polynomial([0.25, 0, -1]), nodes - 0.5
    cumulants, slopes = np.empty((2, len(nodes), degree))
    for k in range(degree):
        slope = cumulant.deriv()
        cumulants[:, k] = cumulant(centred) / math.factorial(k)
        slopes[:, k] = weights * slope(centred) * math.factorial(degree) / math.factorial(k + 1)
        cumulant = variance * slope
    return cumulants, slopes
