"""Make the manual's table and chart from results that `compare --json` has saved.

Several files may be given, so that a slow library need run only once. Each ratio is taken within
one file, and a later file replaces what an earlier one says of the same workload and library.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks import report
from benchmarks.engines import OURS
from benchmarks.workloads import WORKLOADS

# A library counts in its fastest set-up.
LIBRARIES = {"scikit-learn": ("sklearn",), "oneDAL": ("onedal", "onedal-2000")}
FIT, PREDICT = report.STEPS
COLOURS = {"scikit-learn": "#e69f00", "oneDAL": "#0072b2"}


@dataclass
class Line:
    """One workload."""

    shape: Sequence[int] = ()
    ours: dict[str, Any] = field(default_factory=dict)
    flops: float = 0
    floor_seconds: float = 0
    ratios: dict[tuple[str, str], float] = field(default_factory=dict)  # by library and step

    def against_fastest(self, step: str) -> float | None:
        return min((r for (_, each), r in self.ratios.items() if each == step), default=None)


def read(paths: Sequence[Path]) -> tuple[dict[str, Line], dict[str, Any]]:
    """Return the workloads, and the machine of the last file."""
    lines: dict[str, Line] = {}
    for path in paths:
        document = json.loads(path.read_text())
        machine = document["machine"]
        for name, found in document["workloads"].items():
            if found["fault"]:
                raise ValueError(f"in {path}, widemargin failed on {name}: {found['fault']}")
            line, results = lines.setdefault(name, Line()), found["results"]
            line.shape, line.ours = found["shape"], results[OURS]
            products = line.shape[0] * line.ours["support_vectors"] * found["row_terms"]
            line.flops = machine["flops"]
            line.floor_seconds = 2 * products / line.flops
            for library, engines in LIBRARIES.items():
                for step in report.STEPS:
                    if times := [results[each][step] for each in engines if each in results]:
                        line.ratios[library, step] = min(times) / line.ours[step]
    return lines, machine


def as_markdown(lines: dict[str, Line], machine: dict[str, Any]) -> str:
    rows = []
    for name, line in lines.items():
        fit, predict = (
            [report.seconds(line.ours[step])]
            + [report.ratio(line.ratios.get((library, step))) for library in LIBRARIES]
            for step in report.STEPS
        )
        memory = line.ours["extra_mb"]
        rows.append(
            [
                *(name, "{:,} × {:,}".format(*line.shape), *fit),
                report.ratio(line.ours[FIT] / line.floor_seconds),
                "–" if memory is None else f"{memory:,.0f}",
                *predict,
            ]
        )
    header = ["Workload", "Rows × features", "Fit, s", *LIBRARIES, "Over the floor", "Extra MB"]
    remarks = report.machine_remarks(machine)
    rates = [line.flops / 1e9 for line in lines.values()]
    remarks.append(
        f"Each floor is at its own run's rate: {min(rates):.0f} to {max(rates):.0f} GFLOP/s, "
        "in float32."
    )
    suite = [line for name, line in lines.items() if name in WORKLOADS]
    for step, verb in ((FIT, "Fitting"), (PREDICT, "Predicting")):
        if ratios := [ratio for line in suite if (ratio := line.against_fastest(step))]:
            remarks.append(
                f"{verb} {len(ratios)} workloads of the suite: "
                f"{statistics.geometric_mean(ratios):.1f}× the fastest peer in geometric mean, "
                f"and at least {min(ratios):.1f}×."
            )
    bullets = "\n".join(f"- {remark}" for remark in remarks)
    return f"{report.table([*header, 'Predict, s', *LIBRARIES], rows)}\n\n{bullets}"


def draw(lines: dict[str, Line], machine: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure

    raced = {name: line for name, line in lines.items() if line.ratios}
    figure = Figure(figsize=(7.5, 1.5 + 0.42 * len(raced)), layout="constrained")
    axes = figure.subplots()
    for shift, library in zip((-0.2, 0.2), LIBRARIES, strict=True):
        found = (line.ratios.get((library, FIT)) for line in raced.values())
        bars = {place + shift: ratio for place, ratio in enumerate(found) if ratio}
        if not bars:
            continue
        widths = [ratio - 1 for ratio in bars.values()]
        drawn = axes.barh(list(bars), widths, 0.38, left=1, label=library, color=COLOURS[library])
        labels = [f"{ratio:.{int(ratio < 10)}f}×" for ratio in bars.values()]
        axes.bar_label(drawn, labels, padding=3, fontsize=8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.tick_params(axis="x", which="minor", labelbottom=False)
    axes.margins(x=0.1, y=0.02)
    axes.set_yticks(range(len(raced)), list(raced))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"Its time over widemargin's, on {machine['cores']} cores of {machine['cpu']}")
    axes.set_title("How many times faster widemargin fits", loc="left")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.summary", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--chart", type=Path, metavar="PNG", help="also draw the fits' ratios")
    options = parser.parse_args(argv)
    try:
        lines, machine = read(options.files)
        if options.chart:
            draw(lines, machine, options.chart)
    except (OSError, ValueError, KeyError) as error:
        reason = f"a file lacks {error}" if isinstance(error, KeyError) else error
        print(f"error: {reason}", file=sys.stderr)
        return 2
    print(as_markdown(lines, machine))
    return 0


if __name__ == "__main__":
    sys.exit(main())
