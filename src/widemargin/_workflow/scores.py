"""How predictions compare with the truth, as plain data for the terminal, JSON and the report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin._meta.tuning.ranking import RANKINGS, Ranking
from widemargin._meta.tuning.scorers import log_loss
from widemargin._model.intervals import HeldOutErrors
from widemargin._support.arrays import Flags, Floats
from widemargin._support.forks import cached_property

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
    ranks: Floats | None = None  # what `Ranking` takes
    probabilities: Floats | None = None  # the probability that each row's true class was given
    confidences: Floats | None = None  # among three or more classes, the greatest probability
    centres: Floats | None = None  # what R² takes for each row's mean, if not that of all rows
    positive: int | None = None  # the class whose average precision is wanted, if there are two
    folds: Sequence[slice] = ()  # the rows that each model has ranked, if there are several

    def describe(self, scoring: str | None = None) -> dict[str, Any]:
        """`scoring` is among the metrics, even if it is not one of the usual ones."""
        weights = self._weights()
        facts: dict[str, Any] = {"rows": len(self.truth), "weighted": self.weights is not None}
        facts["metrics"] = metrics = self.metrics(weights)
        if self.classes is None:
            return facts
        count = len(self.classes)
        is_ranked = self.ranks is not None and (count == 2 or scoring in RANKINGS)
        if is_ranked and not math.isnan(area := self.score("roc_auc")):
            metrics["roc_auc"] = area
        if scoring in RANKINGS:
            metrics[scoring] = self.score(scoring)
        if self.positive is not None:
            facts["positive"] = self.classes[self.positive]
        if self.probabilities is not None:
            metrics["log_loss"] = self.score("log_loss")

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
        """Return the scores of the predictions. One that is undefined is NaN."""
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
        return self._weighted(metric, weights)

    def _weighted(self, metric: str, weights: Floats) -> float:
        if metric in RANKINGS:
            return self._ranked(metric, weights * self._is_known)
        if metric == "log_loss":
            assert self.probabilities is not None
            return log_loss(self.probabilities, weights)
        return self.metrics(weights)[metric]

    def _ranked(self, metric: str, weights: Floats) -> float:
        scores, totals = [], []
        for rows, ranking in self._rankings:
            total = weights[rows].sum()
            if total and not math.isnan(score := ranking.score(metric, weights[rows])):
                scores.append(score)
                totals.append(total)
        return float(np.average(scores, weights=totals)) if scores else math.nan

    @property
    def _is_known(self) -> Flags:
        return self.truth < len(self.classes or ())

    def known_rows(self) -> tuple[np.ndarray, Floats]:
        """Return the true classes and their weights, with none for a class that the model lacks."""
        return self.truth, self._weights() * self._is_known

    def errors(self) -> HeldOutErrors | None:
        """Return what a regression's intervals are made from."""
        return None if self.classes else HeldOutErrors.of(self.truth - self.predicted, self.weights)

    @property
    def ranked_parts(self) -> list[slice]:
        """The values of different models have no common scale, so each fold is ranked alone.

        If none has two classes, as in leave-one-out, there is no other way than all together.
        """
        return [rows for rows in self.folds if np.ptp(self.truth[rows])] or [slice(None)]

    @cached_property
    def _rankings(self) -> list[tuple[slice, Ranking]]:
        assert self.ranks is not None
        parts, positive = self.ranked_parts, 1 if self.positive is None else self.positive
        return [(rows, Ranking(self.ranks[rows], self.truth[rows], positive)) for rows in parts]

    def interval(self, metric: str, groups: np.ndarray | None = None) -> list[float]:
        """Return a 95% interval for the luck of which rows, or which groups, were scored."""
        if self.classes is None or metric == "log_loss":
            return self._bootstrap(metric, groups)
        weights = self._weights() / self._weights().max()
        if metric in RANKINGS:  # which is known only as well as the rare classes are
            weights = weights / np.bincount(self.truth, weights)[self.truth]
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
            scores[turn] = self._weighted(metric, weights * copies[units])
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


def _wilson(share: float, rows: float) -> list[float]:
    pull = _Z**2 / rows
    reach = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    low, high = ((share + pull / 2 + end) / (1 + pull) for end in (-reach, reach))
    # Rounding must not leave a score of 0 or 1 outside its own interval.
    return [float(np.clip(low, 0, share)), float(np.clip(high, share, 1))]


def _mean_of_defined(values: Floats) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else math.nan
