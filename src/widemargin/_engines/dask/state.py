"""On the client: what is known of one problem, and the choices that follow from it."""

import numpy as np

from widemargin._engines.dask.blocks import Block
from widemargin._engines.dask.coordinator import Terms
from widemargin._engines.dask.selection import Request, Selector, Summary
from widemargin._engines.problem import Problems
from widemargin._support.arrays import Floats, Integers

# Of float32's worst-case bound on an error: what it comes to with random signs.
TYPICAL_SHARE = 2.0**-7
# Below this tolerance, or above this C, float32 does not pay.
_LEAST_SINGLE_TOL, _MOST_SINGLE_WIDTH = 1e-5, 1e4
# Rounds without progress at a violation that may be noise, and failed rechecks, after which
# float32 is given up.
_MOST_FLAT_ROUNDS, _MOST_CORRECTIONS = 200, 4
# Waiting for a fair share keeps the snapshots few.
_SHRUNK_SHARE = 0.15


class ProblemState:
    """`beta` is a view of the batch's, and is all that the problem needs to outlive a worker."""

    def __init__(self, problems: Problems, number: int, beta: Floats, tol: float, size: int):
        """`size` is that of a working set."""
        self.number = number
        self.span = own = slice(*problems.starts[number : number + 2])
        self.rows, self.linear, self.beta = problems.rows[own], problems.linear[own], beta[own]
        self.low, self.high, self.group = problems.low[own], problems.high[own], problems.group[own]
        width = self.high - self.low
        # Only speed rests on this guess, except that the bounds do not cover tiny weights.
        suits_single = tol >= _LEAST_SINGLE_TOL and 1e-8 < width.max() <= _MOST_SINGLE_WIDTH
        self.is_single = suits_single and len(width) > size
        self.has_single_errors = self.is_single  # whether the error bounds include float32's
        # Every multiple of a feasible point is then feasible too, as with C = inf.
        self.is_cone = bool(np.isinf(width).all()) and not self.beta.any()
        self.selector = Selector(self.beta, self.low, self.high, self.group, size)
        self.snapshots: list[tuple[Integers, Floats]] = []  # the support at each shrinking
        self.wants_shrinking = False
        self._summary: Summary | None = None
        self._least_violation, self._flat_rounds, self._corrections = np.inf, 0, 0

    @property
    def summary(self) -> Summary:
        assert self._summary is not None
        return self._summary

    def request(self) -> Request:
        return self.selector.request(self._summary)

    def note_summary(self, summary: Summary) -> None:
        self._summary = summary

    def judge_precision(self) -> None:
        """After a round, give up float32 if its errors rival the violation."""
        summary = self.summary
        # On many rows the violation stays high for long, though the objective is falling.
        is_flat = self._least_violation <= summary.violation < 10 * TYPICAL_SHARE * summary.rounding
        self._flat_rounds = self._flat_rounds + 1 if is_flat else 0
        self._least_violation = min(self._least_violation, summary.violation)
        is_noisy = TYPICAL_SHARE * summary.drift > max(summary.violation, _LEAST_SINGLE_TOL)
        self.is_single &= not is_noisy and self._flat_rounds <= _MOST_FLAT_ROUNDS

    def note_recheck(self, tol: float) -> None:
        self._least_violation, self._flat_rounds = self.summary.violation, 0
        self._corrections += self.summary.violation > tol
        self.is_single &= self._corrections <= _MOST_CORRECTIONS

    def consider_shrinking(self) -> None:
        self.wants_shrinking = self.summary.idle > _SHRUNK_SHARE * self.summary.active > 0

    def block(self, tol: float, most_steps: int) -> Block:
        summary, at = self.summary, self.selector.working
        # Only differences within a group count, and centring spends the digits on them.
        places = np.searchsorted(summary.variables, at)
        neg_gradient = summary.neg_gradient[places] - summary.offsets[self.group[at]]
        target = max(0.8 * tol, self._share_left() * summary.violation)
        tol = tol if self.is_single else min(tol, 0.1 * _LEAST_SINGLE_TOL)
        bounds = self.low[at], self.high[at], self.group[at]
        return Block(self.rows[at], self.beta[at], neg_gradient, *bounds, tol, target, most_steps)

    def _share_left(self) -> float:
        """Solving a part much further than tenfold is wasted, since the rest will move it again."""
        size, active = len(self.selector.working), self.summary.active
        if size >= active:
            return 0
        if self.selector.is_local:
            return 0.05
        # Each further move costs a pass over many rows.
        return 0.2 if active > 8 * size else 0.1

    def move(self, variables: Integers, beta: Floats) -> None:
        self.beta[variables] = beta
        self.selector.note_moves(variables)

    def support(self) -> tuple[Integers, Floats]:
        variables = np.flatnonzero(self.beta)
        return variables, self.beta[variables]

    def changes_since(self, variables: Integers, before: Floats) -> tuple[Integers, Floats]:
        """Return the variables that differ from an earlier `support`, and by how much."""
        changes = self.beta.copy()
        changes[variables] -= before
        moved = np.flatnonzero(changes)
        return moved, changes[moved]

    def terms(self, subset: int, variables: Integers, amounts: Floats, *, single: bool) -> Terms:
        """The two variables of a regression row make one term."""
        rows, places = np.unique(self.rows[variables], return_inverse=True)
        weights = np.bincount(places, amounts, len(rows)).astype(np.float64)
        return Terms(self.number, subset, rows[weights != 0], weights[weights != 0], single)

    def merged_alphas(self) -> tuple[Integers, Floats]:
        """A model keeps only α − α* of a regression row. Return the moves that leave just that."""
        beta = self.beta
        share_row = (self.rows[1:] == self.rows[:-1]) & (self.group[1:] == self.group[:-1])
        first = np.flatnonzero(share_row & (beta[1:] != 0) & (beta[:-1] != 0))
        total = beta[first] + beta[first + 1]
        share = np.clip(total, self.low[first], self.high[first])
        return np.concatenate([first, first + 1]), np.concatenate([share, total - share])

    def best_stretch(self) -> float:
        """Return the multiple of β that is best for a cone, within a thousandfold."""
        earned = -float(np.einsum("i,i", self.beta, self.linear))
        return earned / max(self.summary.curvature, 1e-3 * earned) if earned > 0 else 1.0
