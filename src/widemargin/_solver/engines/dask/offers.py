"""What shards say of a problem after each round, and the working set that comes of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widemargin._arrays import Flags, Floats, Integers


class Request(NamedTuple):
    kept: Integers  # variables that stay in the working set
    wanted: int  # others to offer, for each group and direction
    # Apart from the very worst, they come from one in this many variables, taken by turns.
    thinning: int
    turn: int
    top: Floats  # the whole problem's, as they were before this round
    bottom: Floats


class Offer(NamedTuple):
    """The state of the active variables. Its size does not depend on how many there are."""

    top: Floats  # for each group, the greatest gain that can rise
    bottom: Floats  # and the least that can fall
    variables: Integers  # the worst violators, and those that the client asked after
    gains: Floats
    active: int  # how many can move
    idle: int  # how many of those look safe to set aside
    rounding: float  # the greatest error of a free variable's gain
    drift: float  # the greatest error that the last round added
    curvature: float  # βᵀKβ

    @classmethod
    def merged(cls, offers: Sequence["Offer"]) -> "Offer":
        top, bottom, variables, gains, active, idle, rounding, drift, curvature = zip(
            *offers, strict=True
        )
        order = np.concatenate(variables).argsort()
        return cls(
            np.max(top, axis=0),
            np.min(bottom, axis=0),
            np.concatenate(variables)[order],
            np.concatenate(gains)[order],
            sum(active),
            sum(idle),
            float(np.max(rounding)),
            float(np.max(drift)),
            sum(curvature),
        )

    @property
    def violation(self) -> float:
        """It is NaN if a gain is."""
        with np.errstate(invalid="ignore"):
            return float(np.max(self.top - self.bottom, initial=0))


def worst_violators(
    variables: Integers, gains: Floats, rises: Flags, falls: Flags, count: int
) -> Flags:
    """Mark the `count` greatest gains that can rise, and the `count` least that can fall."""
    chosen = np.zeros(len(gains), bool)
    for sign, eligible in ((1, rises), (-1, falls)):
        places = np.flatnonzero(eligible)
        chosen[places[_greatest(sign * gains[places], variables[places], count)]] = True
    return chosen


def _greatest(scores: Floats, variables: Integers, count: int) -> Integers:
    if len(scores) <= count:
        return np.arange(len(scores))
    cutoff = np.partition(scores, -count)[-count]
    above, tied = np.flatnonzero(scores > cutoff), np.flatnonzero(scores == cutoff)
    # Every gain starts out tied. Scrambling samples sorted data evenly, however it is sharded.
    scrambled = variables[tied].astype(np.uint32) * np.uint32(0x9E3779B1)
    return np.concatenate([above, tied[scrambled.argsort()[: count - len(above)]]])
