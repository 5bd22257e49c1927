"""How well decision values rank the rows of a class above the others."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin._model import voting
from widemargin._support.arrays import Floats, Integers

RANKINGS = ("roc_auc", "average_precision")


class Ranking:
    """The rows are sorted once, and can then be scored under many weights."""

    def __init__(self, scores: Floats, truth: Integers, positive: int = 1) -> None:
        """`scores` has a column for each class or, for two, a value that favours the second.

        `truth` has each row's place among the classes, and `positive` is a place among two.
        """
        lines = dict(enumerate(scores.T)) if scores.ndim == 2 else {1: scores}
        if scores.ndim == 1 and positive == 0:
            lines = {0: -scores}
        self._classes = [
            (np.unique(-line, return_inverse=True)[1], truth == place)
            for place, line in lines.items()
        ]

    def score(self, name: str, weights: Floats) -> float:
        """Return the mean over the classes for which it is defined, or NaN if there are none."""
        area = _roc_auc if name == "roc_auc" else _average_precision
        areas = [
            area(np.bincount(ranks, weights * is_own), np.bincount(ranks, weights * ~is_own))
            for ranks, is_own in self._classes
        ]
        defined = [each for each in areas if not math.isnan(each)]
        return sum(defined) / len(defined) if defined else math.nan


def _roc_auc(hits: NDArray[Any], misses: NDArray[Any]) -> float:
    """These are the weights of the class's rows and of the others at each rank, the best first."""
    if not (hits.any() and misses.any()):
        return math.nan
    found = hits.cumsum()
    return float(np.average((found - hits / 2) / found[-1], weights=misses))


def _average_precision(hits: NDArray[Any], misses: NDArray[Any]) -> float:
    has_hits = hits > 0
    if not has_hits.any():
        return math.nan
    precisions = hits.cumsum()[has_hits] / (hits + misses).cumsum()[has_hits]
    return float(np.average(precisions, weights=hits[has_hits]))


def positive_class(y: Any, weights: Floats | None = None) -> int:
    """Return the place of the class, among two, whose average precision is meant.

    That is the label 1, as in scikit-learn, which refuses all others. Without it, it is a class
    that is under half as common as the other, or else the second.
    """
    labels, codes = np.unique(y, return_inverse=True)
    if len(labels) != 2:
        return 1
    if 1 in labels.tolist():
        return int(labels.tolist().index(1))
    first, second = np.bincount(codes.ravel(), weights)
    return int(2 * first >= second)


def can_rank(model: Any) -> bool:
    return hasattr(model, "decision_function") or hasattr(model, "predict_proba")


def class_scores(model: Any, X: Any) -> Floats:
    """Return what any classifier ranks rows by, in the form that `Ranking` takes."""
    classes = len(model.classes_)
    if not hasattr(model, "decision_function"):
        probabilities = np.asarray(model.predict_proba(X))
        return probabilities[:, 1] if classes == 2 else probabilities
    scores = np.asarray(model.decision_function(X))
    if classes > 2 and _scores_pairs(model):
        return voting.one_vs_rest(np.ascontiguousarray(scores.T), classes).T
    return scores


def _scores_pairs(model: Any) -> bool:
    parameters = model.get_params().items()
    return any(name.endswith("decision_function_shape") and it == "ovo" for name, it in parameters)
