"""Which spellings in a column of text mean the same, and which mean that there is no value.

Each function takes the number of rows that have each spelling.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from widemargin._tables.read.cells import MISSING, distinct, flags, is_among, level_of, text_of

_VOWELLED = re.compile(r"(?=[a-z]*[aeiouy])[a-z]{3}|(?![a-z]{3})[^\W\d_]{3}")
_ALLELES = re.compile(r"(?:(.)\1+)+")
_ANSWERS = {"no", "ok", "ja", "si", "sí", "yes", "true", "false", "male", "female"}
_INITIALS = [set(pair) for pair in ("mf", "mw", "yn", "jn", "tf", "lr", "x")]
# North America, sodium and Namibia, each with the look of the codes that it comes among.
_LIKE_NA = {"NA": r"[A-Z]{2,5}", "Na": r"[A-Z][a-z]?", "na": r"[a-z]{2}"}


def rows_by_spelling(cells: pd.Series) -> dict[str, int]:
    words, codes = distinct(cells)
    return dict(zip(words, np.bincount(codes).tolist(), strict=True))


def is_slip(rows: int, of: int) -> bool:
    """Whether a spelling is too rare to be meant, beside one that is on `of` rows."""
    return 50 * rows <= of or (rows < 5 and 10 * rows <= of)


def case_matters(rows: Mapping[str, int]) -> bool:
    """Whether codes such as Aa and aa are both in use. Yes and YES are one word."""
    alike: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for word, count in rows.items():
        if word.lower() not in MISSING:
            alike[level_of(word)][normalize("NFKC", word)] += count
    in_use = {level: sorted(one.values()) for level, one in alike.items() if len(one) > 1}
    varied = [level for level, counts in in_use.items() if not is_slip(*counts[-2:])]
    if {level for level in alike if len(level) == 1} in _INITIALS:
        varied = [level for level in varied if len(level) > 1]
    # Whoever typed a word both ways did not mind the case of the codes either.
    return bool(varied) and not any(map(_is_word, varied))


def _is_word(level: str) -> bool:
    return level in _ANSWERS or bool(_VOWELLED.search(level) and not _ALLELES.fullmatch(level))


def code_like_na(rows: Mapping[str, int]) -> str | None:
    """Return "NA" if it stands among codes such as EU and AS, and so may be one of them."""
    values = [word for word in rows if word.lower() not in MISSING]
    for mark, look in _LIKE_NA.items():
        if mark in rows and values and not _ANSWERS.issuperset(map(level_of, values)):
            n_alike = sum(bool(re.fullmatch(look, word)) for word in values)
            if 2 * n_alike >= len(values) and any(len(word) > 1 for word in values):
                return mark
    return None


def are_missing(text: Any) -> np.ndarray:
    """Return which of a column's cells, in Arrow and without padding, mean that it has no value."""
    missing = is_among(text, MISSING)
    if not missing.any() or _LIKE_NA.keys().isdisjoint(text.filter(missing).unique().to_pylist()):
        return missing
    mark = code_like_na(dict.fromkeys(text.unique().to_pylist(), 1))
    return missing & flags(pc.not_equal(text, mark)) if mark else missing


def missing_spellings(rows: Mapping[str, int]) -> set[str]:
    return {word for word in rows if word.lower() in MISSING} - {code_like_na(rows)}


def is_missing_word(cells: pd.Series) -> np.ndarray:
    return are_missing(text_of(cells))
