"""A Dask collection as a batch of rows that stay on the workers."""

import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from widemargin._data import batches
from widemargin._data.cluster import collections, partitions
from widemargin._data.cluster.alignment import Vectors, joined
from widemargin._data.cluster.client import await_workers, current_client, require_same_release
from widemargin._data.cluster.hosts import Host, Hosts, WorkerLost
from widemargin._data.cluster.partitions import Piece, Summary
from widemargin._data.parted import PartedRows
from widemargin._support.arrays import Integers

Result = TypeVar("Result")

_MOST_LOSSES_IN_A_ROW = 5


class StateLost(Exception):
    """The shards are sound, but they were built anew and lack what a task had left on them."""


class ShardedRows(PartedRows):
    """Indexing it fetches rows. Use it in a ``with`` block, which frees the workers at its end.

    Each worker has one shard. If a worker is lost, all are built again from the collection.
    """

    def __init__(self, X: Any, check: Callable[[Any], Any], **vectors: Any) -> None:
        """`check` turns a partition into rows, or raises ValueError or TypeError.

        `vectors`, such as y, have an entry for each row. They come here, in the rows' order.
        """
        self._pending, self._check = Vectors(X, **vectors), check
        self._partitions, self._indexes = self._pending.partitions_of_X()
        self._columns = collections.column_names(X)
        self._client = current_client()
        self.hosts = Hosts(self._client)  # to be asked only under `despite_losses`
        self._summaries: list[Summary] = []
        self._is_loaded = False
        self._workers = 0
        self.numbers: list[Integers] = []  # the rows of each shard, in rising order
        self.vectors: tuple[Any, ...] = ()
        self.tenant: object = None  # whose state the hosts hold; a loss evicts it

    def __enter__(self) -> Self:
        try:
            self.despite_losses(lambda: None)
        except BaseException:
            self.hosts.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.tenant = None
        self.hosts.close()

    @property
    def shape(self) -> tuple[int, ...]:
        shapes = [summary.shape for summary in self._summaries]
        return (sum(shape[0] for shape in shapes), *max(shapes)[1:])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def row_bytes(self) -> float:
        return sum(summary.size for summary in self._summaries) / self.shape[0]

    def __getitem__(self, rows: Integers) -> Any:
        def fetch() -> Any:
            found = self.locate(rows)
            # Even no rows have a width.
            requests = [(local,) if len(local) or not len(rows) else None for _, local in found]
            parts = self.hosts.ask(_take, requests)
            order = np.concatenate([places for places, _ in found]).argsort()
            return batches.take(partitions.stacked(parts), order)

        return self.despite_losses(fetch)

    def locate(self, rows: Integers) -> list[tuple[Integers, Integers]]:
        """Return, for each shard, which of these rows it has and where it has them."""
        owners = self._owners[np.searchsorted(self._edges, rows, "right") - 1]
        order = owners.argsort(kind="stable")
        cuts = np.searchsorted(owners[order], np.arange(1, len(self.numbers)))
        pairs = zip(np.split(order, cuts), self.numbers, strict=True)
        return [(places, np.searchsorted(own, rows[places])) for places, own in pairs]

    def map(self, function: Callable[..., Result], *vectors: Any) -> list[Result]:
        """Return ``function(rows, *vectors)`` for each shard, with its part of each vector."""

        def run() -> list[Result]:
            requests = [(function, [v[own] for v in vectors]) for own in self.numbers]
            return self.hosts.ask(_apply, requests)

        return self.despite_losses(run)

    def for_each_row(self, function: Callable[[Any], Any]) -> Any:
        parts = self.map(function)
        return np.concatenate(parts)[np.concatenate(self.numbers).argsort()]

    def despite_losses(self, task: Callable[[], Result]) -> Result:
        """Run the task, from its start again on new shards whenever a worker is lost."""
        for _ in range(_MOST_LOSSES_IN_A_ROW):
            try:
                if not self._is_loaded:
                    self._load()
                return task()
            except StateLost:
                continue
            except WorkerLost:
                self._is_loaded, self.tenant = False, None
                self.hosts.close()
        raise ConnectionError(
            f"Dask workers were lost {_MOST_LOSSES_IN_A_ROW} times in one step of the fit. They "
            "may be running out of memory: see their logs, and give them more or add workers"
        )

    def _load(self) -> None:
        from dask import delayed

        client, threads = self._client, await_workers(self._client, self._workers)
        is_first = not self._summaries
        check = partial(partitions.checked, check=self._check, columns=self._columns)
        checked = delayed(check, pure=False)
        tasks = [checked(part, number=number) for number, part in enumerate(self._partitions)]
        count = len(tasks)
        if is_first:
            require_same_release(client)
            tasks += [*self._indexes, *self._pending.tasks()]
        futures = client.compute(tasks)
        parts = futures[:count]
        futures += client.map(partitions.summarise, parts)
        try:
            found = client.gather(futures[count:])
            self._adopt(found[-count:])
            if is_first:
                self.vectors = self._pending.in_order(joined(found[:count]), found[count:-count])
            sizes, holders = [each.shape[0] for each in self._summaries], client.who_has(parts)
            hands = partitions.deal(
                sizes, [next(iter(holders.get(part.key, ())), None) for part in parts], threads
            )
            pieces = {}
            for worker, hand in hands.items():
                pieces[worker] = [
                    parts[number]
                    if stop - start == sizes[number]
                    else client.submit(_cut, parts[number], start, stop)
                    for number, start, stop in hand
                ]
                futures += pieces[worker]
            self.hosts.start(pieces, threads)
        except CancelledError as error:
            raise ConnectionError(
                "some partitions of X are gone, and Dask cannot compute them again. Data that was "
                "scattered is lost with its worker: build X from files or other tasks instead"
            ) from error
        except BaseException:
            client.cancel([future for future in futures if not future.done()])
            raise
        finally:
            # The shards have their own copies, and a traceback would keep these alive.
            for future in futures:
                future.release()
        self._index(list(hands.values()), sizes)
        self._is_loaded, self._workers = True, len(threads)

    def _adopt(self, found: list[Any]) -> None:
        for summary in found:
            if isinstance(summary, Exception):
                raise summary
        for number, (now, before) in enumerate(zip(found, self._summaries, strict=False)):
            if now.fingerprint != before.fingerprint:
                raise ValueError(
                    f"a worker was lost, and partition {number} of X came out differently when it "
                    "was computed again, so the fit cannot go on. Write X to files and read those"
                )
        widths = sorted({summary.shape[1:] for summary in found if summary.shape[0]})
        if not widths:
            raise ValueError("X has no rows")
        if len(widths) > 1:
            raise ValueError(f"the partitions of X differ in the shape of their rows: {widths}")
        self._summaries = found

    def _index(self, hands: list[list[Piece]], sizes: list[int]) -> None:
        firsts = np.cumsum(sizes) - sizes
        spans = [[firsts[p] + np.arange(start, stop) for p, start, stop in hand] for hand in hands]
        self.numbers = [np.concatenate(own) for own in spans]
        edges = sorted((span[0], shard) for shard, own in enumerate(spans) for span in own)
        self._edges, self._owners = np.array(edges).T


def _take(host: Host, rows: Integers) -> Any:
    return batches.take(host.rows, rows)


def _apply(host: Host, function: Callable[..., Result], vectors: list[Any]) -> Result:
    return function(host.rows, *vectors)


def _cut(rows: Any, start: int, stop: int) -> Any:
    # A slice would keep the whole partition alive.
    return batches.take(rows, np.arange(start, stop))
