"""A file's target column: whether it holds classes or quantities, and the classes' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from widemargin._tables.cell_reader import CellReader
from widemargin._tables.cells import NUMBER, as_written, level_of, listed, numbers_or_nan, warn
from widemargin._tables.column import BY_TYPE
from widemargin._tables.kinds import kind_of

_MOST_NUMBERED_CLASSES = 20
_FEWEST_ROWS_A_CLASS = 5
_ZERO_PADDED = r"0[0-9]+"


@dataclass(frozen=True)
class Target:
    y: np.ndarray | None = None  # labels, or quantities with NaN for stray cells
    text: pd.Series | None = None
    class_names: list[str] | None = None
    notation: str | None = None


def read_target(
    cells: pd.Series,
    task: str | None,
    reader: CellReader,
    *,
    asked: str | None = None,
    is_libsvm: bool = False,
) -> Target:
    """Read a column without missing cells. `task` is "classes", "regression" or None to infer."""
    text = as_written(cells)
    if task is None:
        column, scan = kind_of(cells, asked)
        if column.kind == "date" and text.nunique() > _MOST_NUMBERED_CLASSES:
            raise ValueError(
                f"the target column {column.name!r} holds dates. Choose another with --target."
            )
        plain = text
        if scan and column.kind == "number" and not text.str.fullmatch(NUMBER).all():
            values = scan.values(scan.evidence)
            plain = text.where(np.isnan(values), pd.Series(values, text.index).map(repr))
        is_declared = asked or column.reason == BY_TYPE
        task = "classes" if is_declared or holds_classes(plain, is_libsvm=is_libsvm) else None
    if task == "classes":
        text = text if asked or is_libsvm else with_one_spelling(text)
        labels, names = read_classes(text, is_libsvm=is_libsvm)
        return Target(labels, text, names)
    column, scan = kind_of(cells, "numeric")
    if scan is None or column.kind == "date":
        raise ValueError(f"the target column {column.name!r} holds dates, not quantities")
    ((column, values),) = reader.read([(column, scan)])
    return Target(values, text, None, column.notation)


def holds_classes(cells: pd.Series, *, is_libsvm: bool) -> bool:
    """Guess the task. Stray text does not turn quantities into classes."""
    text = as_written(cells)
    values = numbers_or_nan(text)
    is_number = np.isfinite(values)
    distinct, counts = np.unique(values[is_number], return_counts=True)
    if text.str.fullmatch(_ZERO_PADDED).any():
        return True
    if not is_number.all() and 2 * len(distinct) < text.nunique():
        return True
    if len(distinct) <= 2:
        return True
    if (distinct != np.round(distinct)).any():
        return False
    if len(distinct) <= _MOST_NUMBERED_CLASSES:
        return is_libsvm or len(distinct) < len(text)
    # That format has no other way to write classes, so there may well be many.
    return is_libsvm and counts.min() >= _FEWEST_ROWS_A_CLASS


def with_one_spelling(text: pd.Series) -> pd.Series:
    """Give the labels that differ only as `class_key` allows their commonest spelling."""
    chosen: dict[Any, str] = {}
    counts = text.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    spelling = {word: chosen.setdefault(class_key(word), word) for word in counts.index}
    merged = [word for word in spelling if spelling[word] != word]
    if not merged:
        return text
    others = f", and likewise {listed(merged[1:], 3)}" * (len(merged) > 1)
    warn(
        f"column {text.name!r}: {merged[0]!r} is taken for the class {spelling[merged[0]]!r}"
        f"{others}. Name the column with --match-case to keep them apart."
    )
    return text.map(spelling)


def class_key(label: str) -> Any:
    """Labels are one class whatever their case or closing full stop, and so are equal numbers."""
    if re.fullmatch(NUMBER, label) and len(label) < 16 and not re.fullmatch(_ZERO_PADDED, label):
        return float(label)
    return level_of(label).rstrip(". ") or label


def class_positions(text: pd.Series, names: Sequence[str]) -> np.ndarray:
    """Return the position of each label among `names`, or -1. An exact match comes first."""
    exact = {name: at for at, name in enumerate(names)}
    alike = {class_key(name.strip()): at for at, name in reversed(list(enumerate(names)))}
    # A spreadsheet turns the code 007 into 7.
    padded = {float(one): at for one, at in exact.items() if re.fullmatch(_ZERO_PADDED, one)}
    alike = padded | alike
    codes, words = pd.factorize(text)
    found = [exact.get(word, alike.get(class_key(word), -1)) for word in words]
    return np.array(found, np.int64)[codes]


def read_classes(cells: pd.Series, *, is_libsvm: bool) -> tuple[np.ndarray, list[str]]:
    """Return the labels to fit, and how the file spells each of them, in sorted order.

    Whole numbers become integers, as they would for whoever reads the same file in Python. In a
    LIBSVM file, equal numbers are one class, named as it first appears.
    """
    text = as_written(cells)
    labels, values = text.to_numpy(object), numbers_or_nan(text)
    _, first_rows, codes = np.unique(values, return_index=True, return_inverse=True)
    if is_libsvm:
        labels = labels[first_rows][codes]
    is_whole = ((values == np.round(values)) & (np.abs(values) < 2**53)).all()
    if (
        is_whole
        and len(first_rows) == len(set(labels))
        and (is_libsvm or not text.str.fullmatch(_ZERO_PADDED).any())
    ):
        return values.astype(np.int64), labels[first_rows].tolist()
    return labels, sorted(set(labels))
