"""A Pipeline's transformers as the inputs of its last step, and the rows to check them on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline

from widemargin._data import batches
from widemargin._formats.onnx.expansions import Subject
from widemargin._formats.onnx.graph import Graph, Value
from widemargin._formats.onnx.inputs import ROWS, Columns, Inputs, from_matrix, rounded
from widemargin._model.unwrap import unwrap
from widemargin._support.arrays import Floats, Rows
from widemargin._support.errors import require_extra
from widemargin._tables.frames import as_pandas
from widemargin._tables.records import are_records

_LEAST_ROWS = 10
_MOST_CELLS = 2**22  # of the user's rows, that others are made from
_MOST_VARIED_COLUMNS = 100
_ROWS_A_VARIATION = 4
_TEXT = 'Text, or "nan" if missing'


def subject_of(model: Any, data: list[Any]) -> Subject:
    """As `Subject.of`, but Pipelines are opened too, and searches around them."""
    steps, last = _opened(model)
    subject = Subject.of(last)
    if not steps:
        return subject
    require_extra("onnx", "exporting a Pipeline", "skl2onnx")
    inputs = Steps.of(make_pipeline(*steps), subject.inputs, data[0] if data else None)
    return replace(subject, model=model, inputs=inputs)


def _opened(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers that predictions go through, and what follows them."""
    inside = unwrap(model)
    if inside.table is not None or not isinstance(inside.estimator, Pipeline):
        return [], model
    *first, last = (step for _, step in inside.estimator.steps)
    steps, last = _opened(last)
    return [*_transformers(first), *steps], last


def _transformers(steps: list[Any]) -> Iterator[Any]:
    for step in steps:
        if isinstance(step, Pipeline):
            yield from _transformers([one for _, one in step.steps])
        elif unwrap(step).table is not None:
            raise ValueError("a TableModel can be exported only as the last step")
        elif hasattr(step, "transform"):  # unlike "passthrough", and imbalanced-learn's samplers
            yield step


