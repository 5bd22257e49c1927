"""Time `read_table` against `pandas.read_csv`, and `TableModel` on a DataFrame against an array."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.reading import best_time
from benchmarks.report import seconds, table
from widemargin import SVC, TableModel
from widemargin.io import read_table

NUMBERS = ("decimal",)
MIXED = ("decimal", "whole", "category", "gaps", "date", "quoted", "decimal")
RECORDS = ("id", "time", *MIXED)
# Each file's rows, columns, the kinds that its columns take in turn, and its decimal mark.
FILES = {
    "tall numbers": (200_000, 20, NUMBERS, "."),
    "tall 17 digits": (200_000, 20, ("exact",), "."),
    "long numbers": (1_000_000, 8, NUMBERS, "."),
    "tall mixed": (200_000, 20, MIXED, "."),
    "tall mixed, decimal commas": (200_000, 20, MIXED, ","),
    "tall with IDs and times": (200_000, 9, RECORDS, "."),
    "tall with cells of two lines": (200_000, 8, ("lines", *MIXED), "."),
    "tall categories and booleans": (200_000, 20, ("category", "answer", "boolean"), "."),
    "wide numbers": (200, 20_000, NUMBERS, "."),
    "wide mixed": (200, 20_000, MIXED, "."),
    "square numbers": (2_000, 2_000, NUMBERS, "."),
    "square mixed": (2_000, 2_000, MIXED, "."),
}
FRAMES = ((200, 20_000), (2_000, 768))


def generate(rows: int, columns: int, kinds: Sequence[str]) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    makers = {
        "exact": lambda: rng.normal(size=rows),
        "decimal": lambda: rng.normal(size=rows).round(4),
        "whole": lambda: rng.integers(0, 500, rows),
        "gaps": lambda: np.where(rng.random(rows) < 0.05, np.nan, rng.normal(50, 9, rows).round(2)),
        "category": lambda: rng.choice(["red", "green", "blue", "amber"], rows),
        "quoted": lambda: rng.choice(["Smith, J", 'the "big" one', "a; b"], rows),
        "answer": lambda: rng.choice(np.array(["yes", "no", "maybe", None]), rows),
        "boolean": lambda: rng.random(rows) < 0.5,
        "lines": lambda: rng.choice(["High Street\nLeeds", "Dear Ann,\nthanks", "fine"], rows),
        "date": lambda: np.datetime64("2015-01-01") + rng.integers(0, 3000, rows).astype("m8[D]"),
        "time": lambda: (
            np.datetime64("2015-01-01T00:00:00") + rng.integers(0, 10**8, rows).astype("m8[s]")
        ),
        "id": lambda: [f"user_{number}" for number in rng.permutation(rows)],
    }
    return pd.DataFrame({f"x{at}": makers[kinds[at % len(kinds)]]() for at in range(columns)})


def compare_readers(path: Path, name: str, scale: float, repeat: int) -> tuple[bool, list[str]]:
    rows, columns, kinds, mark = FILES[name]
    written = generate(max(int(rows * scale), 30), max(int(columns * scale), 7), kinds)
    dialect = {"sep": ";" if mark == "," else ",", "decimal": mark}
    written.to_csv(path, index=False, **dialect)
    ours, read = best_time(partial(read_table, path), repeat)
    peers, _ = best_time(partial(pd.read_csv, path, **dialect), repeat)
    agrees = read.astype(written.dtypes).equals(written)
    times = [seconds(ours), seconds(peers), f"{ours / peers:.1f}×"]
    return agrees, [name, _shape(written), *times, "yes" if agrees else "**NO**"]


def compare_inputs(rows: int, columns: int, repeat: int) -> list[list[str]]:
    frame, y = generate(rows, columns, ("exact",)), np.arange(rows) % 2
    inputs = frame, np.ascontiguousarray(frame)
    fits = [best_time(partial(TableModel(SVC()).fit, X, y), repeat) for X in inputs]
    times = {"fit": [time for time, _ in fits], "predict": []}
    for X, (_, model) in zip(inputs, fits, strict=True):
        times["predict"].append(best_time(partial(model.predict, X), repeat)[0])
    return [
        [step, _shape(frame), seconds(ours), seconds(array), f"{ours / array:.1f}×"]
        for step, (ours, array) in times.items()
    ]


def one_row(name: str, kinds: Sequence[str], repeat: int) -> list[str]:
    frame = generate(500, 10, kinds)
    model = TableModel(SVC()).fit(frame, np.arange(len(frame)) % 2)
    time, _ = best_time(partial(model.predict, frame.iloc[:1]), 100 * repeat)
    return [f"10 columns, {name}", f"{1000 * time:.2f}"]


def _shape(frame: pd.DataFrame) -> str:
    return f"{frame.shape[0]:,} × {frame.shape[1]:,}"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tables", description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="of the rows and the columns")
    parser.add_argument("--repeat", type=int, default=3, help="keep the best of so many timings")
    options = parser.parse_args(argv)
    scale, repeat = options.scale, options.repeat
    if repeat < 1 or scale <= 0:
        parser.error("--repeat and --scale must be positive")
    with tempfile.TemporaryDirectory() as folder:
        outcomes = [compare_readers(Path(folder, "t.csv"), name, scale, repeat) for name in FILES]
    header = ["file", "shape", "read_table s", "pandas s", "ratio", "values as written"]
    print(table(header, [row for _, row in outcomes]), end="\n\n")
    shapes = [[max(int(size * scale), 10) for size in shape] for shape in FRAMES]
    rows = [row for shape in shapes for row in compare_inputs(*shape, repeat)]
    print(table(["TableModel", "shape", "DataFrame s", "array s", "ratio"], rows), end="\n\n")
    rows = [one_row("numbers", NUMBERS, repeat), one_row("mixed", MIXED, repeat)]
    print(table(["one row", "ms"], rows))
    return 0 if all(agrees for agrees, _ in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
