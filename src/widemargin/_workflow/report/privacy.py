"""What the page may repeat of the data. People share it, so it singles out no row.

Messages come from many places, and all of them put a file's text in quotes. So the page keeps only
the quotations that are known to be harmless, whichever message they are in.
"""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from widemargin._tables.encode.decisions import describe
from widemargin._tables.examples import Examples
from widemargin._tables.read.cells import as_written, quoted
from widemargin._tables.read.column import Column

# A string as `repr` writes it. An apostrophe follows a letter, and opens nothing.
_QUOTATION = re.compile(r"""(?<!\w)(sheet )?(b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"))""")


def shareable(
    facts: dict[str, Any], examples: Examples, columns: list[Column]
) -> tuple[dict[str, Any], Callable[[str], str]]:
    """Return facts that single out no row, and what takes the cells out of a message."""
    facts = _with_rounded_ranges(_with_shared_classes(facts, examples), columns)
    roles = [facts["target"], *(facts["data"][one] for one in ("weights", "groups", "time_column"))]
    texts = ["shuffled", "ordered", *(facts["classes"] or ()), *filter(None, roles)]
    texts += [one["name"] for one in facts["columns"] or ()]
    harmless = {
        spell(text) for text in (*texts, *_harmless(examples, columns)) for spell in (repr, quoted)
    }

    def kept(found: re.Match[str]) -> str:
        is_sheet, text = found.groups()
        is_mark = not any(map(str.isalnum, text))  # such as a separator
        return found[0] if is_sheet or is_mark or text in harmless else "'…'"

    redact = partial(_QUOTATION.sub, kept)
    return facts | {"warnings": list(map(redact, facts["warnings"]))}, redact


def _with_shared_classes(facts: dict[str, Any], examples: Examples) -> dict[str, Any]:
    """A class that has one row gets a number in place of its name."""
    if examples.class_names is None:
        return facts
    names = list(examples.class_names)
    for number, place in enumerate(np.flatnonzero(np.bincount(examples.codes) < 2), 1):
        names[place] = f"(rare class {number})"
    if scores := facts["validation"]:
        renamed = zip(scores["classes"], names, strict=True)
        scores = scores | {"classes": [each | {"name": name} for each, name in renamed]}
    return facts | {"classes": names, "validation": scores}


def _with_rounded_ranges(facts: dict[str, Any], columns: list[Column]) -> dict[str, Any]:
    details = {column.name: describe(_rounded(column)) for column in columns}
    described = facts["columns"] and [
        one | {"details": details.get(one["name"], one["details"])} for one in facts["columns"]
    ]
    return facts | {"columns": described}


def _harmless(examples: Examples, columns: list[Column]) -> Iterator[str]:
    """Yield the columns' names and units, and the imputed levels that several rows have."""
    yield from examples.origin.names or ()
    for column in columns:
        yield from (column.name, column.unit)
        is_imputed = column.kind == "category" and column.n_missing
        if is_imputed and isinstance(column.fill, str) and examples.columns:
            level = column.spelling_of(column.fill)
            if (as_written(examples.features[column.name]) == level).sum() > 1:
                yield level


def _rounded(column: Column) -> Column:
    """A column's least, greatest and median values may each be one row's."""
    if column.low is None or column.high is None:
        return column
    low, high, fill = column.low, column.high, column.fill
    is_median = isinstance(fill, float) and column.fill_rule != "given"
    if column.kind == "date":
        fill = _first_of_month(float(fill or 0)) if is_median else fill
        return replace(column, low=_first_of_month(low), high=_first_of_month(high, 1), fill=fill)

    def to_two_digits(value: float, direction: np.ufunc) -> float:
        """Of the value or, where that would be coarser, of the range."""
        size = min(abs(value), high - low)
        if not 1e-300 < size < 1e300:
            return value
        step = 10.0 ** (math.floor(math.log10(size)) - 1)
        return float(direction(round(value / step, 6)) * step)

    fill = to_two_digits(float(fill or 0), np.rint) if is_median else fill
    return replace(
        column, low=to_two_digits(low, np.floor), high=to_two_digits(high, np.ceil), fill=fill
    )


def _first_of_month(days: float, months_later: int = 0) -> float:
    month = np.datetime64(math.floor(days), "D").astype("datetime64[M]")
    month += np.timedelta64(months_later, "M")
    return float(month.astype("datetime64[D]").astype(np.int64))
