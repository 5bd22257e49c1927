"""Judge the measurements and lay them out, as Markdown for people and as JSON for programs."""

import json
import math
import platform
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import joblib

from benchmarks.engines import ENGINES, OURS, version
from benchmarks.measure import Result
from benchmarks.sources import SOURCES
from benchmarks.workloads import EVERY_WORKLOAD, TOL

KKT_LIMIT = 1.5 * TOL
SCORE_MARGIN = 0.003  # correct solvers disagree on a few test rows near the boundary
STEPS = ("fit_seconds", "predict_seconds")


@dataclass
class Comparison:
    """What the libraries did on one workload."""

    name: str
    shape: tuple[int, int]
    test_rows: int
    results: dict[str, Result] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    row_terms: float = 0  # the values that a row stores, on average

    @property
    def peers(self) -> dict[str, Result]:
        return {engine: result for engine, result in self.results.items() if engine != OURS}

    def fault(self) -> str | None:
        """Say why widemargin's result does not count, if it does not."""
        if OURS not in self.results:
            return self.errors.get(OURS, "no result")
        ours = self.results[OURS]
        # Negated, so that NaN fails.
        if not ours.kkt_violation <= KKT_LIMIT:
            return f"its KKT violation is {ours.kkt_violation:.2e}, over {KKT_LIMIT:.1e}"
        lowest = min((peer.score for peer in self.peers.values()), default=-math.inf)
        if not ours.score >= lowest - SCORE_MARGIN:
            return f"it scores {ours.score:.4f}, and every peer at least {lowest:.4f}"
        return None

    def fastest_peer(self, step: str) -> str | None:
        return min(self.peers, key=lambda peer: getattr(self.results[peer], step), default=None)

    def speedup(self, step: str) -> float | None:
        """Return the fastest peer's time over widemargin's, if both count."""
        peer = self.fastest_peer(step)
        if peer is None or self.fault():
            return None
        return getattr(self.results[peer], step) / getattr(self.results[OURS], step)


def mean_speedup(comparisons: Sequence[Comparison], step: str) -> float | None:
    """Return the geometric mean, unless a failure would flatter it by dropping out."""
    if any(comparison.fault() for comparison in comparisons):
        return None
    ratios = [each for comparison in comparisons if (each := comparison.speedup(step))]
    return statistics.geometric_mean(ratios) if ratios else None


def describe_machine(engines: Iterable[str], *others: str) -> dict[str, Any]:
    distributions = [*(ENGINES[each].distribution for each in engines), *others, "numpy", "scipy"]
    return {
        "cpu": _cpu_name(),
        "cores": joblib.cpu_count(),  # respects affinity and container quotas
        "system": f"{platform.system()} {platform.machine()}",
        "versions": {"Python": platform.python_version()}
        | {name: version(name) for name in distributions},
    }


def machine_remarks(machine: dict[str, Any]) -> list[str]:
    versions = ", ".join(f"{name} {number}" for name, number in machine["versions"].items())
    return [f"{machine['cpu']}; cores: {machine['cores']}; {machine['system']}.", f"{versions}."]


def as_markdown(
    comparisons: Sequence[Comparison], machine: dict[str, Any], notes: Sequence[str]
) -> str:
    remarks = [*machine_remarks(machine), *notes]
    for comparison in comparisons:
        if fault := comparison.fault():
            remarks.append(f"**widemargin FAILED on {comparison.name}**: {fault}")
        remarks += [
            f"{ENGINES[engine].label} gave no result on {comparison.name}: {error}"
            for engine, error in comparison.errors.items()
            if engine != OURS
        ]
    used = dict.fromkeys(EVERY_WORKLOAD[comparison.name].data for comparison in comparisons)
    remarks.append("Data. " + " ".join(f"{n}: {SOURCES[n].credit.rstrip('.')}." for n in used))
    bullets = "\n".join(f"- {remark}" for remark in remarks)
    return "\n\n".join([_summary(comparisons), _details(comparisons), bullets])


def as_json(
    comparisons: Sequence[Comparison], machine: dict[str, Any], notes: Sequence[str]
) -> str:
    workloads = {
        comparison.name: asdict(comparison)
        | {"fault": comparison.fault(), "speedup": {s: comparison.speedup(s) for s in STEPS}}
        for comparison in comparisons
    }
    document = {
        "machine": machine,
        "notes": list(notes),
        "workloads": workloads,
        "mean_speedup": {step: mean_speedup(comparisons, step) for step in STEPS},
    }
    # JSON has no infinity, which is the violation of an infeasible model: write null.
    return json.dumps(json.loads(json.dumps(document), parse_constant=lambda _: None), indent=2)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def seconds(time: float) -> str:
    return f"{time:.0f}" if time >= 99.95 else f"{time:#.3g}"


def _summary(comparisons: Sequence[Comparison]) -> str:
    rows = []
    for comparison in comparisons:
        row = [comparison.name, "{:,} × {:,}".format(*comparison.shape)]
        for step in STEPS:
            peer = comparison.fastest_peer(step)
            ours = _seconds(comparison, OURS, step)
            theirs = f"{_seconds(comparison, peer, step)} ({ENGINES[peer].label})" if peer else "–"
            verdict = "FAILED" if comparison.fault() else ratio(comparison.speedup(step))
            row += [ours, theirs, verdict]
        rows.append(row)
    fit, predict = (ratio(mean_speedup(comparisons, step)) for step in STEPS)
    rows.append(["**geometric mean**", "", "", "", f"**{fit}**", "", "", f"**{predict}**"])
    against = ["fastest peer, s", "speed-up"]
    return table(["workload", "rows × features", "fit, s", *against, "predict, s", *against], rows)


def _details(comparisons: Sequence[Comparison]) -> str:
    header = ["workload", "library", "fit, s", "predict, s", "extra MB", "support vectors"]
    rows = [
        [
            comparison.name,
            ENGINES[engine].label,
            *(_seconds(comparison, engine, step) for step in STEPS),
            "–" if result.extra_mb is None else f"{result.extra_mb:,.0f}",
            f"{result.support_vectors:,}",
            f"{result.score:.4f}",
            "infeasible" if math.isinf(result.kkt_violation) else f"{result.kkt_violation:.1e}",
        ]
        for comparison in comparisons
        for engine, result in comparison.results.items()
    ]
    return table([*header, "test score", "KKT violation"], rows)


def _seconds(comparison: Comparison, engine: str, step: str) -> str:
    if engine not in comparison.results:
        return "–"
    return seconds(getattr(comparison.results[engine], step))


def ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}×"


def _cpu_name() -> str:
    try:
        if platform.system() == "Darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    except (OSError, subprocess.CalledProcessError):
        pass
    return platform.processor() or platform.machine()
