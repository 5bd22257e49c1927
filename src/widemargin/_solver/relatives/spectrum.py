"""Ridge regression from the eigenvalues of K, for any penalty or for a budget on the norm."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from widemargin._kernels.mercer import INDEFINITE, USE_MERCER
from widemargin._solver.relatives.gram import has_negative
from widemargin._support.arrays import Floats

# Eigenvalues under this share of the greatest are rounding.
ROUNDING = 1e-14
# A penalty this many times above rounding can be divided by.
CLEAR = 1e4


@dataclass(frozen=True)
class RidgeSolution:
    coefficients: Floats  # (targets, rows)
    alphas: Floats
    residual: float = 0.0  # an iteration's, for the worst target and as a share of it
    drowned: bool = False  # whether a positive alpha is lost in the rounding of a singular K


def from_spectrum(
    values: Floats, vectors: Floats, Y: Floats, alphas: Floats, budget: float | None
) -> RidgeSolution:
    """Solve for K = vectors diag(values) vectorsᵀ. Directions that `vectors` lacks have value 0."""
    cutoff = ROUNDING * np.abs(values).max(initial=0)
    if budget is not None:
        if has_negative(values):
            raise no_norm()
        cutoff = max(cutoff, -2 * values.min(initial=0))
    real, parts = np.abs(values) > cutoff, Y @ vectors
    if budget is not None:
        alphas = np.array([_matching_alpha(values[real], part, budget) for part in parts[:, real]])
    # K's null space adds nothing to the function, but divided by a tiny alpha it would add noise.
    clear = alphas > CLEAR * cutoff
    divisors = values + alphas[:, None]
    used = (real | clear[:, None]) & (np.abs(divisors) > cutoff)
    U = np.divide(parts, divisors, out=np.zeros_like(parts), where=used) @ vectors.T
    if len(values) < len(vectors):
        outside = Y - parts @ vectors.T
        outside -= outside @ vectors @ vectors.T
        U[clear] += outside[clear] / alphas[clear, None]
    is_lost = real.sum() < len(vectors) and ((alphas > 0) & (alphas < cutoff)).any()
    return RidgeSolution(U, alphas, drowned=bool(budget is None and is_lost))


def no_norm() -> ValueError:
    return ValueError(f"{INDEFINITE}, so there is no norm for the budget to bound. {USE_MERCER}")


def _matching_alpha(values: Floats, parts: Floats, budget: float) -> float:
    """Return the least alpha at which ‖w‖² = Σ value (part / (value + alpha))² is within budget."""
    lengths = np.sqrt(values) * parts / np.sqrt(budget)
    if linalg.norm(lengths / values) <= 1:
        return 0.0
    # The reciprocal of the norm is nearly linear in alpha. SciPy keeps the function in a
    # reference cycle, so the arrays go in as arguments.
    return optimize.brentq(
        lambda alpha, lengths, values: 1 / linalg.norm(lengths / (values + alpha)) - 1,
        0,
        2 * linalg.norm(lengths),
        args=(lengths, values),
        xtol=1e-12 * values.min(),
        maxiter=1000,
    )
