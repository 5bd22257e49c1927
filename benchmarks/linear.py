"""Compare LinearSVC with scikit-learn's and with LIBLINEAR, at an equal objective.

Prints Markdown. Exits with 1 if a comparison is not accepted, and 2 on bad input.
"""

import argparse
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks import measure, report
from benchmarks.engines import OURS
from benchmarks.linear_fits import Job, Result, measure_fit
from benchmarks.sources import DataError, Folder
from benchmarks.workloads import WORKLOADS, Workload

EQUAL = 1e-4  # relative
TOLERANCES = [10.0**-digits for digits in range(1, 8)]
START_UP_SECONDS = 15

PROBLEMS = {
    "a9a": Workload("a9a", "LinearSVC", {}, csr=True),
    "covtype": Workload("covtype", "LinearSVC", {}, "0..1"),
    "mnist": Workload("mnist", "LinearSVC", {}, "bytes"),
    "news20": replace(WORKLOADS["news20-csr"], estimator="LinearSVC", params={}),
}


@dataclass(frozen=True)
class Comparison:
    name: str
    shape: tuple[int, int]
    ours: Result
    peer: Result | None  # the fastest that reached our objective
    peer_label: str

    def fault(self) -> str | None:
        if self.ours.status != "optimal":
            return f"widemargin's status is {self.ours.status}"
        if self.peer and not self.ours.objective <= self.peer.objective * (1 + EQUAL):
            return f"{self.peer_label} reached a lower objective"
        return None if self.peer else "no peer reached widemargin's objective"

    @property
    def speedup(self) -> float:
        assert self.peer
        return self.peer.seconds / self.ours.seconds


def compare(name: str, job: Job, timeout: float | None) -> Comparison:
    ours = measure.call_in_child(measure_fit, job, timeout)
    best, label = None, ""
    is_wide = job.X.shape[1] > job.X.shape[0]
    # The likely winner first, so that the others can be dropped early.
    for dual in (is_wide, not is_wide):
        for library in ("LIBLINEAR", "scikit-learn"):
            for tol in TOLERANCES:
                attempt = replace(job, library=library, dual=dual, tol=tol)
                runs = 1 if best and best.seconds > job.once_over else job.repeat
                limit = runs * best.seconds + START_UP_SECONDS if best else timeout
                try:
                    result = measure.call_in_child(measure_fit, attempt, limit)
                except measure.EngineError as error:
                    print(f"{name}, {library}, tol {tol:g}: {error}", file=sys.stderr)
                    break
                if best and result.seconds >= best.seconds:
                    break
                if result.objective <= ours.objective * (1 + EQUAL):
                    best, label = result, f"{library} {'dual' if dual else 'primal'}, tol {tol:g}"
                    break
    return Comparison(name, job.X.shape, ours, best, label)


def as_markdown(comparisons: Sequence[Comparison]) -> str:
    header = ["data", "rows × features", "fit, s", "fastest peer, s", "speed-up", "peer's excess"]
    accepted = [each for each in comparisons if not each.fault()]
    rows = [
        [
            each.name,
            "{:,} × {:,}".format(*each.shape),
            report.seconds(each.ours.seconds),
            f"{report.seconds(each.peer.seconds)} ({each.peer_label})",
            f"{each.speedup:.1f}×",
            f"{each.peer.objective / each.ours.objective - 1:.1e}",
        ]
        for each in accepted
        if each.peer
    ]
    if accepted:
        mean = statistics.geometric_mean(each.speedup for each in accepted)
        rows.append(["geometric mean", "", "", "", f"{mean:.1f}×", ""])
    machine = report.describe_machine([OURS, "sklearn"], "liblinear-official")
    notes = [f"FAILED {each.name}: {each.fault()}" for each in comparisons if each.fault()]
    return "\n\n".join([report.table(header, rows), *report.machine_remarks(machine), *notes])


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.linear", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(PROBLEMS)} (default: all)")
    Folder.add_options(parser)
    measure.add_options(parser)
    options = parser.parse_args(argv)
    if set(options.names) - set(PROBLEMS) or options.repeat < 1:
        parser.error(f"the data sets are {', '.join(PROBLEMS)}, and --repeat is at least 1")
    comparisons = []
    try:
        for name in options.names or PROBLEMS:
            X, y, _, _ = PROBLEMS[name].load(Folder(options.data, options.download, options.mirror))
            job = Job(OURS, X, y, options.repeat, options.once_over)
            comparisons.append(compare(name, job, options.timeout))
    except (DataError, measure.EngineError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, DataError) else 1
    print(as_markdown(comparisons))
    return int(any(each.fault() for each in comparisons))


if __name__ == "__main__":
    sys.exit(main())
