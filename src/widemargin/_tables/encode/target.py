"""A target column: which rows have one, whether it holds classes, and the classes' names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api import types

from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import (
    MISSING,
    NO_VALUE,
    NUMBER,
    as_written,
    counted,
    distinct,
    first_of,
    flags,
    is_among,
    level_of,
    listed,
    numbers_or_nan,
    text_of,
    warn,
)
from widemargin._tables.read.column import BY_TYPE
from widemargin._tables.read.kinds import kind_of
from widemargin._tables.read.names import says_class, says_quantity
from widemargin._tables.read.number_cells import duration_unit
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.spellings import case_matters, code_like_na, is_slip, rows_by_spelling

_MOST_NUMBERED_CLASSES = 20
_FEWEST_ROWS_A_CLASS = 5
_ZERO_PADDED = r"0[0-9]+"


@dataclass(frozen=True)
class Target:
    y: np.ndarray | None = None  # labels, or quantities with NaN for stray cells
    text: pd.Series | None = None
    class_names: list[str] | None = None
    notation: str | None = None
    unit: str = ""


def lacks_target(cells: pd.Series, options: TableOptions, *, is_declared: bool) -> np.ndarray:
    """Return which rows of a file have no target. In declared classes, only empty cells count."""
    text = text_of(cells)
    if is_declared or isinstance(cells.dtype, pd.CategoricalDtype):
        return is_among(text, [""])
    # "None" or "-" beside two or three numbers is more likely a class.
    if kind_of(cells)[0].is_numeric and cells.nunique() > _MOST_NUMBERED_CLASSES:
        return is_among(text, NO_VALUE)
    rows = rows_by_spelling(cells)
    mark, missing = code_like_na(rows), is_among(text, MISSING)
    if mark is None or is_slip(rows[mark], max(rows.values())):
        return missing
    is_mark = flags(pc.equal(text, mark))
    # A file has one way to write a missing value. If that is another, this is a class.
    if (missing & ~is_mark).any() or options.na is not None:
        return missing & ~is_mark
    raise ValueError(
        f"{first_of(cells, is_mark)} may be a class like the others, or mean that there is none. "
        f"Pass {options.spell('categorical', cells.name)} if it is a class, or "
        f"{options.spell('na', mark)} to leave its {counted(rows[mark], 'row')} out."
    )


def read_target(
    cells: pd.Series,
    task: str | None,
    reader: CellReader,
    *,
    asked: str | None = None,
    is_libsvm: bool = False,
) -> Target:
    """Read a column without missing cells. `task` is "classes", "regression" or None to infer."""
    if task != "classes" and not (asked or is_libsvm or cells.name in reader.options.numeric):
        ask_about_target_codes(cells, reader)
    task = task or ("classes" if asked else task_of(cells, reader.options, is_libsvm=is_libsvm))
    text = as_written(cells)
    if task == "classes":
        text = text if asked or is_libsvm else with_one_spelling(text)
        labels, names = read_classes(text, is_libsvm=is_libsvm)
        return Target(labels, text, names)
    column, scan = kind_of(cells, "numeric")
    if scan is None or column.kind == "date":
        raise ValueError(f"the target column {column.name!r} holds dates, not quantities")
    ((column, values),) = reader.read([(column, scan)])
    return Target(values, text, None, column.notation, column.unit)


def ask_about_target_codes(cells: pd.Series, reader: CellReader) -> None:
    column, scan = kind_of(cells)
    reader.ask_about_codes([(column, scan)] if scan else [])


def task_of(cells: pd.Series, options: TableOptions, *, is_libsvm: bool = False) -> str:
    """Return "classes" or "regression". Stray text does not turn quantities into classes."""
    column, scan = kind_of(cells)
    if scan and column.kind == "date" and duration_unit(scan):  # 3:41:07 is no time of day here
        column, scan = kind_of(cells, "numeric")
    if column.kind == "date" and cells.nunique() > _MOST_NUMBERED_CLASSES:
        remedy = "Choose another with --target" if options.as_flags else "Convert them to numbers"
        raise ValueError(f"the target column {column.name!r} holds dates. {remedy}.")
    scan = scan if column.kind == "number" else None
    values = scan.values(scan.evidence) if scan else numbers_or_nan(cells)
    is_number = np.isfinite(values)
    numbers, rows = np.unique(values[is_number], return_counts=True)
    words = [] if types.is_numeric_dtype(cells) else distinct(cells[~is_number])[0]
    if column.reason == BY_TYPE or len(numbers) <= 2 or len(numbers) < len(words):
        return "classes"
    if not types.is_numeric_dtype(cells) and as_written(cells).str.fullmatch(_ZERO_PADDED).any():
        return "classes"
    if (numbers % 1).any() or (len(numbers) == len(cells) and not is_libsvm):
        return "regression"
    if len(numbers) <= _MOST_NUMBERED_CLASSES or says_class(column.name):
        return "classes"
    if rows.min() < _FEWEST_ROWS_A_CLASS or says_quantity(column.name):
        return "regression"
    # That format has no other way to write classes, so there may well be many.
    if is_libsvm:
        return "classes"
    if numbers[0] in (0, 1) and np.ptp(numbers) < len(numbers) and rows.max() <= 10 * rows.min():
        choices = "--task classes or --task regression" if options.as_flags else "SVC() or SVR()"
        raise ValueError(
            f"the target {column.name!r} has each whole number from {numbers[0]:g} to "
            f"{numbers[-1]:g} many times, so it may number classes or count something. "
            f"Pass {choices}."
        )
    return "regression"


def with_one_spelling(text: pd.Series) -> pd.Series:
    """Give the labels that are plainly one class their commonest spelling."""
    rows = rows_by_spelling(text)
    by_case = case_matters(rows)
    chosen: dict[Any, str] = {}
    spelling = {}
    for word in sorted(rows, key=lambda one: -rows[one]):
        key = class_key(word)
        if by_case and isinstance(key, str):
            key = word.rstrip(". ") or word
        spelling[word] = usual = chosen.setdefault(key, word)
        # Sections and diagnoses tell 1.1 from 1.10.
        if isinstance(key, float) and key % 1 and not is_slip(rows[word], rows[usual]):
            spelling[word] = word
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
    keys = [class_key(name.strip()) for name in names]
    # Beside the classes Aa and aa, AA is neither.
    repeated = {key for key, count in Counter(keys).items() if count > 1}
    alike = {key: at for at, key in enumerate(keys) if key not in repeated}
    # A spreadsheet turns the code 007 into 7.
    padded = {float(one): at for one, at in exact.items() if re.fullmatch(_ZERO_PADDED, one)}
    alike = padded | alike
    codes, words = pd.factorize(text)
    found = [
        exact.get(word, exact.get(word.rstrip("."), alike.get(class_key(word), -1)))
        for word in words
    ]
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
    has_codes = is_whole and not is_libsvm and text.str.fullmatch(_ZERO_PADDED).any()
    if is_whole and len(first_rows) == len(set(labels)) and not has_codes:
        return values.astype(np.int64), labels[first_rows].tolist()
    return labels, sorted(set(labels))
