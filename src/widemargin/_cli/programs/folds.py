"""The folds that LIBSVM deals on Linux, so that a search picks the same parameters with either."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from widemargin._support.arrays import Integers


def deal(codes: Integers, count: int) -> list[Integers]:
    """Return the rows of each fold, which get equal shares of each class in `codes`."""
    draws, shares = _rand(), []
    for rows in np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1]):
        order = rows.tolist()
        for place in range(len(order)):
            other = place + next(draws) % (len(order) - place)
            order[place], order[other] = order[other], order[place]
        shares.append(np.split(np.array(order), np.arange(1, count) * len(order) // count))
    return [np.concatenate(parts) for parts in zip(*shares, strict=True)]


def _rand() -> Iterator[int]:
    """Return the numbers of the GNU C library's ``rand``, when it was never seeded."""

    def lagged_sums() -> Iterator[int]:
        state = deque((pow(16807, step % 31, 2**31 - 1) for step in range(34)), maxlen=31)
        while True:
            state.append((state[0] + state[-3]) % 2**32)
            yield state[-1] >> 1

    return islice(lagged_sums(), 310, None)
