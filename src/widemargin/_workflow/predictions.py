"""Predicting a file chunk by chunk, and scoring it against its own targets on the way."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.base import is_regressor

from widemargin._data.cluster.client import map_groups
from widemargin._model.unwrap import unwrap
from widemargin._tables.encode.encoding import Findings
from widemargin._tables.new_rows import Chunk, origin_of, truth_of
from widemargin._tables.read.cells import text_of
from widemargin._workflow.answers import Answerer, Wanted

# The most numbers held for the rows that are predicted together.
_MOST_VALUES = 2**22
_ROWS_A_TASK = 4096
_FAR = 3  # times the largest scaled value of training


class Predictor:
    def __init__(self, model: Any, wanted: Wanted) -> None:
        self._model, self._answerer, self._findings = model, Answerer(model, wanted), Findings()
        inside = unwrap(model)
        self._table, self._estimator = inside.table, inside.estimator
        self._names, self.rule = self._answerer.names, self._answerer.rule()
        self._n_rows = self._n_known = self._n_right = 0
        self._mean = self._spread = self._error = 0.0

    def results(self, chunks: Iterable[Chunk], client: Any = None) -> Iterator[dict[str, Any]]:
        """Yield the output's columns, as Arrow arrays. Warnings come after the last chunk."""
        for chunk, parts in self._answers(chunks, client):
            predicted, columns = zip(*parts, strict=True)
            self._count(chunk, np.concatenate(predicted))
            own = {name: pa.concat_arrays([one[name] for one in columns]) for name in columns[0]}
            if clash := own.keys() & chunk.carried.keys():
                raise ValueError(f"--id: the output has a column {clash.pop()!r} of its own")
            yield {name: text_of(cells) for name, cells in chunk.carried.items()} | own
        self._findings.report()

    def score(self) -> str | None:
        """Score the rows whose target is filled in. A bad target is no reason not to predict."""
        known, others = self._n_known, self._n_rows - self._n_known
        rows = f"{known:,} rows" + f"; {others:,} more have no usable target" * bool(others)
        if self._names and known:
            return f"Accuracy {self._n_right / known:.2%} ({self._n_right:,} of {rows})"
        if is_regressor(self._model) and self._spread > 0:
            return f"R² {1 - self._error / self._spread:.4f} ({rows})"
        return None

    def _answers(self, chunks: Iterable[Chunk], client: Any) -> Iterator[tuple[Chunk, list[Any]]]:
        """With a Dask client, the rows are encoded here and predicted by its workers."""
        predict = self._answerer
        if client is None:
            return ((one, list(map(predict, self._pieces(one, _MOST_VALUES)))) for one in chunks)
        return map_groups(
            client, predict, ((one, self._pieces(one, _ROWS_A_TASK)) for one in chunks)
        )

    def _pieces(self, chunk: Chunk, most_rows: int) -> Iterator[Any]:
        """A short row of a file may become hundreds of indicators, or of probabilities."""
        rows = chunk.features
        width = 1 if sparse.issparse(rows) else getattr(self._estimator, "n_features_in_", 1)
        step = _MOST_VALUES // max(min(width, 1024), len(self._names or ()), 1) + 1
        step = min(step, most_rows)
        for start in range(0, len(chunk.lines), step):
            yield self._encoded(rows[start : start + step], chunk.lines[start : start + step])

    def _encoded(self, rows: Any, lines: pd.Index) -> Any:
        if self._table is not None:
            rows = self._table._transform(rows, self._findings)
        if reach := origin_of(self._model).reach:
            far = np.ravel(abs(sparse.csr_array(rows)).max(axis=1).toarray()) > _FAR * reach
            self._findings.add("far values", None, "far outside the training range", lines, far)
        return rows

    def _count(self, chunk: Chunk, predicted: np.ndarray) -> None:
        self._n_rows += len(predicted)
        if chunk.target is None:
            return
        truth, known = truth_of(self._model, chunk)
        truth, predicted, before = truth[known], predicted[known], self._n_known
        self._n_known += len(truth)
        if self._names:
            self._n_right += int((truth == predicted).sum())
        elif len(truth) and is_regressor(self._model):
            # Chan's update of the sum of squares about the mean, which an offset does not spoil.
            with np.errstate(over="ignore", invalid="ignore"):
                shift, share = truth.mean() - self._mean, len(truth) / self._n_known
                self._spread += len(truth) * truth.var() + shift**2 * before * share
                self._mean += shift * share
                self._error += ((truth - predicted) ** 2).sum()
