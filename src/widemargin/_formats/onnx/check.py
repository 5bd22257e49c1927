"""Running an export in ONNX Runtime, against the model that it came from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from widemargin._estimators.multiclass import OneVsOneSVM
from widemargin._formats.onnx import tolerance
from widemargin._formats.onnx.answers import in_onnx_type, labels_of
from widemargin._formats.onnx.subject import Subject
from widemargin._native import thread_count
from widemargin._support.arrays import Flags, Floats

_USUAL_CAUSE = (
    ". Usually the model's own sums lose their digits, as on unscaled features with a polynomial "
    "kernel: scale them and fit again"
)


@dataclass
class Agreement:
    rows: int = 0
    ties: int = 0  # rows on a boundary, where rounding gave the other label
    largest_difference: float = 0.0  # in any numeric output of the other rows


class Trial:
    def __init__(
        self, subject: Subject, proto: onnx.ModelProto, dtype: type, yardstick: tolerance.Yardstick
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
        predicted, *others = self._session.run(None, dict(zip(self._names, fed, strict=True)))

        def require(holds: Flags, what: str, ours: NDArray[Any], theirs: NDArray[Any]) -> None:
            if not holds.all():
                place = np.unravel_index(holds.argmin(), holds.shape)
                raise ValueError(
                    f"in ONNX Runtime, row {agreement.rows + place[0] + 1:,} of {source} gets the "
                    f"{what} {ours.item(place)!r}, where the model gives {theirs.item(place)!r}"
                    + _USUAL_CAUSE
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
            allowed = tolerance.score_slack(estimator, values, slack)
            compare("score", others[-1], scores, allowed)
            if len(others) == 2:
                probabilities = model.predict_proba(X)
                probability_slack = tolerance.probability_slack(estimator, slack)
                compare("probability", others[0], probabilities, probability_slack)
            is_by_vote = isinstance(estimator, OneVsOneSVM) and estimator._fit.is_class_weighted
            if len(others) == 2 and not is_by_vote:
                tied = tolerance.tied_at_the_top(probabilities, probability_slack)
            elif (by_votes := tolerance.tied_by_votes(estimator, values, slack)) is not None:
                tied = by_votes
            else:
                tied = tolerance.tied_at_the_top(scores, allowed)
            expected = in_onnx_type(model.predict(X))
            require((predicted == expected) | tied, "label", predicted, expected)
            agreement.ties += int((predicted != expected).sum())
        agreement.rows += len(values)
