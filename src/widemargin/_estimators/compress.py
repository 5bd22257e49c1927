"""Making a fitted kernel model smaller."""

from copy import copy, deepcopy
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.utils.validation import check_is_fitted

from widemargin._data.cluster.collections import computed
from widemargin._estimators import kernel_input
from widemargin._estimators.stored import StoredEstimator
from widemargin._kernels.precomputed import Precomputed
from widemargin._model.compressing import compressed, rows_to_fit
from widemargin._model.imported import ImportedExpansion
from widemargin._model.relatives import FullExpansion
from widemargin._model.unwrap import unwrap
from widemargin._native import thread_count
from widemargin._solver.certificate import CONVEX, unchecked_table


def compress(model: Any, n_vectors: int, X: Any = None) -> Any:
    """Return a smaller copy of a fitted kernel model, which predicts faster.

    It keeps the support vectors that best represent the others, and gives them new coefficients.
    The copy is an approximation, so score it on held-out rows.

    Parameters
    ----------
    model : estimator
        Any of widemargin's fitted kernel models except the automatic ones, or a search,
        `TableModel` or pipeline around one. Its kernel cannot be "precomputed".
    n_vectors : int
        The most support vectors to keep.
    X : array-like of shape (n_samples, n_features), default=None
        Typical rows, such as the training rows. They need no targets. The smaller model is fitted
        to the original's outputs on them, which loses far less accuracy than compressing without
        rows.

    Returns
    -------
    estimator
        A fitted model of the same class as `model`. Its ``compression_`` attribute is a
        `Compression`, which says how much the outputs changed. The status of its certificate is
        "unchecked".

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> from widemargin import SVC, compress
    >>> X, y = make_moons(2000, noise=0.3, random_state=0)
    >>> small = compress(SVC().fit(X, y), 30, X)
    >>> len(small.support_), small.compression_.agreement > 0.99
    (30, True)
    """
    if isinstance(n_vectors, bool) or not isinstance(n_vectors, Integral) or n_vectors < 1:
        raise ValueError(f"n_vectors must be a whole number from 1 up, not {n_vectors!r}")
    _require_compressible(model)
    small = deepcopy(model)
    inside = unwrap(small, deep=True, pipelines=True)
    estimator, expansion = inside.estimator, inside.expansion
    assert expansion is not None
    has_labels = not is_regressor(estimator)
    if X is not None:
        X = computed(inside.encode(X))
        if isinstance(expansion, ImportedExpansion):  # which takes rows of any width
            X = sparse.csr_array(expansion.checked(X), copy=True)
            X.resize(X.shape[0], estimator.n_features_in_)
        X = kernel_input.new_rows(estimator, expansion.kernel, X)
        X = rows_to_fit(X, expansion, int(n_vectors))
    labels = _labels(estimator, X) if has_labels and X is not None else None
    reduced = compressed(
        expansion,
        int(n_vectors),
        X,
        is_by_pairs=inside.fit is not None,
        has_boundary=has_labels,
        threads=thread_count(estimator.n_jobs),
    )
    _adopt(estimator, reduced)
    if labels is not None and reduced.compression:
        agreement = float(np.mean(_labels(estimator, X) == labels))
        report = replace(reduced.compression, agreement=agreement)
        _adopt(estimator, replace(reduced, compression=report))
    return small


def _require_compressible(model: Any) -> None:
    inside = unwrap(model, deep=True, pipelines=True)
    if isinstance(inside.estimator, StoredEstimator):
        check_is_fitted(inside.estimator)
    if inside.ensemble is not None:
        raise TypeError("compress takes a model of one kernel, and this adds up several kernels")
    if inside.expansion is None:
        kind = type(inside.estimator)
        raise TypeError(
            f"compress takes widemargin's kernel models, not {kind.__module__}.{kind.__name__}"
            + ", which has no support vectors" * (inside.linear is not None)
        )
    if isinstance(inside.expansion.kernel, Precomputed):
        raise ValueError(
            "a model with a precomputed kernel cannot be compressed: it does not know the kernel "
            "among its support vectors. Fit it with the kernel itself"
        )


def _labels(estimator: Any, rows: Any) -> Any:
    """The rows have been checked, and have lost their columns' names."""
    plain = copy(estimator)
    vars(plain).pop("feature_names_in_", None)
    return plain.predict(rows)


def _adopt(estimator: Any, expansion: FullExpansion) -> None:
    if (fit := unwrap(estimator).fit) is None:
        estimator._expansion = expansion
        return
    table = unchecked_table(len(fit.table), bool(fit.table[:, CONVEX].all()))
    table = np.column_stack([table, np.zeros(len(table))])
    estimator._adopt(replace(fit, expansion=expansion, table=table))
