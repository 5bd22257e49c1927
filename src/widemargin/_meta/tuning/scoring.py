"""Scoring a fold: from its held-out decision values if they suffice, else as an estimator."""

import threading
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing

from widemargin._data import batches
from widemargin._meta.tuning.splits import Fold
from widemargin._model import voting
from widemargin._model.expansion import KernelExpansion
from widemargin._support.arrays import Floats


class Scoring:
    def __init__(
        self, model: Any, scoring: Any, X: Any, y: Any, weights: Floats | None, given: Any
    ) -> None:
        """`model` has checked `given`, the user's X, and made X of it."""
        self._X, self._y, self._weights = X, y, weights
        self._classifies = is_classifier(model)
        is_usual = scoring is None or scoring == ("accuracy" if self._classifies else "r2")
        self._scorer = None if is_usual else check_scoring(model, scoring)
        self.needs_probabilities = not is_usual and hasattr(model, "predict_proba")
        self.reads_votes = is_usual and not getattr(model, "break_ties", False)
        self._lock = threading.Lock()  # a scorer need not be thread-safe
        self._tol = float(model.tol)
        self.weighs = weights is not None and takes_weights(self._scorer)
        # The user's own scorer may pick columns by name.
        self._frame = given if callable(scoring) and hasattr(given, "columns") else None
        names = getattr(model, "feature_names_in_", None)
        self.feature_names = None if self._frame is None else names

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def reads_values(self, fold: Fold) -> bool:
        return self._scorer is None and fold.training.problem_count == 1

    def of_values(self, fold: Fold, values: Floats) -> float:
        """`values` are positive for a fold's first class."""
        if self._classifies:
            values = fold.model.classes_[(values <= 0).astype(np.intp)]
        return self._of_predictions(fold, values)

    def of_votes(self, fold: Fold, expansion: KernelExpansion, threads: int) -> float:
        vote = partial(voting.winners, classes=len(fold.model.classes_))
        winners = expansion.decide(
            batches.select(self._X, fold.test),
            threads,
            exactly=vote,
            # The folds are no more exact than `tol`, and float32 errs by far less than its bound.
            roughly=lambda values, errors: (vote(values), ~(errors.max(axis=0) < 100 * self._tol)),
        )
        return self._of_predictions(fold, fold.model.classes_[winners])

    def of_model(self, fold: Fold, model: Any) -> float:
        if self._frame is None:
            rows = batches.as_given(self._X, fold.test)
        else:
            rows = _safe_indexing(self._frame, fold.test)
        if self._scorer is None:
            return self._of_predictions(fold, model.predict(rows))
        weights = self._weights if self.weighs else None
        extra = {} if weights is None else {"sample_weight": weights[fold.test]}
        with self._lock:
            score = self._scorer(model, rows, self._y[fold.test], **extra)
        if np.ndim(score) != 0 or isinstance(score, dict | str | None):
            raise ValueError(f"scoring must return one number, but it returned {score!r:.80}")
        return float(score)

    def _of_predictions(self, fold: Fold, predictions: Any) -> float:
        """Accuracy or R². scikit-learn's checks of their input would cost as much as a fold."""
        truth = self._y[fold.test]
        weights = None if self._weights is None else self._weights[fold.test]
        if self._classifies:
            return float(np.average(predictions == truth, weights=weights))
        if len(truth) < 2:
            return np.nan
        truth = truth.astype(np.float64)
        error = np.average((truth - predictions) ** 2, weights=weights)
        spread = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
        return float(1 - error / spread) if spread > 0 else float(error == 0)


def takes_weights(scorer: Any) -> bool:
    if scorer is None:
        return True
    # A scorer from `make_scorer` takes them only if its metric does.
    parameters = signature(getattr(scorer, "_score_func", scorer)).parameters
    return "sample_weight" in parameters
