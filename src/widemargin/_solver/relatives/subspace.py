"""Ridge regression solved exactly in a subspace, which preconditioned residuals extend.

For a fixed alpha these are the steps of conjugate gradients. Keeping the directions lets targets
share them, and lets alpha move, so that meeting a budget costs about as much as one solve.
"""

from collections.abc import Callable

import numpy as np

from widemargin._solver.relatives.gram import Gram
from widemargin._solver.relatives.spectrum import from_spectrum
from widemargin._support.arrays import Floats

DIRECTIONS = 64  # that are kept, or four for each target
_PATIENCE = 100  # passes in which the residual must halve

# Roughly inverts K + alpha I on some vectors, up to scale.
Preconditioner = Callable[[Floats, float], Floats]


class Search:
    """K stands for RKR, with R the `roots` of the sample weights."""

    def __init__(
        self,
        gram: Gram,
        roots: Floats,
        preconditioner: Preconditioner,
        budget: float | None,
        passes: int,
        aim: float,
    ) -> None:
        self._gram, self._roots, self._preconditioned = gram, roots, preconditioner
        self._budget, self._most_passes, self._aim = budget, passes, aim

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
            if not (errors + drift).max() > self._aim or waited >= _PATIENCE:
                break
            if len(self._within) + len(Y) > most:
                mix = self._restart(mix, last_mix)
            unsolved = errors + drift > self._aim
            scaled = residuals[unsolved] / np.maximum(errors * sizes, 1e-300)[unsolved, None]
            new = self._orthonormal(self._preconditioned(scaled, alphas[unsolved].max()))
            if drift.max() > self._aim / 2 and (errors <= np.maximum(drift / 2, self._aim)).all():
                # The pass that corrects the residuals in float64 takes the new directions along.
                U, rough = gram.product(mix, self._used(self._basis)), residuals
                images = roots * gram.times(roots * np.vstack([U, new]), exactly=True)
                residuals, images = Y - images[: len(Y)] - alphas[:, None] * U, images[len(Y) :]
                # From here on it is twice what was measured, which can spare another such pass.
                noise *= 2 * (lengths(residuals - rough) / sizes).max() / drift.max()
                errors, drift, best = lengths(residuals) / sizes, 0 * drift, np.inf
                if not self._aim < errors.max() < checked / 2:
                    break
                checked = errors.max()
            elif len(new):
                images = roots * gram.times(roots * new)
            else:
                break
            self._extend(new, images)
            last_mix, basis = np.pad(mix, [(0, 0), (0, len(new))]), self._used(self._basis)
            # The targets as the residuals show them, so that errors in the images are corrected.
            penalty = alphas[:, None] * last_mix
            seen = gram.inner(residuals, basis) + last_mix @ self._within + penalty
            found = from_spectrum(*np.linalg.eigh(self._within), seen, alphas, self._budget)
            mix, alphas = found.coefficients, found.alphas
            residuals -= gram.product(mix - last_mix, self._used(self._images))
            residuals -= gram.product(alphas[:, None] * mix - penalty, basis)
            errors = lengths(residuals) / sizes
            drift += noise * lengths(mix - last_mix) / sizes
            best, waited = (errors.max(), 0) if errors.max() < best / 2 else (best, waited + 1)
        U = gram.product(mix, self._used(self._basis))
        del self._basis, self._images
        return U, alphas, errors + drift

    def _used(self, lines: Floats) -> Floats:
        return lines[: len(self._within)]

    def _orthonormal(self, new: Floats) -> Floats:
        """Return the directions that these vectors add to the basis."""
        gram, basis = self._gram, self._used(self._basis)
        # Twice, since a direction that nearly lay in the basis is not orthogonal after once.
        for least in (1e-24, 0.25):
            new = new / np.maximum(lengths(new), 1e-300)[:, None]
            new -= gram.product(gram.inner(new, basis), basis)
            squares, turns = np.linalg.eigh(gram.inner(new, new))
            kept = squares > max(least, 1e-14 * squares.max(initial=0))
            new = gram.product((turns[:, kept] / np.sqrt(squares[kept])).T, new)
        return new

    def _extend(self, new: Floats, images: Floats) -> None:
        gram, used = self._gram, len(self._within)
        added = slice(used, used + len(new))
        self._basis[added], self._images[added] = new, images
        edge = gram.inner(self._images[added], self._basis[: added.stop])
        old, corner = edge[:, :used], edge[:, used:]
        self._within = np.block([[self._within, old.T], [old, (corner + corner.T) / 2]])

    def _restart(self, mix: Floats, last_mix: Floats) -> Floats:
        """Keep only the last two solutions, which hold the momentum, and return the last anew."""
        kept = np.linalg.qr(np.vstack([mix, last_mix]).T)[0].T
        for lines in (self._basis, self._images):
            lines[: len(kept)] = self._gram.product(kept, self._used(lines))
        self._within = kept @ self._within @ kept.T
        return mix @ kept.T


def lengths(V: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", V, V))
