"""What the graph is fed, and the imputing, scaling and encoding that make rows of that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.validation import validate_data

from widemargin._data import batches
from widemargin._formats.onnx.graph import DOUBLE, INT64, Graph, Value
from widemargin._formats.onnx.levels import indicators
from widemargin._formats.onnx.warping import warped
from widemargin._support.arrays import Floats, Rows
from widemargin._tables.base import TableEstimator
from widemargin._tables.encode.scaling import Scaling
from widemargin._tables.encode.warping import Warping
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import spelled
from widemargin._tables.read.column import Column
from widemargin._tables.read.date_cells import SECONDS_A_DAY, as_moments, scan_dates
from widemargin._tables.read.missing_codes import coded_values
from widemargin._tables.read.number_cells import DURATION_UNITS
from widemargin._tables.read.typed import Schema
from widemargin._tables.records import as_table

ROWS = "rows"
_MISSING_SHARE = 0.1
# Of the extra rows that take each text column through its spellings.
_MOST_SPELLING_CELLS = 2**22


class Inputs(Protocol):
    """X is data as the model takes it, and rows are what its estimator sees."""

    @property
    def width(self) -> int: ...

    def declare(self, graph: Graph, dtype: type) -> list[Value]: ...

    def encode(self, inputs: Sequence[Value]) -> Value:
        """Return the rows, in the graph."""

    def rows(self, X: Any) -> Rows:
        """Return the rows, in Python."""

    def data_like(self, rows: Floats, random: np.random.Generator) -> Any:
        """Return an X that gives about these rows."""

    def checked(self, X: Any) -> Any:
        """Return the user's X in the form that the other methods take."""

    def feed(self, X: Any, dtype: type) -> tuple[list[NDArray[Any]], Any]:
        """Return the graph's inputs, and X as they have it: rounded to `dtype`."""


@dataclass(frozen=True)
class Matrix:
    """The one input of an estimator."""

    estimator: Any
    width: int

    def declare(self, graph: Graph, dtype: type) -> list[Value]:
        return [graph.input("X", dtype, [ROWS, self.width])]

    def encode(self, inputs: Sequence[Value]) -> Value:
        return finite(inputs[0].cast(DOUBLE), "X contains NaN or infinity")

    def rows(self, X: Any) -> Rows:
        return batches.numbers(X)

    def data_like(self, rows: Floats, random: np.random.Generator) -> Any:
        return rows

    def checked(self, X: Any) -> Any:
        X = validate_data(self.estimator, X, reset=False, **batches.ARRAY_CHECKS)
        return batches.canonical(X)

    def feed(self, X: Any, dtype: type) -> tuple[list[NDArray[Any]], Any]:
        fed = rounded(batches.dense(X), dtype)
        names = getattr(self.estimator, "feature_names_in_", None)
        wide = fed.astype(np.float64)
        return [fed], wide if names is None else pd.DataFrame(wide, columns=names)


def rounded(numbers: Floats, dtype: type) -> NDArray[Any]:
    """Raise FloatingPointError if a number is too large for `dtype`."""
    with np.errstate(over="raise"):
        return np.ascontiguousarray(numbers, dtype)


def finite(X: Value, message: str) -> Value:
    """Return X, and make the run fail if it is not finite: NaN would vote for the first class."""
    is_bad = (X * 0).op("ReduceSum", keepdims=0).op("IsNaN").cast(INT64)
    # ONNX has no way to raise, but a runtime names the node whose index is out of range.
    return X * X.like([1]).op("Gather", is_bad, name=message)


@dataclass(frozen=True)
class ScaledMatrix(Matrix):
    """The one input of a model of tables that was fitted without column names."""

    def encode(self, inputs: Sequence[Value]) -> Value:
        if not isinstance(scaling := self.estimator._scaling, Warping):
            return _scaled(super().encode(inputs), scaling)
        X = inputs[0].cast(DOUBLE)
        is_gap = X.op("IsNaN")
        return warped(
            finite(X.unless(is_gap, scaling.fill), "X contains infinity"), is_gap, scaling
        )

    def rows(self, X: Any) -> Rows:
        return self.estimator._rows(X)

    def data_like(self, rows: Floats, random: np.random.Generator) -> Any:
        return _unscaled(rows, self.estimator._scaling)

    def checked(self, X: Any) -> Any:
        X = self.estimator._numbers(X)
        self.estimator._require_width(X.shape[1])
        return X