@dataclass(frozen=True)
class Steps:
    """X is a DataFrame if each column is an input, and otherwise an array of numbers or of text."""

    steps: Pipeline
    last: Inputs
    sample: Any  # some of the user's rows, or none
    proto: onnx.ModelProto
    used: list[Any]  # the labels of the columns that are inputs, if X is a DataFrame

    @classmethod
    def of(cls, steps: Pipeline, last: Inputs, X: Any) -> "Steps":
        from widemargin._formats.onnx.transformers import converted

        if X is not None:
            X = _in_standard_form(steps, X)
            sample = batches.take(X, slice(max(_MOST_CELLS // _width(X), _LEAST_ROWS)))
            sample = batches.dense(sample)
        elif hasattr(steps, "inverse_transform") and hasattr(steps, "n_features_in_"):
            sample = np.empty((0, steps.n_features_in_))
        else:
            raise _too_few_rows()
        if not isinstance(sample, pd.DataFrame):
            proto = converted(steps, [("X", sample.dtype == object, _width(sample))])
            return cls(steps, last, sample, proto, [])
        proto = converted(steps, [(name, _is_text(cells), 1) for name, cells in sample.items()])
        read = {name for node in proto.graph.node for name in node.input}
        entries = dict(zip(sample, proto.graph.input, strict=True))
        used = [name for name, entry in entries.items() if entry.name in read]
        for name in entries.keys() - used:
            proto.graph.input.remove(entries[name])
        for name in used:
            if sample[name].dtype.kind in "mM":
                raise ValueError(
                    f"its column {name!r} holds times, which only a TableModel exports"
                )
        return cls(steps, last, sample, proto, used)

    @property
    def width(self) -> int:
        return _width(self.sample)

    def declare(self, graph: Graph, dtype: type) -> list[Value]:
        if not self.used and self.sample.dtype == object:
            X = graph.input("X", object, [ROWS, self.width], _TEXT)
            # In ONNX Runtime, gathering whole rows of strings gives only their first cells.
            return [X.take([at], axis=1) for at in range(self.width)]
        if not self.used:
            return [graph.input("X", dtype, [ROWS, self.width])]
        return [
            graph.input(name, object, [ROWS, 1], _TEXT)
            if _is_text(self.sample[name])
            else graph.input(name, dtype, [ROWS, 1], "A number, or NaN if missing")
            for name in self.used
        ]

    def encode(self, inputs: Sequence[Value]) -> Value:
        graph = inputs[0].graph
        transformed = graph.include(self.proto, inputs if self.used else [graph.joined(inputs, 1)])
        return self.last.encode(from_matrix(self.last, transformed))

    def rows(self, X: Any) -> Rows:
        transformed = self.steps.transform(_named(self.steps, X))
        return self.last.rows(transformed)

    def data_like(self, rows: Floats, random: np.random.Generator) -> Any:
        """If the steps cannot be inverted, rows of the user's stand in, and variations follow."""
        if (X := self._inverted(rows, random)) is not None:
            return X
        table = pd.DataFrame(self.sample)
        if len(table.astype(str).drop_duplicates() if len(table) < 100 else table) < _LEAST_ROWS:
            raise _too_few_rows()
        table = table.iloc[np.resize(random.permutation(len(table)), len(rows))]
        accepted = filter(self._is_accepted, self._variations(table, random))
        return self._like_sample(pd.concat([table, *accepted], ignore_index=True))

    def checked(self, X: Any) -> Any:
        X = _in_standard_form(self.steps, X)
        self.rows(X)  # this gives the model's own errors and warnings
        return X

    def feed(self, X: Any, dtype: type) -> tuple[list[NDArray[Any]], Any]:
        if not self.used:
            fed, X = _fed(batches.dense(X), dtype)
            return [fed.reshape(len(X), -1)], _named(self.steps, X)
        X, inputs = X.copy(), []
        for name in self.used:
            is_text = _is_text(self.sample[name])
            cells = X[name].to_numpy(object if is_text else np.float64, na_value=np.nan)
            fed, kept = _fed(cells, dtype)
            inputs.append(fed.reshape(-1, 1))
            # Integers and booleans keep their type, which an encoder may depend on.
            if not is_text and not np.array_equal(cells, kept, equal_nan=True):
                X[name] = kept
        return inputs, X

    def _inverted(self, rows: Floats, random: np.random.Generator) -> Floats | None:
        if self.used or self.sample.dtype == object or isinstance(self.last, Columns):
            return None
        with suppress(AttributeError, TypeError, ValueError), np.errstate(all="ignore"):
            X = self.steps.inverse_transform(self.last.data_like(rows, random))
            X = np.asarray(batches.dense(X), np.float64)
            if np.isfinite(X).all():
                self.rows(X)
                return X
        return None

    def _variations(self, table: pd.DataFrame, random: np.random.Generator) -> Iterator[Any]:
        """Yield the cells in new combinations, and then each column missing, and as unseen text."""
        yield pd.DataFrame({name: random.permutation(cells.array) for name, cells in table.items()})
        few = table.iloc[:_ROWS_A_VARIATION]
        for name in (self.used or list(table))[:_MOST_VARIED_COLUMNS]:
            is_text = _is_text(table[name])
            for cell in [np.nan, "never seen in training"][: 1 + is_text]:
                varied = few.copy()
                varied[name] = pd.Series(cell, few.index, object if is_text else np.float64)
                yield varied

    def _is_accepted(self, table: pd.DataFrame) -> bool:
        try:
            self.rows(self._like_sample(table))
        except (AttributeError, TypeError, ValueError):
            return False
        return True

    def _like_sample(self, table: pd.DataFrame) -> Any:
        if self.used:
            return table
        return table.to_numpy(self.sample.dtype).reshape(-1, *self.sample.shape[1:])


def _too_few_rows() -> ValueError:
    return ValueError(
        "this Pipeline's steps cannot be inverted, so there are no rows to check it on. Call "
        f"to_onnx(model, X) with at least {_LEAST_ROWS} different rows, such as the training data"
    )


def _in_standard_form(steps: Pipeline, X: Any) -> Any:
    X, names = as_pandas(X), getattr(steps, "feature_names_in_", None)
    if sparse.issparse(X):
        return batches.numbers(X)
    if are_records(X):
        raise ValueError(
            "a Pipeline's X must be a DataFrame, an array or a list of texts, with rows"
        )
    if names is not None and isinstance(X, pd.DataFrame):
        if not isinstance(steps[0], ColumnTransformer):
            steps[0].transform(X.iloc[:1])  # it checks the names and their order
        elif absent := [name for name in names if name not in X]:
            raise ValueError(f"X lacks the column {absent[0]!r}, which the Pipeline was fitted on")
        X = X[list(names)]
        if isinstance(steps[0], ColumnTransformer) or any(_is_text(X[name]) for name in X):
            return X
    cells = np.asarray(X)
    if cells.dtype.kind in "OU" and any(isinstance(cell, str) for cell in cells.flat):
        cells = np.asarray(X, object)
        if not all(isinstance(cell, str) or pd.isna(cell) for cell in cells.flat):
            raise ValueError("X mixes numbers and text, so fit the Pipeline on a DataFrame")
        return cells
    return cells.astype(np.float64)


def _named(steps: Pipeline, X: Any) -> Any:
    names = getattr(steps, "feature_names_in_", None)
    return X if names is None or not isinstance(X, np.ndarray) else pd.DataFrame(X, columns=names)


def _width(X: Any) -> int:
    return X.shape[1] if X.ndim > 1 else 1


def _is_text(cells: pd.Series) -> bool:
    values = cells.cat.categories if cells.dtype == "category" else cells.dropna()
    return types.infer_dtype(values) in ("string", "mixed", "mixed-integer")


def _fed(cells: NDArray[Any], dtype: type) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return them for the graph, and for Python."""
    if cells.dtype != object:
        fed = rounded(cells, dtype)
        return fed, fed.astype(np.float64)
    return np.where(pd.isna(cells), np.nan, cells).astype(str).astype(object), cells
