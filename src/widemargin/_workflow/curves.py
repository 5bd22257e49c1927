"""ROC, precision-recall and calibration curves, as plain data."""

from typing import Any

import numpy as np
from scipy.stats import rankdata

from widemargin._meta.tuning.ranking import Ranking
from widemargin._support.arrays import Flags, Floats, Integers
from widemargin._workflow.scores import Outcomes

# More curves than this cannot be told apart.
MOST_CLASSES = 7
_MOST_POINTS, _BINS = 200, 10


def ranking_curves(outcomes: Outcomes, positive: int) -> list[dict[str, Any]]:
    """Return the curve of the `positive` one of two classes, or of each against the others.

    A class that has no rows, or all of them, has none.
    """
    names, ranks = outcomes.classes or [], outcomes.ranks
    if ranks is None or len(names) > MOST_CLASSES:
        return []
    is_pooled = len(parts := outcomes.ranked_parts) > 1
    pieces = [ranks[part] for part in parts]
    if is_pooled:  # Different models' values have no common scale, but their quantiles have.
        pieces = [(rankdata(piece, axis=0) - 0.5) / len(piece) for piece in pieces]
    ranks = np.concatenate(pieces)
    truth, weights = (np.concatenate([x[p] for p in parts]) for x in outcomes.known_rows())
    sign = 2 * positive - 1 if ranks.ndim == 1 else 1
    curves = []
    for place, scores in enumerate(ranks.T) if ranks.ndim == 2 else [(positive, sign * ranks)]:
        is_own = truth == place
        if weights[is_own].any() and weights[~is_own].any():
            curve = _curve(scores[weights > 0], is_own[weights > 0], weights[weights > 0])
            curve["thresholds"] = None if is_pooled else sign * curve["thresholds"] + 0
            curves.append({"class": names[place], **curve})
    return curves


def _curve(scores: Floats, is_own: Flags, weights: Floats) -> dict[str, Any]:
    """At each threshold, the rows that score more are taken for the class."""
    lowered, ranks = np.unique(-scores, return_inverse=True)
    hits, misses = (np.bincount(ranks, weights * side).cumsum() for side in (is_own, ~is_own))
    recall, false_alarms = hits / hits[-1], misses / misses[-1]
    kept = np.arange(len(hits))
    if len(kept) > _MOST_POINTS:  # at even steps along the ROC curve
        kept = np.unique(np.searchsorted(recall + false_alarms, np.linspace(0, 2, _MOST_POINTS)))
    ends = np.append(-lowered, -lowered[-1] - max(abs(lowered[-1]), 1))
    ranking = Ranking(scores, is_own.astype(np.intp))
    return {
        **{name: ranking.score(name, weights) for name in ("roc_auc", "average_precision")},
        "thresholds": np.array([_round_between(ends[at + 1], ends[at]) for at in kept]),
        "recall": recall[kept],
        "precision": (hits / (hits + misses))[kept],
        "false_positive_rate": false_alarms[kept],
    }


def _round_between(low: float, high: float) -> float:
    """Return a short number, so that a threshold can be typed as it is shown."""
    middle = low / 2 + high / 2
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((each for each in roundings if low < each < high), middle)


def calibration_curve(outcomes: Outcomes, positive: int) -> dict[str, Any] | None:
    """Set probabilities against what came true, in the tenths of their range that have rows.

    They are those of the `positive` one of two classes, or else of each row's most probable class.
    """
    given, names = outcomes.probabilities, outcomes.classes or []
    if given is None:
        return None
    truth, weights = outcomes.known_rows()
    if outcomes.confidences is None:
        came_true = truth == positive
        stated = np.where(came_true, given, 1 - given)
    else:
        stated, came_true = outcomes.confidences, given >= outcomes.confidences
    bins: Integers = np.minimum(stated * _BINS, _BINS - 1).astype(np.intp)
    totals = np.bincount(bins, weights)
    used = totals > 0
    return {
        "class": names[positive] if outcomes.confidences is None else None,
        "probability": np.bincount(bins, weights * stated)[used] / totals[used],
        "share": np.bincount(bins, weights * came_true)[used] / totals[used],
        "rows": np.bincount(bins, weights > 0)[used].astype(np.int64),
    }
