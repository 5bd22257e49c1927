"""The arguments of `validate` and `report`, read as ``widemargin fit`` reads a file."""

from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import check_cv
from sklearn.utils import check_array, check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets

from widemargin._data.cluster.alignment import aligned
from widemargin._estimators.targets import checked_weights
from widemargin._meta.tuning.splits import Split, checked_split
from widemargin._tables.auto import AutoKernel
from widemargin._tables.base import TableEstimator
from widemargin._tables.defaults import estimator_for, target_cells
from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.encode.strings import takes_strings
from widemargin._tables.encode.survey import Survey, survey
from widemargin._tables.encode.time_order import find_time_order
from widemargin._tables.examples import Examples
from widemargin._tables.frames import as_pandas
from widemargin._tables.model import TableModel
from widemargin._tables.origin import Origin
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import place
from widemargin._tables.read.missing_codes import codes_for, with_code_columns, without_codes
from widemargin._tables.read.options import TableOptions
from widemargin._tables.training_rows import (
    model_settings,
    warn_of_no_target,
    with_categories,
)
from widemargin._workflow.folds import usable, with_order
from widemargin._workflow.training import Trainer, holds_search

_PANDAS = pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray


class Data(NamedTuple):
    """What the user passed, in memory and with the rows matched."""

    X: Any
    y: pd.Series | None
    weights: np.ndarray | None
    groups: pd.Series | None
    n_rows: int


def checked_data(X: Any, y: Any, sample_weight: Any, groups: Any = None) -> Data:
    vectors = {"y": y, "sample_weight": sample_weight, "groups": groups}
    for name, value in {"X": X, **vectors}.items():
        if isinstance(value, str):
            raise TypeError(f"{name} must be the data itself, not a name such as {value!r:.60}")
    X, y, weights, groups = aligned(as_pandas(X), **{k: as_pandas(v) for k, v in vectors.items()})
    X = X.tocsr() if sparse.issparse(X) else list(X) if isinstance(X, tuple) else X
    if not (rows := len(X) if isinstance(X, list) else (*getattr(X, "shape", ()), 0)[0]):
        raise ValueError("X must be a data frame, an array or a list, with at least one row")
    weights = None if weights is None else checked_weights(weights, rows)
    return Data(X, _column(y, "y", rows), weights, _column(groups, "groups", rows), rows)


def _column(values: Any, name: str, rows: int) -> pd.Series | None:
    if values is None:
        return None
    cells = target_cells(values if isinstance(values, _PANDAS) else np.asarray(values))
    if cells is None or len(cells) != rows:
        raise ValueError(
            f"{name} must have one value for each of the {rows:,} rows of X, but its shape is "
            f"{np.shape(values)}"
        )
    is_named = isinstance(values, pd.DataFrame) or getattr(values, "name", None) is not None
    return cells if is_named else cells.rename(name)


def prepare(
    estimator: Any,
    data: Data,
    cv: Any,
    folds: str | None,
    random_state: Any,
    encoding: Encoding | None = None,
) -> tuple[Examples, Trainer, int | list[Split] | None]:
    """Return the rows, how to train on them, and the number of folds or the user's own splits.

    With a fitted model's `encoding`, the columns have the kinds that they had in its fit.
    """
    if folds not in (None, "shuffled", "ordered"):
        raise ValueError(f"folds must be 'shuffled', 'ordered' or None, got {folds!r}")
    is_count = isinstance(cv, Integral)
    if is_count and cv < 2:
        raise ValueError(f"cv must be at least 2 folds, got {cv!r}")
    if folds and not (is_count or cv is None):
        raise ValueError("folds is for a number of folds, and cv gives the splits themselves")
    random = check_random_state(random_state)
    seed = int(random_state if isinstance(random_state, Integral) else random.randint(2**31))
    examples, template = _examples(estimator, data, encoding)
    trainer = Trainer(lambda _: clone(template), seed, holds_search(template))
    if is_count or cv is None:
        return with_order(examples, folds), trainer, cv and int(cv)
    splits = _given_splits(cv, data, examples)
    return _in_order_of(splits, examples), trainer, splits


