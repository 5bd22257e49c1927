"""Checking an export in ONNX Runtime: the rows to try, and how far it may stray on them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from widemargin._data import batches
from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._formats.onnx.answers import in_onnx_type, labels_of
from widemargin._formats.onnx.expansions import Expansion, KernelSums, Planes, Subject
from widemargin._formats.onnx.pipelines import Steps
from widemargin._model import voting
from widemargin._native import thread_count
from widemargin._support.arrays import Flags, Floats, Integers, Rows

_USUAL_CAUSE = (
    ". Usually the model's own sums lose their digits, as on unscaled features with a polynomial "
    "kernel: scale them and fit again"
)
_CAUSE_IN_A_PIPELINE = (
    ". Usually skl2onnx's graph of one of the Pipeline's steps differs from scikit-learn's step, "
    "or loses digits in float32. Replace that step, or let a TableModel prepare the columns"
)
# A share of the amount by which the model's values vary from row to row.
_IN_THE_GRAPH = 1e-5
_MOST_ANCHORS = 128
_CELLS_AT_A_TIME = 2**22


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


@dataclass
class Agreement:
    rows: int = 0
    ties: int = 0  # rows on a boundary, where rounding gave the other label
    largest_difference: float = 0.0  # in any numeric output of the other rows


class Trial:
    def __init__(
        self, subject: Subject, proto: onnx.ModelProto, dtype: type, yardstick: Yardstick
    ) -> None:
        self._subject, self._dtype, self._yardstick = subject, dtype, yardstick
        self._is_regressor = labels_of(subject.estimator) is None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count(subject.estimator.n_jobs)
        options.log_severity_level = 4  # failures are raised, and need no echo
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        content = proto.SerializeToString()
        onnx.checker.check_model(content)
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self._names = [entry.name for entry in proto.graph.input]

    def run(self, X: Any, agreement: Agreement, source: str) -> None:
        """Add X's rows to `agreement`, or raise ValueError at the first that differs."""
        subject, model, estimator = self._subject, self._subject.model, self._subject.estimator
        fed, X = subject.inputs.feed(X, self._dtype)
        values = subject.expansion.values(subject.inputs.rows(X))
        slack = self._yardstick.slack(values)
        cause = _CAUSE_IN_A_PIPELINE if isinstance(subject.inputs, Steps) else _USUAL_CAUSE
        try:
            predicted, *others = self._session.run(None, dict(zip(self._names, fed, strict=True)))
        except Exception as error:  # the runtime's exceptions have no other base
            raise ValueError(f"ONNX Runtime fails on a row of {source} ({error}){cause}") from error

        def require(holds: Flags, what: str, ours: NDArray[Any], theirs: NDArray[Any]) -> None:
            if not holds.all():
                place = np.unravel_index(holds.argmin(), holds.shape)
                raise ValueError(
                    f"in ONNX Runtime, row {agreement.rows + place[0] + 1:,} of {source} gets the "
                    f"{what} {ours.item(place)!r}, where the model gives {theirs.item(place)!r}"
                    + cause
                    * (what != "label")
                )

        def compare(what: str, ours: Floats, theirs: Floats, allowed: Floats) -> None:
            ours, theirs = ours.reshape(len(values), -1), theirs.reshape(len(values), -1)
            differences = np.abs(ours - theirs)
            require(differences <= allowed, what, ours, theirs)
            # A score whose slack is a whole vote says nothing about accuracy.
            telling = differences[(allowed < 1) | (differences < 0.5) | (what == "prediction")]
            largest = float(telling.max(initial=0))
            agreement.largest_difference = max(agreement.largest_difference, largest)

        if self._is_regressor:
            compare("prediction", predicted, model.predict(X), slack)
        else:
            scores = model.decision_function(X)
            allowed = _score_slack(estimator, values, slack)
            compare("score", others[-1], scores, allowed)
            if len(others) == 2:
                probabilities = model.predict_proba(X)
                probability_slack = _probability_slack(estimator, slack)
                compare("probability", others[0], probabilities, probability_slack)
            is_by_vote = isinstance(estimator, OneVsOneSVM) and estimator._fit.is_class_weighted
            if len(others) == 2 and not is_by_vote:
                tied = _tied_at_the_top(probabilities, probability_slack)
            elif (by_votes := _tied_by_votes(estimator, values, slack)) is not None:
                tied = by_votes
            else:
                tied = _tied_at_the_top(scores, allowed)
            expected = in_onnx_type(model.predict(X))
            require((predicted == expected) | tied, "label", predicted, expected)
            agreement.ties += int((predicted != expected).sum())
        agreement.rows += len(values)


