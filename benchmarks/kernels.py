"""Compare Laplacian and B-spline fits with scikit-learn's on a precomputed matrix.

Prints Markdown. Exits with 1 if a comparison is not accepted, and 2 on bad input.
"""

import argparse
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks import measure, report
from benchmarks.engines import ENGINES, OURS
from benchmarks.kernel_fits import Result, measure_fit
from benchmarks.sources import SOURCES, DataError, Folder
from benchmarks.workloads import TOL, WORKLOADS

PEER = "sklearn"
DUAL_MARGIN = 1e-5  # relative
# The dense classification problems whose RBF gamma can set the size of the other kernels.
CHOICES = [
    name
    for name, workload in WORKLOADS.items()
    if workload.estimator == "SVC" and not workload.csr and "kernel" not in workload.params
]


@dataclass
class Comparison:
    """What the two libraries did with one kernel."""

    kernel: str
    results: dict[str, Result] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @property
    def dual_difference(self) -> float:
        return abs(self.results[OURS].dual / self.results[PEER].dual - 1)

    def fault(self) -> str | None:
        """Say why the comparison does not count, if it does not."""
        for engine, error in self.errors.items():
            return f"{ENGINES[engine].label} gave no result: {error}"
        # Negated, so that NaN fails.
        if not (violation := self.results[OURS].kkt_violation) <= report.KKT_LIMIT:
            return f"widemargin's KKT violation is {violation:.2e}, over {report.KKT_LIMIT:.1e}"
        if not self.dual_difference <= DUAL_MARGIN:
            return f"the dual objectives differ by {self.dual_difference:.1e}, relatively"
        return None


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(argv)
    workload = replace(WORKLOADS[options.name], max_rows=options.rows)
    try:
        split = workload.load(Folder(options.data, options.download, options.mirror))
    except DataError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2

    C, comparisons = workload.params["C"], []
    for label, params in _kernels_like_rbf(workload.params["gamma"]).items():
        comparison, problem = Comparison(label), replace(workload, params={"C": C, **params})
        for engine in (OURS, PEER):
            print(f"{label}, {engine}", file=sys.stderr, flush=True)
            job = measure.Job(ENGINES[engine], problem, split, options.repeat, options.once_over)
            try:
                comparison.results[engine] = measure.call_in_child(
                    measure_fit, job, options.timeout
                )
            except measure.EngineError as error:
                comparison.errors[engine] = str(error)
        comparisons.append(comparison)

    rows, features = split.X.shape
    remarks = [
        *report.machine_remarks(report.describe_machine([OURS, PEER])),
        f"{options.name}, {rows:,} rows × {features:,} features, C={C:g}, tol={TOL:g}. Times are "
        f"the best of {options.repeat} after a warm-up, or of one run where that took over "
        f"{options.once_over:g} s. scikit-learn's time and memory include its matrix.",
        *(f"**FAILED on {c.kernel}**: {fault}" for c in comparisons if (fault := c.fault())),
        f"Data. {workload.data}: {SOURCES[workload.data].credit.rstrip('.')}.",
    ]
    bullets = "\n".join(f"- {remark}" for remark in remarks)
    print(_summary(comparisons), _details(comparisons), bullets, sep="\n\n")
    return 1 if any(comparison.fault() for comparison in comparisons) else 0


def _kernels_like_rbf(rbf_gamma: float) -> dict[str, dict[str, Any]]:
    # The Laplacian falls to 1/e where the RBF does, and the spline has the RBF's curvature at 0.
    gamma, width = (float(f"{math.sqrt(x):.2g}") for x in (rbf_gamma, 1.5 / rbf_gamma))
    return {
        f"Laplacian(gamma={gamma:g})": {"kernel": "laplacian", "gamma": gamma},
        f"BSpline(degree=3, width={width:g})": {"kernel": "bspline", "width": width},
    }


def _summary(comparisons: Sequence[Comparison]) -> str:
    rows = []
    for comparison in comparisons:
        if comparison.fault():
            rows.append([comparison.kernel, "FAILED", "–", "–"])
            continue
        ours, peer = comparison.results[OURS], comparison.results[PEER]
        memory = "–"
        if ours.extra_mb is not None and peer.extra_mb:
            memory = f"{ours.extra_mb / peer.extra_mb:.1%}"
        speedup, difference = peer.seconds / ours.seconds, comparison.dual_difference
        rows.append([comparison.kernel, f"{speedup:.1f}×", memory, f"{difference:.1e}"])
    return report.table(["kernel", "speed-up", "share of the memory", "duals differ by"], rows)


def _details(comparisons: Sequence[Comparison]) -> str:
    header = ["kernel", "library", "fit, s", "extra MB", "support vectors", "dual", "KKT violation"]
    rows = [
        [
            comparison.kernel,
            ENGINES[engine].label,
            report.seconds(result.seconds),
            "–" if result.extra_mb is None else f"{result.extra_mb:,.0f}",
            f"{result.support_vectors:,}",
            f"{result.dual:.8g}",
            f"{result.kkt_violation:.1e}",
        ]
        for comparison in comparisons
        for engine, result in comparison.results.items()
    ]
    return report.table(header, rows)


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.kernels", description=__doc__)
    parser.add_argument(
        "name", nargs="?", default="codrna", choices=CHOICES, help="the workload (default: codrna)"
    )
    Folder.add_options(parser)
    parser.add_argument(
        "--rows", type=int, default=20_000, metavar="N", help="fit N rows at most (default: 20000)"
    )
    measure.add_options(parser)
    options = parser.parse_args(argv)
    if options.rows < 2 or options.repeat < 1:
        parser.error("--rows must be at least 2, and --repeat at least 1")
    return options


if __name__ == "__main__":
    sys.exit(main())
