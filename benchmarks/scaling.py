"""Measure how widemargin's costs change with the threads and the rows, and for a single row.

Prints Markdown. Exits with 1 if a fit fails or is not certified optimal, and 2 on bad input.
"""

import argparse
import statistics
import sys
from collections.abc import Sequence

from benchmarks import measure, report
from benchmarks.datasets import Split
from benchmarks.engines import ENGINES, OURS
from benchmarks.sources import DataError, Folder
from benchmarks.workloads import EVERY_WORKLOAD, WORKLOADS

GROWING = ("a9a", "ijcnn1", "codrna", "covtype-100k")
SMALL_MODEL, SMALL_MODEL_ROWS = "magic-nu", 300


def threads(options: argparse.Namespace, folder: Folder) -> str:
    rows, ratios = [], []
    for name in options.names or WORKLOADS:
        split = EVERY_WORKLOAD[name].load(folder)
        job = _job(options, name, split)
        one, two = measure.call_in_child(measure.seconds_by_threads, job, options.timeout)
        ratios.append(one / two)
        rows.append([name, report.seconds(one), report.seconds(two), f"{one / two:.2f}×"])
    rows.append(["**Geometric mean**", "", "", f"**{statistics.geometric_mean(ratios):.2f}×**"])
    return report.table(["Workload", "One thread, s", "Two, s", "Speed-up"], rows)


def growth(options: argparse.Namespace, folder: Folder) -> str:
    rows = []
    for name in options.names or GROWING:
        split = EVERY_WORKLOAD[name].load(folder)
        tenth = len(split.y) // 10
        jobs = (_job(options, name, _first(split, count)) for count in (tenth, 10 * tenth))
        few, many = (
            measure.call_in_child(measure.certified_fit, job, options.timeout) for job in jobs
        )
        memory = f"{few.extra_mb:,.0f} → {many.extra_mb:,.0f}" if many.extra_mb else "–"
        work = 10 * many.support_vectors / few.support_vectors
        growths = [report.ratio(work), report.ratio(many.seconds / few.seconds)]
        rows.append([name, f"{tenth:,} → {10 * tenth:,}", *growths, memory])
    return report.table(["Workload", "Rows", "Rows × support vectors", "Time", "Extra MB"], rows)


def one_row(options: argparse.Namespace, folder: Folder) -> str:
    rows = []
    for name in options.names or [SMALL_MODEL]:
        split = _first(EVERY_WORKLOAD[name].load(folder), SMALL_MODEL_ROWS)
        jobs = (_job(options, name, split, engine) for engine in (OURS, "sklearn"))
        ours, theirs = (
            measure.call_in_child(measure.one_row_seconds, job, options.timeout) for job in jobs
        )
        times = [f"{1e6 * each:.1f}" for each in (ours, theirs)]
        rows.append([f"{name}, {len(split.y)} rows", *times, report.ratio(theirs / ours)])
    return report.table(["Model", "One row, µs", "scikit-learn, µs", "Speed-up"], rows)


def _first(split: Split, count: int) -> Split:
    return split._replace(X=split.X[:count], y=split.y[:count])


def _job(options: argparse.Namespace, name: str, split: Split, engine: str = OURS) -> measure.Job:
    workload = EVERY_WORKLOAD[name]
    return measure.Job(ENGINES[engine], workload, split, options.repeat, options.once_over)


QUESTIONS = {"threads": threads, "rows": growth, "one-row": one_row}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("question", choices=QUESTIONS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(EVERY_WORKLOAD))
    Folder.add_options(parser)
    measure.add_options(parser)
    options = parser.parse_intermixed_args(argv)
    if unknown := set(options.names) - set(EVERY_WORKLOAD):
        parser.error(f"unknown workload {min(unknown)!r}; choose from {', '.join(EVERY_WORKLOAD)}")
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    folder = Folder(options.data, options.download, options.mirror)
    try:
        print(QUESTIONS[options.question](options, folder))
    except (DataError, measure.EngineError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, DataError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
