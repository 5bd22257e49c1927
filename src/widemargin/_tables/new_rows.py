"""A data file as rows for a trained model, read as its training file was."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import get_tags

from widemargin._tables.encode.encoding import Encoding
from widemargin._tables.encode.findings import Findings
from widemargin._tables.encode.strings import NEEDS_TEXT, name_column, strings_of, takes_strings
from widemargin._tables.encode.target import class_positions
from widemargin._tables.model import TableModel
from widemargin._tables.origin import Origin
from widemargin._tables.read.cell_reader import CellReader, scan_as
from widemargin._tables.read.cells import (
    MISSING,
    as_written,
    counted,
    is_among,
    listed,
    row_name,
    text_of,
    warn,
)
from widemargin._tables.read.column import Column, find, match_names, resolve
from widemargin._tables.read.kernel_reader import kernel_chunks
from widemargin._tables.read.layout import ROW_LABELS, Expected
from widemargin._tables.read.libsvm_reader import parse_libsvm_chunks
from widemargin._tables.read.missing_codes import with_code_columns
from widemargin._tables.read.number_cells import scan_numbers
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import Content, opened
from widemargin._tables.read.table_file import TableFile, holds_libsvm


@dataclass(frozen=True)
class Chunk:
    features: Any  # as the model's `predict` takes them
    lines: pd.Index
    target: pd.Series | None = None  # as written, if the file has it
    values: np.ndarray | None = None  # the target as numbers, with NaN where it is not one
    carried: dict[str, pd.Series] = field(default_factory=dict)


@dataclass(frozen=True)
class LabelledRows:
    """The rows that have a target."""

    features: Any  # as the model's `predict` takes them
    lines: pd.Index
    target: pd.Series  # as written
    # For classes, positions in `class_names(model)`, and -1 for a class that the model lacks.
    # For regression, the values. For a one-class model, the labels if they are numbers, or NaN.
    truth: np.ndarray
    n_unlabelled: int  # rows left out
    carried: dict[str, pd.Series]  # the columns that were asked for, as written


def origin_of(model: Any) -> Origin:
    return getattr(model, "_origin", Origin())


def is_precomputed(model: Any) -> bool:
    return bool(get_tags(model).input_tags.pairwise)


def class_names(model: Any) -> list[str]:
    """Return `classes_` as the training file spelled them."""
    return origin_of(model).class_names or [str(label) for label in model.classes_]


def truth_of(model: Any, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    """Return `LabelledRows.truth` for all of a chunk's rows, and which of them have a target."""
    assert chunk.target is not None
    assert chunk.values is not None
    if is_regressor(model):
        return chunk.values, np.isfinite(chunk.values)
    is_given = ~is_among(text_of(chunk.target), MISSING)
    if not is_classifier(model):
        return chunk.values, is_given
    positions = class_positions(as_written(chunk.target), class_names(model))
    return positions, is_given | (positions >= 0)


def read_labelled_rows(
    model: Any,
    path: Path,
    options: TableOptions,
    target: str | None = None,
    carry: Sequence[str] = (),
) -> LabelledRows:
    """Read a whole file for evaluation. `target` is by default the column of training."""
    chunks = list(read_chunks(model, path, options, target, carry, whole=True))
    if not (labelled := [chunk for chunk in chunks if chunk.target is not None]):
        name = origin_of(model).target
        lacks = "no labels" if name is None else f"no column {name!r}"
        raise ValueError(f"the file has {lacks} to compare with. Name the column with --target.")
    parts = zip(*(truth_of(model, chunk) for chunk in labelled), strict=True)
    truth, known = map(np.concatenate, parts)
    written = as_written(pd.concat([chunk.target for chunk in labelled]))
    if not known.any():
        raise ValueError(f"no row has a usable target in column {written.name!r}")
    if not known.all():
        first = row_name(written.index, known.argmin())
        warn(f"{counted((~known).sum(), 'row')} with no usable target left out, from {first} on")
    features = [chunk.features for chunk in labelled]
    if isinstance(features[0], pd.DataFrame):
        rows = pd.concat(features)
    elif sparse.issparse(features[0]):
        width = max(part.shape[1] for part in features)
        for part in features:
            part.resize(part.shape[0], width)
        rows = sparse.vstack(features, "csr")
    else:
        rows = np.vstack(features)
    carried = {
        name: pd.concat([chunk.carried[name] for chunk in labelled])[known]
        for name in labelled[0].carried
    }
    n_unlabelled = sum(len(chunk.lines) for chunk in chunks) - int(known.sum())
    written = written[known]
    return LabelledRows(rows[known], written.index, written, truth[known], n_unlabelled, carried)


def read_chunks(
    model: Any,
    path: Path,
    options: TableOptions,
    target: str | None = None,
    carry: Sequence[str] = (),
    *,
    whole: bool = False,
) -> Iterator[Chunk]:
    """Yield the rows in order, a bounded number at a time, with the columns named in `carry`."""
    with opened(path, whole=whole) as content:
        is_wide = (
            not hasattr(model, "feature_names_in_") and getattr(model, "n_features_in_", 1) > 1
        )
        if not holds_libsvm(content, options, labels_suffice=is_wide):
            yield from _table_chunks(model, content, options, target, carry, whole)
        elif named := [*carry, *([] if target is None else [target])]:
            raise ValueError(f"there is no column {named[0]!r}: this is a LIBSVM file")
        else:
            yield from _libsvm_chunks(model, content)


