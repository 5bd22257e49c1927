"""Ridge regression solved exactly in a subspace, which preconditioned residuals extend.

For a fixed alpha these are the steps of conjugate gradients. Keeping the directions lets targets
share them, and lets alpha move, so that meeting a budget costs about as much as one solve.
"""

import numpy as np

from widemargin._solver.relatives.nystrom import Nystrom
from widemargin._solver.relatives.spectrum import from_spectrum
from widemargin._support.arrays import Floats

AIM = 1e-8  # for the residual, as a share of the target
DIRECTIONS = 64  # that are kept, or four for each target
_PATIENCE = 100  # passes in which the residual must halve


class Search:
    """K stands for RKR, with R the `roots` of the sample weights."""

    def __init__(self, nystrom: Nystrom, roots: Floats, budget: float | None, passes: int) -> None:
        self._gram, self._nystrom, self._roots = nystrom.gram, nystrom, roots
        self._budget, self._most_passes = budget, passes
        self._inner = nystrom.grams(roots[None] ** 2)[0]
        self._tail = np.mean(nystrom.left * roots**2)
        self._factor: Floats | None = None
        self._shift = -1.0

    def run(self, Y: Floats, alphas: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each target's coefficients, its alpha, and its residual as a share of it."""
        gram, roots, most = self._gram, self._roots, max(DIRECTIONS, 4 * len(Y))
        # An orthonormal basis, and K times that. Solutions are mixes of the basis.
        self._basis, self._images = np.empty((2, most, gram.size))
        self._within = np.empty((0, 0))  # K in that basis
        mix = last_mix = np.empty((len(Y), 0))
        residuals, sizes = Y.copy(), np.maximum(lengths(Y), 1e-300)
        errors, best, checked, waited = lengths(Y) / sizes, np.inf, np.inf, 0
        # How far float32 may have put the residuals out, and how far for each unit of a move.
        drift = np.zeros(len(Y))
        noise = gram.entry_error * np.linalg.norm(roots**2) if gram.dtype == np.float32 else 0
        for _ in range(self._most_passes):
            if not errors.max() > AIM or waited >= _PATIENCE:
                break
            if len(self._within) + len(Y) > most:
                mix = self._restart(mix, last_mix)
            unsolved = errors > AIM
            scaled = residuals[unsolved] / (errors * sizes)[unsolved, None]
            if not (added := self._extend(self._preconditioned(scaled, alphas[unsolved].max()))):
                break
            last_mix, basis = np.hstack([mix, np.zeros((len(Y), added))]), self._used(self._basis)
            # The targets as the residuals show them, so that errors in the images are corrected.
            penalty = alphas[:, None] * last_mix
            seen = gram.inner(residuals, basis) + last_mix @ self._within + penalty
            found = from_spectrum(*np.linalg.eigh(self._within), seen, alphas, self._budget)
            mix, alphas = found.coefficients, found.alphas
            residuals -= gram.product(mix - last_mix, self._used(self._images))
            residuals -= gram.product(alphas[:, None] * mix - penalty, basis)
            errors = lengths(residuals) / sizes
            drift += noise * lengths(mix - last_mix) / sizes
            if drift.max() > AIM / 30 and (errors <= np.maximum(drift / 2, AIM)).all():
                U, rough = gram.product(mix, basis), residuals
                residuals = Y - roots * gram.times(roots * U, exactly=True) - alphas[:, None] * U
                noise *= max((lengths(residuals - rough) / sizes).max() / drift.max(), 0.2)
                errors, drift, best = lengths(residuals) / sizes, 0 * drift, np.inf
                if not errors.max() < checked / 2:
                    break
                checked = errors.max()
            best, waited = (errors.max(), 0) if errors.max() < best / 2 else (best, waited + 1)
        U = gram.product(mix, self._used(self._basis))
        del self._basis, self._images
        return U, alphas, np.maximum(errors, drift)

    def _used(self, lines: Floats) -> Floats:
        return lines[: len(self._within)]

    def _preconditioned(self, residuals: Floats, alpha: float) -> Floats:
        """Roughly invert K + alpha I, up to scale, by taking K as LᵀL plus a multiple of I."""
        nystrom, roots, shift = self._nystrom, self._roots, alpha + self._tail
        if not shift / 2 <= self._shift <= 4 * shift:
            self._factor = None  # to make room
            self._factor, self._shift = nystrom.factorised(self._inner.copy(), shift), shift
        return residuals - roots * nystrom.through(self._factor, roots * residuals)

    def _extend(self, new: Floats) -> int:
        """Add what these vectors add to the basis, and return how many directions that is."""
        gram, basis, used = self._gram, self._used(self._basis), len(self._within)
        # Twice, since a direction that nearly lay in the basis is not orthogonal after once.
        for least in (1e-24, 0.25):
            new = new / np.maximum(lengths(new), 1e-300)[:, None]
            new -= gram.product(gram.inner(new, basis), basis)
            squares, turns = np.linalg.eigh(gram.inner(new, new))
            kept = squares > max(least, 1e-14 * squares.max(initial=0))
            new = gram.product((turns[:, kept] / np.sqrt(squares[kept])).T, new)
        added = slice(used, used + len(new))
        self._basis[added], self._images[added] = new, self._roots * gram.times(self._roots * new)
        edge = gram.inner(self._images[added], self._basis[: added.stop])
        old, corner = edge[:, :used], edge[:, used:]
        self._within = np.block([[self._within, old.T], [old, (corner + corner.T) / 2]])
        return len(new)

    def _restart(self, mix: Floats, last_mix: Floats) -> Floats:
        """Keep only the last two solutions, which hold the momentum, and return the last anew."""
        kept = np.linalg.qr(np.vstack([mix, last_mix]).T)[0].T
        for lines in (self._basis, self._images):
            lines[: len(kept)] = self._gram.product(kept, self._used(lines))
        self._within = kept @ self._within @ kept.T
        return mix @ kept.T


def lengths(V: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", V, V))
