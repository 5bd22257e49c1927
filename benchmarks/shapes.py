"""Seeded data in the shapes of everyday work: training rows, their targets, and new rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize, scale

Data = tuple[Any, np.ndarray, Any]

NEW_ROWS = 200
_VOCABULARY, _WORDS_OF_A_TEXT = 60_000, 200


def _parted(X: Any, y: np.ndarray) -> Data:
    return X[:-NEW_ROWS], y[:-NEW_ROWS], X[-NEW_ROWS:]


def wine() -> Data:
    """Forina's wines, from the UCI repository by way of scikit-learn."""
    X, y = load_wine(return_X_y=True)
    return scale(X), y, scale(X)


def curve(rows: int) -> Data:
    random = np.random.default_rng(0)
    X = random.normal(size=(rows + NEW_ROWS, 6))
    return _parted(X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + random.normal(size=len(X)) / 5)


def clouds(rows: int, columns: int, classes: int, distance: float) -> Data:
    """Unit Gaussians, whose centres spread by `distance` in each column."""
    random = np.random.default_rng(0)
    y = random.permutation(rows + NEW_ROWS) % classes
    centres = random.normal(scale=distance, size=(classes, columns))
    return _parted(random.normal(centres[y]), y)


def embeddings(rows: int, columns: int) -> Data:
    """Vectors of length 1 with a few strong directions, in two classes that overlap."""
    random = np.random.default_rng(0)
    topics = random.normal(size=(rows + NEW_ROWS, 24))
    X = random.normal(topics @ random.normal(scale=0.3, size=(24, columns)))
    return _parted(normalize(X), (topics[:, 0] + topics[:, 1] * topics[:, 2] > 0).astype(int))


def matrix(rows: int, classes: int) -> Data:
    X, y, new = clouds(rows, 15, classes, 0.8)
    return rbf_kernel(X), y, rbf_kernel(new, X)


def text(rows: int, classes: int) -> Data:
    """Tf-idf rows. Words follow Zipf's law, and a tenth of them have ranks of the class's own."""
    random, count = np.random.default_rng(0), rows + NEW_ROWS
    y, shape = random.integers(classes, size=count), (count, _WORDS_OF_A_TEXT)
    ranks = (_VOCABULARY ** random.random(shape)).astype(np.int32) - 1
    words = (ranks + (random.random(shape) < 0.1) * 1000 * (y[:, None] + 1)) % _VOCABULARY
    starts = np.arange(count + 1) * _WORDS_OF_A_TEXT
    counts = sparse.csr_matrix((np.ones(words.size), words.ravel(), starts), (count, _VOCABULARY))
    counts.sum_duplicates()
    return _parted(TfidfTransformer().fit_transform(counts), y)
