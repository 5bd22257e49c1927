"""Bounds on the leave-one-out error that take only the one fit, and the radius that one needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._engines.problem import Problems, Samples
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit
from widemargin._kernels.precomputed import matrix_on, vectors_of
from widemargin._model.train import train
from widemargin._native import thread_count
from widemargin._solver.certificate import summarise
from widemargin._solver.formulations import Formulation
from widemargin._solver.settings import Settings
from widemargin._solver.training import TrainingSet
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.warning import warn_caller
from widemargin._theory.hyperplane import Hyperplane, classifier_in, rows_for

# As shares of R²: the solver's target, and the duality gap that deserves a warning.
_TOL, _POOR = 1e-7, 1e-4
_BLOCK_ROWS = 128


def support_vector_bound(model: Any) -> float:
    """Return the fraction of the training rows that are support vectors, which bounds the error.

    The leave-one-out error is at most this fraction, because leaving out any other row changes
    nothing, and that row is classified correctly. So for m training rows, the *expected* test error
    of a model trained on m - 1 rows is at most the expected fraction. One model's test error can be
    higher.

    Parameters
    ----------
    model : SVC or NuSVC
        A fitted model with any C and any number of classes, or a `~widemargin.TableModel` around
        one.

    Returns
    -------
    float
        The number of support vectors, divided by m.

    Notes
    -----
    The fit must be optimal, and leaving a row out must change nothing else. That is only nearly so
    for NuSVC, ``gamma="scale"``, ``class_weight="balanced"`` and the scaling of a
    `~widemargin.TableModel`. Every row passed to ``fit`` counts once in m, so drop rows of zero
    weight first.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.theory import support_vector_bound
    >>> X, y = [[-3], [-2], [2], [5]], [0, 0, 1, 1]
    >>> support_vector_bound(SVC(kernel="linear").fit(X, y))
    0.5
    """
    svm = classifier_in(model)
    if svm._fit.is_imported:
        raise ValueError("a model from LIBSVM's file does not say how many rows it was fitted on")
    return len(svm.support_) / svm.shape_fit_[0]


def radius_margin_bound(
    model: Any, X: Any, y: Any = None, *, pair: tuple[Any, Any] | None = None
) -> float:
    """Return the radius-margin quantity R²‖w‖² / m, which bounds the error of a hard margin.

    R is the radius of the smallest ball around the m training rows in the kernel's feature space,
    and 1/‖w‖ is the margin. For a hard margin, the leave-one-out error is at most **four times**
    the result, because with an intercept the theorem has the ball's diameter in place of R. For a
    model with slack it bounds nothing, since a small C shrinks ‖w‖ whatever the errors.

    Parameters
    ----------
    model : SVC or NuSVC
        A fitted model with a positive semidefinite kernel, or a `~widemargin.TableModel` around
        one.
    X : array-like of shape (n_samples, n_features)
        The rows that the model was fitted on.
    y : array-like of shape (n_samples,), default=None
        Their labels, which are needed only if there are more than two classes.
    pair : tuple of two labels, default=None
        The two classes whose hyperplane to measure, if there are more than two. R and m are then
        those of the two classes' rows.

    Returns
    -------
    float
        R²‖w‖² / m. It can exceed 1.

    Notes
    -----
    The ball is a quadratic programme like the SVM's. The same solver finds R² to about seven
    digits, without a matrix of all kernel values.

    Examples
    --------
    >>> from widemargin import SVC
    >>> from widemargin.theory import radius_margin_bound
    >>> X, y = [[-3], [-2], [2], [3]], [0, 0, 1, 1]
    >>> model = SVC(C=float("inf"), kernel="linear").fit(X, y)
    >>> round(radius_margin_bound(model, X), 4)  # R = 3, ‖w‖ = 1/2 and m = 4
    0.5625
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
    places = None if y is None else plane.class_places(y, count)
    if not plane.is_training_set(X, places):
        raise ValueError(
            f"the bound is about the training set: pass the {svm.shape_fit_[0]} rows that the "
            "model was fitted on, in the same order and with the same labels"
        )
    rows = np.arange(count) if places is None else np.flatnonzero(np.isin(places, plane.places))
    settings = Settings(_TOL, cache_size=svm.cache_size, threads=thread_count(svm.n_jobs))
    square = _squared_radius(plane.expansion.kernel, X, rows, settings)
    return square * plane.squared_norm(X) / len(rows)


@dataclass(frozen=True)
class EnclosingBall(Formulation):
    """R² = max Σ λᵢ‖Φᵢ - Φ₀‖² - ‖Σ λᵢ(Φᵢ - Φ₀)‖² over convex weights λ, which is twice the dual.

    The targets are the squared distances from the first row. β is λ less 1 on that row, so it sums
    to zero, and an offset of the data costs no digits.
    """

    name = "enclosing_ball"

    def pose(self, samples: Samples) -> Problems:
        low = np.zeros(len(samples.rows))
        low[0] = -1
        return Problems(
            starts=samples.starts,
            rows=samples.rows,
            linear=-samples.targets / 2,
            low=low,
            high=low + 1,
            group=np.zeros(len(low), np.uint8),
            start=np.zeros_like(low),
        )

    def tolerance(self, samples: Samples, tol: float) -> Floats:
        # R is at least half of any distance.
        return tol * samples.most(samples.targets) / 4


def _squared_radius(kernel: BuiltIn, X: Rows, rows: Integers, settings: Settings) -> float:
    """Return R² for these rows of the training set X."""
    distances = _squared_distances_from_first(kernel, X, rows)
    if not distances.max() > 0:
        return 0.0
    training = TrainingSet(rows, np.array([len(rows)]), np.ones(len(rows)), distances)
    fit = train(X, training, kernel, EnclosingBall(), settings)
    certificate = summarise(fit.table)
    if not certificate.gap <= _POOR * certificate.dual:
        warn_caller(
            f"rounding leaves the enclosing ball's R² anywhere from {2 * certificate.dual:.6g} to "
            f"{2 * certificate.primal:.6g}, and the larger is used: scale the features",
            ConvergenceWarning,
        )
        return 2 * certificate.primal
    return 2 * certificate.dual


def _squared_distances_from_first(kernel: BuiltIn, X: Rows, rows: Integers) -> Floats:
    first = vectors_of(kernel, X, rows[:1])
    own = matrix_on(kernel, X, rows[:1])[0, 0]
    parts = []
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = rows[start : start + _BLOCK_ROWS]
        batch = batches.take(X, block)
        if isinstance(kernel, Explicit):
            features, origin = kernel._features(batch), kernel._features(first)
            if sparse.issparse(origin):
                origin = origin[np.zeros(len(block), np.intp)]
            parts.append(batches.squares(features - origin))
        else:
            diagonal = matrix_on(kernel, X, block).diagonal()
            parts.append(diagonal + own - 2 * kernel._evaluate(batch, first)[:, 0])
    return np.concatenate(parts)
