"""Leave-one-out predictions, from one fit and warm refits of the rows that could change."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing, indexable

from widemargin._data import batches
from widemargin._data.cluster.alignment import aligned
from widemargin._data.tensors import on_host
from widemargin._estimators import kernel_input
from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._estimators.nystroem import NystroemSVC
from widemargin._estimators.stored import StoredEstimator
from widemargin._estimators.targets import require_no_missing
from widemargin._kernels.base import SEMIDEFINITE, BuiltIn, operands
from widemargin._kernels.description import NAMED, named
from widemargin._kernels.distance import OfDistance
from widemargin._kernels.precomputed import Precomputed, matrix_on
from widemargin._meta.tuning.settings import has_single_gamma
from widemargin._model import voting
from widemargin._model.train import WarmStart
from widemargin._model.unwrap import unwrap
from widemargin._native import thread_count
from widemargin._solver.held_out import leave_one_out_values
from widemargin._solver.settings import Settings
from widemargin._solver.solver import Solver
from widemargin._solver.starts import pose_from
from widemargin._support.arrays import Flags, Floats
from widemargin._support.warning import warn_caller

# The tolerance of the fit and of the closest refits, unless the model's own is tighter.
_TOL = 1e-6
# How many times the measured effect of gamma on the values a row must be clear of zero.
_GAMMA_CAUTION = 5
# A value within so many tolerances of zero has its sign left to a fresh fit.
_TIE = 16


def leave_one_out(model: Any, X: Any, y: Any) -> NDArray[Any]:
    """Return what a classifier would predict for each row, had it been fitted on all the others.

    For `~widemargin.SVC` this is much faster than one fit for each row, because most rows need no
    refit: a row that is not a support vector changes nothing, a training error stays an error, and
    a small coefficient cannot carry its row across the boundary. The other rows, and all those of a
    `~widemargin.NuSVC`, are refitted starting from the full solution.

    Parameters
    ----------
    model : classifier
        One of widemargin's classifiers, fitted or not. It is not changed. Of a fitted
        `~widemargin.SVCCV`, the chosen setting is used.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The rows, or for a precomputed kernel their square kernel matrix.
    y : array-like of shape (n_samples,)
        Their labels.

    Returns
    -------
    ndarray of shape (n_samples,)
        The labels that ``cross_val_predict(model, X, y, cv=LeaveOneOut())`` gives. The fraction
        that differ from y is an almost unbiased estimate of the error.

    Notes
    -----
    Some models allow no short cut, and are fitted from scratch for every row: other classifiers,
    and those with ``probability=True``, an indefinite kernel, "bspline", or "laplacian" or "matern"
    with ``gamma="scale"``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from widemargin import SVC
    >>> from widemargin.theory import leave_one_out
    >>> X, y = load_iris(return_X_y=True)
    >>> predicted = leave_one_out(SVC(gamma=0.5), X, y)
    >>> print((predicted != y).sum(), "errors in", len(y))
    5 errors in 150
    """
    X, y = aligned(X, y=y)
    inside = unwrap(model)
    # A table's encoding is learned from the rows, so it must be learned again without each.
    model = model if inside.table else inside.estimator
    if not (isinstance(model, StoredEstimator) and is_classifier(model)):
        raise TypeError(
            f"leave_one_out takes one of widemargin's classifiers, not {type(model).__module__}."
            f"{type(model).__name__}. For others, use sklearn.model_selection.cross_val_predict"
        )
    require_no_missing(y)
    if (
        not isinstance(model, OneVsOneSVM)
        or isinstance(model, NystroemSVC)
        or hasattr(model, "predict_proba")
        or _samples_rows(model)
    ):
        X, y = indexable(X, y)
        return _afresh(model, X, np.asarray(y), np.arange(len(y)))

    model = clone(model).set_params(tol=min(model.tol, _TOL), max_iter=-1, max_time=None)
    X, y = kernel_input.training_data(clone(model), on_host(X), y)
    whole = clone(model).fit(X, y)
    if not whole.certificate_.convex:
        return _afresh(model, X, y, np.arange(len(y)))
    codes = np.unique(y, return_inverse=True)[1]
    # A class that leaves with its only row changes the whole model.
    needs_refit = np.bincount(codes)[codes] == 1
    predictions = np.empty(len(y), whole.classes_.dtype)
    errors = _effect_of_gamma(whole, X, y) + _TIE * model.tol
    for fitted, wanted in _as_seen_without_a_row(whole, X, y, ~needs_refit):
        values = _values(fitted, X, y, wanted)
        classes = len(fitted.classes_)
        winners, unsure = voting.winners_despite(values, errors[wanted], classes)
        if model.break_ties and classes > 2:
            votes = np.sort(np.round(voting.one_vs_rest(values, classes)), axis=0)
            unsure |= votes[-1] == votes[-2]
        predictions[wanted], needs_refit[wanted] = fitted.classes_[winners], unsure
    if needs_refit.any():
        predictions[needs_refit] = _afresh(model, X, y, np.flatnonzero(needs_refit))
    return predictions


def _samples_rows(model: Any) -> bool:
    """Whether the kernel's scale comes from a sample, which is another one without any row."""
    kernel = model.kernel
    if not isinstance(kernel, str):
        # The effect of one row on "scale" is bounded for named kernels only.
        return any(leaf._scale_word() == "scale" for leaf in operands(kernel))
    if kernel not in NAMED:
        return False
    built = named(kernel, {"gamma": model.gamma})
    return getattr(built, "_samples_distances", False) and built._scale_word() == "scale"