def _score_slack(estimator: Any, values: Floats, slack: Floats) -> Floats:
    """Return how far `decision_function` can move if the raw values move by `slack`."""
    if isinstance(estimator, OneVsOneSVM):
        classes = len(estimator.classes_)
        if classes == 2 or estimator.decision_function_shape != "ovr":
            return slack
        # A pair that is tied may cast its vote either way.
        movement = (slack + (np.abs(values) <= slack)).T
        return voting._tally(movement, movement, classes).T + 1e-12
    return slack + slack.mean(axis=1, keepdims=True)


def _probability_slack(estimator: Any, slack: Floats) -> Floats:
    slopes = np.abs(estimator.probA_) if isinstance(estimator, OneVsOneSVM) else 1
    return (slack * slopes).max(axis=1, keepdims=True) + 1e-9


def _tied_by_votes(estimator: Any, values: Floats, slack: Floats) -> Flags | None:
    """Return the rows whose label is open, unless the label is that of the highest score."""
    if values.shape[1] == 1:
        return np.abs(values[:, 0]) <= slack[:, 0]
    if isinstance(estimator, OneVsOneSVM) and not estimator.break_ties:
        return voting.winners_despite(values.T, slack.T, len(estimator.classes_))[1]
    return None


def _tied_at_the_top(scores: Floats, slack: Floats) -> Flags:
    return (scores + slack >= (scores - slack).max(axis=1, keepdims=True)).sum(axis=1) > 1


def rows_at_a_time(expansion: Expansion, width: int) -> int:
    return max(_CELLS_AT_A_TIME // max(width, expansion.width, len(expansion.intercepts)), 1)


def probes(expansion: Expansion, width: int, random: np.random.Generator) -> Floats:
    """Return support vectors, and points between, beyond and beside them, a quarter each.

    Only the last quarter moves columns apart that go together in the data.
    `width` is that of the model's input, which a table's encoding may have narrowed.
    """
    count = int(np.clip(rows_at_a_time(expansion, width) // 4, 2, _MOST_ANCHORS))
    anchors = _anchors(expansion, count, random)
    ways = np.roll(anchors, 1, axis=0) - anchors
    # Steps of every size, since a narrow kernel is flat except close to its vectors.
    near = anchors + ways * 10 ** random.uniform(-3, 0, (count, 1))
    along = anchors + ways * random.uniform(-0.25, 1.25, (count, 1))
    reach = np.abs(ways).mean(axis=0)
    usual = np.median(reach[reach > 0]) if reach.any() else 1.0
    steps = random.normal(size=anchors.shape) / np.sqrt(expansion.width)
    return np.vstack([anchors, near, along, anchors + steps * np.where(reach > 0, reach, usual)])


def _anchors(expansion: Expansion, count: int, random: np.random.Generator) -> Floats:
    if isinstance(expansion, KernelSums):
        vectors = expansion.expansion.vectors
        if not vectors.shape[0]:
            return random.normal(size=(count, expansion.width))
        return batches.dense(vectors[np.resize(random.permutation(vectors.shape[0]), count)])

    # A linear model keeps no rows, but they must have reached as far as its planes lie.
    chosen = np.resize(random.permutation(len(expansion.intercepts)), count)
    lengths = _lengths(expansion.normals[chosen])
    steps = random.normal(size=(count, expansion.width)) * np.maximum(1 / lengths, 1)
    return feet(expansion, chosen) + steps


def feet(planes: Planes, chosen: Integers) -> Floats:
    """Return the point of each chosen plane that is nearest to the origin."""
    normals = batches.dense(planes.normals[chosen])
    lengths = _lengths(normals)
    return normals / lengths * -planes.intercepts[chosen, None] / lengths


def _lengths(normals: Rows) -> Floats:
    lengths = np.sqrt(batches.squares(normals))[:, None]
    return np.where(lengths < 1e-100, 1, lengths)
