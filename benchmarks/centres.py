"""Measure the SVMs over centres on millions of noisy rows, and `compress` on public data.

Prints Markdown. Exits with 2 on bad input.
"""

import argparse
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import widemargin
from benchmarks import report
from benchmarks.cluster import add_workers, local_cluster, on_workers
from benchmarks.cluster_costs import LINK_BYTES_A_SECOND, MACHINES, WORKERS, Costs, measuring
from benchmarks.sources import DataError, Folder
from benchmarks.workloads import WORKLOADS

SETTINGS = {"n_components": 1000, "gamma": 1 / 18, "random_state": 0}
ROWS = {"peer": 500_000, "growth": 1_000_000, "cluster": 2_000_000}
TEST_ROWS = 100_000


def noisy_rows(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return 18 mixtures of 6 causes, and labels that no model gets right four times in five."""
    random = np.random.default_rng(seed)
    causes = random.normal(size=(count, 6))
    X = causes @ (np.random.default_rng(0).normal(size=(6, 18)) / np.sqrt(6))
    for column in range(18):
        X[:, column] += random.normal(scale=0.1, size=count)
    a, b, c, d, e, f = causes.T
    logits = 2 * np.sin(2 * a) * b + (c * c - 1) + 1.5 * np.tanh(d * e) + f
    return X, logits > random.logistic(size=count)


def _peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def fits_table(fits: Sequence[tuple[str, Any, int]]) -> str:
    lines = []
    for name, model, count in fits:
        X, y = noisy_rows(count, 1)
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak
        before, started = _peak_megabytes(), time.perf_counter()
        model.fit(X, y)
        seconds, extra = time.perf_counter() - started, _peak_megabytes() - before
        accuracy = model.score(*noisy_rows(min(count, TEST_ROWS), 2))
        figures = report.seconds(seconds), f"{extra:,.0f}", f"{accuracy:.4f}"
        lines.append([name, f"{count:,}", *figures])
    return report.table(["model", "rows", "fit, s", "MB beyond the data", "accuracy"], lines)


def race_on_workers(client: Any, count: int) -> tuple[Costs, float]:
    """Return the costs, and the relative difference of the two objectives."""
    X, y = noisy_rows(count, 1)
    started = time.perf_counter()
    local = widemargin.NystroemSVC(n_jobs=2, **SETTINGS).fit(X, y)
    costs, rows = Costs(count, time.perf_counter() - started), on_workers(client, X)
    with measuring(costs):
        spread = widemargin.NystroemSVC(n_jobs=2, **SETTINGS).fit(rows, y)
    return costs, abs(spread.certificate_.primal / local.certificate_.primal - 1)


def projected(small: Costs, large: Costs, rows: int, machines: int) -> float:
    """Work and the rows' own traffic go along the line through the two measurements.

    Messages grow with the number of samples that are solved, which is as the rows' logarithm.
    """
    along = (rows - large.rows) / (large.rows - small.rows)
    if machines == 1:
        return large.local + along * (large.local - small.local)
    by_samples = np.log(rows / large.rows) / np.log(large.rows / small.rows)
    client, working, messages, network = np.maximum(
        large.terms(machines) - small.terms(machines), 0
    )
    own = [costs.all_bytes - WORKERS * costs.copied_bytes for costs in (small, large)]
    of_rows = max(own[1] - own[0], 0) / LINK_BYTES_A_SECOND
    more = along * (client + working + of_rows) + by_samples * (messages + network - of_rows)
    return float(large.terms(machines).sum() + more)


def cluster_tables(client: Any, count: int) -> str:
    runs = [race_on_workers(client, rows) for rows in (count // 4, count)]
    header = ["rows", "two threads, s", "two workers, s", "ratio", "objectives differ by"]
    lines = [
        [
            *(f"{costs.rows:,}", report.seconds(costs.local), report.seconds(costs.wall)),
            *(f"{costs.wall / costs.local:.2f}×", f"{difference:.0e}"),
            *(f"{costs.trips:,}", f"{costs.all_bytes / 1e6:,.0f}"),
        ]
        for costs, difference in runs
    ]
    measured = report.table([*header, "trips", "all traffic, MB"], lines)
    header = ["rows", "one machine, s", *(f"{machines} machines, s" for machines in MACHINES)]
    lines = [
        [
            f"{rows:,}",
            *(f"{projected(runs[0][0], runs[1][0], rows, n):,.0f}" for n in (1, *MACHINES)),
        ]
        for rows in (count, 10 * count, 100 * count)
    ]
    return f"{measured}\n\nProjected from those, not measured:\n\n{report.table(header, lines)}"


def _prediction_seconds(model: Any, X: Any) -> float:
    times = []
    for _ in range(5):
        started = time.perf_counter()
        model.predict(X)
        times.append(time.perf_counter() - started)
    return min(times)


def compression_table(folder: Folder, names: Sequence[str]) -> str:
    lines = []
    for name in names:
        workload = WORKLOADS[name]
        X, y, X_test, y_test = workload.load(folder)
        model = getattr(widemargin, workload.estimator)(**workload.params).fit(X, y)
        count, started = len(model.support_) // 10, time.perf_counter()
        small = widemargin.compress(model, count, X)
        seconds, blind = time.perf_counter() - started, widemargin.compress(model, count)
        scores = (f"{each.score(X_test, y_test):.4f}" for each in (model, small, blind))
        speed = _prediction_seconds(model, X_test) / _prediction_seconds(small, X_test)
        sizes = f"{len(model.support_):,} to {count:,}"
        lines.append([name, sizes, *scores, f"{speed:.1f}×", report.seconds(seconds)])
    header = ["workload", "vectors", "test score", "compressed", "without rows"]
    return report.table([*header, "predicts faster by", "compress, s"], lines)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.centres", description=__doc__)
    tasks = parser.add_subparsers(dest="what", required=True)
    for name, usual in ROWS.items():
        tasks.add_parser(name).add_argument("--rows", type=int, default=usual)
    Folder.add_options(tasks.add_parser("compress"))
    options = parser.parse_args(argv)
    count = getattr(options, "rows", 0)
    ours = "NystroemSVC", widemargin.NystroemSVC(**SETTINGS)
    if options.what == "peer":
        peer = make_pipeline(Nystroem(**SETTINGS), RidgeClassifier())
        print(fits_table([("Nystroem and RidgeClassifier", peer, count), (*ours, count)]))
    elif options.what == "growth":
        print(fits_table([(*ours, count), (*ours, 10 * count)]))
    elif options.what == "cluster":
        with local_cluster() as client:
            add_workers(client, 2)
            print(cluster_tables(client, count))
    else:
        try:
            folder = Folder(options.data, options.download, options.mirror)
            print(compression_table(folder, ["cadata-svr", "codrna", "letter"]))
        except DataError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
