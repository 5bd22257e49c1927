"""What a picture needs to know of a model, however it is wrapped."""

import copy
import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from widemargin._model.unwrap import unwrap
from widemargin._plot.view import View
from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._tables.base import TableEstimator
from widemargin._tables.frames import as_pandas

_PICTURES = {
    "classifier": ("a classifier", "boundary"),
    "regressor": ("a regressor", "tube"),
    "outlier_detector": ("a one-class model", "region"),
}


class Subject:
    """A fitted model of the given kind. `core` is the estimator inside all its wrappers."""

    def __init__(self, model: Any, kind: str) -> None:
        check_is_fitted(model)
        inside = unwrap(model, deep=True, pipelines=True)
        self.model, self.core, self._inner_rows = model, inside.estimator, inside.encode
        found = get_tags(self.core).estimator_type
        if found != kind:
            hint = " It is {}: use {}.".format(*_PICTURES[found]) if found in _PICTURES else ""
            raise TypeError(
                f"this picture is of {_PICTURES[kind][0]}, not {type(self.core).__name__}.{hint}"
            )
        # By name, since linear, tuned and scikit-learn's SVMs share no base class.
        self.is_svm = any(re.search("SV[CRM]", cls.__name__) for cls in type(self.core).__mro__)

    def view(self, X: Any, y: Any, features: Any, count: int) -> View:
        if get_tags(self.model).input_tags.pairwise:
            raise ValueError(
                "a model with a precomputed kernel has no features to draw on. Fit it with the "
                "kernel itself, or for a classifier use margin_histogram"
            )
        X, names = as_pandas(X), getattr(self.model, "feature_names_in_", None)
        if (
            isinstance(self.model, TableEstimator)
            and isinstance(X, pd.DataFrame)
            and names is not None
        ):
            # It ignores other columns, such as the target, so they must not become axes.
            X = X.loc[:, X.columns.map(str).isin(names)]
        return View(X, y, features, count, names)

    def training_support(self, X: Any) -> Integers | None:
        """Return the support vectors' positions, if X is the training set in its order."""
        shape = getattr(self.core, "shape_fit_", None)
        if not self.is_svm or shape is None or shape[0] != np.shape(X)[0]:
            return None
        vectors, rows = _numeric(self.core.support_vectors_), _numeric(self._inner_rows(X))
        if vectors is None or rows is None:  # nothing to compare, so the count must do
            return self.core.support_
        # A transformer may round differently in `fit`, and may work in float32.
        spread = (rows.max(axis=0) - rows.min(axis=0)).max()
        is_same = abs(rows[self.core.support_] - vectors).max() <= 1e-5 * spread
        return self.core.support_ if is_same else None

    def support(self, X: Any) -> tuple[Flags, list[str]]:
        """Return which rows are support vectors, and a note if X lacks some of them."""
        flags = np.zeros(np.shape(X)[0], bool)
        if not self.is_svm or not len(getattr(self.core, "support_", ())):
            return flags, []
        if (positions := self.training_support(X)) is not None:
            flags[positions] = True
            return flags, []
        vectors, rows = _numeric(self.core.support_vectors_), _numeric(self._inner_rows(X))
        total = found = len(self.core.support_)
        if vectors is None or rows is None:
            found = 0
        else:
            wanted, present = _fingerprints(vectors), _fingerprints(rows)
            flags, found = np.isin(present, wanted), int(np.isin(wanted, present).sum())
        note = f"{found:,} of the {total:,} support vectors are among these rows."
        return flags, [note] * (found < total)

    def class_names(self) -> list[str]:
        return [str(label) for label in self.core.classes_]

    def codes(self, labels: Any) -> Integers:
        """Return each label's position among the model's classes."""
        codes = pd.Index(self.core.classes_).get_indexer(labels)
        if (codes < 0).any():  # pandas alone tells True from 1
            places = {label: place for place, label in enumerate(self.core.classes_.tolist())}
            codes = np.array([places.get(label, -1) for label in labels.tolist()])
        if (codes < 0).any():
            raise ValueError(
                f"y has the label {labels[codes < 0].tolist()[0]!r}, but the model's classes are "
                f"{self.core.classes_.tolist()!r:.200}"
            )
        return codes

    @property
    def has_pairs(self) -> bool:
        return self.is_svm and hasattr(self.core, "decision_function_shape")

    def leads(self, X: Any) -> Floats:
        """Return each class's lead over its closest rival, (rows, classes).

        For an SVM on two classes or on pairs, a class's margin is where its lead is 1.
        """
        classes = len(self.core.classes_)
        if classes == 2:
            values = np.ravel(self.model.decision_function(X))
            return np.column_stack([-values, values])
        if not self.has_pairs:
            return over_the_rest(self.model.decision_function(X))
        by_pair = copy.copy(self.core)
        by_pair.decision_function_shape = "ovo"
        values = by_pair.decision_function(self._inner_rows(X))
        first, second = np.triu_indices(classes, 1)
        duels = (
            np.hstack([values[:, first == own], -values[:, second == own]])
            for own in range(classes)
        )
        return np.column_stack([duel.min(axis=1) for duel in duels])


def over_the_rest(scores: Floats) -> Floats:
    """Return each score on the last axis, less the highest of the others."""
    top = np.sort(scores, axis=-1)[..., -2:]
    return scores - np.where(scores == top[..., 1:], top[..., :1], top[..., 1:])


def _numeric(rows: Any) -> Any:
    """Return the rows as CSR, or None if they are not a matrix of numbers."""
    try:
        matrix = sparse.csr_array(rows if sparse.issparse(rows) else np.asarray(rows, np.float64))
    except (TypeError, ValueError):
        return None
    return matrix if matrix.ndim == 2 and 0 not in matrix.shape else None


def _fingerprints(rows: Any) -> Integers:
    rows = rows.astype(np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    # A transformer's last digits may depend on the batch.
    fractions, exponents = np.frexp(rows.data)
    cells = np.column_stack([rows.indices, np.ldexp(fractions.round(10), exponents)])
    return np.array([hash(row.tobytes()) for row in np.split(cells, rows.indptr[1:-1])])
