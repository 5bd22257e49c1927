"""All that was decided about one column of a table, as plain data."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self
from unicodedata import normalize

import numpy as np
import pandas as pd

from widemargin._model.state import State
from widemargin._tables.read.cells import level_of, listed
from widemargin._tables.read.text_table import Table

# The reasons of a kind that was declared, and not inferred from text.
ASKED, BY_TYPE = "as asked", "its type"


@dataclass(frozen=True)
class Column:
    """A number or a date gives the estimator one input. A category or words give it `width`.

    Dates are counted in days since 1970, in `fill`, `low` and `high` too.
    """

    name: str
    kind: str  # "number", "date", "category", "words", or "text" for a kernel on strings
    reason: str = ""  # why it is of that kind
    notation: str | None = None  # "." or "," for the decimal mark; "dmy" or "mdy" for dates
    unit: str = ""  # written beside its numbers, such as "mm", "$" or "%"; "h:mm" for durations
    na: list[str] | None = None  # codes for a missing value. None if they were not looked for
    first_year: int = 1969  # of the hundred that a year of two digits can mean
    n_missing: int = 0  # in training, stray cells included
    n_stray: int = 0
    # What a missing cell becomes: the median, or the commonest level. None refuses them.
    fill: float | str | None = None
    fill_rule: str = ""  # "median", "commonest level" or "given"
    low: float | None = None
    high: float | None = None
    # A category's levels, as `level_of` gives them, sorted. "" is the level of missing cells.
    levels: list[str] | None = None
    # Rare levels. They share one last indicator, with those that training never saw.
    pooled: list[str] = field(default_factory=list)
    # How training spelled `levels`, without padding, the commonest first.
    spellings: list[str] = field(default_factory=list)
    match_case: bool = False  # whether it has levels that differ only in case
    vocabulary: list[str] = field(default_factory=list)  # of free text, sorted
    idf: list[float] = field(default_factory=list)  # each word's inverse document frequency

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("number", "date")

    @property
    def width(self) -> int:
        """The number of its indicators or words."""
        return len(self.levels or ()) + bool(self.pooled) + len(self.vocabulary)

    def but(self, **changes: Any) -> Self:
        """As `dataclasses.replace`, which is too slow for thousands of columns."""
        changed = object.__new__(type(self))
        object.__setattr__(changed, "__dict__", vars(self) | changes)
        return changed

    def level_of(self, spelling: str) -> str:
        return normalize("NFKC", spelling) if self.match_case else level_of(spelling)

    def spelling_of(self, level: str) -> str:
        return next((word for word in self.spellings if self.level_of(word) == level), level)

    @classmethod
    def restore(cls, state: State) -> Self:
        column = cls(**state)
        if not column._is_consistent():
            raise ValueError("the names of the columns or of their levels are inconsistent")
        return column

    def _is_consistent(self) -> bool:
        levels = [*(self.levels or ()), *self.pooled]
        words = [self.name, self.reason, self.fill_rule, self.unit, *levels, *self.spellings]
        words += [*self.vocabulary, *(self.na or ())]
        numbers = [self.low, self.high, *[self.fill] * self.is_numeric, *self.idf]
        return (
            all(isinstance(word, str) for word in words)
            and all(type(count) is int for count in (self.n_missing, self.n_stray, self.first_year))
            and all(one is None or (type(one) is float and math.isfinite(one)) for one in numbers)
            and (self.low is None) == (self.high is None)
            and self.kind in ("number", "date", "category", "words", "text")
            and len(set(self.vocabulary)) == len(self.vocabulary) == len(self.idf)
            and not (levels if self.kind == "words" else self.vocabulary)
            and None not in self.idf
            and self.notation in (None, ".", ",", "dmy", "mdy")
            and self.is_numeric == (self.levels is None)
            and len(set(levels)) == len(levels)
            and (self.is_numeric or isinstance(self.fill, str | None))
            and (self.kind != "category" or self.fill is None or self.fill in (self.levels or ()))
        )


def name_key(name: str) -> str:
    """Make "Body mass (g)" and "body_mass_g" alike."""
    return re.sub(r"[\s_()\[\]]|(?<=\w)[-.](?=[^\W\d])", "", level_of(name))


def match_names(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """Return the present name of each wanted one that has it, exactly or else by `name_key`."""
    wanted, exact = list(wanted), set(present)
    if exact.issuperset(wanted):
        return {name: name for name in wanted}
    alike: dict[str, list[str]] = {}
    for name in exact.difference(wanted):
        alike.setdefault(name_key(name), []).append(name)
    matches = {}
    for name in wanted:
        if len(found := [name] if name in exact else alike.pop(name_key(name), [])) == 1:
            matches[name] = found[0]
    return matches


def resolve(given: Iterable[str], present: Sequence[str]) -> list[str]:
    """Return the columns that a user means, by name or by position from 1."""
    names, exact = [], set(present)
    for name in given:
        if name in exact:
            names.append(name)
        elif found := match_names([name], present):
            names.append(found[name])
        elif name.isdecimal() and 1 <= int(name) <= len(present):
            names.append(present[int(name) - 1])
        else:
            raise ValueError(f"there is no column {name!r}. The columns are {listed(present)}.")
    return names


def labels_of(table: Table, names: list[str]) -> tuple[list[Any], np.ndarray]:
    """Return the labels and the positions of the named columns. Each must be there once."""
    present = [*map(str, labels := table.columns.tolist())]
    if present == names and len({*names}) == len(names):
        return labels, np.arange(len(names))
    matches = match_names(names, present)
    if absent := [name for name in names if name not in matches]:
        raise ValueError(
            f"missing column{'s' * (len(absent) > 1)} {listed(absent)}, which the model was "
            f"trained on. The columns here are {listed(table.columns)}."
        )
    wanted, found = set(matches.values()), dict[str, int]()
    for at, name in enumerate(present):
        if name in wanted and found.setdefault(name, at) != at:
            raise ValueError(f"more than one column is named {name!r}")
    places = [found[matches[name]] for name in names]
    return [labels[at] for at in places], np.array(places, np.intp)


def find(table: Table, name: str) -> pd.Series:
    return table[labels_of(table, [name])[0][0]]
