"""One-vs-one voting. Decision values are (pairs, rows), positive for a pair's first class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin import _native
from widemargin._support.arrays import Flags, Floats, Integers


def winners(values: Floats, classes: int) -> Integers:
    """Return the class with the most votes, the earliest in a tie."""
    wins = values > 0
    return _tally(wins, ~wins, classes).argmax(axis=0)


def winners_despite(values: Floats, errors: Floats, classes: int) -> tuple[Integers, Flags]:
    """Return the winners, and the rows where errors of this size could change them."""
    sure_votes, open_votes = np.zeros((2, classes, values.shape[1]), np.int32)
    errors = np.broadcast_to(errors, values.shape)
    _native.core().count_votes_despite(values, errors, sure_votes, open_votes)
    contenders = sure_votes + open_votes >= sure_votes.max(axis=0)
    is_open = (contenders.sum(axis=0) > 1) & (contenders & (open_votes > 0)).any(axis=0)
    return sure_votes.argmax(axis=0), is_open


def one_vs_rest(values: Floats, classes: int) -> Floats:
    """Return scikit-learn's scores: the votes, plus a confidence too small to outweigh a vote."""
    confidence = _tally(values, -values, classes)
    return _tally(values >= 0, values < 0, classes) + confidence / (3 * (np.abs(confidence) + 1))


def _tally(for_first: NDArray[Any], for_second: NDArray[Any], classes: int) -> NDArray[Any]:
    core, are_votes = _native.core(), for_first.dtype == bool
    totals = np.zeros((classes, for_first.shape[1]), np.int32 if are_votes else np.float64)
    (core.count_votes if are_votes else core.tally)(for_first, for_second, totals)
    return totals
