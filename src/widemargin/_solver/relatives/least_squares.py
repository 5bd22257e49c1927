"""Solving (K + alpha I) u = y, for a given alpha or for the one at which uᵀKu meets a budget.

Sample weights are folded in: with R their square roots, K stands for RKR, and y for Ry.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize

from widemargin._data import linalg as _linalg
from widemargin._kernels.mercer import INDEFINITE, USE_MERCER
from widemargin._solver.relatives.gram import Gram, has_negative
from widemargin._support.arrays import Floats

# Eigenvalues under this share of the greatest are rounding.
_ROUNDING = 1e-14
# A penalty this many times above rounding can be divided by.
_CLEAR = 1e4
# Residuals, as a share of the targets: the aim, and the most that passes without a warning.
_AIM, _ACCEPTED = 1e-8, 1e-5
_MOST_RANK = 1024
_MOST_PASSES = 500
_PATIENCE = 50  # passes in which the residual must halve
_TARGETS_AT_A_TIME = 16
_MOST_DIRECTIONS = 192


@dataclass(frozen=True)
class RidgeSolution:
    coefficients: Floats  # (rows, targets)
    alphas: Floats
    residual: float = 0.0  # the worst target's, as a share of it, if that is too much
    drowned: bool = False  # whether a positive alpha is lost in the rounding of a singular K


def solve(
    gram: Gram, weights: Floats, Y: Floats, alphas: Floats, budget: float | None
) -> RidgeSolution:
    """Minimise Σ weights (y - f)² + alpha ‖w‖² for each column of Y. A budget overrides alphas."""
    roots = np.sqrt(weights)[:, None]
    method = _solve_small if gram.is_small else _solve_large
    solution = method(gram, roots, roots * Y, alphas, budget)
    return replace(solution, coefficients=roots * solution.coefficients)


def _solve_small(
    gram: Gram, roots: Floats, Y: Floats, alphas: Floats, budget: float | None
) -> RidgeSolution:
    K = roots * gram.matrix
    K *= roots.T
    if budget is None and np.ptp(alphas) == 0 and alphas[0] > _CLEAR * _ROUNDING * abs(K.trace()):
        shifted = K.copy(order="F")
        shifted[np.diag_indices_from(K)] += alphas[0]
        with suppress(linalg.LinAlgError):
            factor = linalg.cho_factor(shifted, overwrite_a=True)
            return RidgeSolution(linalg.cho_solve(factor, Y), alphas)
    return _from_spectrum(*_linalg.eigh(K), Y, alphas, budget)


def _from_spectrum(
    values: Floats, vectors: Floats, Y: Floats, alphas: Floats, budget: float | None
) -> RidgeSolution:
    """Solve for K = vectors diag(values) vectorsᵀ. Directions that `vectors` lacks have value 0."""
    cutoff = _ROUNDING * np.abs(values).max(initial=0)
    if budget is not None:
        if has_negative(values):
            raise no_norm()
        cutoff = max(cutoff, -2 * values.min(initial=0))
    real, parts = np.abs(values) > cutoff, vectors.T @ Y
    if budget is not None:
        alphas = np.array([_matching_alpha(values[real], part, budget) for part in parts[real].T])
    # K's null space adds nothing to the function, but divided by a tiny alpha it would add noise.
    clear = alphas > _CLEAR * cutoff
    divisors = values[:, None] + alphas
    used = (real[:, None] | clear) & (np.abs(divisors) > cutoff)
    U = vectors @ np.divide(parts, divisors, out=np.zeros_like(parts), where=used)
    if len(values) < len(Y):
        outside = Y - vectors @ parts
        outside -= vectors @ (vectors.T @ outside)
        U[:, clear] += outside[:, clear] / alphas[clear]
    drowned = budget is None and real.sum() < len(Y) and ((alphas > 0) & (alphas < cutoff)).any()
    return RidgeSolution(U, alphas, drowned=bool(drowned))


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


def _solve_large(
    gram: Gram, roots: Floats, Y: Floats, alphas: Floats, budget: float | None
) -> RidgeSolution:
    L, left = gram.factor(_MOST_RANK)
    L *= roots
    if not left.any() and not gram.is_indefinite():
        vectors, singular = _linalg.left_singular(L) if L.size else (L, left[:0])
        return _from_spectrum(singular**2, vectors, Y, alphas, budget)
    nystrom = _Nystrom(L, float((left * roots[:, 0] ** 2).mean()))
    groups = [
        slice(at, at + _TARGETS_AT_A_TIME) for at in range(0, len(alphas), _TARGETS_AT_A_TIME)
    ]
    found = [_search(gram, roots, Y[:, at], alphas[at], budget, nystrom) for at in groups]
    return RidgeSolution(
        np.hstack([part.coefficients for part in found]),
        np.concatenate([part.alphas for part in found]),
        max(part.residual for part in found),
    )


class _Nystrom:
    """Roughly inverts K + alpha I, up to scale, by taking K as LLᵀ plus a multiple of I."""

    def __init__(self, L: Floats, tail: float) -> None:
        self._L = L
        values, self._rotation = np.linalg.eigh(_linalg.gram(L))
        self._values = values[:, None] + tail + _CLEAR * _ROUNDING * values.max(initial=1e-290)

    def __call__(self, residuals: Floats, alphas: Floats) -> Floats:
        parts = self._rotation.T @ (self._L.T @ residuals) / (self._values + alphas)
        return residuals - self._L @ (self._rotation @ parts)


def _search(
    gram: Gram, roots: Floats, Y: Floats, alphas: Floats, budget: float | None, nystrom: _Nystrom
) -> RidgeSolution:
    """Solve exactly within a subspace, which each pass extends by the preconditioned residuals.

    For a fixed alpha these are the steps of conjugate gradients. Keeping the directions lets alpha
    move too, so that meeting a budget costs about as much as one solve.
    """
    basis = images = np.empty((len(Y), 0))  # orthonormal, and K times that
    mix = last_mix = np.empty((0, Y.shape[1]))  # solutions, in the basis
    residuals, sizes = Y, np.maximum(np.linalg.norm(Y, axis=0), 1e-300)
    errors = np.linalg.norm(Y, axis=0) / sizes
    alphas = alphas if budget is None else np.zeros_like(alphas)
    best, waited = np.inf, 0
    for _ in range(_MOST_PASSES):
        if errors.max() <= _AIM or waited >= _PATIENCE:
            break
        if basis.shape[1] >= _MOST_DIRECTIONS:
            # The last two solutions hold the momentum.
            last_mix = np.pad(last_mix, ((0, len(mix) - len(last_mix)), (0, 0)))
            kept = np.linalg.qr(np.hstack([mix, last_mix]))[0]
            basis, images, mix = basis @ kept, images @ kept, kept.T @ mix
        unsolved = errors > _AIM
        new = _new_directions(nystrom(residuals[:, unsolved], alphas[unsolved]), basis)
        if new.shape[1] == 0:
            break
        basis = np.hstack([basis, new])
        images = np.hstack([images, roots * gram.times(roots * new)])
        within = _from_spectrum(*np.linalg.eigh(basis.T @ images), basis.T @ Y, alphas, budget)
        last_mix, mix, alphas = mix, within.coefficients, within.alphas
        residuals = Y - images @ mix - basis @ mix * alphas
        errors = np.linalg.norm(residuals, axis=0) / sizes
        best, waited = (errors.max(), 0) if errors.max() < best / 2 else (best, waited + 1)
    return RidgeSolution(
        basis @ mix, alphas, 0.0 if errors.max() <= _ACCEPTED else float(errors.max())
    )


def _new_directions(candidates: Floats, basis: Floats) -> Floats:
    """Return an orthonormal basis of what the candidates add to `basis`."""
    new = candidates / np.maximum(np.linalg.norm(candidates, axis=0), 1e-300)
    # Twice, since a direction that nearly lay in the basis is not orthogonal after once.
    for least in (1e-12, 0.5):
        vectors, lengths, _ = np.linalg.svd(new - basis @ (basis.T @ new), full_matrices=False)
        new = vectors[:, lengths > least]
    return new
