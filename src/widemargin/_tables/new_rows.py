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

from widemargin._model.unwrap import unwrap
from widemargin._tables.base import TableEstimator
from widemargin._tables.encode.encoding import Encoding, Findings
from widemargin._tables.encode.strings import NEEDS_TEXT, name_column, strings_of, takes_strings
from widemargin._tables.encode.target import class_positions
from widemargin._tables.origin import Origin
from widemargin._tables.read.cell_reader import CellReader, scan_as
from widemargin._tables.read.cells import (
    MISSING,
    as_written,
    is_among,
    listed,
    text_of,
    warn,
)
from widemargin._tables.read.column import Column, find, match_names, resolve
from widemargin._tables.read.layout import ROW_LABELS, Expected
from widemargin._tables.read.libsvm_reader import kernel_chunks, parse_libsvm_chunks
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


def origin_of(model: Any) -> Origin:
    return getattr(model, "_origin", Origin())


def is_precomputed(model: Any) -> bool:
    return bool(get_tags(model).input_tags.pairwise)


def class_names(model: Any) -> list[str]:
    """Return `classes_` as the training file spelled them."""
    return origin_of(model).class_names or [str(label) for label in model.classes_]


def class_places(model: Any, labels: pd.Series) -> np.ndarray:
    """Return each label's position in `classes_`, by value or else as it is written, or -1."""
    places = pd.Index(model.classes_, object).get_indexer(pd.Index(labels, object))
    if (unknown := places < 0).any():
        places[unknown] = class_positions(as_written(labels[unknown]), class_names(model))
    return places


def truth_of(model: Any, chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' true answers, and which of the rows have one.

    For classes, they are positions in `class_names(model)`, and -1 for a class that the model
    lacks. Otherwise they are the targets as numbers.
    """
    assert chunk.target is not None
    assert chunk.values is not None
    if is_regressor(model):
        return chunk.values, np.isfinite(chunk.values)
    is_given = ~is_among(text_of(chunk.target), MISSING)
    if not is_classifier(model):
        return chunk.values, is_given
    positions = class_places(model, chunk.target)
    return positions, is_given | (positions >= 0)


def frame_chunk(model: Any, X: Any, n_rows: int, y: pd.Series | None) -> Chunk:
    """Return rows that are in memory, with their target read as a file's would be."""
    if y is None:
        return Chunk(X, pd.RangeIndex(n_rows))
    reader = CellReader(model._options() if isinstance(model, TableEstimator) else TableOptions())
    scored = replace(origin_of(model).target_column, name=str(y.name))
    cells = reader.without_codes(y, scored)
    scan = scan_as(scored, cells)
    if is_regressor(model):
        reader.observe([(scored, scan)])
    return Chunk(X, y.index, cells, reader.loosely(scored, scan))


def joined(chunks: list[Chunk]) -> Chunk:
    """Return them as one. Where only some of them have a target, the others' is empty."""
    if len(chunks) == 1:
        return chunks[0]
    features = [chunk.features for chunk in chunks]
    if isinstance(features[0], pd.DataFrame):
        rows = pd.concat(features)
    elif sparse.issparse(features[0]):
        width = max(part.shape[1] for part in features)
        for part in features:
            part.resize(part.shape[0], width)
        rows = sparse.vstack(features, "csr")
    else:
        rows = np.vstack(features)
    lines = chunks[0].lines.append([chunk.lines for chunk in chunks[1:]])
    carried = {name: pd.concat([one.carried[name] for one in chunks]) for name in chunks[0].carried}
    if all(chunk.target is None for chunk in chunks):
        return Chunk(rows, lines, carried=carried)
    target = pd.concat([pd.Series("", c.lines) if c.target is None else c.target for c in chunks])
    values = [np.full(len(c.lines), np.nan) if c.values is None else c.values for c in chunks]
    return Chunk(rows, lines, target, np.concatenate(values), carried)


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
    is_imported = (fit := unwrap(model).fit) is not None and fit.is_imported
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
    encoding = model._encoding if isinstance(model, TableEstimator) else None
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
    if isinstance(model, TableEstimator) and () in (options.na, model._options().na):
        # No code is to be asked about, either here or when the model reads these rows again.
        options, model.na = replace(options, na=options.na or ()), []
    reader = CellReader(options, file.separator, origin.separator)
    scored = replace(origin.target_column, name=target or "")
    wanted = encoding or Encoding(columns)
    for table in file.chunks():
        cells = None if target is None else reader.without_codes(table[target], scored)
        scan = None if cells is None else scan_as(scored, cells)
        if scan and is_regressor(model):
            reader.observe([(scored, scan)])
        if verbatim:
            features = strings_of(find(table, columns[0].name).to_frame(columns[0].name))
        else:
            typed = reader.read_as(table, wanted.schema)
            features = typed.frame(columns) if is_named else typed.numbers
            if not encoding:
                wanted.read(typed, Findings())  # refuses missing cells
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
