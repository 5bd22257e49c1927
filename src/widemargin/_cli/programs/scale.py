"""``wm-svm-scale``."""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from widemargin._cli.programs import shell
from widemargin._cli.programs.shell import ProgramError, UsageError
from widemargin._data import libsvm_records as records
from widemargin._formats.libsvm.ranges import Ranges, parse_ranges, stretched
from widemargin._support.atomic import atomic_output

USAGE = """\
Usage: wm-svm-scale [options] data_filename
options:
-l lower        what each feature's least value becomes; default -1
-u upper        what its greatest becomes; default +1
-y lower upper  scale the targets too, to these bounds
-s file         save the ranges to this file
-r file         use the ranges in this file, as a test set must
"""

_MOST_WARNINGS = 20


def main(arguments: Sequence[str] | None = None) -> None:
    shell.run(_scale, USAGE, arguments)


def _scale(words: list[str]) -> None:
    options, paths = shell.split_options(words, {"l": 1, "u": 1, "y": 2, "s": 1, "r": 1})
    given = {flag[1]: values for flag, *values in options}
    numbers = {"l": [-1.0], "u": [1.0], "y": [0.0, 1.0]}
    for letter in numbers.keys() & given.keys():
        numbers[letter] = [shell.number(f"-{letter}", word) for word in given[letter]]
    (lower,), (upper,), (y_lower, y_upper) = numbers.values()
    if lower >= upper or y_lower >= y_upper:
        raise ProgramError("inconsistent lower/upper specification")
    if "r" in given and "s" in given:
        raise ProgramError("cannot use -r and -s simultaneously")
    if len(paths) != 1:
        raise UsageError
    saved = shell.require_output(given["s"][0], "can't open file", *paths) if "s" in given else None

    with shell.reading(paths[0], "can't open file") as blocks:
        rows = records.read_all(blocks)
        targets = rows.labels()
    if rows.uses_index_zero:
        shell.warn("minimal feature index is 0, but indices should start from 1")
    ranges = Ranges.of(rows, (lower, upper))
    if "y" in given and len(rows):
        ranges = replace(ranges, target=((y_lower, y_upper), (targets.min(), targets.max())))
    if "r" in given:
        ranges = _restored(given["r"][0], ranges, paths[0])
    if saved:
        with atomic_output(saved) as file:
            file.write(ranges.text())
    if (count := _write(rows, ranges)) > len(rows.values):
        shell.warn(
            f"original #nonzeros {len(rows.values)}\n       > new      #nonzeros {count}\n"
            "If feature values are non-negative and sparse, use -l 0 rather than the default -l -1"
        )


def _restored(path: str, own: Ranges, data_path: str) -> Ranges:
    with shell.reading(path, "can't open file") as blocks:
        ranges = parse_ranges(blocks)
    unseen = np.setdiff1d(own.indices, ranges.indices).tolist()
    for index in unseen[:_MOST_WARNINGS]:
        shell.warn(
            f"feature index {index} appeared in file {data_path} was not seen in the scaling "
            f"factor file {path}. The feature is scaled to 0."
        )
    if len(unseen) > _MOST_WARNINGS:
        shell.warn(f"so are {len(unseen) - _MOST_WARNINGS:,} more features.")
    return replace(ranges, target=ranges.target or own.target)


def _write(rows: records.Records, ranges: Ranges) -> int:
    """Print the scaled rows, and return the number of their items."""
    targets, count = rows.labels(), 0
    if ranges.target:
        targets = stretched(targets, *ranges.target[1], ranges.target[0])
    filled = np.count_nonzero(ranges.images_of_zero())
    for part in records.stretches(rows.starts + (filled + 1) * np.arange(len(rows) + 1)):
        starts = rows.starts[part.start : part.stop + 1]
        items = slice(starts[0], starts[-1])
        scaled = ranges.apply(starts - starts[0], rows.indices[items], rows.values[items])
        if not (np.isfinite(scaled[2]).all() and np.isfinite(targets[part]).all()):
            raise ValueError("a scaled value is not finite: a range is empty, or far too wide")
        pairs = zip(targets[part].tolist(), rows.queries[part].tolist(), strict=True)
        heads = (f"{target:.17g}" + f" qid:{query}" * (query >= 0) for target, query in pairs)
        sys.stdout.buffer.write(records.written(heads, *scaled, "%g"))
        count += len(scaled[2])
    return count
