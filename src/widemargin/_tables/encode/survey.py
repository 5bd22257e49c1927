"""A table's columns, each read as its kind, without those that only tell the rows apart."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api import types

from widemargin._tables.encode.words import holds_words
from widemargin._tables.read import names
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import (
    MISSING,
    Scan,
    distinct,
    first_of,
    flags,
    is_missing,
    level_of,
    text_of,
    warn,
)
from widemargin._tables.read.column import ASKED, BY_TYPE, Column, find, resolve
from widemargin._tables.read.kinds import asked_kinds, kind_of
from widemargin._tables.read.layout import ROW_LABELS
from widemargin._tables.read.missing_codes import codes_for, without_codes
from widemargin._tables.read.number_cells import scan_numbers
from widemargin._tables.read.options import TableOptions

# Below this many rows or values, that all of them differ means little.
_MANY = 20
_FEWEST_ROWS_A_LEVEL = 5
# 120/80, 5'11" and 12 fl oz, but not 555-0199.
_NUMBERS_WITH_SIGNS = re.compile(r"[\d ]+[^\w\s-][\W\d]+|[\d.,]+ [^\W\d].*")
_LEAST_CORRELATION, _LEAST_STANDARD_ERRORS = 0.2, 3.5


@dataclass(frozen=True)
class Survey:
    table: pd.DataFrame  # the columns in use: float64, datetime64, or as they came
    columns: list[Column]
    dropped: dict[str, str]  # the reason for each

    def warn_of_dropped(self, options: TableOptions) -> None:
        for name, reason in self.dropped.items():
            if reason != ASKED:
                keep = options.spell("keep", name)
                warn(f"column {name!r} is left out: {reason}. {keep} keeps it.")


def survey(
    table: pd.DataFrame, options: TableOptions, reader: CellReader, target: pd.Series | None
) -> Survey:
    """The target never decides what a column is. It only shows when to ask about leaving it out."""
    given = [str(label) for label in table.columns]
    asked = asked_kinds(given, options)
    kept = {*asked, *resolve(options.keep, given)}
    codes = {name: codes_for(options, name) for name in given}
    cells = {name: without_codes(one, codes[name]) for name, one in find(table, given).items()}
    cells = {name: one if one.name == name else one.rename(name) for name, one in cells.items()}
    found: dict[str, tuple[Column, Scan | None]] = {}
    dropped = {name: ASKED for name in given if asked.get(name) == "drop"}
    if target is not None and target.name not in kept and _is_among(target, cells):
        dropped[str(target.name)] = "it is the target"
    ambiguous = []
    for name in (one for one in given if one not in dropped):
        column, scan = kind_of(cells[name], asked.get(name))
        is_settled = name in asked or (name in kept and column.reason == BY_TYPE)
        if scan is None and not is_settled and holds_words(cells[name]):
            column = replace(column, kind="words", reason="its cells are free text")
        elif name not in kept and (useless := _why_useless(cells[name], scan)):
            dropped[name] = useless.reason
            if _target_follows(useless.order, target):
                ambiguous.append(name)
        found[name] = replace(column, na=codes[name]), scan

    if len(dropped) == len(given):
        # Counting from 1 is all that some small tables have for a feature.
        counters = [name for name, (_, scan) in found.items() if scan and scan.readable.any()]
        dropped = {name: reason for name, reason in dropped.items() if name not in counters}
    for name in ambiguous:
        if name in dropped:
            raise _ambiguity(cells[name], dropped[name], found[name][1], options)
    if len(dropped) == len(given):
        reasons = "; ".join(f"{name!r}: {dropped[name]}" for name in given[:5])
        raise ValueError(
            f"no column is left to learn from ({reasons}). {options.spell('keep')} keeps one."
        )

    found = {name: pair for name, pair in found.items() if name not in dropped}
    columns = {name: column for name, (column, _) in found.items()}
    arrays = {name: cells[name].array for name in found}
    scans = [(column, scan) for column, scan in found.values() if scan]
    for column, values in reader.read(scans):
        columns[column.name], arrays[column.name] = column, values
    reader.ask_about_codes([pair for pair in scans if pair[0].name not in asked])
    in_order = {name: dropped[name] for name in given if name in dropped}
    return Survey(pd.DataFrame(arrays, table.index), list(columns.values()), in_order)


def _is_among(target: pd.Series, columns: dict[str, pd.Series]) -> bool:
    namesake = columns.get(str(target.name))
    return namesake is not None and bool(text_of(namesake).equals(text_of(target)))


def _ambiguity(
    cells: pd.Series, reason: str, scan: Scan | None, options: TableOptions
) -> ValueError:
    keep, drop = (options.spell(option, str(cells.name)) for option in ("keep", "drop"))
    start = f"{first_of(cells, ~is_missing(cells))}: the column seems of no use, as {reason}, but "
    if scan is None:
        return ValueError(f"{start}the target follows it. Rewrite its cells, or pass {drop}.")
    return ValueError(
        f"{start}the target follows it. Pass {keep} if it measures something, or {drop} if it is "
        "an ID and the rows are merely sorted."
    )


class _Useless(NamedTuple):
    """Why a column teaches a model nothing about new rows."""

    reason: str
    # If the cells could also be measurements: values by which to see whether the target follows.
    order: np.ndarray | None = None


def _why_useless(cells: pd.Series, scan: Scan | None) -> _Useless | None:
    """`scan` has the cells as numbers or dates, if that is what they are."""
    if scan is None:
        return _useless_text(cells)
    if scan.missing.all():
        return _Useless("it is empty")
    values = scan.values(scan.evidence)
    known = values[np.isfinite(values)]
    is_whole = scan.kind == "number" and len(known) and not (known % 1).any()
    if cells.name == ROW_LABELS and (is_whole or scan.kind == "date"):
        return _Useless("it has no name, so it is taken for row labels")
    is_id = names.says_id(cells.name)
    if not is_whole or (names.says_quantity(cells.name) and not is_id):
        return None
    if len(known) >= _MANY and _counts_rows(known, cells.name):
        is_sure = is_id or names.suits_row_numbers(cells.name)
        return _Useless("it numbers the rows", None if is_sure else values)
    is_id |= _is_zero_padded(cells)
    if not (is_id or names.hints_at_id(cells.name)):
        return None
    count, different = len(known), len(np.unique(known))
    if different == count >= _MANY or (is_id and _hardly_repeat(different, count)):
        return _Useless(_like_an_id(different, count), None if is_id else values)
    return None


def _useless_text(cells: pd.Series) -> _Useless | None:
    words, codes = distinct(text := text_of(cells))
    levels = ["" if word.lower() in MISSING else level_of(word) for word in words]
    rows = pd.Series(np.bincount(codes)).groupby(levels).sum()
    filled = rows.drop("", errors="ignore")
    count, different = int(filled.sum()), len(filled)
    if not count:
        return _Useless("it is empty")
    if cells.name == ROW_LABELS and 2 * different > count:
        return _Useless("it has no name, so it is taken for row labels")
    if names.says_id(cells.name) and _hardly_repeat(different, count):
        return _Useless(_like_an_id(different, count))
    # A few common values among many single ones can be learned from.
    has_levels = 4 * rows[rows >= _FEWEST_ROWS_A_LEVEL].sum() >= len(cells)
    if has_levels or not 2 * different > count >= _MANY:
        return None
    if not (names.says_quantity(cells.name) or _NUMBERS_WITH_SIGNS.fullmatch(max(filled.index))):
        return _Useless(_like_an_id(different, count))
    first = scan_numbers(pd.Series(flags(text), dtype="string").str.extract(r"(\d+)")[0])
    reason = f"its {different:,} different values cannot be read as numbers or dates"
    return _Useless(reason, first.readings[0])


def _target_follows(order: np.ndarray | None, target: pd.Series | None) -> bool:
    """Whether the target has a trend, or runs, in rows that are sorted by `order`."""
    if order is None or target is None:
        return False
    numbers = scan_numbers(target)
    values = numbers.values(numbers.evidence)
    is_numeric = 2 * np.isfinite(values).sum() > len(values)
    ranks = pd.Series(values if is_numeric else flags(text_of(target))).rank().to_numpy()
    known = np.flatnonzero(np.isfinite(order) & np.isfinite(ranks))
    # Ties go in a fixed disorder, or a table that is sorted by its target would show runs.
    known = np.random.RandomState(0).permutation(known)
    ranks = ranks[known[np.argsort(order[known], kind="stable")]]
    if len(ranks) < _MANY or not np.ptp(ranks):
        return False
    ranks = (ranks - ranks.mean()) / ranks.std()
    runs, trend = np.mean(ranks[1:] * ranks[:-1]), np.corrcoef(ranks, np.arange(len(ranks)))[0, 1]
    least = max(_LEAST_CORRELATION, _LEAST_STANDARD_ERRORS / np.sqrt(len(ranks)))
    return bool(max(runs, abs(trend)) > least)


def _hardly_repeat(different: int, count: int) -> bool:
    return 2 * different > count >= _MANY or different == count > 2


def _like_an_id(different: int, count: int) -> str:
    return f"like an ID, it has {different:,} values in {count:,} rows"


def _counts_rows(values: np.ndarray, name: object) -> bool:
    """A few rows may have gone. Ages and years also rise by one, but start elsewhere."""
    steps, first = np.diff(values), values[0]
    is_round = first in (0, 1, 101) or (first >= 1000 and not 1500 <= first <= 2100)
    is_start = is_round or names.says_record(name)
    return bool(is_start and steps.min() > 0 and (steps == 1).mean() >= 0.8)


def _is_zero_padded(cells: pd.Series) -> bool:
    """Whether these are codes such as 004217. A time of day such as 0930 is too short."""
    if types.is_numeric_dtype(cells):
        return False
    return bool(pc.any(pc.match_substring_regex(text_of(cells), r"^0\d{4,}$")).as_py())
