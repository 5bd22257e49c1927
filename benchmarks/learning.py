"""Compare a learned gamma for each feature with the RBF kernel that SVCCV or SVRCV tunes.

Prints Markdown. Exits with 1 if the learned kernel falls short, and 2 on bad input.
"""

import argparse
import sys
import tracemalloc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.datasets import make_classification, make_moons
from sklearn.preprocessing import StandardScaler

import widemargin
from benchmarks import report
from benchmarks.datasets import Split
from benchmarks.engines import OURS
from benchmarks.sources import DataError, Folder
from benchmarks.tuning import MARGIN, timed
from benchmarks.workloads import Workload

REAL = {
    "cadata": Workload("cadata", "SVR", {}, "z-score", max_rows=5_000),
    "magic": Workload("magic", "SVC", {}, "z-score", max_rows=5_000),
    "letter": Workload("letter", "SVC", {}, "z-score", max_rows=5_000),
    "codrna": Workload("codrna", "SVC", {}, "z-score", max_rows=5_000),
    "covtype": Workload("covtype", "SVC", {}, "0..1", max_rows=5_000),
    "a9a": Workload("a9a", "SVC", {}, max_rows=5_000),
    "abalone": Workload("abalone", "SVR", {}, "z-score"),
    "svmguide1": Workload("svmguide1", "SVC", {}, "z-score"),
}
MOONS, LARGE = "moons", "large"
NAMES = (MOONS, *REAL, LARGE)
LEAST_ON_MOONS, MOONS_SEEDS, LARGE_ROWS = 0.95, 10, 10_000


@dataclass(frozen=True)
class Comparison:
    name: str
    shape: tuple[int, int]
    tuned_score: float  # on the test rows
    learned_score: float
    tuned_seconds: float
    learned_seconds: float
    gammas: np.ndarray
    relevances: np.ndarray

    def fault(self) -> str | None:
        if not self.learned_score >= self.tuned_score - MARGIN:
            return f"it scores {self.learned_score:.4f} against {self.tuned_score:.4f}"
        if not self.name.startswith(MOONS):
            return None
        if not self.learned_score >= LEAST_ON_MOONS:
            return f"it scores {self.learned_score:.4f}"
        if any(each[:2].min() <= each[2:].max() for each in (self.gammas, self.relevances)):
            return "the two true columns are not ranked first"
        return None


def moons(seed: int) -> Split:
    """300 rows of two moons, with eight columns of noise."""
    X, y = make_moons(10_300, noise=0.2, random_state=seed)
    return _standardised(np.hstack([X, np.random.RandomState(seed).randn(len(y), 8)]), y, 300)


def large() -> Split:
    """50 features, of which 8 count."""
    shape = {"n_informative": 8, "n_redundant": 0, "n_clusters_per_class": 4}
    return _standardised(
        *make_classification(2 * LARGE_ROWS, 50, **shape, random_state=0), LARGE_ROWS
    )


def _standardised(X: np.ndarray, y: np.ndarray, rows: int) -> Split:
    X = StandardScaler().fit(X[:rows]).transform(X)
    return Split(X[:rows], y[:rows], X[rows:], y[rows:])


def compare(name: str, split: Split) -> Comparison:
    X, y, X_test, y_test = split
    kind = REAL[name].estimator if name in REAL else "SVC"
    tuned_seconds, tuned = timed(lambda: getattr(widemargin, f"{kind}CV")().fit(X, y))
    seconds, learned = timed(lambda: getattr(widemargin, f"LearnedKernel{kind}")().fit(X, y))
    scores = (each.score(X_test, y_test) for each in (tuned, learned))
    ranked = learned.kernel_.gamma, learned.feature_relevances_
    return Comparison(name, X.shape, *scores, tuned_seconds, seconds, *ranked)


def table(found: Sequence[Comparison]) -> str:
    header = ["data", "rows × features", "tuned RBF", "learned", "gain", "features kept"]
    rows = [
        [
            *(each.name, "{:,} × {}".format(*each.shape), f"{each.tuned_score:.4f}"),
            *(f"{each.learned_score:.4f}", f"{each.learned_score - each.tuned_score:+.4f}"),
            str(np.count_nonzero(each.gammas)),
            *(report.seconds(each.tuned_seconds), report.seconds(each.learned_seconds)),
        ]
        for each in found
    ]
    return report.table([*header, "tuning, s", "learning, s"], rows)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.learning", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(NAMES)} (default: all)")
    Folder.add_options(parser)
    options = parser.parse_args(argv)
    if set(options.names) - set(NAMES):
        parser.error(f"the names are {', '.join(NAMES)}")
    names, folder = options.names or NAMES, Folder(options.data, options.download, options.mirror)
    splits = {
        f"{MOONS}, seed {seed}": moons(seed) for seed in range(MOONS_SEEDS * (MOONS in names))
    }
    try:
        splits |= {name: REAL[name].load(folder) for name in names if name in REAL}
    except DataError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    found, remarks = [compare(name, split) for name, split in splits.items()], []
    if LARGE in names:
        tracemalloc.start()
        found.append(compare(LARGE, large()))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        remarks.append(f"On the large set, arrays took {peak / 2**20:,.0f} MB at their peak.")
    faults = [f"FAILED {each.name}: {each.fault()}" for each in found if each.fault()]
    machine = report.machine_remarks(report.describe_machine([OURS]))
    print("\n\n".join([table(found), *remarks, *machine, *faults]))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
