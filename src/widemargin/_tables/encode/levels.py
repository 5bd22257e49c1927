"""A column of categories: its levels in training, and each cell's indicator."""

import re
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from widemargin._tables.read.cells import MISSING, NUMBER, distinct, level_of, spelled
from widemargin._tables.read.column import ASKED, BY_TYPE, Column
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.spellings import case_matters, missing_spellings

# A level is rare if it is on fewer rows than this, and on no more than this share of them.
_FEWEST_ROWS, _RARE_SHARE = 5, 0.02
_COMMON_SHARE, _MOST_LEVELS = 0.2, 1000
UNSEEN, ABSENT = -1, -2
_SHORT_NUMBER = re.compile(rf"(?!.*[eE]){NUMBER}")


def learn_levels(
    column: Column, cells: pd.Series, weights: np.ndarray, options: TableOptions, given_fill: Any
) -> Column:
    """Marks such as "NA" are levels too if the column was declared to hold categories."""
    words, codes = distinct(cells if weights.all() else cells[weights > 0])
    weights = weights[weights > 0]
    rows_of_word, weight_of_word = np.bincount(codes), np.bincount(codes, weights)
    by_spelling = dict(zip(words, rows_of_word.tolist(), strict=True))
    marks = {""} if column.reason in (ASKED, BY_TYPE) else missing_spellings(by_spelling)
    if column.name in options.match_case or case_matters(by_spelling):
        exact = replace(column, match_case=True)
        has_variants = len(set(map(exact.level_of, words))) > len(set(map(level_of, words)))
        column = exact if has_variants else column
    levels = ["" if word in marks else column.level_of(word) for word in words]
    # "male." is "male", if that is there too.
    stems = {f"{one}.": one for one in levels if one}
    levels = [stems.get(one, one) for one in levels]
    rows: Counter[str] = Counter()
    weight: Counter[str] = Counter()
    for level, count, mass in zip(levels, rows_of_word, weight_of_word, strict=True):
        rows[level] += count
        weight[level] += mass

    # Where missing is common, as in a column of ticks, it is a level itself.
    is_common = rows[""] >= _FEWEST_ROWS and weight[""] >= _COMMON_SHARE * weights.sum()
    ranked = sorted(weight, key=lambda one: (is_common and bool(one), -weight[one], not one, one))
    if options.missing == "error":
        ranked = [level for level in ranked if level] or ranked
    fill = ranked[0] if given_fill is None else column.level_of(spelled(given_fill).strip())
    others = [level for level in ranked if level and level != fill]
    small = _RARE_SHARE * weights.sum()

    def is_rare(rank: int, level: str) -> bool:
        count = max(rows[level], weight[level])
        if options.rare:
            return count < options.rare
        return rank > _MOST_LEVELS or (count < _FEWEST_ROWS and weight[level] <= small)

    pooled = {level for rank, level in enumerate(others, start=2) if is_rare(rank, level)}
    pooled = pooled if len(pooled) > 1 else set()
    commonest_first = np.argsort(-rows_of_word, kind="stable")
    return replace(
        column,
        n_missing=int(rows[""]),
        fill=fill,
        fill_rule="commonest level",
        levels=sorted({fill, *others} - pooled),
        pooled=sorted(pooled),
        spellings=[words[at] for at in commonest_first if levels[at] and levels[at] not in pooled],
    )


def other_spellings(level: str) -> list[str]:
    """Return it with or without a closing full stop, and a date with or without its midnight."""
    if found := re.fullmatch(r"(\d{4}-\d\d-\d\d)( 00:00:00)?", level):
        return [found[1] if found[2] else f"{level} 00:00:00"]
    stem = level.removesuffix(".")
    return [stem if stem != level else f"{level}."] if any(map(str.isalpha, stem)) else []


class LevelCodes:
    """Gives the position of each cell's indicator, or UNSEEN, or ABSENT."""

    def __init__(self, column: Column) -> None:
        levels, self._column = column.levels or [], column
        own = dict.fromkeys(column.pooled, len(levels)) | {one: at for at, one in enumerate(levels)}
        self._known = {one: at for level, at in own.items() for one in other_spellings(level)} | own
        # A spreadsheet turns the code 007 into 7, and pandas into 7.0.
        numbers = filter(_SHORT_NUMBER.fullmatch, self._known)
        self._numbers = {Decimal(one): self._known[one] for one in numbers}

    def of(self, cells: pd.Series) -> np.ndarray:
        words, codes = distinct(cells)
        return np.array([*map(self._code, words)], np.int32)[codes]

    def _code(self, word: str) -> int:
        if (level := self._column.level_of(word)) in self._known:
            return self._known[level]
        if word.lower() in MISSING:
            return self._known.get("", ABSENT)
        return self._numbers.get(Decimal(word), UNSEEN) if _SHORT_NUMBER.fullmatch(word) else UNSEEN
