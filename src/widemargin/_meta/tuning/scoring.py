"""Scoring a fold: from its answers for the held-out rows if they suffice, else as an estimator."""

import threading
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from widemargin._data import batches
from widemargin._meta.tuning import scorers
from widemargin._meta.tuning.ranking import RANKINGS, positive_class
from widemargin._meta.tuning.solved_fold import SolvedFold
from widemargin._meta.tuning.splits import Fold
from widemargin._support.arrays import Floats


class Scoring:
    def __init__(
        self, model: Any, scoring: Any, X: Any, y: Any, weights: Floats | None, given: Any
    ) -> None:
        """`model` has checked `given`, the user's X, and made X of it."""
        self._X, self._y, self._weights = X, y, weights
        self._name = scoring if isinstance(scoring, str) else None
        is_precision = self._name == "average_precision" and is_classifier(model)
        self.positive = positive_class(y, weights) if is_precision else 1
        self._scorer = scorers.scorer_for(model, scoring, self.positive)
        self._reads_answers = scorers.reads_only_answers(scoring)
        # Accuracy goes by the votes, which the most probable class hardly ever departs from.
        self._calibrates = hasattr(model, "predict_proba") and self._scorer is not scorers.accuracy
        # These scores stay the same however close together the decision values lie.
        self.is_blind_to_scale = self._name in (*RANKINGS, *scorers.LOG_LOSSES)
        self._lock = threading.Lock()  # a scorer need not be thread-safe
        self.weighs = weights is not None and scorers.takes_weights(self._scorer)
        # The user's own scorer may pick columns by name.
        self._frame = given if not self._reads_answers and hasattr(given, "columns") else None
        self._names = None if self._frame is None else getattr(model, "feature_names_in_", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def usable(self, folds: list[Fold]) -> list[Fold]:
        """Leave out the folds whose ROC curve is undefined, as one would spoil every mean."""
        if self._name != "roc_auc":
            return folds
        folds = [fold for fold in folds if (self._y[fold.test] != self._y[fold.test[0]]).any()]
        if not folds:
            raise ValueError("roc_auc needs a split of cv whose test rows have two classes")
        return folds

    def __call__(self, solved: SolvedFold) -> float:
        test = solved.fold.test
        weights = self._weights if self.weighs else None
        extra = {} if weights is None else {"sample_weight": weights[test]}
        if self._reads_answers:
            model, rows = solved.answers(self._calibrates), None
        elif self._frame is None:
            model, rows = solved.estimator(None), batches.as_given(self._X, test)
        else:
            model, rows = solved.estimator(self._names), _safe_indexing(self._frame, test)
        if self._name or self._scorer in (scorers.accuracy, scorers.r2):
            return float(self._scorer(model, rows, self._y[test], **extra))
        with self._lock:
            score = self._scorer(model, rows, self._y[test], **extra)
        if np.ndim(score) != 0 or isinstance(score, dict | str | None):
            raise ValueError(f"scoring must return one number, but it returned {score!r:.80}")
        return float(score)
