"""How far an export may stray from its model, and what that allows of each output."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._formats.onnx.expansions import Expansion, KernelSums
from widemargin._model import voting
from widemargin._support.arrays import Flags, Floats

# A share of the amount by which the model's values vary from row to row.
_IN_THE_GRAPH = 1e-5


@dataclass(frozen=True)
class Yardstick:
    """The size of each of a model's raw values."""

    middle: Floats
    spread: Floats
    rounding: Floats  # what float64 leaves open, even if the value never varies

    @classmethod
    def of(cls, expansion: Expansion, values: Floats) -> Self:
        middle = np.median(values, axis=0)
        rounding = 1e-13 * (np.abs(middle) + np.abs(expansion.intercepts))
        if isinstance(expansion, KernelSums):
            rounding += 1e-15 * abs(expansion.expansion.weights).sum(axis=0)
        return cls(middle, np.abs(values - middle).mean(axis=0), rounding)

    def slack(self, values: Floats, share: float = _IN_THE_GRAPH) -> Floats:
        return share * (self.spread + np.abs(values - self.middle)) + self.rounding


def score_slack(estimator: Any, values: Floats, slack: Floats) -> Floats:
    """Return how far `decision_function` can move if the raw values move by `slack`."""
    if isinstance(estimator, OneVsOneSVM):
        classes = len(estimator.classes_)
        if classes == 2 or estimator.decision_function_shape != "ovr":
            return slack
        # A pair that is tied may cast its vote either way.
        doubt = (slack + (np.abs(values) <= slack)).T
        return voting._tally(doubt, doubt, classes).T + 1e-12
    return slack + slack.mean(axis=1, keepdims=True)


def probability_slack(estimator: Any, slack: Floats) -> Floats:
    slopes = np.abs(estimator.probA_) if isinstance(estimator, OneVsOneSVM) else 1
    return (slack * slopes).max(axis=1, keepdims=True) + 1e-9


def tied_by_votes(estimator: Any, values: Floats, slack: Floats) -> Flags | None:
    """Return the rows whose label is open, unless the label is that of the highest score."""
    if values.shape[1] == 1:
        return np.abs(values[:, 0]) <= slack[:, 0]
    if isinstance(estimator, OneVsOneSVM) and not estimator.break_ties:
        return voting.winners_despite(values.T, slack.T, len(estimator.classes_))[1]
    return None


def tied_at_the_top(scores: Floats, slack: Floats) -> Flags:
    return (scores + slack >= (scores - slack).max(axis=1, keepdims=True)).sum(axis=1) > 1
