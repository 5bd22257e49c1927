"""Solving (K + alpha I) u = y, for a given alpha or for the one at which uᵀKu meets a budget.

Sample weights are folded in: with R their square roots, K stands for RKR, and y for Ry.
"""

from dataclasses import dataclass, replace

import numpy as np

from widemargin._data import linalg
from widemargin._solver.relatives import cholesky, vecchia
from widemargin._solver.relatives.gram import Gram
from widemargin._solver.relatives.nystrom import Nystrom, Woodbury
from widemargin._solver.relatives.spectrum import CLEAR, ROUNDING, RidgeSolution, from_spectrum
from widemargin._solver.relatives.subspace import DIRECTIONS, Preconditioner, Search, lengths
from widemargin._support.arrays import Floats

# The least that an iteration costs: this work, and so many products with K.
_LEAST_WORK, _FEWEST_PASSES = 3e7, 8
_MOST_PASSES = 500


def solve(
    gram: Gram, weights: Floats, Y: Floats, alphas: Floats, budget: float | None, aim: float = 1e-8
) -> RidgeSolution:
    """Minimise Σ weights (y - f)² + alpha ‖w‖² for each row of Y. A budget overrides alphas.

    An iteration ends at a residual of `aim`, as a share of the target.
    """
    roots, rows = np.sqrt(weights), gram.size
    system = _System(gram, roots, roots * Y, alphas, budget, aim)
    # An iteration may spend what the cheaper direct method would, if one fits, before it gives way.
    each = cholesky.work(gram)
    factors = len(set(alphas)) * each if budget is None else np.inf
    eigenvalues = min(each, rows**3) + rows**3 if 24 * rows**2 < gram.room else np.inf
    found = (
        system.by_iteration(min(factors, eigenvalues))
        or (system.by_cholesky() if factors < eigenvalues else None)
        or (system.by_eigenvalues() if eigenvalues < np.inf else system.by_iteration(np.inf))
    )
    assert found is not None
    return replace(found, coefficients=roots * found.coefficients)


@dataclass(frozen=True)
class _System:
    gram: Gram
    roots: Floats
    Y: Floats
    alphas: Floats  # zero with a budget
    budget: float | None
    aim: float

    def by_cholesky(self) -> RidgeSolution | None:
        """Return None if the matrix is not positive definite, or only by rounding."""
        U, trace = np.empty(self.Y.shape), float(self.gram.diagonal @ self.roots**2)
        for alpha in set(self.alphas):
            Y = self.Y[self.alphas == alpha]
            part = cholesky.solve(self.gram, self.roots, alpha, Y)
            # Coefficients far greater than the targets would magnify K's rounding.
            most = lengths(Y) / max(100 * ROUNDING * trace, 1e-300)
            if part is None or not (lengths(part) <= most).all():
                return None
            U[self.alphas == alpha] = part
        return RidgeSolution(U, self.alphas)

    def by_eigenvalues(self) -> RidgeSolution:
        K = np.ascontiguousarray(self.gram.weighted(self.roots, self.gram.places))
        return from_spectrum(*linalg.eigh(K), self.Y, self.alphas, self.budget)

    def by_iteration(self, most_work: float) -> RidgeSolution | None:
        """Return None if it would take more work than this."""
        gram, room = self.gram, self.gram.room
        is_hopeless = most_work < _LEAST_WORK + _FEWEST_PASSES * gram.product_work(len(self.Y))
        # Explicit features are often few, and a thin factor then keeps digits that Cholesky loses.
        if is_hopeless and (gram.features is None or self._is_clear_of_rounding()):
            return None
        gram.use_float32_if(self.roots**2, self.alphas.min() / 4)
        found, was_rough = self._iterate(most_work), gram.dtype == np.float32
        gram.use_float64()
        gram.room = room
        if found is None or found.residual <= self.aim:
            return found
        if most_work < np.inf:
            return None
        return self._iterate(most_work) if was_rough else found

    def _is_clear_of_rounding(self) -> bool:
        return bool(self.alphas.min() > CLEAR * ROUNDING * abs(self.gram.diagonal @ self.roots**2))

    def _iterate(self, most_work: float) -> RidgeSolution | None:
        gram = self.gram
        # Each target needs 16 vectors, and those that are solved together get 40% of the room.
        groups = np.ceil(len(self.Y) / max(0.4 * gram.room / (16 * 8 * gram.size), 4))
        parts = np.array_split(self.alphas.argsort(kind="stable"), int(groups))
        count, fall = len(parts[0]), -groups * np.log(self.aim)
        gram.reserve(2 * max(DIRECTIONS, 4 * count) + 8 * count)
        nystrom = Nystrom(gram, self.roots**2, self.alphas.min(), count, fall, most_work / 4)
        if not (nystrom.left.any() or self._is_clear_of_rounding() or gram.is_indefinite()):
            L = np.multiply(nystrom.L, self.roots, out=nystrom.L).T
            vectors, singular = linalg.left_singular(L) if L.size else (L, np.empty(0))
            return from_spectrum(singular**2, vectors, self.Y, self.alphas, self.budget)
        passes = most_work / nystrom.pass_work
        if passes < (nystrom.passes if self.budget is None else 3 * _FEWEST_PASSES):
            return None
        preconditioner = self._preconditioner(nystrom)
        most_passes = int(min(passes / groups, _MOST_PASSES))
        search = Search(gram, self.roots, preconditioner, self.budget, most_passes, self.aim)
        U, alphas, errors = np.empty(self.Y.shape), *np.empty((2, len(self.Y)))
        for part in parts:
            U[part], alphas[part], errors[part] = search.run(self.Y[part], self.alphas[part])
        return RidgeSolution(U, alphas, float(errors.max()))

    def _preconditioner(self, nystrom: Nystrom) -> Preconditioner:
        """Return the better of the two, and take its room."""
        gram, alpha = self.gram, self.alphas.min()
        # Vecchia's is made for one alpha, which a budget has yet to find.
        is_fixed = 0 < self.alphas.max() <= 4 * alpha
        if is_fixed and (side := vecchia.repaying_side(nystrom, self.roots, alpha)):
            return vecchia.Vecchia(nystrom, self.roots, alpha, side)
        gram.room -= nystrom.nbytes
        return Woodbury(nystrom, self.roots)
