"""Working set selection over shards: each offers candidates, and the client chooses among them.

The rules are those of native/solver/selection.cpp, but each must be applied a round ahead.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from widemargin._support.arrays import Flags, Floats, Integers

# Shares of the working set.
_FEW_MOVES, _MANY_MOVES = 0.3, 0.6
# The kernel must fall to this share of its mean within a neighbourhood.
_MOST_SIMILARITY_OUTSIDE = 0.1
_ROUNDS_WITHOUT_NEIGHBOURS = 8


class Request(NamedTuple):
    """What the client asks the shards about a problem after each round."""

    kept: Integers  # variables that stay in the working set
    wanted: int  # others to offer, for each group and direction
    # Apart from the very worst, they come from one in this many variables, taken by turns.
    thinning: int
    turn: int
    neighbours: int  # to offer as well, if a seed was sent
    # For each group of the whole problem, as it was before this round.
    top: Floats
    bottom: Floats
    offsets: Floats


class Summary(NamedTuple):
    """A shard's answer. Its size does not depend on how many variables are active."""

    top: Floats  # for each group, the greatest negative gradient of those that can rise
    bottom: Floats  # and the least of those that can fall
    variables: Integers
    neg_gradient: Floats
    similarity: Floats  # the kernel with the seed, or zero where that is of no interest
    rounding: float = 0  # the greatest error of a free variable's gradient
    drift: float = 0  # the greatest error that the last round added
    # The rest add up over the shards.
    free: Floats = np.zeros((2, 2))  # for each group, Σ neg_gradient of the free; then a count
    active: int = 0  # how many can move
    idle: int = 0  # how many of those look safe to set aside
    violators: int = 0  # how many violate the KKT conditions at their offset, if a seed was sent
    total_similarity: float = 0  # of those
    curvature: float = 0  # βᵀKβ

    @classmethod
    def at_start(cls, active: int) -> "Summary":
        """Return what stands in before the first summary. It makes no variable look idle."""
        top, none = np.full(2, np.inf), np.empty(0)
        return cls(top, -top, none.astype(np.int32), none, none, active=active)

    @classmethod
    def merged(cls, summaries: Sequence["Summary"]) -> "Summary":
        fields = zip(*summaries, strict=True)
        top, bottom, variables, neg_gradient, similarity, rounding, drift, *rest = fields
        order = np.concatenate(variables).argsort()
        return cls(
            np.max(top, axis=0),
            np.min(bottom, axis=0),
            np.concatenate(variables)[order],
            np.concatenate(neg_gradient)[order],
            np.concatenate(similarity)[order],
            float(np.max(rounding)),
            float(np.max(drift)),
            *(np.sum(each, axis=0) for each in rest),
        )

    @property
    def violation(self) -> float:
        """It is NaN if a gradient is."""
        with np.errstate(invalid="ignore"):
            return float(np.max(self.top - self.bottom, initial=0))

    @property
    def offsets(self) -> Floats:
        """For each group, the mean negative gradient of the free, or else the middle of all."""
        with np.errstate(invalid="ignore"):
            middle = (self.top + self.bottom) / 2
            offsets = np.where(self.free[1] > 0, self.free[0] / self.free[1], middle)
        return np.nan_to_num(offsets, posinf=0, neginf=0)


def worst_violators(
    variables: Integers, neg_gradient: Floats, rises: Flags, falls: Flags, count: int
) -> Flags:
    """Mark the `count` worst violators that can rise, and as many that can fall."""
    chosen = np.zeros(len(neg_gradient), bool)
    for sign, eligible in ((1, rises), (-1, falls)):
        places = np.flatnonzero(eligible)
        chosen[places[greatest(sign * neg_gradient[places], variables[places], count)]] = True
    return chosen


def greatest(scores: Floats, variables: Integers, count: int) -> Integers:
    """Return the places of the `count` greatest scores."""
    if len(scores) <= count:
        return np.arange(len(scores))
    cutoff = np.partition(scores, -count)[-count]
    above, tied = np.flatnonzero(scores > cutoff), np.flatnonzero(scores == cutoff)
    # The scores start out tied. Scrambling samples sorted data evenly, however it is sharded.
    scrambled = variables[tied].astype(np.uint32) * np.uint32(0x9E3779B1)
    return np.concatenate([above, tied[scrambled.argsort()[: count - len(above)]]])


class Selector:
    """On the client. `beta` is a view, and which variables are free changes only by `move`."""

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

    def move(self, variables: Integers, beta: Floats) -> None:
        self._beta[variables] = beta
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

    def request(self, last: Summary) -> Request:
        """Choose the free variables to keep, and say what the shards are to offer beside them."""
        if self._all_free_fit():
            self._kept = np.flatnonzero(self._is_free)
        else:
            youngest_first = self.working[self._age.argsort(kind="stable")]
            self._kept = youngest_first[self._is_free[youngest_first]][: self._size * 2 // 3]
        count = (self._size - len(self._kept)) // 2
        # Among many free variables, few moves only mean that few violators are left.
        most = 1 if len(self._kept) > self._size // 2 else last.active // (2 * count)
        # It stays odd, so that both variables of a regression row get their turns.
        self._thinning = max(min(self._thinning, most) - 1, 0) | 1
        self._turn += 1
        return Request(
            self._kept.astype(np.int32),
            self._size if last.active <= self._size else count,
            self._thinning,
            self._turn,
            self._size - self._size // 16,
            last.top,
            last.bottom,
            last.offsets,
        )

    def select(self, summary: Summary) -> None:
        variables = summary.variables
        chosen = self._neighbours(summary)
        self.is_local = bool(chosen.any())
        if not self.is_local:
            chosen = np.isin(variables, self._kept) | (len(variables) <= self._size)
        taken = chosen.copy()
        beta, group = self._beta[variables], self._group[variables]
        rises, falls = beta < self._high[variables], beta > self._low[variables]
        # A group that is already optimal offers nothing.
        numbers = np.flatnonzero(summary.top > summary.bottom)
        count = max((self._size - int(taken.sum())) // (2 * max(len(numbers), 1)), 1)
        for number in numbers:
            is_open = (group == number) & ~taken
            chosen |= worst_violators(
                variables, summary.neg_gradient, rises & is_open, falls & is_open, count
            )

        # The next neighbourhood is that of the worst violator outside this one.
        excess = summary.neg_gradient - summary.offsets[group]
        violations = np.abs(excess) * (chosen & ~taken & np.where(excess > 0, rises, falls))
        self._seed = int(variables[violations.argmax()]) if violations.any() else -1
        variables, age = variables[chosen], np.zeros(np.count_nonzero(chosen), np.int64)
        _, now, before = np.intersect1d(variables, self.working, True, return_indices=True)
        age[now] = self._age[before] + 1
        self.working, self._age = variables, age

    def _neighbours(self, summary: Summary) -> Flags:
        chosen, count = np.zeros(len(summary.variables), bool), self._size - self._size // 16
        if summary.violators <= count:
            return chosen
        related = np.flatnonzero(summary.similarity > 0)
        nearest = related[greatest(summary.similarity[related], summary.variables[related], count)]
        near = summary.similarity[nearest].sum()
        far = (summary.total_similarity - near) / (summary.violators - count)
        if far < _MOST_SIMILARITY_OUTSIDE * near / count:
            chosen[nearest] = True
        else:
            self._next_local_turn = self._turn + _ROUNDS_WITHOUT_NEIGHBOURS
        return chosen

    def _all_free_fit(self) -> bool:
        return bool(np.count_nonzero(self._is_free) <= self._size * 3 // 4)