def _libsvm_chunks(model: Any, content: Content) -> Iterator[Chunk]:
    if takes_strings(model):
        raise ValueError(NEEDS_TEXT)
    if hasattr(model, "feature_names_in_"):
        raise ValueError(
            f"the model needs a table with the columns {listed(model.feature_names_in_)}, "
            "and this is a LIBSVM file"
        )
    is_imported = hasattr(model, "_fit") and model._fit.is_imported
    if is_precomputed(model):
        for part in kernel_chunks(content.file, model.n_features_in_, may_be_wider=is_imported):
            yield _libsvm_chunk(*part)
        return
    first, ignored = origin_of(model).first_index, 0
    for data in parse_libsvm_chunks(content.file):
        first = data.first_index if first is None else first
        rows = data.columns(first, model.n_features_in_)
        others = int(np.count_nonzero(data.rows.data) - np.count_nonzero(rows.data))
        if others and is_imported:
            rows = _with_further_features(rows, data.rows, first)
        else:
            ignored += others
        yield _libsvm_chunk(rows, data.labels)
    if ignored and first is not None:
        last = first + model.n_features_in_ - 1
        warn(f"the model knows indices {first} to {last}; values ignored at others: {ignored:,}")


def _libsvm_chunk(rows: Any, labels: pd.Series) -> Chunk:
    if (labels == "").all():
        return Chunk(rows, labels.index)
    return Chunk(rows, labels.index, labels, scan_numbers(labels).readings[0])


def _with_further_features(known: Any, rows: Any, first: int) -> Any:
    """In LIBSVM, a feature that no support vector has still adds to a row's distance from them."""
    cells = rows.tocoo()
    is_further = (cells.col < first) | (cells.col >= first + known.shape[1])
    squares = np.bincount(cells.row, cells.data**2 * is_further, rows.shape[0])
    return sparse.hstack([known, sparse.csr_array(np.sqrt(squares)[:, None])], "csr")


def _table_chunks(
    model: Any,
    content: Content,
    options: TableOptions,
    target: str | None,
    carry: Sequence[str],
    whole: bool,
) -> Iterator[Chunk]:
    origin, verbatim = origin_of(model), takes_strings(model)
    encoding = model._encoding if isinstance(model, TableModel) else None
    columns = encoding.columns if encoding else []
    columns = columns or [
        Column(name, "number") for name in getattr(model, "feature_names_in_", ())
    ]
    file = TableFile(content, options, _expected(origin, columns), whole=whole, verbatim=verbatim)
    carried = resolve(carry, file.names)
    if target is not None:
        (target,) = resolve([target], file.names)
    elif origin.target is not None:
        target = match_names([origin.target], file.names).get(origin.target)
    is_named = bool(columns)
    if not is_named:
        others = [name for name in file.names if name not in (target, ROW_LABELS, *carried)]
        columns = _by_position(model, others, verbatim)

    options = replace(options, stray=options.stray or getattr(model, "stray", None))
    options = with_code_columns(options, file.names)
    if isinstance(model, TableModel) and () in (options.na, model._options().na):
        # No code is to be asked about, either here or when the model reads these rows again.
        options, model.na = replace(options, na=options.na or ()), []
    reader = CellReader(options, file.separator, origin.separator)
    scored = replace(origin.target_column, name=target or "")
    for table in file.chunks():
        cells = None if target is None else reader.without_codes(table[target], scored)
        scan = None if cells is None else scan_as(scored, cells)
        if scan and is_regressor(model):
            reader.observe([(scored, scan)])
        if verbatim:
            features = strings_of(pd.DataFrame(find(table, [columns[0].name])))
        else:
            features = reader.typed(table, columns)
        if not (encoding or verbatim):
            numbers, _ = Encoding(columns).read(features, Findings())  # refuses missing cells
            features = features if is_named else numbers
        values = None if scan is None else reader.loosely(scored, scan)
        yield Chunk(features, table.index, cells, values, {name: table[name] for name in carried})
    reader.report()
    file.warn_of_empty_end()


def _expected(origin: Origin, columns: list[Column]) -> Expected:
    """Without a header, a file has the training file's columns, or just the model's."""
    names = [column.name for column in columns]
    if not names:
        return Expected()
    orders = [names]
    if origin.names:
        orders = [origin.names, [name for name in origin.names if name != origin.target], names]
    return Expected(names, orders, origin.had_header)


def _by_position(model: Any, names: list[str], verbatim: bool) -> list[Column]:
    if verbatim:
        return name_column(pd.DataFrame(columns=names)).columns
    if len(names) != model.n_features_in_:
        raise ValueError(
            f"the model was trained without column names, so the file must hold just its "
            f"{model.n_features_in_:,} features, in order; it has {len(names):,} columns"
        )
    return [Column(name, "number") for name in names]
