"""Compare SVCCV, SVRCV, leave_one_out and permutation_test_score with scikit-learn.

Prints Markdown. Exits with 1 if a result differs from scikit-learn's, and 2 on bad input.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
import numpy as np
from sklearn import svm
from sklearn.model_selection import (
    GridSearchCV,
    LeaveOneOut,
    check_cv,
    cross_val_predict,
    permutation_test_score,
)

import widemargin
from benchmarks import report
from benchmarks.datasets import Split
from benchmarks.engines import OURS
from benchmarks.sources import DataError, Folder
from benchmarks.workloads import Workload
from widemargin.theory import leave_one_out

CS, GAMMAS, FOLDS = 2.0 ** np.arange(-3, 10, 2), 2.0 ** np.arange(-7, 2, 2), 5
MARGIN = 0.005
LEFT_OUT = "leave-one-out"
PERMUTED, PERMUTED_SHAPE = "permutations", (100, 20_000)
PERMUTATIONS, PEER_PERMUTATIONS = 1000, 49

PROBLEMS = {
    "svmguide1": Workload("svmguide1", "SVC", {}, "-1..1"),
    "magic": Workload("magic", "SVC", {}, "z-score", max_rows=5_000),
    "letter": Workload("letter", "SVC", {}, "-1..1", max_rows=5_000),
    "abalone": Workload("abalone", "SVR", {}, "z-score"),
    LEFT_OUT: Workload("magic", "SVC", {"C": 1, "gamma": 0.1}, "z-score", max_rows=2_000),
}


@dataclass(frozen=True)
class Searches:
    """One data set, searched in three ways."""

    name: str
    peer_seconds: float
    grid_seconds: float
    adaptive_seconds: float
    cell_difference: float  # the largest between our grid's scores and the peer's
    grid_score: float  # on the test rows
    adaptive_score: float

    def fault(self) -> str | None:
        if not self.cell_difference <= MARGIN:
            return f"a cell's score differs from scikit-learn's by {self.cell_difference:.4f}"
        if not self.adaptive_score >= self.grid_score - MARGIN:
            return f"the adaptive search scores {self.adaptive_score:.4f} on the test rows"
        return None


def timed(step: Callable[[], Any], repeat: int = 1) -> tuple[float, Any]:
    seconds, result = np.inf, None
    for _ in range(repeat):
        start = time.perf_counter()
        result = step()
        seconds = min(seconds, time.perf_counter() - start)
    return seconds, result


def compare_searches(name: str, split: Split, repeat: int) -> Searches:
    X, y, X_test, y_test = split
    estimator = PROBLEMS[name].estimator
    search = getattr(widemargin, f"{estimator}CV")
    cv = check_cv(FOLDS, y, classifier=estimator == "SVC")
    grid_seconds, grid = timed(lambda: search(Cs=CS, gammas=GAMMAS, cv=cv).fit(X, y), repeat)
    adaptive_seconds, adaptive = timed(lambda: search(cv=cv).fit(X, y), repeat)
    peer = GridSearchCV(getattr(svm, estimator)(), {"C": CS, "gamma": GAMMAS}, cv=cv, n_jobs=-1)
    _start_workers()
    peer_seconds, _ = timed(lambda: peer.fit(X, y))
    ours, theirs = (each.cv_results_["mean_test_score"] for each in (grid, peer))
    scores = (each.score(X_test, y_test) for each in (grid, adaptive))
    difference = float(np.abs(ours - theirs).max())
    return Searches(name, peer_seconds, grid_seconds, adaptive_seconds, difference, *scores)


def compare_leave_one_out(split: Split, repeat: int) -> tuple[str, bool]:
    """Return a table, and whether the predictions are the same."""
    X, y, settings = split.X, split.y, PROBLEMS[LEFT_OUT].params
    seconds, ours = timed(lambda: leave_one_out(widemargin.SVC(**settings), X, y), repeat)
    _start_workers()
    peer_seconds, theirs = timed(
        lambda: cross_val_predict(svm.SVC(**settings), X, y, cv=LeaveOneOut(), n_jobs=-1)
    )
    # At its default tolerance, the peer can itself be wrong about a row on the boundary.
    exact = svm.SVC(tol=1e-8, **settings)
    for row in np.flatnonzero(ours != theirs):
        others = np.arange(len(y)) != row
        theirs[row] = exact.fit(X[others], y[others]).predict(X[[row]])[0]
    differing = int((ours != theirs).sum())
    header = ["rows left out", "widemargin, s", "scikit-learn, s", "speed-up", "rows that differ"]
    times = [report.seconds(seconds), report.seconds(peer_seconds)]
    row = [f"{len(y):,}", *times, f"{peer_seconds / seconds:.0f}×", str(differing)]
    return report.table(header, [row]), differing == 0


def compare_permutations(repeat: int) -> tuple[str, bool]:
    """Return a table, and whether the scores are the same. The rows are generated."""
    X = np.random.default_rng(0).normal(size=PERMUTED_SHAPE)
    y = np.arange(len(X)) % 2
    X[:, :500] += 0.3 * y[:, np.newaxis]
    test = partial(widemargin.permutation_test_score, widemargin.SVC(), X, y, cv=FOLDS)
    seconds, ours = timed(partial(test, n_permutations=PERMUTATIONS), repeat)
    _start_workers()
    peer = partial(permutation_test_score, svm.SVC(), X, y, cv=FOLDS, n_jobs=-1)
    peer_seconds, theirs = timed(partial(peer, n_permutations=PEER_PERMUTATIONS))
    # Both also fit the true labels.
    projected = peer_seconds * (PERMUTATIONS + 1) / (PEER_PERMUTATIONS + 1)
    differences = np.abs(np.append(ours[0] - theirs[0], ours[1][:PEER_PERMUTATIONS] - theirs[1]))
    header = ["permutations", "widemargin, s", f"scikit-learn on {PEER_PERMUTATIONS}, s"]
    header += ["extrapolated, s", "speed-up", "scores that differ"]
    times = map(report.seconds, (seconds, peer_seconds, projected))
    differing = f"{np.count_nonzero(differences > 1e-9)} of {len(differences)}"
    row = [f"{PERMUTATIONS:,}", *times, f"{projected / seconds:.0f}×", differing]
    # At its default tolerance, the peer can be wrong about a row on the boundary.
    return report.table(header, [row]), differences.max() < 1.5 / len(X)


def _start_workers() -> None:
    """Spare the peer the start of its processes and their imports."""
    fit = joblib.delayed(svm.SVC().fit)
    joblib.Parallel(n_jobs=-1)(fit([[0], [1]], [0, 1]) for _ in range(200))


def searches_table(found: Sequence[Searches]) -> str:
    header = ["data", "GridSearchCV, s", "same grid, s", "speed-up", "cells differ by"]
    header += ["adaptive, s", "further speed-up", "test score", "the grid's"]
    first = [each.peer_seconds / each.grid_seconds for each in found]
    further = [each.grid_seconds / each.adaptive_seconds for each in found]
    rows = [
        [
            *(each.name, report.seconds(each.peer_seconds), report.seconds(each.grid_seconds)),
            *(f"{gain:.1f}×", f"{each.cell_difference:.4f}", report.seconds(each.adaptive_seconds)),
            *(f"{more:.1f}×", f"{each.adaptive_score:.4f}", f"{each.grid_score:.4f}"),
        ]
        for each, gain, more in zip(found, first, further, strict=True)
    ]
    gain, more = (f"{statistics.geometric_mean(ratios):.1f}×" for ratios in (first, further))
    return report.table(header, [*rows, ["geometric mean", "", "", gain, "", "", more, "", ""]])


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    known = [*PROBLEMS, PERMUTED]
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(known)} (default: all)")
    Folder.add_options(parser)
    parser.add_argument(
        "--repeat", type=int, default=2, metavar="N", help="widemargin's best of N (default: 2)"
    )
    options = parser.parse_args(argv)
    if set(options.names) - set(known) or options.repeat < 1:
        parser.error(f"the names are {', '.join(known)}, and --repeat is at least 1")
    folder = Folder(options.data, options.download, options.mirror)
    names = options.names or known
    try:
        splits = {name: PROBLEMS[name].load(folder) for name in names if name in PROBLEMS}
    except DataError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    left_out = splits.pop(LEFT_OUT, None)
    found = [compare_searches(name, split, options.repeat) for name, split in splits.items()]
    tables = [searches_table(found)] if found else []
    faults = [f"FAILED {each.name}: {each.fault()}" for each in found if each.fault()]
    if left_out:
        table, is_same = compare_leave_one_out(left_out, options.repeat)
        tables.append(table)
        faults += [] if is_same else [f"FAILED {LEFT_OUT}: the predictions differ"]
    if PERMUTED in names:
        table, is_same = compare_permutations(options.repeat)
        tables.append(table)
        faults += [] if is_same else [f"FAILED {PERMUTED}: the scores differ"]
    machine = report.machine_remarks(report.describe_machine([OURS, "sklearn"]))
    print("\n\n".join([*tables, *machine, *faults]))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
