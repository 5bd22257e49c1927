"""Time widemargin's reader of LIBSVM data files against scikit-learn's."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_svmlight_file

from benchmarks.report import seconds, table
from widemargin.io import read_libsvm

# Each kind's columns, items a row, and format of a value.
KINDS = {
    "sparse-binary": (300, 14, "%.0f"),
    "dense-6-digits": (54, 54, "%g"),
    "wide-17-digits": (60_000, 100, "%.17g"),
}
_DISTINCT_ROWS = 5000


def generate(path: Path, kind: str, megabytes: float) -> Path:
    columns, items, style = KINDS[kind]
    rng, lines = np.random.default_rng(0), []
    for _ in range(_DISTINCT_ROWS):
        indices = np.sort(rng.choice(columns, items, replace=False)) + 1
        values = np.ones(items) if kind == "sparse-binary" else rng.uniform(-1, 1, items)
        cells = (f"{index}:{style % value}" for index, value in zip(indices, values, strict=True))
        lines.append(f"{rng.choice([-1, 1]):+} {' '.join(cells)}\n".encode())
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(lines[rng.integers(len(lines))])
    return path


def best_time(read: Callable[[], Any], repeat: int) -> tuple[float, Any]:
    times = []
    for _ in range(repeat):
        result = None  # so that freeing it is not timed
        start = time.perf_counter()
        result = read()
        times.append(time.perf_counter() - start)
    return min(times), result


def compare(path: Path, repeat: int) -> tuple[bool, list[str]]:
    ours, (X, y) = best_time(lambda: read_libsvm(path, zero_based=True), repeat)
    peers, (Z, labels) = best_time(lambda: load_svmlight_file(str(path), zero_based=True), repeat)
    agrees = X.shape == Z.shape and (X != Z).nnz == 0 and np.array_equal(y, labels)
    return agrees, [
        path.name,
        f"{path.stat().st_size / 1e6:.0f}",
        seconds(ours),
        seconds(peers),
        f"{peers / ours:.1f}×",
        "yes" if agrees else "**NO**",
    ]


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reading", description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: generated files")
    parser.add_argument("--megabytes", type=float, default=100, help="of each generated file")
    parser.add_argument("--repeat", type=int, default=3, help="keep the best of so many timings")
    options = parser.parse_args(argv)
    if options.repeat < 1 or options.megabytes <= 0:
        parser.error("--repeat and --megabytes must be positive")
    with tempfile.TemporaryDirectory() as folder:
        generated = (generate(Path(folder, kind), kind, options.megabytes) for kind in KINDS)
        try:
            outcomes = [compare(path, options.repeat) for path in options.files or generated]
        except (OSError, ValueError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
    header = ["file", "MB", "widemargin s", "scikit-learn s", "speed-up", "same values"]
    print(table(header, [row for _, row in outcomes]))
    return 0 if all(agrees for agrees, _ in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
