"""Deciding what each column of a table holds, and which columns are of no use to a model."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api import types

from widemargin._tables.cell_reader import CellReader
from widemargin._tables.cells import MISSING, distinct, is_among, level_of, text_of
from widemargin._tables.column import ASKED, BY_TYPE, Column, find, resolve
from widemargin._tables.date_cells import scan_dates
from widemargin._tables.layout import ROW_LABELS
from widemargin._tables.number_cells import scan_numbers
from widemargin._tables.options import TableOptions
from widemargin._tables.scan import Scan

# Below this many rows or values, that all of them differ means little.
_MANY = 20
_ID_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_]|^(?:index|row|key|no\.?|nr|#|unnamed: \d+)$"
    r"|^(?:row|serial|record|case)[\W_]?(?:id|no\.?|num|number)$)|[a-z]I[dD]$"
)
_CODE_NAME = re.compile(r"[\W_](?:no\.?|nr|number|code|key|ref)$", re.IGNORECASE)
_BAND = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|(?:or )?more|[-–] ?\d+)")
_FEWEST_ROWS_A_BAND = 5
_ORDINALS = ("st", "nd", "rd", "th")


@dataclass(frozen=True)
class Survey:
    table: pd.DataFrame  # the columns in use: float64, datetime64, or as they came
    columns: list[Column]
    dropped: dict[str, str]  # the reason for each


def survey(table: pd.DataFrame, options: TableOptions, reader: CellReader) -> Survey:
    """Decide the kind of each column, and read its cells as that kind."""
    names = [str(label) for label in table.columns]
    cells = find(table, names)
    asked = asked_kinds(names, options)
    kept = {*asked, *resolve(options.keep, names)}
    dropped = {name: ASKED for name in names if asked.get(name) == "drop"}
    found = {name: kind_of(cells[name], asked.get(name)) for name in names if name not in dropped}
    for name, (_, scan) in found.items():
        if name not in kept and (reason := _why_useless(cells[name], scan)):
            dropped[name] = reason
    if len(dropped) == len(names):
        # Counting from 1 is all that some small tables have for a feature.
        counters = [name for name, (_, scan) in found.items() if scan and scan.readable.any()]
        dropped = {name: reason for name, reason in dropped.items() if name not in counters}
    if len(dropped) == len(names):
        reasons = "; ".join(f"{name!r}: {dropped[name]}" for name in names[:5])
        raise ValueError(
            f"no column is left to learn from ({reasons}). {options.spell('keep')} keeps one."
        )

    found = {name: pair for name, pair in found.items() if name not in dropped}
    columns = {name: column for name, (column, _) in found.items()}
    arrays = {name: cells[name].array for name in found}
    for column, values in reader.read([(column, scan) for column, scan in found.values() if scan]):
        columns[column.name], arrays[column.name] = column, values
    in_order = {name: dropped[name] for name in names if name in dropped}
    return Survey(pd.DataFrame(arrays, table.index), list(columns.values()), in_order)


def asked_kinds(names: list[str], options: TableOptions) -> dict[str, str]:
    """Return the option that names each column, of those that some option names."""
    asked: dict[str, str] = {}
    for option in ("categorical", "numeric", "drop"):
        for name in resolve(getattr(options, option), names):
            if asked.setdefault(name, option) != option:
                first, second = options.spell(asked[name]), options.spell(option)
                raise ValueError(f"column {name!r} is named by both {first} and {second}")
    for name in resolve(options.keep, names):
        if asked.get(name) == "drop":
            first, second = options.spell("keep"), options.spell("drop")
            raise ValueError(f"column {name!r} is named by both {first} and {second}")
    return asked


def kind_of(cells: pd.Series, asked: str | None = None) -> tuple[Column, Scan | None]:
    """Return the column's kind, and its cells as scanned if they are numbers or dates."""
    name = str(cells.name)
    if asked == "categorical":
        return Column(name, "category", ASKED, levels=[]), None
    if types.is_complex_dtype(cells):
        raise ValueError(f"column {name!r} holds complex numbers: split them into real ones")
    is_category = isinstance(cells.dtype, pd.CategoricalDtype) or types.is_bool_dtype(cells)
    if is_category and not asked:
        return Column(name, "category", BY_TYPE, levels=[]), None
    if types.is_datetime64_any_dtype(cells):
        return Column(name, "date", BY_TYPE), scan_dates(cells)

    numbers = scan_numbers(cells)
    unit = _common_unit(numbers)
    if asked or _holds_numbers(numbers, unit):
        reason = ASKED if asked else "its cells are numbers"
        return Column(name, "number", reason, unit=unit), numbers
    dates = scan_dates(cells)
    if _is_mostly(dates, dates.readable):
        return Column(name, "date", "its cells are dates"), dates
    return Column(name, "category", "its cells are text", levels=[]), None