def _examples(model: Any, data: Data, encoding: Encoding | None) -> tuple[Examples, Any]:
    """Return the rows, and the model to fit on any part of them."""
    is_table, is_kernel = isinstance(model, TableEstimator), get_tags(model).input_tags.pairwise
    options, X = model._options() if is_table else TableOptions(), data.X
    if is_kernel:
        X = check_array(X, input_name="X")
        if X.shape[0] != X.shape[1]:
            raise ValueError(f"a precomputed kernel must be square, but X has shape {X.shape}")
    examples = Examples(
        X,
        pd.RangeIndex(data.n_rows, name="row"),
        None,
        Origin(),
        "data frame" if isinstance(X, pd.DataFrame) else "array",
        weights=data.weights,
        groups=_groups(data.groups),
        kernel_columns=np.arange(data.n_rows) if is_kernel else None,
        as_flags=False,
    )
    estimator, cells = model.estimator if isinstance(model, TableModel) else model, data.y
    if cells is not None:
        cells = without_codes(cells, codes_for(options, cells.name))
        if (missing := cells.isna().to_numpy()).all():
            raise ValueError("every value of y is missing")
        if missing.any():
            warn_of_no_target(cells, missing)
            examples, cells = examples.take(np.flatnonzero(~missing)), cells[~missing]
        y = cells = cells.infer_objects()
        if is_table:  # the task is settled once, too
            estimator, y, _ = estimator_for(estimator, cells, cells, options)
        examples = _with_target(examples, estimator, y)
    if isinstance(X, pd.DataFrame):
        table = examples.features.rename(columns=str)
        options = with_code_columns(options, [*table, *([] if cells is None else [cells.name])])
        reader = CellReader(options)
        if is_table and not takes_strings(estimator):
            found = _survey(table, reader, cells, encoding)
            rows, settings = with_categories(found), model_settings(options, found)
            examples = replace(examples, features=rows, columns=found.columns, settings=settings)
        examples = _with_times(examples, table, data.groups, reader)
    if isinstance(model, AutoKernel):
        model = examples.auto_model(model) if examples.columns else model
    elif examples.columns:
        settled = examples.table_model(estimator, scale=model.scale)
        model = settled.set_params(adapt_defaults=model.adapt_defaults)
    elif is_table:
        model = clone(model).set_params(estimator=estimator)
    elif is_kernel:  # it picks each fold's columns of the kernel
        model = TableModel(estimator, adapt_defaults=False)
    return examples.checked(task_given=True), model


def _groups(cells: pd.Series | None) -> np.ndarray | None:
    if cells is None:
        return None
    if (missing := cells.isna().to_numpy()).any():
        raise ValueError(f"{place(cells, missing)}: the row has no group")
    # As a file's are, so that both give the same folds.
    return cells.astype(str).to_numpy(object)


def _with_target(examples: Examples, estimator: Any, y: Any) -> Examples:
    if is_regressor(estimator):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        return replace(examples, y=y)
    assert is_classifier(estimator)
    check_classification_targets(y := np.asarray(y))
    return replace(examples, y=y, origin=Origin(class_names=list(map(str, np.unique(y)))))


def _survey(
    table: pd.DataFrame, reader: CellReader, y: pd.Series | None, encoding: Encoding | None
) -> Survey:
    """Settle the columns' kinds once, since a fold's few cells could pass for another kind."""
    if encoding:
        return Survey(reader.read_as(table, encoding.schema), encoding.columns, encoding.dropped)
    found = survey(table, reader.options, reader, y)
    reader.report()
    found.warn_of_dropped(reader.options)
    return found


def _with_times(
    examples: Examples, table: pd.DataFrame, groups: pd.Series | None, reader: CellReader
) -> Examples:
    """Any column may tell the order in time, and so may the groups and the index."""
    read = examples.features if examples.columns else {}
    others = {name: cells for name, cells in table.items() if name not in read}
    if groups is not None:
        others.setdefault(groups.name, groups.iloc[examples.lines])
    index = table.index.to_timestamp() if isinstance(table.index, pd.PeriodIndex) else table.index
    for level in map(index.get_level_values, range(index.nlevels)):
        if level.name is not None or isinstance(level, pd.DatetimeIndex):
            others.setdefault(str(level.name or "index"), level.to_series())
    name, times = find_time_order(read, others, reader) or (None, None)
    return replace(examples, time_column=name, times=times)


def _given_splits(cv: Any, data: Data, examples: Examples) -> list[Split]:
    """They number all of the user's rows, of which some may have been left out since."""
    splits, units = [], examples.lines if examples.groups is None else examples.groups
    for number, sides in enumerate(check_cv(cv).split(data.X, data.y, data.groups)):
        train, test = map(examples.lines.get_indexer, checked_split(sides, number, data.n_rows))
        train, test = train[train >= 0], test[test >= 0]
        if set(units[train]) & set(units[test]):
            unit = "rows" if examples.groups is None else "groups"
            raise ValueError(f"split {number} of cv trains on {unit} that it scores")
        splits += [(train, test)] * bool(len(train))
    if not (splits := usable(splits, examples)):
        raise ValueError("cv has no split with rows both to train on and to score")
    return splits


def _in_order_of(splits: list[Split], examples: Examples) -> Examples:
    """Splits such as `TimeSeriesSplit`'s are ordered folds, by date or else by position."""
    positions = np.arange(len(examples), dtype=np.float64)
    for name, times in ((examples.time_column, examples.times), (None, positions)):
        if times is not None and all(times[a].max() < times[b].min() for a, b in splits):
            return replace(examples, time_column=name, times=times)
    return with_order(examples, "shuffled")
