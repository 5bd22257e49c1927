"""Compare widemargin's speed with other SVM libraries, at a checked accuracy.

Prints Markdown. Exits with 1 if a widemargin result is not accepted, and 2 on bad input.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import measure, report
from benchmarks.engines import ENGINES, OURS, PEERS
from benchmarks.report import Comparison
from benchmarks.sources import DataError, Folder
from benchmarks.workloads import EVERY_WORKLOAD, TOL, WORKLOADS


def main(argv: Sequence[str] | None = None) -> int:
    options = _parse(argv)
    folder = Folder(options.data, options.download, options.mirror)
    names = list(dict.fromkeys(options.names or WORKLOADS))
    notes = [
        f"tol={TOL:g}. Times are the best of {options.repeat} after a warm-up, "
        f"or of one run where that took over {options.once_over:g} s."
    ]
    engines = [OURS]
    for peer in dict.fromkeys(options.peers):
        if PEERS[peer].installed():
            engines.append(peer)
        else:
            notes.append(f"Skipped {peer}: {PEERS[peer].distribution} is not installed.")
            print(notes[-1], file=sys.stderr)

    try:
        # A missing or damaged file should stop the run now, not an hour into it.
        splits = {name: EVERY_WORKLOAD[name].load(folder) for name in names}
    except DataError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2

    comparisons = []
    for name in names:
        workload, split = EVERY_WORKLOAD[name], splits.pop(name)
        terms = split.X.size / len(split.y)  # a sparse matrix's size counts its non-zeros
        comparison = Comparison(name, split.X.shape, len(split.y_test), row_terms=terms)
        for engine in engines:
            job = measure.Job(ENGINES[engine], workload, split, options.repeat, options.once_over)
            _record(comparison, engine, job, options.timeout)
        comparisons.append(comparison)

    machine = report.describe_machine(engines)
    print(report.as_markdown(comparisons, machine, notes))
    if options.json:
        machine["flops"] = measure.matrix_product_rate()
        options.json.write_text(report.as_json(comparisons, machine, notes) + "\n")
    return 1 if any(comparison.fault() for comparison in comparisons) else 0


def _record(comparison: Comparison, engine: str, job: measure.Job, timeout: float | None) -> None:
    # Progress goes to stderr, so that stdout can be redirected into a page.
    print(f"{comparison.name}, {engine}: ", end="", file=sys.stderr, flush=True)
    try:
        if job.workload.estimator in job.engine.lacks:
            raise measure.EngineError(f"it has no {job.workload.estimator}")
        result = comparison.results[engine] = measure.in_child(job, timeout)
        outcome = (
            f"fit {result.fit_seconds:.3g} s, predict {result.predict_seconds:.3g} s, "
            f"score {result.score:.4f}, KKT violation {result.kkt_violation:.1e}"
        )
    except measure.EngineError as error:
        outcome = comparison.errors[engine] = str(error)
    print(outcome, file=sys.stderr)


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    choices = f"any of {', '.join(EVERY_WORKLOAD)} (default: the first {len(WORKLOADS)})"
    parser.add_argument("names", nargs="*", metavar="NAME", help=choices)
    Folder.add_options(parser)
    parser.add_argument(
        "--peers",
        type=lambda text: [] if text == "none" else text.split(","),
        default=list(PEERS),
        metavar="A,B",
        help=f"libraries to compare with, or 'none' (default: {','.join(PEERS)})",
    )
    measure.add_options(parser)
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    options = parser.parse_intermixed_args(argv)

    for kind, chosen, known in (
        ("workload", options.names, EVERY_WORKLOAD),
        ("peer", options.peers, PEERS),
    ):
        for name in chosen:
            if name not in known:
                parser.error(f"unknown {kind} {name!r}; choose from {', '.join(known)}")
    if options.repeat < 1:
        parser.error("--repeat must be at least 1")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json needs a file in an existing folder, not {options.json}")
    return options


if __name__ == "__main__":
    sys.exit(main())