def _common_unit(scan: Scan) -> str:
    """Return the unit that most of the numbers have. The o of one 3o is a slip, not a unit."""
    if scan.units is None or not (readable := scan.readable).any():
        return ""
    ((unit, count),) = Counter(scan.units[readable]).most_common(1)
    is_common = count > max(1, readable.sum() / 2)
    return unit if is_common and unit not in _ORDINALS and not re.search(r"\d\d", unit) else ""


def _holds_numbers(scan: Scan, unit: str) -> bool:
    """Whether the column is meant as numbers, even if some of its cells are not."""
    is_number = scan.readable
    if scan.units is None and (is_number | scan.missing).all():
        return True
    if types.is_numeric_dtype(scan.cells):
        return True
    words, codes = distinct(text_of(scan.cells))
    has_fractions = (np.fmin(*map(abs, scan.readings))[is_number] % 1 != 0).any()
    if scan.units is not None:
        # A few values such as 2B or 3rd are categories. Many are measurements in mixed units.
        has_letters = np.array([one[:1].isalpha() for one in scan.units], bool)
        is_odd = has_letters & (scan.units != unit)
        is_few = len(np.unique(codes[is_number & has_letters])) <= _MANY
        if is_few and is_odd.any() and not has_fractions:
            is_number = is_number & ~has_letters
        elif not (unit or has_fractions):
            is_number = is_number & ~is_odd
    # Whole numbers among many codes such as PC 17599 are codes themselves.
    others = np.unique(codes[~is_number & ~scan.missing])
    n_codes = sum(bool(re.search(r"\d", words[at])) for at in others)
    if n_codes > max(_MANY, len(words) / 10) and not has_fractions:
        return False
    # So are 0, 1, 2 and 3+, if the last is on too many rows to be a slip.
    is_band = [_BAND.fullmatch(words[at]) for at in others]
    if len(words) <= _MANY and others.size and all(is_band):
        is_number = is_number & (np.bincount(codes)[others].max() < _FEWEST_ROWS_A_BAND)
    return _is_mostly(scan, is_number)


def _is_mostly(scan: Scan, chosen: np.ndarray) -> bool:
    """Whether half of the filled cells are chosen, or most of their different values."""
    if not chosen.any():
        return False
    if 2 * chosen.sum() >= (~scan.missing).sum():
        return True
    _, codes = distinct(text_of(scan.cells))
    return 2 * len(np.unique(codes[chosen])) > len(np.unique(codes[~scan.missing]))


def _counts_rows(values: np.ndarray) -> bool:
    """A few rows may have gone. Ages and years also rise by one, but start elsewhere."""
    steps, first = np.diff(values), values[0]
    is_start = first in (0, 1) or (first >= 1000 and not 1500 <= first <= 2100)
    return bool(is_start and steps.min() > 0 and (steps == 1).mean() >= 0.8)


def _is_zero_padded(cells: pd.Series) -> bool:
    """Whether these are codes such as 004217. A time of day such as 0930 is too short."""
    if types.is_numeric_dtype(cells):
        return False
    return bool(pc.any(pc.match_substring_regex(text_of(cells), r"^0\d{4,}$")).as_py())


def _why_useless(cells: pd.Series, scan: Scan | None) -> str | None:
    if cells.name == ROW_LABELS:
        return "it has no name, so it is taken for row labels"
    is_named_so = _ID_NAME.search(str(cells.name).strip())
    if scan is None:
        text = text_of(cells)
        words, codes = distinct(text.filter(~is_among(text, MISSING)))
        count, n_different = len(codes), len(set(map(level_of, words)))
        is_id = 2 * n_different > count >= _MANY or (is_named_so and n_different == count > 2)
    elif scan.missing.all():
        count = 0
    elif scan.kind == "date":
        return None
    else:
        values = scan.values(scan.evidence)
        values = values[np.isfinite(values)]
        count = len(values)
        if not count or (values % 1).any():
            return None
        if count >= _MANY and _counts_rows(values):
            return "it numbers the rows"
        if not (is_named_so or _CODE_NAME.search(str(cells.name)) or _is_zero_padded(cells)):
            return None
        n_different = len(np.unique(values))
        is_id = n_different == count >= _MANY
        if is_named_so:
            is_id = 2 * n_different > count >= _MANY or n_different == count > 2
    if not count:
        return "it is empty"
    return f"like an ID, it has {n_different:,} values in {count:,} rows" if is_id else None
