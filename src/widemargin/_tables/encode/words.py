"""A column of free text, as the tf-idf weights of its words."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin._tables.read import names
from widemargin._tables.read.cells import MISSING, flags, is_among, level_of, spelled, text_of
from widemargin._tables.read.column import Column
from widemargin._tables.read.spellings import rows_by_spelling

# Chinese, Japanese and Thai have no spaces, so each sign is a word. Indic vowels are no \w.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:(?![{_UNSPACED}])[\w\u0900-\u0963\u0966-\u0dff]){{2,}}")
_MOST_WORDS = 20_000
_SENTENCE = 4  # words
_FEWEST_ROWS_A_LEVEL, _MANY, _MOST_JUDGED = 5, 20, 2000


def holds_words(cells: pd.Series) -> bool:
    """Whether the cells seldom repeat as a whole, while their words do."""
    rows = {cell: n for cell, n in rows_by_spelling(cells).items() if cell.lower() not in MISSING}
    total, rare = sum(rows.values()), [n for n in rows.values() if n < _FEWEST_ROWS_A_LEVEL]
    seldom_repeat = (len(rows) > _MANY or 2 * len(rows) > total) and 4 * sum(rare) >= total
    # Most rows may have a stock answer, such as "No comment".
    if not (seldom_repeat or len(rare) > max(_MANY, 0.75 * len(rows))):
        return False
    judged = list(rows)[:: len(rows) // _MOST_JUDGED + 1]
    judged = [cell for cell in judged if re.search(rf"[\s,;|{_UNSPACED}]", cell)] or [""]
    if 2 * len(judged) <= min(len(rows), _MOST_JUDGED // 2):
        return False
    words = [[word for word in _words(cell) if not re.search(r"\d", word)] for cell in judged]
    # A word that is in every cell, as in "Customer 17", tells nothing.
    counts = [n for n in Counter(w for one in words for w in set(one)).values() if n < len(judged)]
    is_sentence = np.mean([len(one) for one in words]) >= _SENTENCE
    if names.says_person(cells.name) and (not is_sentence or _is_capitalised(judged)):
        return False
    if not (is_sentence or seldom_repeat):
        return False
    return max(counts, default=0) >= (2 if is_sentence else max(5, len(judged) / 50))


def _is_capitalised(cells: list[str]) -> bool:
    """As people's names and addresses are, and sentences are not."""
    return bool(np.mean([not word.islower() for cell in cells for word in cell.split()]) > 0.5)


def learn_words(column: Column, cells: pd.Series, weights: np.ndarray, fill: Any) -> Column:
    """A word of one row teaches nothing, and may be somebody's name, so it is not kept."""
    column = replace(column, fill="" if fill is None else spelled(fill), fill_rule="empty text")
    cells, weights = cells[weights > 0], weights[weights > 0]
    column = replace(column, n_missing=int(is_among(text_of(cells), MISSING).sum()))
    texts = _texts(column, cells)
    if not any(map(_WORD.search, texts)):
        return column
    counter = _scikit_learn().CountVectorizer(analyzer=_words, binary=True)
    has_word = counter.fit_transform(texts)
    rows, weight = np.maximum(weights, 1) @ has_word, weights @ has_word
    commonest = np.argsort(-rows, kind="stable")[:_MOST_WORDS]
    kept = np.sort(commonest[rows[commonest] > 1])
    # scikit-learn's formula, with a row of weight k counted as k rows.
    idf = np.log((1 + weights.sum()) / (1 + weight[kept])) + 1
    vocabulary = counter.get_feature_names_out()[kept].tolist()
    return replace(column, vocabulary=vocabulary, idf=idf.tolist())


class WordWeights:
    """Gives each cell a row of length 1, or of zeros if it has no known word."""

    def __init__(self, column: Column) -> None:
        self._column = column
        if column.vocabulary:
            self._vectorizer = _scikit_learn().TfidfVectorizer(
                analyzer=_words, vocabulary=column.vocabulary, sublinear_tf=True
            )
            self._vectorizer.idf_ = np.array(column.idf)

    def of(self, cells: pd.Series) -> sparse.csr_array:
        if not (self._column.vocabulary and len(cells)):
            return sparse.csr_array((len(cells), self._column.width))
        return sparse.csr_array(self._vectorizer.transform(_texts(self._column, cells)))


def _words(text: str) -> list[str]:
    return _WORD.findall(level_of(text))


def _texts(column: Column, cells: pd.Series) -> list[str]:
    text = text_of(cells)
    return np.where(is_among(text, MISSING), column.fill or "", flags(text)).tolist()


def _scikit_learn() -> Any:
    from sklearn.feature_extraction import text  # only tables with free text wait for it

    return text
