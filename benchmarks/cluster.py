"""Measure training on a Dask cluster of processes on loopback, and project it to many machines.

Prints Markdown. Exits with 1 if a check fails, and 2 on bad input.
"""

import argparse
import logging
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.cluster_costs import Costs, measuring, projection
from benchmarks.engines import OURS
from benchmarks.sources import DataError, Folder
from benchmarks.workloads import Workload
from widemargin import SVC
from widemargin._support.progress import watched_by

# The kernel is wide, so that no entry is negligible and a fit is long for its size alone.
WORKLOAD = Workload("covtype", "SVC", {"C": 10, "gamma": 1}, "0..1", one_against_rest=2)
SIZES = (20_000, 40_000, 80_000)
EXACT_TOL, MOST_DIFFERENCE = 1e-6, 1e-5
LONG_SECONDS, MOST_SLOWDOWN, MOST_TRAFFIC_GROWTH = 60, 1.5, 1.25


@contextmanager
def local_cluster() -> Iterator[Any]:
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, memory_limit=0, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


def add_workers(client: Any, count: int) -> None:
    client.cluster.scale(count)
    client.wait_for_workers(count)
    client.run(_import_everything)


def _import_everything() -> None:
    import dask.array  # noqa: F401

    SVC().fit([[0], [1]], [0, 1])


def on_workers(client: Any, X: np.ndarray) -> Any:
    """Return the rows as a Dask array that is loaded, as they are for the local fit."""
    import dask.array as da
    from distributed import wait

    from widemargin._data.cluster.client import shared

    parts = np.array_split(X, 8)
    futures = [shared(client, part) for part in parts]
    wait(futures)
    pairs = zip(futures, parts, strict=True)
    return da.concatenate([da.from_delayed(each, part.shape, part.dtype) for each, part in pairs])


def exact_dual(X: Any, y: np.ndarray, victim: int | None = None) -> float:
    """With `victim`, that process is killed in the third round."""
    rounds = 0

    def count(_: Any) -> None:
        nonlocal rounds
        rounds += 1
        if victim and rounds == 3:
            os.kill(victim, signal.SIGKILL)

    with watched_by(count):
        model = SVC(tol=EXACT_TOL, **WORKLOAD.params).fit(X, y)
    is_sound = model.certificate_.status == "optimal" and not (victim and rounds < 4)
    return model.certificate_.dual if is_sound else np.nan


def objectives_table(duals: dict[str, float]) -> tuple[str, list[str]]:
    """The first is the single machine's. Return the table, and its faults."""
    reference = next(iter(duals.values()))
    errors = {name: abs(dual / reference - 1) for name, dual in duals.items()}
    rows = [[name, f"{dual:,.6f}", f"{errors[name]:.0e}"] for name, dual in duals.items()]
    faults = [
        f"the objective with {n}" for n, error in errors.items() if not error <= MOST_DIFFERENCE
    ]
    return report.table(["run", "dual objective", "relative difference"], rows), faults


def race(client: Any, X: np.ndarray, y: np.ndarray) -> Costs:
    started = time.perf_counter()
    local = SVC(n_jobs=2, **WORKLOAD.params).fit(X, y)
    costs = Costs(len(y), time.perf_counter() - started)
    rows = on_workers(client, X)
    with measuring(costs):
        spread = SVC(n_jobs=2, **WORKLOAD.params).fit(rows, y)
    costs.is_optimal = local.certificate_.status == spread.certificate_.status == "optimal"
    return costs


def rows_for(seconds: float, measured: Sequence[Costs]) -> int:
    """Return the size at which a local fit should take a little longer than this."""
    small, large = measured[-2:]
    power = np.log(large.local / small.local) / np.log(large.rows / small.rows)
    growth = (1.15 * seconds / large.local) ** (1 / np.clip(power, 1.8, 2))
    return int(round(large.rows * growth, -3))


def race_table(measured: Sequence[Costs], seconds: float) -> tuple[str, list[str]]:
    header = ["rows", "two threads, s", "two workers, s", "ratio", "rounds"]
    header += ["largest round, MB", "all traffic, MB"]
    rows = [
        [
            *(f"{each.rows:,}", report.seconds(each.local), report.seconds(each.wall)),
            *(f"{each.wall / each.local:.2f}×", f"{len(each.round_bytes):,}"),
            *(f"{max(each.round_bytes) / 1e6:.1f}", f"{each.all_bytes / 1e6:,.0f}"),
        ]
        for each in measured
    ]
    first, last = measured[0], measured[-1]
    faults = [
        f"a fit on {one.rows:,} rows is not optimal" for one in measured if not one.is_optimal
    ]
    if max(last.round_bytes) > MOST_TRAFFIC_GROWTH * max(first.round_bytes):
        faults.append("the bytes in a round grow with the rows")
    if last.local < seconds:
        faults.append(f"the longest fit took under {seconds:g} s: pass more --rows")
    if seconds and last.wall > MOST_SLOWDOWN * last.local:
        faults.append(f"two workers take over {MOST_SLOWDOWN}× the time of two threads")
    return report.table(header, rows), faults


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cluster", description=__doc__)
    Folder.add_options(parser)
    parser.add_argument(
        "--seconds",
        type=float,
        default=LONG_SECONDS,
        help=f"the least time of the long local fit, or 0 for none (default: {LONG_SECONDS})",
    )
    parser.add_argument("--rows", type=int, help="of the long fit (default: to suit --seconds)")
    options = parser.parse_args(argv)
    try:
        X, y, _, _ = WORKLOAD.load(Folder(options.data, options.download, options.mirror))
    except DataError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2

    few, labels = X[: SIZES[0]], y[: SIZES[0]]
    duals = {"one machine": exact_dual(few, labels)}
    with local_cluster() as client:
        for name, count in (("1 worker", 1), ("2 workers", 2)):
            add_workers(client, count)
            duals[name] = exact_dual(on_workers(client, few), labels)
        measured = [race(client, X[:size], y[:size]) for size in SIZES]
        if options.seconds:
            size = options.rows or rows_for(options.seconds, measured)
            measured.append(race(client, X[:size], y[:size]))
        add_workers(client, 4)
        duals["4 workers"] = exact_dual(on_workers(client, few), labels)
        victim = next(iter(client.run(os.getpid).values()))
        duals["4 workers, one killed"] = exact_dual(on_workers(client, few), labels, victim)

    objectives, faults = objectives_table(duals)
    times, more = race_table(measured, options.seconds)
    machine = report.machine_remarks(report.describe_machine([OURS], "distributed"))
    failures = [f"FAILED: {fault}" for fault in faults + more]
    page = [f"The dual objective on {len(labels):,} rows, at `tol={EXACT_TOL:g}`:", objectives]
    page += ["Time and traffic, at the default `tol`:", times]
    page += ["Projected from those, not measured:", *projection(measured)]
    print("\n\n".join([*page, *machine, *failures]))
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
