"""Columns that only tell the rows apart, and so teach a model nothing about new ones."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api import types

from widemargin._tables.read import names
from widemargin._tables.read.cells import MISSING, Scan, distinct, flags, level_of, text_of
from widemargin._tables.read.layout import ROW_LABELS
from widemargin._tables.read.number_cells import scan_numbers

# Below this many rows or values, that all of them differ means little.
_MANY = 20
_FEWEST_ROWS_A_LEVEL = 5
# 120/80, 5'11" and 12 fl oz, but not 555-0199.
_NUMBERS_WITH_SIGNS = re.compile(r"[\d ]+[^\w\s-][\W\d]+|[\d.,]+ [^\W\d].*")
_LEAST_CORRELATION, _LEAST_STANDARD_ERRORS = 0.2, 3.5


class Useless(NamedTuple):
    reason: str
    # If the cells could also be measurements: values by which to see whether the target follows.
    order: np.ndarray | None = None


def why_useless(cells: pd.Series, scan: Scan | None) -> Useless | None:
    """`scan` has the cells as numbers or dates, if that is what they are."""
    if scan is None:
        return _useless_text(cells)
    if scan.missing.all():
        return Useless("it is empty")
    values = scan.values(scan.evidence)
    known = values[np.isfinite(values)]
    is_whole = scan.kind == "number" and len(known) and not (known % 1).any()
    if cells.name == ROW_LABELS and (is_whole or scan.kind == "date"):
        return Useless("it has no name, so it is taken for row labels")
    is_id = names.says_id(cells.name)
    if not is_whole or (names.says_quantity(cells.name) and not is_id):
        return None
    if len(known) >= _MANY and _counts_rows(known, cells.name):
        is_sure = is_id or names.suits_row_numbers(cells.name)
        return Useless("it numbers the rows", None if is_sure else values)
    is_id |= _is_zero_padded(cells)
    if not (is_id or names.hints_at_id(cells.name)):
        return None
    count, different = len(known), len(np.unique(known))
    if different == count >= _MANY or (is_id and _hardly_repeat(different, count)):
        return Useless(_like_an_id(different, count), None if is_id else values)
    return None


def _useless_text(cells: pd.Series) -> Useless | None:
    words, codes = distinct(text := text_of(cells))
    levels = ["" if word.lower() in MISSING else level_of(word) for word in words]
    rows = pd.Series(np.bincount(codes)).groupby(levels).sum()
    filled = rows.drop("", errors="ignore")
    count, different = int(filled.sum()), len(filled)
    if not count:
        return Useless("it is empty")
    if cells.name == ROW_LABELS and 2 * different > count:
        return Useless("it has no name, so it is taken for row labels")
    if names.says_id(cells.name) and _hardly_repeat(different, count):
        return Useless(_like_an_id(different, count))
    # A few common values among many single ones can be learned from.
    has_levels = 4 * rows[rows >= _FEWEST_ROWS_A_LEVEL].sum() >= len(cells)
    if has_levels or not 2 * different > count >= _MANY:
        return None
    if not (names.says_quantity(cells.name) or _NUMBERS_WITH_SIGNS.fullmatch(max(filled.index))):
        return Useless(_like_an_id(different, count))
    first = scan_numbers(pd.Series(flags(text), dtype="string").str.extract(r"(\d+)")[0])
    reason = f"its {different:,} different values cannot be read as numbers or dates"
    return Useless(reason, first.readings[0])


def target_follows(order: np.ndarray, target: pd.Series) -> bool:
    """Whether the target has a trend, or runs, in rows that are sorted by `order`."""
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
