"""On the client: carrying orders and rows to the shards, a bounded parcel at a time."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from widemargin._data import batches
from widemargin._data.cluster.partitions import stacked
from widemargin._data.cluster.rows import ShardedRows, StateLost
from widemargin._engines.dask.shard import Step, Sum, obey
from widemargin._support.arrays import Floats, Integers


class Terms(NamedTuple):
    """A kernel sum that the gains of one scope of one problem are to be lowered by."""

    problem: int
    scope: int
    rows: Integers  # distinct, in rising order
    weights: Floats
    single: bool


class Courier:
    """Orders wait until an answer is needed, so that a round takes one trip."""

    def __init__(self, X: ShardedRows, parcel_rows: int) -> None:
        self._X, self._parcel_rows = X, parcel_rows
        self._orders: list[Step | Sum] = []
        self._visitors: Any = None
        self._held: tuple[Integers, Any] = (np.empty(0, np.intp), None)

    def fetch(self, rows: Integers) -> Any:
        """Return distinct rows in rising order. Those of the last fetch do not travel again."""
        known, held = self._held
        is_known = np.isin(rows, known, assume_unique=True)
        if is_known.all():
            return batches.take(held, np.searchsorted(known, rows))
        found = self._X[rows[~is_known]]
        if is_known.any():
            old = batches.take(held, np.searchsorted(known, rows[is_known]))
            order = np.concatenate([rows[is_known], rows[~is_known]]).argsort()
            found = batches.take(stacked([old, found]), order)
        self._held = rows, found
        return found

    def post(self, problem: int, method: Callable[..., Any], *arguments: Any) -> None:
        self._orders.append(Step(problem, method, arguments))

    def post_sums(self, sums: Sequence[Terms]) -> None:
        if not sums:
            return
        rows = np.unique(np.concatenate([terms.rows for terms in sums]))
        for first in range(0, len(rows), self._parcel_rows):
            parcel = rows[first : first + self._parcel_rows]
            if self._visitors is not None:
                self.deliver()
            self._visitors = self.fetch(parcel)
            for problem, scope, own, weights, single in sums:
                inside = slice(*np.searchsorted(own, [parcel[0], parcel[-1] + 1]))
                if inside.start < inside.stop:
                    places = np.searchsorted(parcel, own[inside]).astype(np.int32)
                    self._orders.append(Sum(problem, scope, places, weights[inside], single))

    def deliver(self) -> list[tuple[Any, ...]]:
        """Return, for each order that has a result, the results of all the shards."""
        request = (self._orders, self._visitors)
        self.forget()
        if self._X.tenant is None:  # a fetch has met a loss, and got over it
            raise StateLost
        return list(zip(*self._X.ask(obey, [request] * len(self._X.numbers)), strict=True))

    def forget(self) -> None:
        self._orders, self._visitors = [], None
