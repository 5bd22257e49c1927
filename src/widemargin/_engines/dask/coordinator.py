"""On the client: sending calls and rows to the shards, and fetching the rows of blocks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._data.cluster.partitions import stacked
from widemargin._data.cluster.rows import ShardedRows, StateLost
from widemargin._engines.base import Advance
from widemargin._engines.cpu import CpuEngine
from widemargin._engines.dask import shard
from widemargin._engines.dask.blocks import Block, solve_blocks
from widemargin._engines.dask.shard import Call, Part, Sum, run_calls
from widemargin._engines.problem import Point, Problems
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.plan import Leaf
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import Deadline
from widemargin._support.forks import cached_property

# A larger block needs fewer rounds, but the workers wait while it is solved.
_BLOCK_SIZE, _LEAST_BLOCK_SIZE = 8192, 512


class CallQueue:
    """Calls wait until an answer is needed, so that a round takes one trip."""

    def __init__(self, X: ShardedRows, chunk_rows: int) -> None:
        self._X, self._chunk_rows = X, chunk_rows
        self._calls: list[Call | Sum] = []
        self._vectors: Any = None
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

    def add(self, problem: int, method: Callable[..., Any], *arguments: Any) -> None:
        self._calls.append(Call(problem, method, arguments))

    def add_sums(self, sums: Sequence[Sum]) -> None:
        if not sums:
            return
        rows = np.unique(np.concatenate([terms.rows for terms in sums]))
        for first in range(0, len(rows), self._chunk_rows):
            chunk = rows[first : first + self._chunk_rows]
            if self._vectors is not None:
                self.flush()
            self._vectors = self.fetch(chunk)
            for problem, subset, own, weights, single in sums:
                inside = slice(*np.searchsorted(own, [chunk[0], chunk[-1] + 1]))
                if inside.start < inside.stop:
                    places = np.searchsorted(chunk, own[inside]).astype(np.int32)
                    self._calls.append(Sum(problem, subset, places, weights[inside], single))

    def flush(self) -> list[tuple[Any, ...]]:
        """Return, for each call that has a result, the results of all the shards."""
        request = (self._calls, self._vectors)
        self.clear()
        if self._X.tenant is None:  # a fetch has met a loss, and got over it
            raise StateLost
        results = self._X.hosts.ask(run_calls, [request] * len(self._X.numbers))
        return list(zip(*results, strict=True))

    def clear(self) -> None:
        self._calls, self._vectors = [], None


@dataclass
class Coordinator:
    """The shards and the block solver that all of an engine's batches work with."""

    X: ShardedRows
    rows: Integers  # those that have weight
    kernel: BuiltIn
    tol: float
    threads: int
    cache_bytes: int
    deadline: Deadline

    @cached_property
    def block_size(self) -> int:
        """The most variables in a working set, and the most rows that travel together."""
        fitting = int(self.cache_bytes / 2 / self.X.row_bytes)
        return min(max(fitting, _LEAST_BLOCK_SIZE), _BLOCK_SIZE)

    @cached_property
    def has_neighbours(self) -> bool:
        """Whether the kernel falls with distance. Under others, large values say little."""
        plan = self.kernel._plan(self.X[self.rows[:1]]) or []
        return {step.decays for step in plan if isinstance(step, Leaf)} == {True}

    @cached_property
    def queue(self) -> CallQueue:
        return CallQueue(self.X, self.block_size)

    def install(self, tenant: object, problems: Problems, point: Point) -> None:
        """Give each shard its part of every problem, in place of whatever it had."""
        X, ask = self.X, self.X.hosts.ask
        self.queue.clear()
        if X.tenant is None:
            settings = 1e10 * self.tol, int(self.cache_bytes / X.row_bytes)
            ask(shard.prepare, [(self.kernel, own, *settings) for _, own in X.locate(self.rows)])
        ask(shard.install, [(_parts(problems, point, *own),) for own in X.locate(problems.rows)])
        X.tenant = tenant

    def solve(self, blocks: list[Block], is_rough: bool) -> tuple[list[Floats], Advance]:
        """Return each block's new β."""
        solutions, advances = [], []
        for rows, some in self._groups(blocks):
            engine = CpuEngine(
                self.queue.fetch(rows),
                np.arange(len(rows)),
                self.kernel,
                sums_to_zero=False,  # the kernel has made any shift already
                tol=self.tol,
                threads=self.threads,
                cache_bytes=self.cache_bytes,
            )
            found, advance = solve_blocks(engine, rows, some, is_rough, self.deadline)
            solutions += found
            advances.append(advance)
        steps, decrease = map(np.concatenate, zip(*advances, strict=True))
        return solutions, Advance(steps, decrease)

    def _groups(self, blocks: list[Block]) -> Iterator[tuple[Integers, Sequence[Block]]]:
        """Yield the blocks in order, with their rows, as many at a time as fit one chunk."""
        rows: Integers = np.empty(0, np.int32)
        first = 0
        for at, block in enumerate(blocks):
            more = np.union1d(rows, block.rows)
            if len(more) > self.block_size and at > first:
                yield rows, blocks[first:at]
                first, more = at, np.unique(block.rows)
            rows = more
        yield rows, blocks[first:]


def _parts(problems: Problems, point: Point, entries: Integers, rows: Integers) -> list[Part]:
    """Return each problem's part on a shard, which has these entries on these of its rows."""
    assert point.error is not None
    parts, edges = [], np.searchsorted(entries, problems.starts)
    for start, first, last in zip(problems.starts, edges, edges[1:], strict=False):
        own = entries[first:last]
        posed = problems.linear[own], problems.low[own], problems.high[own], problems.group[own]
        state = point.beta[own], point.neg_gradient[own], point.error[own], np.zeros(len(own), bool)
        indices = (own - start).astype(np.int32)
        parts.append(Part(indices, rows[first:last], *posed, *state))
    return parts
