"""Scorers that skip scikit-learn's checks, which would cost as much as a fold, and what they read.

Each is called as scikit-learn's are, with a model, X, y and perhaps a `sample_weight`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer, get_scorer_names

from widemargin._meta.tuning.ranking import RANKINGS, Ranking, class_scores
from widemargin._model import coupling, voting
from widemargin._support.arrays import Floats, Integers

LOG_LOSSES = ("log_loss", "neg_log_loss")
NAMES = {*get_scorer_names(), *LOG_LOSSES}

Scorer = Callable[..., float]


def scorer_for(model: Any, scoring: Any, positive: int = 1) -> Scorer:
    """`positive` is from `positive_class`."""
    if callable(scoring):
        return scoring
    if not is_classifier(model):
        return r2 if scoring in (None, "r2") else get_scorer(scoring)
    if scoring in RANKINGS:
        return RankScorer(scoring, positive)
    own: dict[Any, Scorer] = {None: accuracy, "accuracy": accuracy}
    own |= {"balanced_accuracy": balanced_accuracy} | dict.fromkeys(LOG_LOSSES, neg_log_loss)
    return own.get(scoring) or get_scorer(scoring)


def reads_only_answers(scoring: Any) -> bool:
    """Whether `Answers` will do for the model. Any other code may look at it, or at X."""
    return not callable(scoring) or type(scoring) is type(get_scorer("r2"))


def takes_weights(scorer: Scorer) -> bool:
    # A scorer from `make_scorer` takes them only if its metric does.
    return "sample_weight" in signature(getattr(scorer, "_score_func", scorer)).parameters


def accuracy(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    return float(np.average(model.predict(X) == y, weights=sample_weight))


def balanced_accuracy(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    codes = np.unique(y, return_inverse=True)[1]
    right = np.bincount(codes, weights * (model.predict(X) == y))
    return float(np.mean(right / np.bincount(codes, weights)))


def r2(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    if len(y) < 2:
        return math.nan
    y = y.astype(np.float64)
    error = np.average((y - model.predict(X)) ** 2, weights=sample_weight)
    spread = np.average((y - np.average(y, weights=sample_weight)) ** 2, weights=sample_weight)
    return float(1 - error / spread) if spread > 0 else float(error == 0)


def neg_log_loss(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    return -log_loss(probabilities_of(model, X, y), sample_weight)


def log_loss(probabilities: Floats, weights: Floats | None) -> float:
    """`probabilities` are those of each row's own class."""
    return float(np.average(-np.log(np.maximum(probabilities, 2**-52)), weights=weights))


def probabilities_of(model: Any, X: Any, labels: Any) -> Floats:
    """Return the probability of each row's own label, which is 0 if the model lacks it."""
    is_own = np.asarray(labels)[:, np.newaxis] == model.classes_
    return (np.asarray(model.predict_proba(X)) * is_own).sum(axis=1)


@dataclass(frozen=True)
class RankScorer:
    name: str
    positive: int

    def __call__(self, model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
        is_own = np.asarray(y).reshape(-1, 1) == model.classes_
        truth = np.where(is_own.any(axis=1), is_own.argmax(axis=1), -1)
        weights = np.ones(len(truth)) if sample_weight is None else sample_weight
        score = Ranking(class_scores(model, X), truth, self.positive).score(self.name, weights)
        # With no row to find, scikit-learn's precision is zero.
        return 0.0 if self.name == "average_precision" and math.isnan(score) else score


@dataclass(frozen=True)
class Answers:
    """Stands in for a fold's fitted SVM, and answers for its held-out rows whatever X is.

    Nothing is computed until a scorer asks for it.
    """

    model: Any  # unfitted, for its parameters
    classes_: Any  # None in regression
    values: Callable[[], Floats]  # (outputs, rows), as a `KernelExpansion` gives them
    votes: Callable[[], Integers] | None = None  # each row's class, if that is cheaper
    sigmoids: Callable[[], Floats] | None = None

    def predict(self, X: Any) -> Any:
        if self.classes_ is None:
            return self.values()[0]
        classes = len(self.classes_)
        if self.sigmoids and not self.model._weighs_classes():
            places = self.predict_proba(X).argmax(axis=1)
        elif self.model.break_ties and classes > 2:
            places = voting.one_vs_rest(self.values(), classes).argmax(axis=0)
        elif self.votes:
            places = self.votes()
        elif classes == 2:
            places = (self.values()[0] >= 0).astype(np.intp)
        else:
            places = voting.winners(self.values(), classes)
        return self.classes_[places]

    def decision_function(self, X: Any) -> Floats:
        values, classes = self.values(), len(self.classes_)
        if classes == 2:
            return values[0]
        is_by_pair = self.model.decision_function_shape == "ovo"
        return (values if is_by_pair else voting.one_vs_rest(values, classes)).T

    def predict_proba(self, X: Any) -> Floats:
        if self.sigmoids is None:
            raise AttributeError("this scoring needs predict_proba, and so probability=True")
        return coupling.probabilities(self.values(), self.sigmoids(), len(self.classes_))

    def predict_log_proba(self, X: Any) -> Floats:
        return np.log(self.predict_proba(X))

    def get_params(self) -> dict[str, Any]:
        return self.model.get_params(deep=False)

    def __sklearn_tags__(self) -> Any:
        return self.model.__sklearn_tags__()