@dataclass(frozen=True)
class Columns:
    """An input for each column. X is a DataFrame whose numbers and dates have been read."""

    model: TableEstimator
    columns: list[Column]

    @property
    def width(self) -> int:
        return len(self.columns)

    def declare(self, graph: Graph, dtype: type) -> list[Value]:
        dtypes = {"number": dtype, "date": np.float64, "category": object}
        return [
            graph.input(column.name, dtypes[column.kind], [ROWS, 1], _meaning(column))
            for column in self.columns
        ]

    def encode(self, inputs: Sequence[Value]) -> Value:
        graph, numbers, fills, blocks = inputs[0].graph, [], [], []
        for column, cells in zip(self.columns, inputs, strict=True):
            if column.is_numeric:
                numbers.append(_numbers(cells, column))
                fills.append(np.nan if column.fill is None else column.fill)
            else:
                blocks.append(indicators(cells, column))
        if numbers:
            X = graph.joined(numbers, 1)
            is_missing = (X * 0 if self.model.stray == "missing" else X).op("IsNaN")
            X, scaling = X.unless(is_missing, fills), self.model._scaling
            if not isinstance(scaling, Warping):
                blocks.insert(0, _scaled(X, scaling))
            elif len(scaling.kept):
                blocks.insert(
                    0,
                    warped(
                        finite(X, "a number is infinite, or cannot be imputed"), is_missing, scaling
                    ),
                )
        return finite(graph.joined(blocks, 1), "a cell is infinite, or cannot be imputed")

    def rows(self, X: Any) -> Rows:
        return self.model._rows(X)

    def data_like(self, rows: Floats, random: np.random.Generator) -> Any:
        """The rows come first as they are, and then again with gaps and every spelling."""
        scaling, count = self.model._scaling, len(rows)
        spellings = {one.name: _spellings(one) for one in self.columns if not one.is_numeric}
        longest = max(map(len, spellings.values()), default=0)
        extra = max(count // 4, min(longest, _MOST_SPELLING_CELLS // rows.shape[1]))
        rows = rows[np.arange(count + extra) % count]
        numbers, start = iter(_unscaled(rows[:, : len(scaling.kept)], scaling).T), len(scaling.kept)
        table: dict[str, Any] = {}
        for column in self.columns:
            if column.is_numeric:
                values = _plausible(next(numbers), column, random)
                if column.fill is not None:
                    values[count:][random.random(extra) < _MISSING_SHARE] = np.nan
                is_date = column.kind == "date"
                table[column.name] = as_moments(values * SECONDS_A_DAY) if is_date else values
            else:
                names = np.array([*(column.levels or ()), *column.pooled[:1]], object)
                cells = names[rows[:, start : start + column.width].argmax(axis=1)]
                cells[count:] = np.resize(random.permutation(spellings[column.name]), extra)
                table[column.name], start = cells, start + column.width
        return pd.DataFrame(table)

    def checked(self, X: Any) -> Any:
        # This gives the model's own errors and warnings, once.
        self.model._rows(X := as_table(self.model, X))
        if not isinstance(X, pd.DataFrame):
            X = pd.DataFrame(batches.dense(X), columns=self.model.feature_names_in_)
        return (
            CellReader(self.model._options()).read_as(X, Schema(self.columns)).frame(self.columns)
        )

    def feed(self, X: Any, dtype: type) -> tuple[list[NDArray[Any]], Any]:
        fed, table = [], {}
        for column in self.columns:
            cells = X[column.name]
            if column.kind == "date":
                values = scan_dates(cells).readings[0]
            elif column.kind == "number":
                values = rounded(cells.to_numpy(np.float64), dtype)
                cells = pd.Series(values, X.index, np.float64)
            else:
                values = np.array([spelled(cell) for cell in cells.tolist()], object)
            fed.append(values.reshape(-1, 1))
            table[column.name] = cells.array
        return fed, pd.DataFrame(table, X.index)


def from_matrix(inputs: Inputs, X: Value) -> list[Value]:
    """Return what `inputs` encodes, given all the columns of the training data as one matrix."""
    if not isinstance(inputs, Columns):
        return [X]
    if others := [column.name for column in inputs.columns if column.kind != "number"]:
        raise ValueError(
            f"its column {others[0]!r} does not hold numbers, so the table cannot come as one "
            "matrix: each column needs an input of its own"
        )
    names = inputs.model.feature_names_in_.tolist()
    return [X.take([names.index(column.name)], axis=1) for column in inputs.columns]


def inputs_of(model: TableEstimator) -> Inputs:
    if model._encoding is None:
        return ScaledMatrix(model, model._scaling.width)
    for column in model._encoding.columns:
        if column.kind == "words":
            raise ValueError(
                f"column {column.name!r} is free text, which ONNX's standard operators cannot "
                "split into words. Fit without it (drop=, or --drop) to export the model."
            )
    return Columns(model, model._encoding.columns)


def _numbers(cells: Value, column: Column) -> Value:
    """Return dates in days, and NaN for each code for a missing value."""
    codes, days = coded_values(tuple(column.na or ()))
    if column.kind == "date":
        values = cells / SECONDS_A_DAY
        compared, codes = values.op("Floor"), days
    else:
        compared = values = cells.cast(DOUBLE)
    for code in codes:
        values = values.unless(compared.op("Equal", float(code)), np.nan)
    return values


def _scaled(X: Value, scaling: Scaling) -> Value:
    if len(scaling.kept) < scaling.width:
        X = X.take(scaling.kept, axis=1)
    return (X - scaling.centre) / scaling.divisor


def _unscaled(rows: Floats, scaling: Scaling | Warping) -> Floats:
    if isinstance(scaling, Warping):
        return scaling.inverse(rows)
    X = np.zeros((len(rows), scaling.width))
    X[:, scaling.kept] = rows * np.nan_to_num(scaling.divisor, posinf=1) + scaling.centre
    return X


def _plausible(values: Floats, column: Column, random: np.random.Generator) -> Floats:
    """Replace what lies far from the training range, as a linear model's probes may."""
    if column.low is None or column.high is None:
        return values
    span = column.high - column.low
    is_near = (column.low - span / 4 <= values) & (values <= column.high + span / 4)
    return np.where(is_near, values, column.low + span * random.random(len(values)))


def _spellings(column: Column) -> NDArray[Any]:
    known = [*(column.levels or ()), *column.spellings, *column.pooled[:20]]
    words = [*known, *(f" {word.upper()}\t" for word in known[:50]), "never seen in training"]
    return np.array(words + ["", "?", "NA", *(column.na or ())] * (column.fill is not None), object)


def _meaning(column: Column) -> str:
    if column.kind == "date":
        return "Seconds since 1970 in UTC, or NaN if missing"
    if column.unit in DURATION_UNITS:
        return "Seconds, or NaN if missing"
    if column.kind == "number":
        return f"A number{f' in {column.unit}' * bool(column.unit)}, or NaN if missing"
    return "Text, or an empty string if missing"
