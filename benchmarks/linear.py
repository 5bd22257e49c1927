"""Compare LinearSVC and LinearSVR with scikit-learn's and with LIBLINEAR, at an equal objective.

Prints Markdown. Exits with 1 if a comparison is not accepted, and 2 on bad input.
"""

import argparse
import math
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from sklearn.datasets import load_iris, load_wine, make_classification
from sklearn.preprocessing import scale

from benchmarks import measure, report
from benchmarks.engines import OURS
from benchmarks.linear_fits import VARIANTS, Job, Result, measure_ours, measure_peer
from benchmarks.sources import DataError, Folder
from benchmarks.workloads import WORKLOADS, Workload

EQUAL = 1e-4  # relative
ESTIMATORS = ("LinearSVC", "LinearSVR")

PROBLEMS = {
    "a9a": Workload("a9a", "LinearSVC", {}, csr=True),
    "covtype": Workload("covtype", "LinearSVC", {}, "0..1"),
    "mnist": Workload("mnist", "LinearSVC", {}, "bytes"),
    "news20": replace(WORKLOADS["news20-csr"], estimator="LinearSVC", params={}),
}


def _noisy(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_classification(rows, columns, n_informative=20, flip_y=0.05, random_state=0)
    return np.ascontiguousarray(X), y


def _standardised(load: Callable[..., tuple[np.ndarray, ...]]) -> tuple[np.ndarray, np.ndarray]:
    X, y = load(return_X_y=True)
    return scale(X), y


# Shapes that are hard on LinearSVC, each with its variant and its data. They need no download.
SHAPES = {
    "5000x200": ("default", partial(_noisy, 5000, 200)),
    "5000x2000": ("default", partial(_noisy, 5000, 2000)),
    "20000x200": ("default", partial(_noisy, 20_000, 200)),
    "20000x2000": ("default", partial(_noisy, 20_000, 2000)),
    "20000x2000-hinge": ("hinge", partial(_noisy, 20_000, 2000)),
    **{
        f"{name}-{variant}": (variant, partial(_standardised, load))
        for name, load in {"iris": load_iris, "wine": load_wine}.items()
        for variant in ("l1", "crammer-singer")
    },
}


@dataclass(frozen=True)
class Comparison:
    estimator: str
    name: str
    shape: tuple[int, int]
    ours: Result
    peer: Result | None  # the fastest that reached our objective in time
    peer_label: str
    patience: float = math.inf  # how many times our own time the peers were given

    def fault(self) -> str | None:
        if self.ours.status != "optimal":
            return f"widemargin's status is {self.ours.status}"
        if self.peer and not self.ours.objective <= self.peer.objective * (1 + EQUAL):
            return f"{self.peer_label} reached a lower objective"
        if self.peer is None and math.isinf(self.patience):
            return "no peer reached widemargin's objective"
        return None

    @property
    def speedup(self) -> float:
        """A lower bound, if no peer finished in time."""
        return self.peer.seconds / self.ours.seconds if self.peer else self.patience


def compare(name: str, job: Job, patience: float) -> Comparison:
    ours = measure.call_in_child(measure_ours, job, None)
    job = replace(job, goal=ours.objective * (1 + EQUAL), allowed=patience * ours.seconds)
    best, label, is_wide = None, "", job.X.shape[1] > job.X.shape[0]
    # The likely winner first, so that the others can be dropped early. Regression has no primal.
    duals = (is_wide, not is_wide) if job.estimator == "LinearSVC" else (True,)
    offered = [dual for dual in duals if dual in VARIANTS[job.variant].solvers]
    for dual, library in product(offered, ("LIBLINEAR", "scikit-learn")):
        attempt = replace(job, library=library, dual=dual)
        with suppress(measure.OutOfTime):
            if result := measure.call_in_child(measure_peer, attempt, None):
                best, job = result, replace(job, allowed=result.seconds)
                label = f"{library} {'dual' if dual else 'primal'}, tol {result.tol:g}"
    return Comparison(job.estimator, name, job.X.shape, ours, best, label, patience)


def as_markdown(comparisons: Sequence[Comparison]) -> str:
    tables = [
        _table(estimator, own)
        for estimator in ESTIMATORS
        if (own := [each for each in comparisons if each.estimator == estimator])
    ]
    machine = report.describe_machine([OURS, "sklearn"], "liblinear-official")
    notes = [
        f"FAILED {each.estimator} on {each.name}: {each.fault()}"
        for each in comparisons
        if each.fault()
    ]
    return "\n\n".join([*tables, *report.machine_remarks(machine), *notes])


def _table(estimator: str, comparisons: Sequence[Comparison]) -> str:
    header = [
        estimator,
        "rows × features",
        "fit, s",
        "fastest peer, s",
        "speed-up",
        "peer's excess",
    ]
    accepted = [each for each in comparisons if not each.fault()]
    rows = [
        [
            each.name,
            "{:,} × {:,}".format(*each.shape),
            report.seconds(each.ours.seconds),
            f"{report.seconds(each.peer.seconds)} ({each.peer_label})" if each.peer else "none",
            f"{'' if each.peer else 'over '}{each.speedup:.1f}×",
            f"{each.peer.objective / each.ours.objective - 1:.1e}" if each.peer else "–",
        ]
        for each in accepted
    ]
    if accepted:
        mean = statistics.geometric_mean(each.speedup for each in accepted)
        over = "" if all(each.peer for each in accepted) else "over "
        rows.append(["geometric mean", "", "", "", f"{over}{mean:.1f}×", ""])
    return report.table(header, rows)


def _jobs(name: str, options: argparse.Namespace) -> Iterator[Job]:
    if name in SHAPES:
        variant, make = SHAPES[name]
        X, y = make()
        targets = {"LinearSVC": y}
    else:
        X, y, _, _ = PROBLEMS[name].load(Folder(options.data, options.download, options.mirror))
        variant, targets = "default", {"LinearSVC": y, "LinearSVR": scale(y.astype(float))}
    for estimator, target in targets.items():
        if options.estimator in (None, estimator):
            yield Job(OURS, estimator, X, target, options.repeat, options.once_over, variant)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.linear", description=__doc__)
    names = ", ".join([*PROBLEMS, *SHAPES])
    parser.add_argument("names", nargs="*", help=f"any of {names} (default: the first four)")
    parser.add_argument("--estimator", choices=ESTIMATORS, help="only this one (default: both)")
    Folder.add_options(parser)
    measure.add_repeat_options(parser)
    parser.add_argument(
        "--patience",
        type=float,
        default=math.inf,
        metavar="N",
        help="stop a peer at N times widemargin's time, and report a lower bound (default: never)",
    )
    options = parser.parse_args(argv)
    if set(options.names) - {*PROBLEMS, *SHAPES} or options.repeat < 1:
        parser.error(f"the data sets are {names}, and --repeat is at least 1")
    comparisons = []
    try:
        for name in options.names or PROBLEMS:
            comparisons += [compare(name, job, options.patience) for job in _jobs(name, options)]
    except (DataError, measure.EngineError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, DataError) else 1
    print(as_markdown(comparisons))
    return int(any(each.fault() for each in comparisons))


if __name__ == "__main__":
    sys.exit(main())
