"""On the client: what is known of one problem, and the choices that follow from it."""

import numpy as np

from widemargin import _native
from widemargin._engines.dask.blocks import Block
from widemargin._engines.dask.selection import Selector, Summary
from widemargin._engines.dask.shard import Sum
from widemargin._engines.problem import Problems
from widemargin._support.arrays import Floats, Integers

# A guess at float32's error for a unit coefficient. The shards report the real one each round.
_UNIT_ERROR = 4e-6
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
        self.rule = _native.core().PrecisionRule()
        self.rule.note_problem(tol, width.max(), _UNIT_ERROR)
        if len(width) <= size:
            self.rule.give_up()
        self.has_single_errors = self.is_single  # whether the error bounds include float32's
        # Every multiple of a feasible point is then feasible too, as with C = inf.
        self.is_cone = bool(np.isinf(width).all()) and not self.beta.any()
        self.selector = Selector(self.beta, self.low, self.high, self.group, size)
        self.snapshots: list[tuple[Integers, Floats]] = []  # the support at each shrinking
        self.wants_shrinking = False
        self.summary = Summary.at_start(len(width))

    @property
    def is_single(self) -> bool:
        return self.rule.is_float32

    def note_round(self) -> None:
        summary = self.summary
        self.rule.note_added_error(summary.violation, summary.drift)
        self.rule.note_round(summary.violation, summary.rounding, sweep_rounds=0)

    def consider_shrinking(self) -> None:
        self.wants_shrinking = self.summary.idle > _SHRUNK_SHARE * self.summary.active > 0

    def block(self, tol: float, most_steps: int) -> Block:
        summary, at = self.summary, self.selector.working
        # Only differences within a group count, and centring spends the digits on them.
        places = np.searchsorted(summary.variables, at)
        neg_gradient = summary.neg_gradient[places] - summary.offsets[self.group[at]]
        target = max(0.8 * tol, self._share_left() * summary.violation)
        tol = tol if self.is_single else min(tol, 0.1 * _native.core().least_float32_tol)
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

    def support(self) -> tuple[Integers, Floats]:
        variables = np.flatnonzero(self.beta)
        return variables, self.beta[variables]

    def changes_since(self, variables: Integers, before: Floats) -> tuple[Integers, Floats]:
        """Return the variables that differ from an earlier `support`, and by how much."""
        changes = self.beta.copy()
        changes[variables] -= before
        moved = np.flatnonzero(changes)
        return moved, changes[moved]

    def terms(self, subset: int, variables: Integers, amounts: Floats, *, single: bool) -> Sum:
        """The two variables of a regression row make one term."""
        rows, places = np.unique(self.rows[variables], return_inverse=True)
        weights = np.bincount(places, amounts, len(rows)).astype(np.float64)
        return Sum(self.number, subset, rows[weights != 0], weights[weights != 0], single)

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
