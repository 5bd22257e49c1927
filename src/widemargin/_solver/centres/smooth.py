"""Ridge and two-class logistic regression over centres, around intercepts that are given.

It takes conjugate gradient steps, preconditioned by the Hessian of a sample of the rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from widemargin import _native
from widemargin._solver.centres import basis
from widemargin._solver.centres.basis import Centres
from widemargin._solver.centres.newton import least_along
from widemargin._support.arrays import Floats, Integers

_ROWS_A_CENTRE = 8  # in the sample
# The log loss's curvature changes most in the first steps, so these get a new Hessian.
_RENEWALS, _MOST_STEPS = (2, 8, 32), 100
_TOL = 1e-4  # the share of the objective that may be left to gain


@dataclass(frozen=True)
class SmoothProblem:
    """Minimise ½‖w‖² + Σ costs × loss for each output. The squared loss is half the square."""

    centres: Centres
    X: Any
    rows: Integers
    targets: Floats  # (outputs, rows); 0 or 1 under the log loss
    costs: Floats
    is_logistic: bool
    threads: int

    def solve(self, intercepts: Floats) -> tuple[Floats, float]:
        """Return the (outputs, centres) coefficients, and the objective's share left to gain."""
        core, centres = _native.core(), self.centres
        gram = basis.gram_of(centres.kernel, centres.vectors, self.threads)
        K, values = gram.entries(gram.places), np.repeat(intercepts[:, None], len(self.rows), 1)
        coefficients, step, last = np.zeros((3, len(values), len(K)))
        factor, last_square = self._hessian_factor(K, values), np.inf
        for count in range(_MOST_STEPS):
            if self.is_logistic and count in _RENEWALS:
                factor, last_square = self._hessian_factor(K, values), np.inf
            downhill = self._pull(values) - coefficients @ K
            guess = downhill.copy()
            core.solve_factored(core.ThreadPool(self.threads), factor, guess)
            square = float(np.vdot(guess, downhill))
            objective = self._loss(values) + np.vdot(coefficients, coefficients @ K) / 2
            if (left := square / 2 / (objective or 1)) <= _TOL:
                break
            step = guess + max(np.vdot(guess, downhill - last) / last_square, 0) * step
            changes, last, last_square = self._values(step), downhill, square
            slope, curvature = np.vdot(coefficients, step @ K), np.vdot(step, step @ K)
            length = self._search(values, changes, float(slope), float(curvature))
            coefficients, values = coefficients + length * step, values + length * changes
        return coefficients, max(float(left), 0)

    def _derivatives(self, values: Floats) -> tuple[Floats, Floats]:
        """Return minus the loss's first derivatives, and its second."""
        if not self.is_logistic:
            return self.costs * (self.targets - values), self.costs * np.ones_like(values)
        chances = special.expit(values)
        return self.costs * (self.targets - chances), self.costs * chances * (1 - chances)

    def _loss(self, values: Floats) -> float:
        if self.is_logistic:
            return float(np.sum(self.costs * (np.logaddexp(0, values) - self.targets * values)))
        return float(np.sum(self.costs * np.square(self.targets - values)) / 2)

    def _tiles(self, rows: Integers) -> Any:
        return basis.tiles(self.centres.kernel, self.centres.vectors, self.X, rows, self.threads)

    def _values(self, coefficients: Floats) -> Floats:
        tiles = self._tiles(self.rows)
        return np.hstack([basis.product(coefficients, tile, self.threads) for _, tile in tiles])

    def _pull(self, values: Floats) -> Floats:
        core, duals = _native.core(), self._derivatives(values)[0]
        pull, pool = np.zeros((len(duals), len(self.centres.rows))), core.ThreadPool(self.threads)
        for part, tile in self._tiles(self.rows):
            core.add_inner_products(pool, duals[:, part], tile, pull)
        return pull

    def _hessian_factor(self, K: Floats, values: Floats) -> Floats:
        """Rows are drawn in proportion to their curvature, which all outputs share."""
        ends = self._derivatives(values)[1][0].cumsum()
        count = _ROWS_A_CENTRE * len(K)
        marks = (np.arange(count) + 0.5) * ends[-1] / count
        places, times = np.unique(ends.searchsorted(marks), return_counts=True)
        hessian = K.copy()
        for part, tile in self._tiles(self.rows[places]):
            hessian += basis.weighted_gram(tile, times[part] * ends[-1] / count, self.threads)
        return basis.damped_factor(hessian, self.threads)

    def _search(self, values: Floats, changes: Floats, slope: float, curvature: float) -> float:
        def derivatives(length: float) -> tuple[float, float]:
            duals, seconds = self._derivatives(values + length * changes)
            first = slope + length * curvature - np.vdot(duals, changes)
            return float(first), float(curvature + np.vdot(seconds, np.square(changes)))

        return least_along(derivatives, 1e-3)
