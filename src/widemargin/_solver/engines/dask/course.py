"""On the client: what is known of one problem, and the choices that follow from it."""

import numpy as np

from widemargin._arrays import Flags, Floats, Integers
from widemargin._solver.engines.dask.blocks import Block
from widemargin._solver.engines.dask.courier import Terms
from widemargin._solver.engines.dask.offers import Offer, Request, worst_violators
from widemargin._solver.problem import Problems

# Of float32's worst-case bound on an error: what it comes to with random signs.
TYPICAL_SHARE = 2.0**-7
# Below this tolerance, float32 does not pay.
_LEAST_SINGLE_TOL = 1e-5
# Rounds without progress at a violation that may be noise, and failed rechecks, after which
# float32 is given up.
_MOST_FLAT_ROUNDS, _MOST_CORRECTIONS = 200, 4
# Waiting for a fair share keeps the shelves few.
_SHELVED_SHARE = 0.15
# Shares of the working set.
_FEW_MOVES, _MANY_MOVES = 0.3, 0.6


class Course:
    """`beta` is a view of the batch's, and is all that the problem needs to outlive a worker."""

    def __init__(self, problems: Problems, number: int, beta: Floats, tol: float, size: int):
        """`size` is that of a working set."""
        self.number, self.size = number, size
        self.span = own = slice(*problems.starts[number : number + 2])
        self.rows, self.linear, self.beta = problems.rows[own], problems.linear[own], beta[own]
        self.low, self.high, self.group = problems.low[own], problems.high[own], problems.group[own]
        width = self.high - self.low
        self.is_single = tol >= _LEAST_SINGLE_TOL and 1e-8 < width.max() < 1e8
        self.has_single_errors = self.is_single  # whether float32 is in the gains' accounts
        # Every multiple of a feasible point is then feasible too, as with C = inf.
        self.is_cone = bool(np.isinf(width).all()) and not self.beta.any()
        self.is_free: Flags = (self.low < self.beta) & (self.beta < self.high)
        self.working: Integers = np.empty(0, np.intp)
        self._kept: Integers = self.working
        self.shelves: list[tuple[Integers, Floats]] = []  # the support when each was set aside
        self.wants_shelf = False
        self._thinning, self._turn = 1, 0
        self._offer: Offer | None = None
        self._age = np.empty(0, np.int64)  # the rounds that each of `working` has been there
        self._least_violation, self._flat_rounds, self._corrections = np.inf, 0, 0

    @property
    def offer(self) -> Offer:
        assert self._offer is not None
        return self._offer

    def request(self) -> Request:
        """Choose the free variables to keep, and say what the shards are to offer beside them."""
        if np.count_nonzero(self.is_free) <= self.size * 3 // 4:
            self._kept = np.flatnonzero(self.is_free)
        else:
            youngest_first = self.working[self._age.argsort(kind="stable")]
            self._kept = youngest_first[self.is_free[youngest_first]][: self.size * 2 // 3]
        last, count = self._offer, (self.size - len(self._kept)) // 2
        active = last.active if last else len(self.beta)
        # It stays odd, so that both of a row's twins get their turns.
        self._thinning = max(min(self._thinning, active // (2 * count)) - 1, 0) | 1
        if active <= self.size:
            count, self._thinning = self.size, 1
        self._turn += 1
        top, bottom = (last.top, last.bottom) if last else (np.full(2, np.inf), np.full(2, -np.inf))
        return Request(self._kept.astype(np.int32), count, self._thinning, self._turn, top, bottom)

    def note_moves(self, count: int) -> None:
        """The very worst violators are often alike, and a few of them then cure the rest."""
        share = count / max(len(self.working), 1)
        if share < _FEW_MOVES:
            self._thinning = 2 * self._thinning + 1
        elif share > _MANY_MOVES:
            self._thinning //= 2

    def hear(self, offer: Offer) -> None:
        self._offer = offer

    def judge_precision(self) -> None:
        """After a round, give up float32 if its errors rival what is left to gain."""
        offer = self.offer
        # On many rows the violation stays high for long, though the objective is falling.
        is_flat = self._least_violation <= offer.violation < offer.rounding
        self._flat_rounds = self._flat_rounds + 1 if is_flat else 0
        self._least_violation = min(self._least_violation, offer.violation)
        is_noisy = TYPICAL_SHARE * offer.drift > max(offer.violation, _LEAST_SINGLE_TOL)
        self.is_single &= not is_noisy and self._flat_rounds <= _MOST_FLAT_ROUNDS

    def note_recheck(self, tol: float) -> None:
        self._least_violation, self._flat_rounds = self.offer.violation, 0
        self._corrections += self.offer.violation > tol
        self.is_single &= self._corrections <= _MOST_CORRECTIONS

    def consider_shrinking(self) -> None:
        self.wants_shelf = self.offer.idle > _SHELVED_SHARE * self.offer.active > 0

    def select(self) -> None:
        """Take the worst of the violators that the shards have offered."""
        offer = self.offer
        variables = offer.variables
        if len(variables) > self.size:
            beta, chosen = self.beta[variables], np.isin(variables, self._kept)
            rises, falls = beta < self.high[variables], beta > self.low[variables]
            # A group that is already optimal offers nothing.
            groups = np.flatnonzero(offer.top > offer.bottom)
            count = (self.size - len(self._kept)) // (2 * max(len(groups), 1))
            for group in groups:
                open_ = (self.group[variables] == group) & ~chosen
                chosen |= worst_violators(
                    variables, offer.gains, rises & open_, falls & open_, count
                )
            variables = variables[chosen]
        age = np.zeros(len(variables), np.int64)
        _, now, before = np.intersect1d(variables, self.working, True, return_indices=True)
        age[now] = self._age[before] + 1
        self.working, self._age = variables, age

    def block(self, tol: float, most_steps: int) -> Block:
        offer, at = self.offer, self.working
        # Only differences within a group count, and centring spends the digits on them.
        with np.errstate(invalid="ignore"):
            middle = np.nan_to_num((offer.top + offer.bottom) / 2, posinf=0, neginf=0)
        gain = offer.gains[np.searchsorted(offer.variables, at)] - middle[self.group[at]]
        # Solving a part much further than tenfold is wasted, since the rest will move it again.
        target = max(0.8 * tol, 0 if len(at) >= offer.active else 0.1 * offer.violation)
        tol = tol if self.is_single else min(tol, 0.1 * _LEAST_SINGLE_TOL)
        bounds = self.low[at], self.high[at], self.group[at]
        return Block(self.rows[at], self.beta[at], gain, *bounds, tol, target, most_steps)

    def move(self, variables: Integers, beta: Floats) -> None:
        self.beta[variables] = beta
        self.is_free[variables] = (self.low[variables] < beta) & (beta < self.high[variables])

    def support(self) -> tuple[Integers, Floats]:
        variables = np.flatnonzero(self.beta)
        return variables, self.beta[variables]

    def changes_since(self, variables: Integers, before: Floats) -> tuple[Integers, Floats]:
        """Return the variables that differ from an earlier `support`, and by how much."""
        changes = self.beta.copy()
        changes[variables] -= before
        moved = np.flatnonzero(changes)
        return moved, changes[moved]

    def terms(self, scope: int, variables: Integers, amounts: Floats, *, single: bool) -> Terms:
        """Twins share one kernel row."""
        rows, places = np.unique(self.rows[variables], return_inverse=True)
        weights = np.bincount(places, amounts, len(rows)).astype(np.float64)
        return Terms(self.number, scope, rows[weights != 0], weights[weights != 0], single)

    def uncancelled_twins(self) -> tuple[Integers, Floats]:
        """A model keeps only the sum of a row's twins. Return the moves that leave just that."""
        beta = self.beta
        are_twins = (self.rows[1:] == self.rows[:-1]) & (self.group[1:] == self.group[:-1])
        first = np.flatnonzero(are_twins & (beta[1:] != 0) & (beta[:-1] != 0))
        total = beta[first] + beta[first + 1]
        share = np.clip(total, self.low[first], self.high[first])
        return np.concatenate([first, first + 1]), np.concatenate([share, total - share])

    def best_stretch(self) -> float:
        """Return the multiple of β that is best for a cone, within a thousandfold."""
        earned = -float(np.einsum("i,i", self.beta, self.linear))
        return earned / max(self.offer.curvature, 1e-3 * earned) if earned > 0 else 1.0
