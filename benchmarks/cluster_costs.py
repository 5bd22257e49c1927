"""Where the time and the bytes of a fit on a cluster go, and what that implies for others."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import report
from widemargin._data.cluster.hosts import Hosts
from widemargin._engines.dask.engine import DaskDescent
from widemargin._engines.dask.shard import run_calls
from widemargin._solver.centres import shares
from widemargin._solver.centres.share import Share

MACHINES = (10, 100)
WORKERS = THREADS_A_MACHINE = 2
LINK_BYTES_A_SECOND = 10e9 / 8
LATENCY_SECONDS = 1e-3


@dataclass
class Costs:
    rows: int
    local: float  # seconds on one machine
    wall: float = 0.0
    working: float = 0.0  # summed over the workers
    waiting: float = 0.0  # for the slowest worker of each trip
    asking: float = 0.0  # the same, with the time that messages take
    trips: int = 0
    all_bytes: int = 0
    copied_bytes: int = 0  # those that every further worker would add
    round_bytes: list[int] = field(default_factory=list)
    is_optimal: bool = True  # whether both fits were

    def terms(self, machines: int) -> np.ndarray:
        """Return the seconds of the client, the workers, the messages and the network."""
        # Each machine is one worker, and the client deals with their messages one after another.
        messages = (self.asking - self.waiting) / WORKERS * machines
        traffic = self.all_bytes + self.copied_bytes * (machines - WORKERS)
        network = traffic / LINK_BYTES_A_SECOND + self.trips * LATENCY_SECONDS
        shared = self.working / (THREADS_A_MACHINE * machines)
        return np.array([self.wall - self.asking, shared, messages, network])


@contextmanager
def measuring(costs: Costs) -> Iterator[None]:
    """Add up what the fit in this block costs."""

    def call(original: Any, hosts: Hosts, actor: Any, request: bytes) -> Any:
        costs.all_bytes += len(request)
        return original(hosts, actor, request)

    def wait(original: Any, hosts: Hosts, pending: Any) -> bytes:
        reply = original(hosts, pending)
        costs.all_bytes += len(reply)
        return reply

    def ask(original: Any, hosts: Hosts, function: Any, requests: Any) -> list[Any]:
        started, before = time.perf_counter(), costs.all_bytes
        replies, seconds = zip(*original(hosts, _timed(function), requests), strict=True)
        costs.asking += time.perf_counter() - started
        costs.working += sum(seconds)
        costs.waiting += max(seconds)
        costs.trips += 1
        is_pass = function is shares.run_method and requests[0][0] is not Share.duals
        is_copied = function is run_calls or is_pass
        costs.copied_bytes += (costs.all_bytes - before) // WORKERS * is_copied
        return list(replies)

    def solve(original: Any, *arguments: Any) -> Any:
        costs.round_bytes.append(-costs.all_bytes)
        return original(*arguments)

    def update(original: Any, *arguments: Any) -> None:
        original(*arguments)
        costs.round_bytes[-1] += costs.all_bytes

    wrappers = [(Hosts, "_call", call), (Hosts, "_await", wait), (Hosts, "ask", ask)]
    wrappers += [(DaskDescent, "solve_blocks", solve), (DaskDescent, "update", update)]
    with ExitStack() as stack:
        for owner, name, wrapper in wrappers:
            stack.enter_context(patch.object(owner, name, _around(getattr(owner, name), wrapper)))
        started = time.perf_counter()
        yield
        costs.wall = time.perf_counter() - started


def _around(original: Any, wrapper: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: wrapper(original, *arguments)


def _timed(function: Callable[..., Any]) -> Callable[..., tuple[Any, float]]:
    def timed(*arguments: Any) -> tuple[Any, float]:
        started = time.perf_counter()
        return function(*arguments), time.perf_counter() - started

    return timed


def extrapolated(measured: Sequence[Costs], rows: float, machines: int) -> float:
    """Return the seconds at any size. Kernel work goes by its square, and all else in step."""
    nearest = min(measured, key=lambda each: abs(np.log(each.rows / rows)))
    growth = rows / nearest.rows
    if machines == 1:
        return nearest.local * growth**2
    return float(nearest.terms(machines) @ growth ** np.array([1, 2, 1, 1]))


def break_even(measured: Sequence[Costs], machines: int) -> int:
    """Return the least size from which on the cluster is projected to beat one machine."""
    sizes = np.geomspace(1e3, 1e9, 601)
    loses = [extrapolated(measured, n, machines) >= extrapolated(measured, n, 1) for n in sizes]
    return int(float(f"{sizes[np.flatnonzero([True, *loses[:-1]])[-1]]:.2g}"))


def projection(measured: Sequence[Costs]) -> list[str]:
    """Return a table and its conclusion."""
    header = ["rows", "one machine, s", *(f"{count} machines, s" for count in MACHINES)]
    largest = measured[-1].rows
    rows = [
        [f"{size:,}", *(f"{extrapolated(measured, size, n):,.0f}" for n in (1, *MACHINES))]
        for size in (largest, 10 * largest, 100 * largest)
    ]
    limits = " and ".join(
        f"than {count} below about {break_even(measured, count):,} rows" for count in MACHINES
    )
    return [report.table(header, rows), f"By this projection, one machine is faster {limits}."]
