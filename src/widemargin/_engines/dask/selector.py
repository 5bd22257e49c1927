"""On the client: what to ask the shards for, and the working set that comes of their offers.

The rules are those of native/solver/selection.cpp, but each must be applied a round ahead.
"""

import numpy as np
from numpy.typing import NDArray

from widemargin._engines.dask.offers import Offer, Request, greatest, worst_violators
from widemargin._support.arrays import Flags, Floats, Integers

# Shares of the working set.
_FEW_MOVES, _MANY_MOVES = 0.3, 0.6
# The kernel must fall to this share of its mean within a neighbourhood.
_MOST_LIKENESS_OUTSIDE = 0.1
_ROUNDS_WITHOUT_NEIGHBOURS = 8


class Selector:
    """`beta` is a view, and `note_moves` must hear of its changes."""

    def __init__(
        self, beta: Floats, low: Floats, high: Floats, group: NDArray[np.uint8], size: int
    ) -> None:
        self._beta, self._low, self._high, self._group, self._size = beta, low, high, group, size
        self._is_free: Flags = (low < beta) & (beta < high)
        self.working: Integers = np.empty(0, np.intp)
        self.is_local = False
        self._kept: Integers = self.working
        self._age = np.empty(0, np.int64)  # the rounds that each of `working` has been there
        self._thinning, self._turn, self._next_local_turn = 1, 0, 0
        self._seed = -1

    def note_moves(self, variables: Integers) -> None:
        beta = self._beta[variables]
        self._is_free[variables] = (self._low[variables] < beta) & (beta < self._high[variables])

    def note_block(self, moved: int) -> None:
        """The very worst violators are often alike, and a few of them then cure the rest."""
        if moved < _FEW_MOVES * len(self.working):
            self._thinning = 2 * self._thinning + 1
        elif moved > _MANY_MOVES * len(self.working):
            self._thinning //= 2

    def seed(self) -> int | None:
        """Return the variable whose neighbours should be the next working set, if any should.

        Where the kernel is narrow, free variables hinder only those near them. So a neighbourhood
        can be solved almost for good.
        """
        is_due = self._seed >= 0 and self._turn >= self._next_local_turn
        return self._seed if is_due and not self._all_free_fit() else None

    def request(self, last: Offer | None) -> Request:
        """Choose the free variables to keep, and say what the shards are to offer beside them."""
        if self._all_free_fit():
            self._kept = np.flatnonzero(self._is_free)
        else:
            youngest_first = self.working[self._age.argsort(kind="stable")]
            self._kept = youngest_first[self._is_free[youngest_first]][: self._size * 2 // 3]
        count, active = (
            (self._size - len(self._kept)) // 2,
            last.active if last else len(self._beta),
        )
        # Among many free variables, few moves only mean that few violators are left.
        most = 1 if len(self._kept) > self._size // 2 else active // (2 * count)
        # It stays odd, so that both of a row's twins get their turns.
        self._thinning = max(min(self._thinning, most) - 1, 0) | 1
        self._turn += 1
        last = last or Offer.nothing()
        return Request(
            self._kept.astype(np.int32),
            self._size if active <= self._size else count,
            self._thinning,
            self._turn,
            self._size - self._size // 16,
            last.top,
            last.bottom,
            last.offsets,
        )

    def select(self, offer: Offer) -> None:
        variables = offer.variables
        chosen = self._neighbours(offer)
        self.is_local = bool(chosen.any())
        if not self.is_local:
            chosen = np.isin(variables, self._kept) | (len(variables) <= self._size)
        taken = chosen.copy()
        beta, group = self._beta[variables], self._group[variables]
        rises, falls = beta < self._high[variables], beta > self._low[variables]
        # A group that is already optimal offers nothing.
        numbers = np.flatnonzero(offer.top > offer.bottom)
        count = max((self._size - int(taken.sum())) // (2 * max(len(numbers), 1)), 1)
        for number in numbers:
            is_open = (group == number) & ~taken
            chosen |= worst_violators(
                variables, offer.neg_gradients, rises & is_open, falls & is_open, count
            )

        # The next neighbourhood is that of the worst violator outside this one.
        excess = offer.neg_gradients - offer.offsets[group]
        urges = np.abs(excess) * (chosen & ~taken & np.where(excess > 0, rises, falls))
        self._seed = int(variables[urges.argmax()]) if urges.any() else -1
        variables, age = variables[chosen], np.zeros(np.count_nonzero(chosen), np.int64)
        _, now, before = np.intersect1d(variables, self.working, True, return_indices=True)
        age[now] = self._age[before] + 1
        self.working, self._age = variables, age

    def _neighbours(self, offer: Offer) -> Flags:
        chosen, count = np.zeros(len(offer.variables), bool), self._size - self._size // 16
        if offer.unsettled <= count:
            return chosen
        related = np.flatnonzero(offer.likeness > 0)
        nearest = related[greatest(offer.likeness[related], offer.variables[related], count)]
        near = offer.likeness[nearest].sum()
        far = (offer.all_likeness - near) / (offer.unsettled - count)
        if far < _MOST_LIKENESS_OUTSIDE * near / count:
            chosen[nearest] = True
        else:
            self._next_local_turn = self._turn + _ROUNDS_WITHOUT_NEIGHBOURS
        return chosen

    def _all_free_fit(self) -> bool:
        return bool(np.count_nonzero(self._is_free) <= self._size * 3 // 4)
