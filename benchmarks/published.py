"""Reproduce with widemargin the results of "A Practical Guide to Support Vector Classification".

The accuracies are from appendix A of that guide (Hsu, Chang and Lin, 2010), and the objectives
are LIBSVM's on the same problems. Exits with 1 on a mismatch, and 2 on bad input.
"""

import argparse
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.engines import ENGINES, OURS
from benchmarks.report import table
from benchmarks.sources import SOURCES, DataError, Folder
from benchmarks.workloads import Workload

OBJECTIVE_TOLERANCE = 1e-5  # relative
# In percentage points: the guide's rounding, and far less than one test row.
ACCURACY_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Case:
    """One published run, with the RBF kernel. C and gamma default as in LIBSVM."""

    data: str
    scaled: bool
    accuracy: float  # per cent
    objective: float | None = None  # as LIBSVM prints it: the negative of the maximised dual
    C: float = 1
    gamma: float | None = None

    def workload(self) -> Workload:
        params = {"C": self.C, "gamma": self.gamma or 1 / SOURCES[self.data].features}
        return Workload(self.data, "SVC", params, "-1..1" if self.scaled else "none")


CASES = (
    Case("svmguide1", scaled=False, accuracy=66.925, objective=-1061.5289),
    Case("svmguide1", scaled=True, accuracy=96.15, objective=-507.3070),
    Case("svmguide1", scaled=True, accuracy=96.875, C=2, gamma=2),
    Case("svmguide3", scaled=False, accuracy=2.43902, objective=-545.9010),
    Case("svmguide3", scaled=True, accuracy=12.1951),
    Case("svmguide3", scaled=True, accuracy=87.8049, C=128, gamma=0.125),
)


def reproduce(case: Case, folder: Folder) -> tuple[bool, list[str]]:
    """Return whether widemargin agrees with the published run, and a row for the table."""
    workload = case.workload()
    X, y, X_test, y_test = workload.load(folder)
    model = ENGINES[OURS].build(workload).fit(X, y)
    is_right = model.predict(X_test) == y_test
    # Any solver that stops at `tol`, the guide's too, may put such a row on either side.
    is_unsure = abs(model.decision_function(X_test)) <= model.tol
    least, accuracy, most = (
        100 * rows.mean() for rows in (is_right & ~is_unsure, is_right, is_right | is_unsure)
    )
    objective = -model.certificate_.dual

    agrees = least - ACCURACY_TOLERANCE <= case.accuracy <= most + ACCURACY_TOLERANCE and (
        case.objective is None
        or math.isclose(objective, case.objective, rel_tol=OBJECTIVE_TOLERANCE)
    )
    return agrees, [
        case.data,
        "[-1, 1]" if case.scaled else "none",
        f"{case.C:g}",
        f"{workload.params['gamma']:.3g}",
        f"{accuracy:g}%",
        f"{case.accuracy:g}%",
        f"{objective:.4f}",
        "–" if case.objective is None else f"{case.objective:.4f}",
        "yes" if agrees else "**NO**",
    ]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.published", description=__doc__)
    Folder.add_options(parser)
    options = parser.parse_args(argv)
    folder = Folder(options.data, options.download, options.mirror)
    try:
        outcomes = [reproduce(case, folder) for case in CASES]
    except DataError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2

    header = ["data", "scaling", "C", "gamma", "accuracy", "published", "objective", "LIBSVM's"]
    print(table([*header, "agrees"], [row for _, row in outcomes]), end="\n\n")
    for name in dict.fromkeys(case.data for case in CASES):
        print(f"- {name}: {SOURCES[name].credit}.")
    return 0 if all(agrees for agrees, _ in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
