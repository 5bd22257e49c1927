"""Time small, wide, precomputed, many-class and linear work against the fastest peer.

Prints Markdown. Exits with 1 if our answers differ from scikit-learn's, or are not optimal.
"""

import argparse
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from benchmarks import report, shapes
from benchmarks.engines import OURS
from benchmarks.shapes import Data

# A short job is repeated for this long, and a long one at least twice.
SECONDS = 0.4
# The share of labels that may differ, and the same for values against their spread.
DISAGREEMENT = 0.03


@dataclass(frozen=True)
class Job:
    estimator: str
    data: Callable[[], Data]
    params: dict[str, Any] = field(default_factory=dict)
    predicted_rows: int = 0  # if any, predicting them is timed in place of fitting

    @property
    def peers(self) -> dict[str, str]:
        """The module of each library that has an estimator of its own for this."""
        if self.estimator == "KernelRidge":
            return {"scikit-learn": "sklearn.kernel_ridge"}
        is_plain = self.params.get("kernel") != "precomputed" and "probability" not in self.params
        has_onedal = is_plain and self.estimator in ("SVC", "SVR") and find_spec("sklearnex")
        return {"scikit-learn": "sklearn.svm"} | ({"oneDAL": "sklearnex.svm"} if has_onedal else {})


JOBS = {
    "tiny": Job("SVC", shapes.wine),
    "tiny-regression": Job("SVR", lambda: shapes.curve(120)),
    "tiny-probabilities": Job("SVC", shapes.wine, {"probability": True, "random_state": 0}),
    "tiny-linear": Job("LinearSVC", shapes.wine),
    "genes": Job("SVC", lambda: shapes.clouds(72, 7129, 2, 0.1)),
    "wide": Job("SVC", lambda: shapes.clouds(400, 8000, 3, 0.06)),
    "wide-linear": Job("LinearSVC", lambda: shapes.clouds(250, 15_000, 2, 0.06)),
    "embeddings": Job("SVC", lambda: shapes.embeddings(2500, 384)),
    "embeddings-ridge": Job(
        "KernelRidge", lambda: shapes.embeddings(3500, 384), {"kernel": "rbf", "gamma": 1.0}
    ),
    "precomputed": Job("SVC", lambda: shapes.matrix(3000, 6), {"kernel": "precomputed"}),
    "many-classes": Job("SVC", lambda: shapes.clouds(1600, 24, 200, 1)),
    "many-classes-one-row": Job("SVC", lambda: shapes.clouds(1600, 24, 200, 1), {}, 1),
    "many-classes-predict": Job("SVC", lambda: shapes.clouds(1600, 64, 80, 1), {}, 200),
    "text": Job("SVC", lambda: shapes.text(1200, 2)),
    "text-linear": Job("LinearSVC", lambda: shapes.text(8000, 12)),
    "text-large-C": Job("LinearSVC", lambda: shapes.text(8000, 2), {"C": 100}),
    "text-regression": Job("LinearSVR", lambda: shapes.text(4000, 12)),
}


def timed(job: Job, module: str, data: Data) -> tuple[float, Any, np.ndarray]:
    """Return the least seconds, the model and its predictions. oneDAL is at its best in float32."""
    X, y, new = data
    if module == "sklearnex.svm":
        X, new = X.astype(np.float32), new.astype(np.float32)
    model = getattr(import_module(module), job.estimator)(**job.params).fit(X, y)
    times: list[float] = []
    while len(times) < 2 or sum(times) < SECONDS:
        start = time.perf_counter()
        model.predict(new[: job.predicted_rows]) if job.predicted_rows else model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times), model, model.predict(new)


def compare(name: str) -> tuple[list[str], float, bool]:
    """Return a job's line of the table, its speed-up, and whether our answers are right."""
    job = JOBS[name]
    data = job.data()
    seconds, model, ours = timed(job, OURS, data)
    with warnings.catch_warnings(action="ignore"):  # a peer counts even if it has not converged
        peers = {peer: timed(job, module, data) for peer, module in job.peers.items()}
    theirs, fastest = peers["scikit-learn"][2], min(peers, key=lambda peer: peers[peer][0])
    apart = (
        np.mean(ours != theirs) if is_classifier(model) else (ours - theirs).std() / theirs.std()
    )
    is_optimal = not hasattr(model, "certificate_") or model.certificate_.status == "optimal"
    speedup, shape = peers[fastest][0] / seconds, "{:,} × {:,}".format(*data[0].shape)
    line = [name, job.estimator, shape, f"{1000 * seconds:.3g}", fastest, f"{speedup:.1f}×"]
    return line, speedup, is_optimal and apart <= DISAGREEMENT


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.everyday", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(JOBS)} (default: all)")
    names = parser.parse_args(argv).names or list(JOBS)
    if set(names) - set(JOBS):
        parser.error(f"the jobs are {', '.join(JOBS)}")
    lines, speedups, are_right = zip(*map(compare, names), strict=True)
    mean = ["geometric mean", "", "", "", "", f"{statistics.geometric_mean(speedups):.1f}×"]
    header = ["job", "estimator", "rows × features", "ms", "fastest peer", "speed-up"]
    machine = report.machine_remarks(report.describe_machine([OURS, "sklearn"]))
    faults = [f"FAILED {name}" for name, right in zip(names, are_right, strict=True) if not right]
    print("\n\n".join([report.table(header, [*lines, mean]), *machine, *faults]))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
