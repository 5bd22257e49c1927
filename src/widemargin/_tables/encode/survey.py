"""A table's columns, each read as its kind, without those that only tell the rows apart."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from widemargin._tables.encode.words import holds_words
from widemargin._tables.read import names
from widemargin._tables.read.bulk import Bulk, read_in_bulk
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import (
    MISSING,
    Scan,
    first_of,
    flags,
    is_missing,
    level_of,
    matching,
    text_of,
    warn,
)
from widemargin._tables.read.column import ASKED, BY_TYPE, Column, labels_of, resolve
from widemargin._tables.read.kinds import NUMBERS, asked_kinds, kind_of
from widemargin._tables.read.layout import ROW_LABELS
from widemargin._tables.read.missing_codes import codes_for, without_codes
from widemargin._tables.read.number_cells import scan_numbers
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.spellings import rows_by_spelling
from widemargin._tables.read.text_table import Table
from widemargin._tables.read.typed import Typed

# Below this many rows or values, that all of them differ means little.
_MANY = 20
_FEWEST_ROWS_A_LEVEL = 5
# 120/80, 5'11" and 12 fl oz, but not 555-0199.
_NUMBERS_WITH_SIGNS = re.compile(r"[\d ]+[^\w\s-][\W\d]+|[\d.,]+ [^\W\d].*")
_ZERO_PADDED = r"^0[0-9]{4,}$"  # such as 004217. A time of day such as 0930 is too short
_LEAST_CORRELATION, _LEAST_STANDARD_ERRORS = 0.2, 3.5


@dataclass(frozen=True)
class Survey:
    typed: Typed  # the columns in use
    columns: list[Column]
    dropped: dict[str, str]  # the reason for each

    def warn_of_dropped(self, options: TableOptions) -> None:
        for name, reason in self.dropped.items():
            if reason != ASKED:
                keep = options.spell("keep", name)
                warn(f"column {name!r} is left out: {reason}. {keep} keeps it.")


def survey(
    table: Table, options: TableOptions, reader: CellReader, target: pd.Series | None
) -> Survey:
    """The target never decides what a column is. It only shows when to ask about leaving it out."""
    given = [str(label) for label in table.columns.tolist()]
    asked = asked_kinds(given, options)
    kept = {*asked, *resolve(options.keep, given)}
    labels, places = labels_of(table, given)
    bulk = read_in_bulk(table, places)
    named = {*asked, None if target is None else str(target.name)}
    is_plain = bulk.are_just_numbers() & [name not in named for name in given]
    is_plain &= ~_may_be_ids(bulk, is_plain, given, kept)
    is_plain = reader.accept(bulk, is_plain, given, {None})
    cells = {}
    for name, label, is_read in zip(given, labels, is_plain.tolist(), strict=True):
        if not is_read:
            own = without_codes(table[label], codes_for(options, name))
            cells[name] = own if label == name else own.rename(name)
    found: dict[str, tuple[Column, Scan | None]] = {}
    dropped = {name: ASKED for name in given if asked.get(name) == "drop"}
    if target is not None and target.name not in kept and _is_among(target, cells):
        dropped[str(target.name)] = "it is the target"
    ambiguous = []
    for name in (one for one in cells if one not in dropped):
        column, scan = kind_of(cells[name], asked.get(name))
        is_settled = name in asked or (name in kept and column.reason == BY_TYPE)
        if scan is None and not is_settled and holds_words(cells[name]):
            column = replace(column, kind="words", reason="its cells are free text")
        elif name not in kept and (useless := _why_useless(cells[name], scan)):
            dropped[name] = useless.reason
            if _target_follows(useless.order, target):
                ambiguous.append(name)
        found[name] = replace(column, na=codes_for(options, name)), scan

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
    scans = [(column, scan) for column, scan in found.values() if scan]
    read = reader.read(scans)
    reader.ask_about_codes([pair for pair in scans if pair[0].name not in asked])
    own = {column.name: column for column, _ in (*found.values(), *read)}
    others = {name: cells[name] for name, (_, scan) in found.items() if not scan}
    plain, marks = Column("", "number", NUMBERS, na=[]), reader.decimal_marks()
    columns = [
        own.get(name) or plain.but(name=name, notation=marks[name])
        for name in given
        if name not in dropped
    ]
    numeric = [at for at, name in enumerate(given) if name not in dropped and name not in others]
    places = np.flatnonzero([given[at] in own for at in numeric])
    numbers = bulk.numbers if len(numeric) == len(given) else bulk.numbers[:, numeric]
    typed = Typed(table.index, numbers, others)
    in_order = {name: dropped[name] for name in given if name in dropped}
    return Survey(typed.with_values(places, read), columns, in_order)


def _may_be_ids(bulk: Bulk, among: np.ndarray, given: list[str], kept: set[str]) -> np.ndarray:
    """Return the columns of numbers in which `_why_useless` could find anything."""
    found, top = among & bulk.may_be_whole, bulk.numbers[:_MANY]
    may_count = ~(top[1:] <= top[:-1]).any(axis=0) & (len(top) == _MANY)
    for at in np.flatnonzero(found & ~may_count).tolist():
        name = given[at]
        found[at] = name not in kept and (
            name == ROW_LABELS or names.says_id(name) or names.hints_at_id(name)
        )
    return found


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
    is_whole = scan.kind == "number" and len(known) and (np.floor(known) == known).all()
    if cells.name == ROW_LABELS and (is_whole or scan.kind == "date"):
        return _Useless("it has no name, so it is taken for row labels")
    is_id = names.says_id(cells.name)
    if not is_whole or (names.says_quantity(cells.name) and not is_id):
        return None
    if len(known) >= _MANY and _counts_rows(known, cells.name):
        is_sure = is_id or names.suits_row_numbers(cells.name)
        return _Useless("it numbers the rows", None if is_sure else values)
    is_id |= scan.may_hold_codes and bool(matching(scan.words.text, _ZERO_PADDED).any())
    if not (is_id or names.hints_at_id(cells.name)):
        return None
    count, different = len(known), len(np.unique(known))
    if different == count >= _MANY or (is_id and _hardly_repeat(different, count)):
        return _Useless(_like_an_id(different, count), None if is_id else values)
    return None


def _useless_text(cells: pd.Series) -> _Useless | None:
    rows: Counter[str] = Counter()
    for word, n_rows in rows_by_spelling(cells).items():
        rows["" if word.lower() in MISSING else level_of(word)] += n_rows
    filled = rows.keys() - {""}
    count, different = len(cells) - rows[""], len(filled)
    if not count:
        return _Useless("it is empty")
    if cells.name == ROW_LABELS and 2 * different > count:
        return _Useless("it has no name, so it is taken for row labels")
    if names.says_id(cells.name) and _hardly_repeat(different, count):
        return _Useless(_like_an_id(different, count))
    # A few common values among many single ones can be learned from.
    has_levels = 4 * sum(n for n in rows.values() if n >= _FEWEST_ROWS_A_LEVEL) >= len(cells)
    if has_levels or not 2 * different > count >= _MANY:
        return None
    if not (names.says_quantity(cells.name) or _NUMBERS_WITH_SIGNS.fullmatch(max(filled))):
        return _Useless(_like_an_id(different, count))
    first = scan_numbers(pd.Series(flags(text_of(cells)), dtype="string").str.extract(r"(\d+)")[0])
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
