"""The hyperplane that a fitted classifier has between two of its classes."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d
from sklearn.utils.validation import check_is_fitted

from widemargin._data import batches
from widemargin._data.tensors import on_host
from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._kernels import precomputed
from widemargin._kernels.precomputed import Precomputed
from widemargin._model.expansion import KernelExpansion, pair_number
from widemargin._model.unwrap import unwrap
from widemargin._native import thread_count
from widemargin._solver.certificate import DUAL
from widemargin._solver.formulations import CClassification
from widemargin._support.arrays import Floats, Integers
from widemargin._tables.model import TableModel

_SAMPLE_ROWS = 256


def classifier_in(model: Any) -> OneVsOneSVM:
    """Return the fitted SVC or NuSVC that the model is, or that it holds."""
    if isinstance(model, TableModel):
        check_is_fitted(model)
    model = unwrap(model).estimator
    if not isinstance(model, OneVsOneSVM):
        kind = type(model)
        raise TypeError(
            "the model must be widemargin's SVC or NuSVC, or a TableModel around one, not "
            f"{kind.__module__.partition('.')[0]}'s {kind.__name__}. If that wraps one, pass the "
            "SVM itself and the rows as it saw them"
        )
    check_is_fitted(model)
    if model._fit.is_over_centres:
        raise TypeError(
            "the model must be an exact SVC or NuSVC. The vectors of a NystroemSVC or a compressed "
            "model are not support vectors, so they say nothing about margins or bounds"
        )
    return model


def rows_for(model: Any, X: Any) -> Any:
    """Return X as the classifier's kernel sees it."""
    return classifier_in(model)._check_rows(on_host(unwrap(model).encode(X)))


@dataclass(frozen=True)
class Hyperplane:
    """`expansion` has the one output, which is positive for the later class."""

    svm: OneVsOneSVM
    places: tuple[int, int]  # in `classes_`, ascending
    output: int  # in `intercept_`
    expansion: KernelExpansion

    @classmethod
    def between(cls, svm: OneVsOneSVM, pair: Any) -> "Hyperplane":
        first, second = _pair_places(svm, pair)
        whole, classes = svm._fit.expansion, len(svm.classes_)
        if classes == 2:
            return cls(svm, (0, 1), 0, whole)
        output = int(pair_number(np.array(first), np.array(second - 1), classes))
        weights = whole.weights[:, [output]].toarray().ravel()
        used = np.flatnonzero(weights)
        expansion = KernelExpansion(
            whole.kernel,
            whole.support[used],
            batches.take(whole.vectors, used),
            np.bincount(_own_classes(whole)[used], minlength=classes)[[first, second]],
            -weights[None, used],
            -whole.intercepts[[output]],
            whole.sums_to_zero,
        )
        return cls(svm, (first, second), output, expansion)

    def class_places(self, y: Any, count: int) -> Integers:
        """Return each label's place in `classes_`."""
        y = column_or_1d(on_host(y))
        if len(y) != count:
            raise ValueError(f"y has {len(y)} entries, but X has {count} rows")
        labels, codes = np.unique(y, return_inverse=True)
        return np.array([_place(self.svm, label, "y") for label in labels.tolist()])[codes]

    def is_training_set(self, X: Any, places: Integers | None) -> bool:
        """Judge by all that a model keeps: the number of rows, and its support vectors."""
        expansion = self.svm._fit.expansion
        if batches.count(X) != self.svm.shape_fit_[0]:
            return False
        if places is not None and (places[expansion.support] != _own_classes(expansion)).any():
            return False
        if not isinstance(expansion.kernel, Precomputed):
            return batches.are_same(batches.take(X, expansion.support), expansion.vectors)
        # Other rows' values against the training rows would not be symmetric.
        sample = expansion.support[:: len(expansion.support) // _SAMPLE_ROWS + 1]
        K = X[np.ix_(sample, sample)]
        allowed = precomputed.SYMMETRY_TOLERANCE * np.abs(X.diagonal()).max()
        return bool(np.abs(K - K.T).max(initial=0) <= allowed)

    def values(self, X: Any) -> Floats:
        parts = self.expansion.values_by_part(X, thread_count(self.svm.n_jobs))
        return np.concatenate([values[0] for values in parts])

    def squared_norm(self, training_rows: Any | None) -> float:
        """Return ‖w‖², or NaN if there is none or it cannot be known."""
        expansion, fit = self.expansion, self.svm._fit
        coefficients = expansion.coefficients[0]
        if not coefficients.any():
            return 0.0
        if expansion.uses_normals:
            normal = expansion.normals
            return float(np.square(normal.data if sparse.issparse(normal) else normal).sum())
        if not isinstance(expansion.kernel, Precomputed):
            square = coefficients @ (self.values(expansion.vectors) - expansion.intercepts[0])
        elif training_rows is not None:
            sums = self.values(training_rows)[expansion.support] - expansion.intercepts[0]
            square = coefficients @ sums
        elif isinstance(fit.formulation, CClassification):
            # No kernel values between support vectors are at hand, but dual = Σα - ‖w‖²/2.
            square = 2 * (np.abs(coefficients).sum() - fit.table[self.output, DUAL])
        else:
            return math.nan
        is_rounding = self.svm.certificate_.convex or square > -1e-12 * np.abs(coefficients).sum()
        return max(float(square), 0.0) if is_rounding else math.nan


def _own_classes(expansion: KernelExpansion) -> Integers:
    return np.arange(len(expansion.class_sizes)).repeat(expansion.class_sizes)


def _pair_places(svm: OneVsOneSVM, pair: Any) -> list[int]:
    classes = svm.classes_.tolist()
    if pair is None and len(classes) > 2:
        raise ValueError(
            f"the model has {len(classes)} classes, and a hyperplane for each pair of them: choose "
            f"one, as in pair=({classes[0]!r}, {classes[1]!r})"
        )
    if pair is None:
        return [0, 1]
    if np.shape(pair) != (2,) or pair[0] == pair[1]:
        raise ValueError(f"pair must be two different classes, not {pair!r}")
    return sorted(_place(svm, label, "pair") for label in pair)


def _place(svm: OneVsOneSVM, label: Any, source: str) -> int:
    classes = svm.classes_.tolist()
    if label not in classes:
        raise ValueError(
            f"{source} has the class {label!r}, but the model's classes are {classes!r:.200}"
        )
    return classes.index(label)
