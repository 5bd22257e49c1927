"""Bounds on the leave-one-out error that take only the one fit."""

from typing import Any

import numpy as np

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._native import thread_count
from widemargin._theory.ball import squared_radius
from widemargin._theory.hyperplane import (
    Hyperplane,
    class_places,
    classifier_in,
    is_training_set,
    rows_for,
)


def support_vector_bound(model: Any) -> float:
    """Return #SV / m, the share of training rows that are support vectors.

    The leave-one-out error is at most this, because the model is still optimal without any other
    row, and classifies it rightly. So the *expected* test error of a model trained on m - 1 rows is
    at most the expected share. One model's test error can be higher.

    Parameters
    ----------
    model : SVC or NuSVC
        Fitted, with any C and any number of classes, or a `TableModel` around one.

    Returns
    -------
    float

    Notes
    -----
    The fit must be optimal, and leaving a row out must change nothing else. That is only nearly so
    for NuSVC, ``gamma="scale"``, ``class_weight="balanced"`` and a `TableModel`'s scaling. Every
    row passed to ``fit`` counts once in m, so drop rows of zero weight first.
    """
    svm = classifier_in(model)
    if svm._fit.is_imported:
        raise ValueError("a model from LIBSVM's file does not say how many rows it was fitted on")
    return len(svm.support_) / svm.shape_fit_[0]


def radius_margin_bound(
    model: Any, X: Any, y: Any = None, *, pair: tuple[Any, Any] | None = None
) -> float:
    """Return R²‖w‖² / m, where R is the radius of the smallest ball around the rows' images.

    For a hard margin, the leave-one-out error is at most **four times** this: with an intercept,
    the theorem has the ball's diameter in place of R. For a model with slack it bounds nothing,
    since a small C shrinks ‖w‖ whatever the errors. It can exceed 1.

    Parameters
    ----------
    model : SVC or NuSVC
        Fitted, with a positive semidefinite kernel, or a `TableModel` around one.
    X : rows
        What the model was fitted on.
    y : array-like of shape (n_samples,), default=None
        Their labels, which are needed only if there are over two classes.
    pair : tuple of two labels, default=None
        Which hyperplane to measure, if there are over two classes. R and m are then those of the
        two classes' rows.

    Returns
    -------
    float

    Notes
    -----
    The ball is a quadratic programme like the SVM's. The same solver finds R² to about seven
    digits, without a matrix of all kernel values.
    """
    X, y = aligned(X, y=y)
    svm = classifier_in(model)
    plane = Hyperplane.between(svm, pair)
    if not svm.certificate_.convex:
        raise ValueError(
            "the model's kernel is not positive semidefinite, so it has no feature space in which "
            "to measure a radius"
        )
    if y is None and len(svm.classes_) > 2:
        raise ValueError("with over two classes, y is needed to find the rows of the pair")
    X = rows_for(model, X)
    count = batches.count(X)
    places = None if y is None else class_places(svm, y, count)
    if not is_training_set(svm, X, places):
        raise ValueError(
            f"the bound is about the training set: pass the {svm.shape_fit_[0]} rows that the "
            "model was fitted on, in the same order and with the same labels"
        )
    rows = np.arange(count) if places is None else np.flatnonzero(np.isin(places, plane.places))
    square = squared_radius(
        plane.expansion.kernel, X, rows, threads=thread_count(svm.n_jobs), cache_size=svm.cache_size
    )
    return square * plane.squared_norm(X) / len(rows)
