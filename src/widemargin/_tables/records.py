"""Rows as a web service has them from JSON: a dict, a list of dicts, or a dict of lists."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from widemargin._data.batches import holds_dicts
from widemargin._model.unwrap import unwrap
from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.frames import as_pandas
from widemargin._tables.read.cell_reader import CellReader, scan_as
from widemargin._tables.read.cells import listed, numbers_or_nan
from widemargin._tables.read.column import Column, labels_of, match_names, name_key
from widemargin._tables.read.number_cells import DURATION_UNITS
from widemargin._tables.read.options import TableOptions

_PLAIN_NUMBERS = {int, float, type(None)}
_PLAIN_CELLS = {*_PLAIN_NUMBERS, str, bool}
# How alike a key and a column's name must be, from 0 to 1, for the key to be a misspelling.
_ALIKE = 0.75


def are_records(X: Any) -> bool:
    return holds_dicts(X) or (isinstance(X, list | tuple) and not X)


def as_table(model: Any, X: Any) -> Any:
    """As `as_pandas`, but records become a DataFrame too, if the model is one of tables."""
    if not are_records(X) or (table := unwrap(model).table) is None:
        return as_pandas(X)
    if (encoding := table._encoding) is None:
        if isinstance(X, Mapping) or X:
            raise TypeError(
                "this model was fitted without column names, so it cannot take a dict or records. "
                "Pass rows of numbers, or fit it on a DataFrame"
            )
        return np.empty((0, table.n_features_in_))
    if isinstance(X, Mapping):
        columns = _of_dict(X, encoding.names)
    else:
        known = {*(encoding.given or ()), *(table._origin.names or ()), table._origin.target}
        columns = _of_records(X, encoding.names, known)
    cells = {one.name: _series(one, columns[one.name]) for one in encoding.columns}
    return _each_on_its_own(pd.DataFrame(cells, copy=False), encoding, table._options())


def _of_dict(X: Mapping[Any, Any], names: list[str]) -> dict[str, Any]:
    labels, _ = labels_of(pd.DataFrame(columns=pd.Index(list(X), object)), names)
    columns = {name: X[label] for name, label in zip(names, labels, strict=True)}
    lengths = {name: len(cells) if _is_column(cells) else None for name, cells in columns.items()}
    first = names[0]
    if odd := next((name for name in names if lengths[name] != lengths[first]), None):
        one, other = (
            "one value" if lengths[name] is None else f"a list of {lengths[name]:,}"
            for name in (first, odd)
        )
        raise ValueError(
            "a dict must have one value for each column, or lists of one length, but "
            f"{first!r} has {one} and {odd!r} has {other}"
        )
    return {
        name: [cells] if lengths[first] is None else [*cells] for name, cells in columns.items()
    }


def _is_column(cells: Any) -> bool:
    return types.is_list_like(cells, allow_sets=False) and not isinstance(cells, Mapping)


def _of_records(records: Sequence[Any], names: list[str], known: set[Any]) -> dict[str, Any]:
    """`known` are the names of the training data's other columns, which are not misspellings."""
    layouts: dict[tuple[Any, ...], tuple[int, dict[str, Any]]] = {}
    columns: dict[str, list[Any]] = {name: [None] * len(records) for name in names}
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(f"row {row}: each record must be a dict, not {record!r:.40}")
        if (keys := tuple(record)) not in layouts:
            spelled = {str(key): key for key in keys}
            matches = match_names(names, list(spelled)).items()
            layouts[keys] = row, {name: spelled[key] for name, key in matches}
        for name, key in layouts[keys][1].items():
            columns[name][row] = record[key]

    incomplete = [keys for keys, (_, found) in layouts.items() if len(found) < len(names)]
    if not incomplete:
        return columns
    beside: dict[Any, set[str]] = {}  # for each key, the columns that some record has with it
    for keys, (_, found) in layouts.items():
        for key in keys:
            beside.setdefault(key, set()).update(found)
    if absent := [name for name in names if all(name not in one for one in beside.values())]:
        raise ValueError(
            f"no record has the column{'s' * (len(absent) > 1)} {listed(absent)}, which the model "
            f"was trained on. The keys here are {listed(beside) or 'none'}. To have a value "
            "imputed, give it as None."
        )
    for keys in incomplete:
        row, found = layouts[keys]
        for key in (one for one in keys if one not in known and one not in found.values()):
            lacking = {name_key(name): name for name in names if name not in beside[key]}
            if close := get_close_matches(name_key(str(key)), lacking, 1, _ALIKE):
                raise ValueError(
                    f"row {row} lacks the column {lacking[close[0]]!r}, and its key {key!r} looks "
                    "like a misspelling of that. Correct the key, or give the column as None."
                )
    return columns


def _series(column: Column, cells: list[Any]) -> pd.Series:
    """Left to pandas, a cell's type would depend on the others: 7 beside None becomes 7.0."""
    cells = _flags_as_in_training(column, cells)
    kinds = set(map(type, cells))
    if column.kind == "number" and kinds <= _PLAIN_NUMBERS:
        with suppress(OverflowError):
            return pd.Series(np.array(cells, np.float64))
    if not kinds <= _PLAIN_CELLS:
        for row, cell in enumerate(cells):
            if types.is_list_like(cell):
                raise ValueError(
                    f"row {row}, column {column.name!r}: {cell!r:.40} is not one value"
                )
    return pd.Series(cells, dtype=object)


def _flags_as_in_training(column: Column, cells: list[Any]) -> list[Any]:
    """A client may send true for the 1 of a column from 0 to 1, and 1 for a boolean's true."""
    if column.kind == "number" and {column.low, column.high} <= {0, 1}:
        return [int(cell) if isinstance(cell, bool | np.bool_) else cell for cell in cells]
    if {*(column.levels or ()), *column.pooled} - {""} == {"false", "true"}:
        return [bool(cell) if isinstance(cell, Real) and cell in (0, 1) else cell for cell in cells]
    return cells


def _each_on_its_own(
    table: pd.DataFrame, encoding: Encoding, options: TableOptions
) -> pd.DataFrame:
    """Keep one record from deciding how another's "1.234" or "01/02/2024" is read.

    A file has one notation, which any of its cells may prove. Records may come from anywhere, so
    only those that prove the same are read together.
    """
    written = [one for one in encoding.schema.numeric if table[one.name].dtype == object]
    if len(table) < 2 or not written:
        return table
    marks = np.column_stack([*_notation_marks(table, written)])
    groups = np.unique(marks, axis=0, return_inverse=True)[1].ravel()
    if not groups.any():
        return table
    parts = []
    for _, rows in table.groupby(groups, sort=False):
        reader = CellReader(options)
        parts.append(reader.read_as(rows, encoding.schema).frame(encoding.columns))
        reader.report()
    return pd.concat(parts).sort_index()


def _notation_marks(table: pd.DataFrame, columns: list[Column]) -> Iterator[np.ndarray]:
    """Yield arrays with an entry for each row. Rows that differ in any are read apart."""
    proofs = {kind: np.zeros((2, len(table)), bool) for kind in ("number", "date")}
    for column in columns:
        scan = scan_as(column, table[column.name])
        reads = np.isfinite(scan.readings)
        proofs[column.kind] |= reads & ~reads[::-1]
        # A bare number is an error beside "12%" or "1:30".
        if column.unit in DURATION_UNITS:
            yield np.isfinite(numbers_or_nan(scan.cells))
        elif scan.units is not None:
            yield scan.units == "%"
    for first, second in proofs.values():
        yield from (first, second, np.where(first & second, np.arange(len(table)), 0))
