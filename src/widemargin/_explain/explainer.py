"""A fitted model, however it is wrapped, as parts whose Shapley values add up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from widemargin._data import batches
from widemargin._data.tensors import on_host
from widemargin._estimators import kernel_input
from widemargin._estimators.relatives.base import RelativeClassifier
from widemargin._estimators.stored import StoredEstimator
from widemargin._explain.games import NoFormula, games_of
from widemargin._explain.shapley import KernelPart, LinearPart, Players
from widemargin._kernels.features import Linear
from widemargin._model.expansion import KernelExpansion
from widemargin._model.imported import ImportedExpansion
from widemargin._model.unwrap import Unwrapped, unwrap
from widemargin._native import thread_count
from widemargin._support.arrays import Floats, Rows
from widemargin._support.blas import one_blas_thread
from widemargin._support.forks import cached_property
from widemargin._support.limits import require_room
from widemargin._tables.new_rows import class_names, origin_of

_BACKGROUND_ROWS = 64
_CELLS_AT_A_TIME = 2**22
# Shares of the outputs' range that the errors of all the kernel functions may add up to.
EXACT, ROUGH = 1e-6, 0.02
_LEAST_TOLERANCE, _MOST_TOLERANCE_SHARE = 1e-15, 1e-3


class Explainer:
    """Its rows are those of the innermost estimator, and its players are the user's columns.

    A model from LIBSVM's file takes rows of any `width`.
    """

    def __init__(self, model: Any, *, accuracy: float = EXACT, width: int = 0) -> None:
        self.model, self.inside, self._accuracy = model, opened(model), accuracy
        self.estimator, self.linear = self.inside.estimator, self.inside.linear
        self._threads = thread_count(getattr(self.estimator, "n_jobs", None))
        self.expansions: Sequence[KernelExpansion] = []
        if self.inside.ensemble:
            self.expansions = self.inside.ensemble.trimmed_expansions()
        elif self.inside.expansion:
            self.expansions = [_widened(self.inside.expansion, width)]
        self._games = [games_of(each.kernel) for each in self.expansions]
        self.features = (self.linear.weights if self.linear else self.vectors).shape[-1]
        require_room("a row's Shapley values", (self.features,), "drop the empty columns", copies=8)

        table = self.inside.table
        self.table = table if _feeds_estimator(table, self.inside) else None
        sources = np.arange(self.features) if self.table is None else self.table._sources()
        # Each player's column of X. A column that the model does not read is no player.
        self.columns, of_feature = np.unique(sources, return_inverse=True)
        self.players = Players(of_feature, len(self.columns))
        self.column_count = self.features if self.table is None else self.table.n_features_in_

    @property
    def vectors(self) -> Rows:
        return (self.inside.ensemble or self.expansions[0]).vectors

    def some_vectors(self, most: int) -> Rows:
        """An ensemble keeps a row once, however many copies of it there were."""
        weights = self.inside.ensemble.row_weights if self.inside.ensemble else None
        return self.vectors[batches.scattered(self.vectors.shape[0], most, weights)]

    def checked(self, rows: Any) -> Rows:
        """Check rows that have been encoded."""
        if self.inside.ensemble:
            return batches.numbers(rows)
        if not isinstance(self.inside.expansion, ImportedExpansion):
            return kernel_input.new_rows(self.estimator, Linear(), on_host(rows))
        return _with_width(sparse.csr_array(self.inside.expansion.checked(rows)), self.features)

    @cached_property
    def usual_background(self) -> Rows:
        """What the model holds anyway: some of its vectors, or a linear model's mean row."""
        if self.linear is None and self.vectors.shape[0]:
            return self.some_vectors(_BACKGROUND_ROWS)
        if self.linear is None:  # a constant, against any row
            return np.zeros((1, self.features))
        if (summary := self.linear.columns) is None or summary.shape[1] != self.features:
            raise NoFormula(
                "this linear model does not have the means of its training columns, to compare "
                "rows with. Fit it again, or pass a background"
            )
        return summary[[0]]

    def outputs(self, rows: Rows) -> Floats:
        """Return what is explained, (rows, outputs)."""
        if self.linear:
            return self.linear.values(rows).reshape(rows.shape[0], -1)
        parts = (np.hstack(list(e.values_by_part(rows, self._threads))) for e in self.expansions)
        return self._centred(np.sum(list(parts), axis=0).T)

    def values(self, rows: Rows, background: Rows) -> Iterator[Floats]:
        """Yield the Shapley values of a few rows at a time, (rows, players, outputs)."""
        shape = (self.players.count, self.output_count)
        require_room("a row's Shapley values", shape, "use fewer classes or columns", copies=4)
        step = max(_CELLS_AT_A_TIME // (shape[0] * shape[1] or 1), 1)
        for start in range(0, rows.shape[0], step):
            some = rows[start : start + step]
            values = np.zeros((some.shape[0], *shape))
            with one_blas_thread():
                for part in self.parts:
                    part.add_values(values, some, background, self.players)
            yield self._centred(values)

    def _centred(self, scores: Floats) -> Floats:
        """The relatives' `decision_function` takes the mean from the scores of many classes."""
        if isinstance(self.estimator, RelativeClassifier) and self.output_count > 1:
            return scores - scores.mean(axis=-1, keepdims=True)
        return scores

    @cached_property
    def parts(self) -> list[LinearPart | KernelPart]:
        if self.linear:
            return [LinearPart(self.linear.weights.reshape(-1, self.features))]
        parts: list[LinearPart | KernelPart] = []
        for expansion, games in zip(self.expansions, self._games, strict=True):
            for factor, game in games if expansion.weights.nnz else ():
                weights = factor * expansion.weights
                if game is None:
                    parts.append(LinearPart(factor * replace(expansion, kernel=Linear()).normals))
                else:
                    limits = self._tolerance(weights), self._threads
                    parts.append(KernelPart(game, expansion.vectors, weights, *limits))
        return parts

    def _tolerance(self, weights: sparse.csr_array) -> float:
        """Large coefficients that cancel magnify the error of each kernel function."""
        share = self._output_range / abs(weights).sum(axis=0).max()
        return max(self._accuracy * min(float(share), _MOST_TOLERANCE_SHARE), _LEAST_TOLERANCE)

    @cached_property
    def _output_range(self) -> float:
        return float(np.ptp(self.outputs(self.usual_background), axis=0).max())

    @cached_property
    def output_count(self) -> int:
        if self.linear:
            return (1, *self.linear.weights.shape)[-2]
        return len(self.expansions[0].intercepts)

    @property
    def has_pairs(self) -> bool:
        """Whether there is an output for each pair of three or more classes."""
        return self.inside.fit is not None and self.output_count > 1

    def output_names(self) -> list[str]:
        """In "a vs b", a positive value favours a."""
        if is_regressor(self.estimator):
            name = origin_of(self.model).target or "prediction"
            count = self.output_count
            return [name] if count == 1 else [f"{name} {place}" for place in range(count)]
        if not is_classifier(self.estimator):
            return ["inlier vs outlier"]
        names = class_names(self.model)
        if len(names) == 2:
            return [f"{names[1]} vs {names[0]}"]
        return [f"{a} vs {b}" for a, b in combinations(names, 2)] if self.has_pairs else names

    def column_names(self, columns: Sequence[int]) -> list[str]:
        if (names := self._given_names) is not None:
            return [str(names[column]) for column in columns]
        first = origin_of(self.model).first_index or 0
        return [f"feature {column + first}" for column in columns]

    @cached_property
    def _given_names(self) -> Any:
        owner = self.estimator if self.table is None else self.table
        if hasattr(owner, "feature_names_in_") or self.table is not None:
            return getattr(owner, "feature_names_in_", None)
        names = None
        for layer in self.inside.wrappers:  # the innermost names are the ones that count
            if layer is self.inside.table:
                names = layer.get_feature_names_out()
            elif isinstance(layer, Pipeline):
                names = _names_after(layer, names)
        return names


def opened(model: Any) -> Unwrapped:
    """Unwrap a model, and refuse it unless it is a fitted kernel machine or linear SVM of ours."""
    if hasattr(model, "fit") and not isinstance(model, type):
        check_is_fitted(model)
    inside = unwrap(model, pipelines=True)
    if inside.expansion or inside.ensemble or inside.linear:
        return inside
    kind = type(inside.estimator)
    if isinstance(inside.estimator, StoredEstimator):
        raise NoFormula(f"there is no formula for the Shapley values of a {kind.__name__}")
    raise TypeError(f"explain takes widemargin's own models, not {kind.__module__}.{kind.__name__}")


def _feeds_estimator(table: Any, inside: Unwrapped) -> bool:
    return table is not None and inside.encoders[-1] == table._rows


def _names_after(pipeline: Pipeline, names: Any) -> Any:
    names = getattr(pipeline, "feature_names_in_", names)
    for _, step in pipeline.steps[:-1]:
        if hasattr(step, "get_feature_names_out"):
            names = step.get_feature_names_out(names)
        elif hasattr(step, "transform"):
            names = None
    return names


def _widened(expansion: Any, width: int) -> KernelExpansion:
    if not (isinstance(expansion, ImportedExpansion) and sparse.issparse(expansion.vectors)):
        return expansion
    return replace(expansion, vectors=_with_width(expansion.vectors, width))


def _with_width(X: Rows, least: int) -> Rows:
    return sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], max(X.shape[1], least)))
