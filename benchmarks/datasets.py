"""Read a data set, from an `.npz` or from its published files, into one common form."""

import bz2
import gzip
import zipfile
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import scale

from benchmarks.sources import SOURCES, DataError, Folder, Source

Matrix: TypeAlias = np.ndarray | sparse.csr_matrix

TRAINING_SHARE = 0.8


class Split(NamedTuple):
    """Training and test rows, with their labels or targets."""

    X: Matrix
    y: np.ndarray
    X_test: Matrix
    y_test: np.ndarray


def read(name: str, folder: Folder) -> Split:
    """Return the named data set, unscaled and in whatever type its file uses."""
    paths = folder.locate(name)
    try:
        if paths[0].suffix == ".npz":
            return _read_archive(paths[0])
        return _read_published(paths, SOURCES[name])
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
        files = " or ".join(map(str, paths))
        raise DataError(f"could not read {files}: {error}") from error


def dense(X: Matrix) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X


def _read_archive(path: Path) -> Split:
    with np.load(path) as arrays:
        if "indptr" not in arrays:
            return Split(*(arrays[key] for key in ("X_train", "y_train", "X_test", "y_test")))
        # SciPy has no float16 matrices.
        parts = arrays["data"].astype(np.float64), arrays["indices"], arrays["indptr"]
        X = sparse.csr_matrix(parts, shape=tuple(arrays["shape"]))
        return _cut(X, arrays["y"])


def _read_published(paths: list[Path], source: Source) -> Split:
    tables = [_read_text(path, source.features) for path in paths]
    if len(tables) == 2:
        (X, y), (X_test, y_test) = tables
        if source.training_rows is None:
            return Split(X, y, X_test, y_test)
        joined = sparse.vstack([X, X_test], format="csr")
        return _cut(joined, np.concatenate([y, y_test]), source.training_rows)

    X, y = tables[0]
    if source.prepare == "standardise":
        X = scale(dense(X))
    elif source.prepare == "tf-idf":
        X = TfidfTransformer().fit_transform(X)
    # Several files are ordered by class or by place. RandomState's stream never changes.
    order = np.random.RandomState(0).permutation(len(y))
    return _cut(X[order], y[order])


def _read_text(path: Path, features: int) -> tuple[Matrix, np.ndarray]:
    """Read LIBSVM's format, a .data with the class last, or a .csv with the target first."""
    if ".data" in path.suffixes:
        cells = _cells(path)
        X, y = cells[:, :-1].astype(np.float64), np.unique(cells[:, -1], return_inverse=True)[1]
    elif ".csv" in path.suffixes:
        cells = _cells(path)[1:].astype(np.float64)  # after the header
        X, y = cells[:, 1:], cells[:, 0]
    else:
        X, y = load_svmlight_file(str(path), n_features=features, zero_based=False)
        # Rebuilding narrows the indices to 32 bits, which scikit-learn's SVMs insist on.
        X = sparse.csr_matrix((X.data, X.indices, X.indptr), shape=X.shape)
    if len(y) == 0:
        raise ValueError("the file has no rows")
    return X, y


def _cells(path: Path) -> np.ndarray:
    with {".bz2": bz2.open, ".gz": gzip.open}.get(path.suffix, open)(path, "rt") as lines:
        return np.loadtxt(lines, dtype=str, delimiter=",", ndmin=2)


def _cut(X: Matrix, y: np.ndarray, at: int | None = None) -> Split:
    if at is None:
        at = round(TRAINING_SHARE * len(y))
    return Split(X[:at], y[:at], X[at:], y[at:])
