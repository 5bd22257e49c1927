"""Three ways to solve Newton's equations H Δ = g, where H = I + Aᵀ diag(rates) A.

The identity leaves out the last parameter, the intercept. Rows with a rate of zero cost nothing.
"""

from collections.abc import Callable

import numpy as np

from widemargin._solver.linear.design import Design, dot
from widemargin._solver.newton_parts import ConjugateGradients
from widemargin._support.arrays import Floats

Inverse = Callable[[Floats], Floats]

# A matrix and its factor then take 270 MB.
MOST_FACTORED = 4096
# As a share of the diagonal, it keeps collinear columns from leaving a pivot to rounding.
_RIDGE = 2e-15
_MOST_CG_STEPS = 250


def factoring_cycles(side: int, terms: int, entries: int) -> float:
    """Estimate the cost of summing outer products with so many entries, and of factoring that."""
    return side**3 / 20 + entries * min(entries / max(terms, 1), side / 10)


class Curvature:
    def __init__(self, design: Design) -> None:
        self._design = design
        self._sum: _RunningSum | None = None
        self._cg_cycles = 0.0

    def inverse(self, rates: Floats) -> Inverse:
        """Return the cheapest way to apply the inverse of H. Some rate must be positive."""
        design = self._design
        count = int(np.count_nonzero(rates))
        entries = design.entries * count // design.size
        by_columns = factoring_cycles(design.width, count, entries)
        by_rows = factoring_cycles(count, design.width, entries) + 20 * (entries + count**2)
        prefers_rows = 2 * by_rows + 1e6 < by_columns or design.width > MOST_FACTORED
        side, cycles = (count, by_rows) if prefers_rows else (design.width, by_columns)
        # Conjugate gradients are given up once they have cost more than a factor would.
        if side > MOST_FACTORED or cycles > max(500 * entries, self._cg_cycles, 1e8):
            return self._by_conjugate_gradients(rates)
        return _through_rows(design, rates) if prefers_rows else self._through_columns(rates)

    def _through_columns(self, rates: Floats) -> Inverse:
        self._sum = self._sum or _RunningSum(self._design)
        matrix = self._sum.at(rates)
        ridge = _RIDGE * matrix.diagonal()
        ridge[:-1] += 1
        return _factored(self._design, matrix, ridge)

    def _by_conjugate_gradients(self, rates: Floats) -> Inverse:
        rows = np.flatnonzero(rates)
        part, rates = self._design.take(rows), rates[rows]
        identity = np.append(np.ones(part.width - 1), 0)
        diagonal = identity + part.transposed_times(rates, squared=True)
        # The diagonal alone would scatter the many eigenvalues of 1 that wide rows leave.
        diagonal = np.maximum(diagonal, np.median(diagonal)) * 0.01 + 0.99

        def solve(given: Floats) -> Floats:
            method, earned = ConjugateGradients(given, lambda r: r / diagonal, dot), 0.0
            for step in range(1, _MOST_CG_STEPS + 1):
                direction = method.next_direction()
                image = identity * direction + part.transposed_times(rates * part.times(direction))
                if not (curvature := dot(direction, image)) > 0:
                    break
                self._cg_cycles += 4 * part.entries + 10 * part.width
                length = method.advance(image, curvature)
                earned += length * method.size
                if step * length * method.size < 0.01 * earned:
                    break
            return method.solution

        return solve


class _RunningSum:
    """Aᵀ diag(rates) A, brought up to date from the rows whose rate has changed."""

    def __init__(self, design: Design) -> None:
        self._design = design
        self._matrix = design.blank_products()
        self._rates = np.zeros(design.size)
        self._peak = np.zeros(design.width)

    def at(self, rates: Floats) -> Floats:
        changed = np.flatnonzero(rates != self._rates)
        if len(changed) < np.count_nonzero(rates):
            factors = rates[changed] - self._rates[changed]
            self._design.add_outer_products(changed, factors, self._matrix)
            self._rates = rates
            self._peak = np.maximum(self._peak, self._matrix.diagonal())
            # Large rows that have left leave their rounding behind.
            if (self._peak < 1e6 * (self._matrix.diagonal() + 1)).all():
                return self._matrix
        self._matrix[:] = 0
        rows = np.flatnonzero(rates)
        self._design.add_outer_products(rows, rates[rows], self._matrix)
        self._rates, self._peak = rates, self._matrix.diagonal().copy()
        return self._matrix


def _through_rows(design: Design, rates: Floats) -> Inverse:
    """Woodbury's identity. Centring the rows on their weighted mean frees the intercept."""
    rows = np.flatnonzero(rates)
    part, rates = design.take(rows), rates[rows]
    total = rates.sum()
    shares = rates / total
    mean = part.transposed_times(shares)
    products = part.row_products()
    ridge = 1 / rates + 10 * _RIDGE * products.diagonal()
    with_mean = np.einsum("ij,j->i", products, shares)
    products -= with_mean[:, None]
    products -= with_mean - dot(with_mean, shares)
    inner = _factored(design, products, ridge)

    def solve(given: Floats) -> Floats:
        solution = given - given[-1] * mean
        solution[-1] = 0
        amounts = inner(part.times(solution) - dot(mean, solution))
        solution -= part.transposed_times(amounts) - amounts.sum() * mean
        solution[-1] = 0
        solution[-1] = given[-1] / total - dot(mean, solution)
        return solution

    return solve


def _factored(design: Design, matrix: Floats, ridge: Floats) -> Inverse:
    factor = design.core.Cholesky(design.pool, matrix, ridge)

    def solve(given: Floats) -> Floats:
        solution = np.empty_like(given)
        factor.solve(given, solution)
        return solution

    return solve
