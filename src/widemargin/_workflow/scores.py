"""How predictions compare with the truth, as plain data for the terminal, JSON and the report."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import roc_auc_score

from widemargin._support.arrays import Floats

_Z = 1.959964  # standard errors each way, for 95%
_RESAMPLES = 400
# With more rows than this, the resamples' cost would show, and their spread is close to normal.
_MOST_RESAMPLED_ROWS = 100_000


@dataclass(frozen=True)
class Outcomes:
    """Classes are positions in `classes`. A true class one past them is unknown to the model."""

    truth: np.ndarray
    predicted: np.ndarray
    classes: list[str] | None  # None in regression
    weights: Floats | None = None
    ranks: Floats | None = None  # of two classes: higher for the second
    probabilities: Floats | None = None  # the probability that each row's true class was given
    centres: Floats | None = None  # what R² takes for each row's mean, if not that of all rows

    def describe(self) -> dict[str, Any]:
        weights = self._weights()
        facts: dict[str, Any] = {"rows": len(self.truth), "weighted": self.weights is not None}
        facts["metrics"] = metrics = self.metrics(weights)
        if self.classes is None:
            return facts
        count = len(self.classes)
        known = self.truth < count
        if self.ranks is not None and len(np.unique(self.truth[known & (weights > 0)])) == 2:
            area = roc_auc_score(self.truth[known], self.ranks[known], sample_weight=weights[known])
            metrics["roc_auc"] = float(area)
        if self.probabilities is not None:
            losses = -np.log(np.maximum(self.probabilities, np.finfo(float).eps))
            metrics["log_loss"] = float(np.average(losses, weights=weights))

        cells = self.truth * count + self.predicted
        confusion = np.bincount(cells, minlength=(count + 1) * count).reshape(-1, count)
        sizes = confusion.sum(axis=1)
        precision, recall, f1 = np.array(self._by_class(weights)).tolist()
        facts["classes"] = [
            {"name": name, "rows": int(rows), "precision": p, "recall": r, "f1": f}
            for name, rows, p, r, f in zip(self.classes, sizes, precision, recall, f1, strict=False)
        ]
        facts["confusion"] = confusion[:count]
        facts["rows_of_unknown_classes"] = int(sizes[count])
        return facts

    def metrics(self, weights: Floats) -> dict[str, float]:
        """Return the scores that a model can be tuned for. One that is undefined is NaN."""
        with np.errstate(all="ignore"):
            total = weights.sum()
            if self.classes is not None:
                _, recall, f1 = self._by_class(weights)
                return {
                    "accuracy": float(weights[self.truth == self.predicted].sum() / total),
                    "balanced_accuracy": _mean_of_defined(recall),
                    "f1_macro": _mean_of_defined(f1),
                }
            errors = self.predicted - self.truth
            square = (weights * errors**2).sum() / total
            mean = (weights * self.truth).sum() / total
            deviations = self.truth - (mean if self.centres is None else self.centres)
            variance = (weights * deviations**2).sum() / total
            varies = variance > 0 and np.ptp(self.truth[weights > 0]) > 0
            return {
                "r2": float(1 - square / variance) if varies else math.nan,
                "rmse": float(np.sqrt(square)),
                "mae": float((weights * np.abs(errors)).sum() / total),
            }

    def score(self, metric: str, among: Any = slice(None)) -> float:
        weights = np.zeros(len(self.truth))
        weights[among] = self._weights()[among]
        return self.metrics(weights)[metric]

    def interval(self, metric: str, groups: np.ndarray | None = None) -> list[float]:
        """Return a 95% interval for the luck of which rows, or which groups, were scored."""
        if self.classes is None:
            return self._bootstrap(metric, groups)
        weights = self._weights() / self._weights().max()
        wilson = _wilson(self.score(metric), weights.sum() ** 2 / (weights**2).sum())
        if metric == "accuracy" and groups is None and self.weights is None:
            return wilson
        # On its own, a bootstrap of rows that are all right would claim certainty.
        low, high = self._bootstrap(metric, groups)
        return [float(np.fmin(low, wilson[0])), float(np.fmax(high, wilson[1]))]

    def _bootstrap(self, metric: str, groups: np.ndarray | None) -> list[float]:
        rows, weights = len(self.truth), self._weights()
        units = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
        count, random = units.max() + 1, np.random.default_rng(0)
        is_large = rows > _MOST_RESAMPLED_ROWS
        scores = np.empty(_RESAMPLES // 10 if is_large else _RESAMPLES)
        for turn in range(len(scores)):
            copies = np.bincount(random.integers(count, size=count), minlength=count)
            scores[turn] = self.metrics(weights * copies[units])[metric]
        scores = scores[np.isfinite(scores)]
        if len(scores) < 2:
            return [math.nan, math.nan]
        if is_large:
            return (self.score(metric) + scores.std(ddof=1) * np.array([-_Z, _Z])).tolist()
        return np.percentile(scores, [2.5, 97.5]).tolist()

    def _weights(self) -> Floats:
        return np.ones(len(self.truth)) if self.weights is None else self.weights

    def _by_class(self, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each class's precision, recall and F1."""
        size, is_right = len(self.classes or ()) + 1, self.truth == self.predicted
        right = np.bincount(self.truth, weights * is_right, size)
        true = np.bincount(self.truth, weights, size)
        called = np.bincount(self.predicted, weights, size)
        with np.errstate(invalid="ignore"):
            return right / called, right / true, 2 * right / (true + called)


def task_of(model: Any) -> str:
    return (
        "classes" if is_classifier(model) else "regression" if is_regressor(model) else "outliers"
    )


def probabilities_of(model: Any, X: Any, labels: np.ndarray) -> Floats:
    """Return the probability of each row's own label, which is 0 if the model lacks it."""
    is_own = np.asarray(labels)[:, np.newaxis] == model.classes_
    return (model.predict_proba(X) * is_own).sum(axis=1)


def _wilson(share: float, rows: float) -> list[float]:
    pull = _Z**2 / rows
    reach = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    low, high = ((share + pull / 2 + end) / (1 + pull) for end in (-reach, reach))
    # Rounding must not leave a score of 0 or 1 outside its own interval.
    return [float(np.clip(low, 0, share)), float(np.clip(high, share, 1))]


def _mean_of_defined(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else math.nan
