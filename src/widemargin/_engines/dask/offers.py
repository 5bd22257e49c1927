"""What the client asks the shards about a problem after each round, and what they answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin._support.arrays import Flags, Floats, Integers


class Request(NamedTuple):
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


class Offer(NamedTuple):
    """The state of the active variables. Its size does not depend on how many there are."""

    top: Floats  # for each group, the greatest gain that can rise
    bottom: Floats  # and the least that can fall
    variables: Integers
    neg_gradients: Floats
    likeness: Floats  # the kernel with the seed, or zero where that is of no interest
    rounding: float = 0  # the greatest error of a free variable's gain
    drift: float = 0  # the greatest error that the last round added
    # The rest add up over the shards.
    free: Floats = np.zeros((2, 2))  # for each group, the sum of their gains; then their number
    active: int = 0  # how many can move
    idle: int = 0  # how many of those look safe to set aside
    unsettled: int = 0  # how many would move toward their level, if a seed was sent
    all_likeness: float = 0  # of those
    curvature: float = 0  # βᵀKβ

    @classmethod
    def nothing(cls) -> "Offer":
        """Return what stands in before the first offer. It makes no variable look idle."""
        none = np.empty(0)
        return cls(np.full(2, np.inf), np.full(2, -np.inf), none.astype(np.int32), none, none)

    @classmethod
    def merged(cls, offers: Sequence["Offer"]) -> "Offer":
        top, bottom, variables, neg_gradients, likeness, rounding, drift, *rest = zip(
            *offers, strict=True
        )
        order = np.concatenate(variables).argsort()
        return cls(
            np.max(top, axis=0),
            np.min(bottom, axis=0),
            np.concatenate(variables)[order],
            np.concatenate(neg_gradients)[order],
            np.concatenate(likeness)[order],
            float(np.max(rounding)),
            float(np.max(drift)),
            *(np.sum(each, axis=0) for each in rest),
        )

    @property
    def violation(self) -> float:
        """It is NaN if a gain is."""
        with np.errstate(invalid="ignore"):
            return float(np.max(self.top - self.bottom, initial=0))

    @property
    def offsets(self) -> Floats:
        """For each group, the mean gain of its free variables, or else the middle of its gains."""
        with np.errstate(invalid="ignore"):
            middle = (self.top + self.bottom) / 2
            offsets = np.where(self.free[1] > 0, self.free[0] / self.free[1], middle)
        return np.nan_to_num(offsets, posinf=0, neginf=0)


def worst_violators(
    variables: Integers, neg_gradients: Floats, rises: Flags, falls: Flags, count: int
) -> Flags:
    """Mark the `count` greatest gains that can rise, and the `count` least that can fall."""
    chosen = np.zeros(len(neg_gradients), bool)
    for sign, eligible in ((1, rises), (-1, falls)):
        places = np.flatnonzero(eligible)
        chosen[places[greatest(sign * neg_gradients[places], variables[places], count)]] = True
    return chosen


def greatest(scores: Floats, variables: Integers, count: int) -> Integers:
    """Return the places of the `count` greatest scores."""
    if len(scores) <= count:
        return np.arange(len(scores))
    cutoff = np.partition(scores, -count)[-count]
    above, tied = np.flatnonzero(scores > cutoff), np.flatnonzero(scores == cutoff)
    # Every gain starts out tied. Scrambling samples sorted data evenly, however it is sharded.
    scrambled = variables[tied].astype(np.uint32) * np.uint32(0x9E3779B1)
    return np.concatenate([above, tied[scrambled.argsort()[: count - len(above)]]])