def _afresh(model: Any, X: Any, y: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[Any]:
    model, predictions = clone(model), []
    is_pairwise = model.__sklearn_tags__().input_tags.pairwise
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for row in rows.tolist():
            others = np.delete(np.arange(len(y)), row)
            train, test = _safe_indexing(X, others), _safe_indexing(X, [row])
            if is_pairwise:
                train, test = (_safe_indexing(part, others, axis=1) for part in (train, test))
            try:
                predictions.append(model.fit(train, y[others]).predict(test))
            except ValueError as error:
                message = f"the model cannot be fitted without row {row}: {error}"
                raise ValueError(message) from error
    # Every row's fit would say much the same.
    for warning in {each.category: each for each in caught}.values():
        warn_caller(warning.message)
    return np.concatenate(predictions)


def _as_seen_without_a_row(
    whole: Any, X: Any, y: NDArray[Any], wanted: Flags
) -> Iterator[tuple[Any, Flags]]:
    """Yield fits on all rows, each with the class weights that leaving out its rows would give."""
    if whole.class_weight != "balanced":
        yield whole, wanted
        return
    labels, counts = np.unique(y, return_counts=True)
    for label in labels[counts > 1]:
        weights = (len(y) - 1) / (len(labels) * (counts - (labels == label)))
        stated = dict(zip(labels.tolist(), weights.tolist(), strict=True))
        yield _refitted(whole, X, y, class_weight=stated), y == label


def _refitted(whole: Any, X: Any, y: Any, **changes: Any) -> Any:
    model = clone(whole).set_params(warm_start=True, **changes)
    model._restore_fit(whole._export_fit())
    with warnings.catch_warnings():
        # The first fit has said whatever there is to say.
        warnings.simplefilter("ignore")
        return model.fit(X, y)


def _effect_of_gamma(whole: Any, X: Any, y: Any) -> Floats:
    """Return how far each row's values may be moved by its share in gamma="scale"."""
    if whole.gamma != "scale" or not (
        isinstance(whole.kernel, str) and has_single_gamma(whole.kernel)
    ):
        return np.zeros(len(y))
    step, threads = 0.01, thread_count(whole.n_jobs)
    nudged = _refitted(whole, X, y, gamma=whole._gamma * (1 + step), tol=1e-4)
    sample = X[np.arange(0, len(y), len(y) // 500 + 1)]
    before, after = (each._fit.expansion.values(sample, threads) for each in (whole, nudged))
    rate = max(np.abs(after - before).max() / step, 1)
    count, width = X.shape
    centre = X.sum() / (count * width)
    sums = np.asarray(X.sum(axis=1)).ravel() - width * centre
    squares = batches.squares(X) - 2 * centre * sums - width * centre**2
    if isinstance(X, np.ndarray):
        squares = batches.squares(X - centre)
    rest = (squares.sum() - squares) / (count - 1) - sums**2 / (width * (count - 1) ** 2)
    change = np.abs(rest / max(squares.mean(), 1e-300) - 1)
    return np.where(change < 0.2, _GAMMA_CAUTION * rate * change, np.inf)


def _values(fitted: Any, X: Any, y: Any, wanted: Flags) -> Floats:
    """Return the wanted rows' values in every pair, each positive for the pair's first class."""
    fit, threads = fitted._fit, thread_count(fitted.n_jobs)
    kernel, training = fit.expansion.kernel, clone(fitted)._arrange(y, np.ones(len(y)))
    values = training.first_class_sign * fit.expansion.values(
        batches.take(X, np.flatnonzero(wanted)), threads
    )
    settings = Settings.of(fitted, threads)
    solver = Solver.for_data(X, training.rows, kernel, settings, class_sizes=training.class_sizes)
    warm, column = WarmStart(fit, fitted.classes_.tolist(), training), wanted.cumsum() - 1
    spread = _spread(kernel, X)
    for batch in training.batches(solver.batch_entries):
        samples, own = batch.samples, wanted[batch.samples.rows]
        start = pose_from(fit.formulation, samples, warm.coefficients(batch), fit.formulation)
        whole = solver.solve(fit.formulation, samples, warm=start)
        found = leave_one_out_values(solver, samples, whole, own, spread)
        values[batch.problems.start + samples.owners[own], column[samples.rows[own]]] = found[own]
    return values


def _spread(kernel: BuiltIn, X: Any) -> float | None:
    """Return a bound on k(x, x) - k(x, z), if the kernel is sure to have one."""
    if isinstance(kernel, OfDistance):
        return 1.0
    if isinstance(kernel, Precomputed) or kernel._definiteness() < SEMIDEFINITE:
        return None
    parts = np.array_split(np.arange(batches.count(X)), batches.count(X) // 64 + 1)
    return 2 * max(float(matrix_on(kernel, X, part).diagonal().max()) for part in parts)
