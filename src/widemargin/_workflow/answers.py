"""The columns that ``predict`` writes for some rows, here or on a cluster's worker."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier, is_regressor

from widemargin._data import batches
from widemargin._explain.explainer import Explainer
from widemargin._explain.reasons import main_reasons
from widemargin._meta.tuning.ranking import class_scores
from widemargin._model.intervals import errors_of
from widemargin._model.unwrap import unwrap
from widemargin._support.arrays import Floats, Integers
from widemargin._tables.new_rows import Chunk, class_names, joined, read_chunks
from widemargin._tables.read.cells import quoted
from widemargin._tables.read.options import TableOptions

_MOST_BACKGROUND_ROWS = 100


@dataclass(frozen=True)
class Threshold:
    """The least decision value, or probability, at which the second class is predicted."""

    value: float
    is_probability: bool

    @classmethod
    def parse(cls, text: str) -> "Threshold":
        is_probability = text.endswith("%")
        try:
            value = float(text.removesuffix("%"))
        except ValueError:
            value = math.nan
        if not (0 <= value <= 100 if is_probability else math.isfinite(value)):
            raise ValueError(
                "--threshold takes a decision value such as -0.5, or a probability such as 30%, "
                f"not {text!r}"
            )
        return cls(value / 100 if is_probability else value, is_probability)


@dataclass(frozen=True)
class Wanted:
    """What the flags of the same names ask for."""

    proba: bool = False
    decision: bool = False
    threshold: Threshold | None = None
    confidence: float | None = None
    explain: int | None = None
    background: Any = None  # encoded rows


def read_background(model: Any, path: Path, options: TableOptions) -> Any:
    """Return a sample of a file's rows, encoded: those that draw the lowest numbers."""
    # RandomState's stream never changes.
    random, kept, draws = np.random.RandomState(0), list[Chunk](), np.empty(0)
    for chunk in read_chunks(model, path, options):
        rows = joined([*kept, Chunk(chunk.features, chunk.lines)])
        draws = np.append(draws, random.random(len(chunk.lines)))
        sample = np.sort(draws.argsort()[:_MOST_BACKGROUND_ROWS])
        kept = [Chunk(batches.take(rows.features, sample), rows.lines[sample])]
        draws = draws[sample]
    return unwrap(model).encode(kept[0].features)


class Answerer:
    """It takes rows that a `TableModel` has encoded."""

    def __init__(self, model: Any, wanted: Wanted) -> None:
        self._model, self._wanted, self._estimator = model, wanted, unwrap(model).estimator
        self.names = class_names(model) if is_classifier(model) else None
        self._refuse_what_it_lacks()
        level = wanted.confidence
        self._reach = None if level is None else errors_of(model).half_width(level)
        if wanted.explain:
            # A LIBSVM file's rows may have one more column, for all that its model has not seen.
            width = getattr(self._estimator, "n_features_in_", 0) + 1
            self._explainer = explainer = Explainer(model, width=width)
            given = wanted.background
            self._background = (
                explainer.usual_background if given is None else explainer.checked(given)
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return Answerer, (self._model, self._wanted)

    def _refuse_what_it_lacks(self) -> None:
        model, wanted, cut = self._model, self._wanted, self._wanted.threshold
        flag = "--proba" if wanted.proba else "--threshold in percent"
        if (wanted.proba or (cut and cut.is_probability)) and not hasattr(model, "predict_proba"):
            remedy = "Fit it with --proba." if self.names else "It predicts no classes."
            raise ValueError(f"{flag}: the model has no probabilities. {remedy}")
        if (wanted.decision or cut) and is_regressor(model):
            flag = "--decision" if wanted.decision else "--threshold"
            raise ValueError(f"{flag} is for classes and outliers, and this model is a regression")
        if cut and self.names and len(self.names) > 2:
            raise ValueError(f"--threshold parts two classes, and this model has {len(self.names)}")
        if wanted.confidence is not None and not is_regressor(model):
            remedy = " --proba gives each class's probability." * bool(self.names)
            raise ValueError(f"--confidence is for regression, and this model is not one.{remedy}")

    def rule(self) -> str | None:
        """Say what the threshold does, since a user cannot tell which class is the second."""
        if not (cut := self._wanted.threshold):
            return None
        first, second = map(quoted, self.names) if self.names else ("-1 (outlier)", "1 (inlier)")
        bar = f"the decision value is at least {cut.value:g}"
        if cut.is_probability:
            bar = f"its probability is at least {100 * cut.value:g}%"
        return f"Predicted {second} where {bar}, and {first} elsewhere"

    def __call__(self, rows: Any) -> tuple[np.ndarray, dict[str, Any]]:
        """Return the predictions, with classes as their places, and all columns as Arrow's."""
        estimator, wanted, cut = self._estimator, self._wanted, self._wanted.threshold
        probabilities = scores = None
        if wanted.proba or (cut and cut.is_probability):
            probabilities = estimator.predict_proba(rows)
        if wanted.decision or (cut and not cut.is_probability):
            scores = (class_scores if self.names else _decision_values)(estimator, rows)
        predicted = self._predicted(rows, scores, probabilities)

        columns = {"prediction": pa.array(self.names).take(predicted) if self.names else predicted}
        if wanted.decision and scores is not None:
            columns |= (
                self._by_class("decision", scores) if scores.ndim > 1 else {"decision": scores}
            )
        if wanted.proba and probabilities is not None:
            columns |= self._by_class("proba", probabilities)
        if self._reach is not None:
            columns |= {"lower": predicted - self._reach, "upper": predicted + self._reach}
        if wanted.explain:
            columns |= self._reasons(rows, predicted, wanted.explain)
        return predicted, {name: pa.array(cells) for name, cells in columns.items()}

    def _predicted(self, rows: Any, scores: Any, probabilities: Any) -> np.ndarray:
        if cut := self._wanted.threshold:
            is_second = (probabilities[:, 1] if cut.is_probability else scores) >= cut.value
            return np.where(is_second, 1, 0 if self.names else -1)
        predicted = self._estimator.predict(rows)
        if predicted.size > len(predicted):
            raise ValueError("a model with several targets can only be applied from Python")
        predicted = predicted.ravel()
        return np.searchsorted(self._model.classes_, predicted) if self.names else predicted

    def _by_class(self, prefix: str, figures: Floats) -> dict[str, Any]:
        return {
            f"{prefix}_{name}": one for name, one in zip(self.names or (), figures.T, strict=True)
        }

    def _reasons(self, rows: Any, predicted: np.ndarray, count: int) -> dict[str, Any]:
        places: Integers | None = predicted if self.names else (predicted > 0) * 1
        places = None if is_regressor(self._estimator) else places
        rows = self._explainer.checked(rows)
        found = main_reasons(self._explainer, rows, self._background, places, count)
        columns = {}
        if found.rivals is not None:
            columns["runner_up"] = pa.array(self.names).take(found.rivals)
        for rank, (own, effects) in enumerate(
            zip(found.columns.T, found.effects.T, strict=True), 1
        ):
            distinct, codes = np.unique(own, return_inverse=True)
            columns[f"reason_{rank}"] = pa.array(self._column_names(distinct)).take(codes)
            columns[f"effect_{rank}"] = effects
        return columns

    def _column_names(self, columns: Integers) -> list[str]:
        known = columns[columns < self._model.n_features_in_].tolist()
        return self._explainer.column_names(known) + ["other features"] * (
            len(known) < len(columns)
        )


def _decision_values(estimator: Any, rows: Any) -> Floats:
    return estimator.decision_function(rows)
