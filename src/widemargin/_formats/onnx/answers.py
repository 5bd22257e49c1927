"""From an estimator's raw values to what its public methods return."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._estimators.one_class import OneClassSVM
from widemargin._estimators.relatives.base import RelativeClassifier
from widemargin._estimators.relatives.classifiers import KernelLogisticRegression
from widemargin._formats.onnx.graph import DOUBLE, INT64, Outputs, Value
from widemargin._meta.auto.encoded import EnsembleClassifier
from widemargin._model.coupling import _LEAST_PROBABILITY
from widemargin._model.imported import ImportedExpansion, relisted_pairs
from widemargin._support.arrays import Floats

PREDICTION, PROBABILITIES, SCORES = "prediction", "probabilities", "scores"
# Of a residual's squared length, which starts at about one for each class.
_SOLVED = 1e-28


def labels_of(estimator: Any) -> NDArray[Any] | None:
    """Return what the estimator can predict, in a type that ONNX has, or None for a regressor."""
    if isinstance(estimator, OneClassSVM):
        return np.array([-1, 1])
    return in_onnx_type(np.asarray(estimator.classes_)) if hasattr(estimator, "classes_") else None


def in_onnx_type(labels: NDArray[Any]) -> NDArray[Any]:
    if labels.dtype == object and not any(isinstance(label, str | bytes) for label in labels):
        labels = np.array(labels.tolist())
    if labels.dtype.kind in "iu" and labels.max() < 2**63:
        return labels.astype(np.int64)
    if labels.dtype.kind == "f":
        return labels.astype(np.float64)
    if labels.dtype.kind in "bu":
        return labels
    texts = [label.decode() if isinstance(label, bytes) else str(label) for label in labels]
    return np.array(texts, object)


def answers(estimator: Any, values: Value, count: int) -> Outputs:
    """Return the outputs, given `count` values a row. A class is still its place in the labels."""
    if isinstance(estimator, OneVsOneSVM):
        return _one_vs_one(estimator, values)
    if isinstance(estimator, OneClassSVM):
        return _by_sign(values, values > 0 if estimator._fit.is_imported else values >= 0)
    if not hasattr(estimator, "classes_"):
        has_columns = np.ndim(getattr(estimator, "alpha_", 0)) > 0
        return {PREDICTION: (values, [count]) if has_columns else (_column(values), [])}

    if count == 1:
        outputs = _by_sign(values, values > 0)
    else:
        is_relative = isinstance(estimator, RelativeClassifier)
        scores = values - values.sum(1, keep=True) / count if is_relative else values
        outputs = {PREDICTION: (_best(values), []), SCORES: (scores, [count])}
    if isinstance(estimator, KernelLogisticRegression | EnsembleClassifier):
        probabilities = two_probabilities(values) if count == 1 else values.op("Softmax", axis=1)
        outputs[PROBABILITIES] = probabilities, [max(count, 2)]
    return outputs


def _one_vs_one(estimator: OneVsOneSVM, values: Value) -> Outputs:
    classes, sigmoids = len(estimator.classes_), estimator._fit.sigmoids
    is_by_pair = estimator.decision_function_shape != "ovr"
    if estimator.break_ties and is_by_pair:
        raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
    if classes == 2:
        outputs = _by_sign(values, values >= 0)
    else:
        pairs, count = Pairs(values, classes), classes * (classes - 1) // 2
        outputs = {SCORES: (values, [count]) if is_by_pair else (pairs.one_vs_rest(), [classes])}

    if sigmoids.size:
        if classes == 2:
            probabilities = two_probabilities(sigmoids[1].item() - values * sigmoids[0].item())
        else:
            probabilities = pairs.probabilities(sigmoids)
        outputs[PROBABILITIES] = probabilities, [classes]
    if estimator._fit.predicts_most_probable:
        outputs[PREDICTION] = _best(outputs[PROBABILITIES][0]), []
    elif (
        isinstance(expansion := estimator._fit.expansion, ImportedExpansion)
        and not estimator.break_ties
    ):
        # LIBSVM settles ties by the order of its file.
        places, signs = relisted_pairs(expansion.listing)
        as_listed = values.take(places, axis=1) * (-signs if classes == 2 else signs)
        winner = _best(Pairs(as_listed, classes).votes())
        outputs[PREDICTION] = values.graph.constant(expansion.listing).take(winner), []
    elif classes > 2:
        ranks = outputs[SCORES][0] if estimator.break_ties else pairs.votes()
        outputs[PREDICTION] = _best(ranks), []
    return outputs


def _by_sign(values: Value, is_second: Value) -> Outputs:
    return {PREDICTION: (_column(is_second.cast(INT64)), []), SCORES: (_column(values), [])}


def two_probabilities(log_odds: Value) -> Value:
    """Return (rows, 2), given the log odds of the second class."""
    return 1 / ((log_odds * [1, -1]).op("Exp") + 1)


def _best(scores: Value) -> Value:
    return scores.op("ArgMax", axis=1, keepdims=0)


def _column(values: Value) -> Value:
    return values.take(0, axis=1)


class Pairs:
    """Votes and couples as `_model` does, from (rows, pairs) to (rows, classes)."""

    def __init__(self, values: Value, classes: int) -> None:
        self.values, self.classes = values, classes
        values.graph.holds(classes * classes)
        first, second = np.triu_indices(classes, 1)
        places = np.full((classes, classes), 2 * len(first), np.int32)
        places[first, second], places[second, first] = np.arange(2 * len(first)).reshape(2, -1)
        self._places = values.graph.constant(places)

    def votes(self) -> Value:
        return self._contests((self.values > 0).cast(DOUBLE)).sum(2)

    def one_vs_rest(self) -> Value:
        confidence = self._table(self.values, -self.values).sum(2)
        votes = self._contests((self.values >= 0).cast(DOUBLE)).sum(2)
        return votes + confidence / ((confidence.op("Abs") + 1) * 3)

    def probabilities(self, sigmoids: Floats) -> Value:
        wins = 1 / ((self.values * sigmoids[0] + sigmoids[1]).op("Exp") + 1)
        beats = self._contests(wins.at_least(_LEAST_PROBABILITY).at_most(1 - _LEAST_PROBABILITY))
        form = 1 - beats * beats.op("Transpose", perm=[0, 2, 1])
        extra = beats.op("ReduceSumSquare", [1], keepdims=0)
        p = _solve_for_ones(form, extra, self.classes).at_least(_LEAST_PROBABILITY**2)
        return p / p.sum(1, keep=True)

    def _contests(self, wins: Value) -> Value:
        return self._table(wins, 1 - wins)

    def _table(self, for_first: Value, for_second: Value) -> Value:
        """Return (rows, class, opponent), with zeros on the diagonal."""
        both = for_first.op("Concat", for_second, axis=1)
        return both.op("Pad", [0, 0, 0, 1]).take(self._places, axis=1)


def _solve_for_ones(form: Value, extra: Value, size: int) -> Value:
    """Solve (form + diag(extra)) p = 1 for each row, where the diagonal of `form` is 1.

    ONNX has no solver, so this is conjugate gradients, preconditioned by the diagonal.
    """
    graph, diagonal = form.graph, extra + 1

    def inner(a: Value, b: Value) -> Value:
        return (a * b).sum(1, keep=True)

    def step(_: Value, __: Value, p: Value, residual: Value, way: Value) -> list[Value]:
        image = (way.widened(1) @ form).op("Squeeze", [1]) + extra * way
        before = inner(residual, residual / diagonal)
        # A row that is solved stays as it is, however long the others take.
        is_open = (inner(residual, residual) > _SOLVED).cast(DOUBLE)
        length = is_open * before / inner(way, image).at_least(1e-300)
        residual = residual - length * image
        scaled = residual / diagonal
        next_way = scaled + way * (is_open * inner(residual, scaled) / before.at_least(1e-300))
        going = is_open.op("ReduceSum", keepdims=0) > 0
        return [going, p + length * way, residual, next_way]

    zeros = extra * 0
    start = [zeros, zeros + 1, 1 / diagonal]
    return graph.loop(graph.body(step, start), graph.constant(2 * size + 20), start)[0]
