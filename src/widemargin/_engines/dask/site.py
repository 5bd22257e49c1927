"""On the client: the shards and the block solver that one engine's descents work with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from widemargin._data.cluster.rows import ShardedRows
from widemargin._engines.base import Advance
from widemargin._engines.cpu import CpuEngine
from widemargin._engines.dask import shard
from widemargin._engines.dask.blocks import Block, solve_blocks
from widemargin._engines.dask.courier import Courier
from widemargin._engines.dask.part import Part
from widemargin._engines.problem import Point, Problems
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.plan import Leaf
from widemargin._support.arrays import Floats, Integers
from widemargin._support.caching import cached_property
from widemargin._support.deadline import Deadline

# A larger block needs fewer rounds, but the workers wait while it is solved.
_BLOCK_SIZE, _LEAST_BLOCK_SIZE = 8192, 512


@dataclass
class Site:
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
        kinds = {step.kind for step in plan if isinstance(step, Leaf)}
        return bool(kinds) and kinds <= {"gaussian", "laplacian", "spline"}

    @cached_property
    def courier(self) -> Courier:
        return Courier(self.X, self.block_size)

    def install(self, tenant: object, problems: Problems, point: Point) -> None:
        """Give each shard its part of every problem, in place of whatever it had."""
        X = self.X
        self.courier.forget()
        if X.tenant is None:
            settings = 1e10 * self.tol, int(self.cache_bytes / X.row_bytes)
            X.ask(shard.prepare, [(self.kernel, own, *settings) for _, own in X.locate(self.rows)])
        X.ask(shard.install, [(_parts(problems, point, *own),) for own in X.locate(problems.rows)])
        X.tenant = tenant

    def solve(self, blocks: list[Block], is_rough: bool) -> tuple[list[Floats], Advance]:
        """Return each block's new β."""
        solutions, advances = [], []
        for rows, some in self._gatherings(blocks):
            engine = CpuEngine(
                self.courier.fetch(rows),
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

    def _gatherings(self, blocks: list[Block]) -> Iterator[tuple[Integers, Sequence[Block]]]:
        """Yield the blocks in order, with their rows, as many at a time as fit one parcel."""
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
        names = (own - start).astype(np.int32)
        parts.append(Part(names, rows[first:last], *posed, *state))
    return parts
