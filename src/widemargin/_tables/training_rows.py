"""A data file as the rows that a command trains on. `new_rows` reads those to predict."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from widemargin._data.libsvm_records import Records
from widemargin._tables.encode.strings import NEEDS_TEXT, name_column, strings_of
from widemargin._tables.encode.survey import Survey, survey
from widemargin._tables.encode.target import Target, lacks_target, read_target
from widemargin._tables.encode.time_order import find_time_order
from widemargin._tables.examples import Examples
from widemargin._tables.origin import Origin
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import (
    as_written,
    counted,
    first_of,
    is_among,
    listed,
    place,
    row_name,
    text_of,
    warn,
)
from widemargin._tables.read.column import ASKED, BY_TYPE, resolve
from widemargin._tables.read.kinds import kind_of
from widemargin._tables.read.layout import ROW_LABELS, Expected
from widemargin._tables.read.libsvm_reader import (
    FORM,
    KernelData,
    LibsvmData,
    holds_kernel,
    read_records,
)
from widemargin._tables.read.missing_codes import codes_for, with_code_columns, without_codes
from widemargin._tables.read.options import COLUMN_LISTS, TableOptions
from widemargin._tables.read.source import opened
from widemargin._tables.read.spellings import is_missing_word
from widemargin._tables.read.table_file import TableFile, holds_libsvm
from widemargin._tables.read.text_table import Table
from widemargin._tables.read.typed import Typed

_SETTINGS = ("stray", "missing", "fill", "rare", "match_case")
_ROWS_A_FULL_CLASS = 20


def read_training_data(
    path: Path,
    options: TableOptions,
    target: str | None = None,
    task: str | None = None,
    *,
    has_target: bool = True,
    as_strings: bool = False,
    as_kernel: bool = False,
    weights: str | None = None,
    groups: str | None = None,
) -> Examples:
    """Rows without a target are left out, with a warning.

    `task` is "classes", "regression", or None to infer it. `weights` and `groups` name columns,
    which are then not features. Without `has_target`, as for one-class models, a column that is
    named as `target` is only left out. With `as_strings`, the features stay as they are written.
    With `as_kernel`, the file must hold a precomputed kernel, which is otherwise inferred.
    """
    roles = {"target": target, "weights": weights, "groups": groups}
    named = [name for name in roles.values() if name is not None]
    named += [name for flag in COLUMN_LISTS for name in getattr(options, flag)]
    named += options.fill or ()
    named += [entry.rpartition("=")[0] for entry in options.na or () if "=" in entry]
    with opened(path, whole=True) as content:
        if holds_libsvm(content, options):
            if as_strings:
                raise ValueError(NEEDS_TEXT)
            if options.na:
                raise ValueError("--na is for tables: a LIBSVM file has no missing values")
            if named:
                raise ValueError(
                    f"a flag names the column {named[0]!r}, and this is a LIBSVM file, whose "
                    "columns have no names and whose target comes first on each line"
                )
            return _from_libsvm(read_records(content.file), options, task, has_target, as_kernel)
        if as_kernel:
            raise ValueError(
                f"--kernel precomputed needs a LIBSVM file, with lines of the form '{FORM}', and "
                "this is a table"
            )
        expected = Expected([name for name in named if not name.isdecimal()])
        file = TableFile(content, options, expected, whole=True, verbatim=as_strings)
        table = file.whole()
    options, names = resolved(file, options, roles, has_target=has_target)
    return from_table(table, file, options, names, task if has_target else "none", as_strings)


def resolved(
    file: TableFile, options: TableOptions, roles: dict[str, str | None], *, has_target: bool
) -> tuple[TableOptions, dict[str, str]]:
    """Return the options and each role's column, with the names that the file has for them."""
    options = _with_columns(options, lambda given: resolve(given, file.names))
    options, fill = with_code_columns(options, file.names), options.fill or {}
    options = replace(
        options, fill=dict(zip(resolve(fill, file.names), fill.values(), strict=True))
    )
    names = {role: resolve([name], file.names)[0] for role, name in roles.items() if name}
    if has_target and roles["target"] is None:
        others = {*names.values(), *options.drop}
        names["target"] = next(
            (one for one in file.names[::-1] if one not in others), file.names[-1]
        )
    return options, names


def _from_libsvm(
    found: Records, options: TableOptions, task: str | None, has_target: bool, as_kernel: bool
) -> Examples:
    if not len(found.values):
        raise ValueError("the file has labels but no features")

    def labelled(rows: Any, labels: pd.Series, first_index: int) -> Examples:
        target = Target()
        if has_target:
            if (unlabelled := (labels == "").to_numpy(bool)).any():
                raise ValueError(f"{place(labels, unlabelled)}: the value is missing")
            target = read_target(labels, task, CellReader(options), is_libsvm=True)
        origin = Origin(None, target.class_names, first_index)
        return Examples(rows, labels.index, target.y, origin, "LIBSVM")

    if not (as_kernel or holds_kernel(found)):
        data = LibsvmData.of(found)
        return labelled(data.columns(data.first_index), data.labels, data.first_index)
    kernel = KernelData.of(found)
    notes, copies = ["a precomputed kernel, with serial numbers at index 0"], kernel.counts - 1
    if copies.any():
        notes.append(f"lines that repeat a row, and so add to its weight: {copies.sum():,}")
    return replace(
        labelled(kernel.rows, kernel.labels, 1),
        notes=notes,
        weights=copies + 1.0 if copies.any() else None,
        kernel_columns=kernel.columns,
    )


def from_table(
    table: Table,
    file: TableFile,
    options: TableOptions,
    names: dict[str, str],
    task: str | None,
    as_strings: bool,
) -> Examples:
    if len(set(names.values())) < len(names):
        raise ValueError("the target, the weights and the groups must be different columns")
    if len(file.names) <= len(names):
        raise ValueError(
            f"found only the column{'s' * (len(file.names) > 1)} {listed(file.names)}. Training "
            "needs a feature too, or LIBSVM lines such as '1 1:0.5 2:3'. If the columns are not "
            "told apart, pass --separator."
        )
    name = names.get("target")
    if task != "none":
        if name in options.drop:
            raise ValueError(f"--drop names the target, {name!r}")
        asked = "categorical" if name in (*options.categorical, *options.match_case) else None
        task = task or ("regression" if name in options.numeric else None)
        table = _with_a_target(table, str(name), options, is_declared=asked is not None)
    reader = CellReader(options, file.separator)
    for column, scan in (kind_of(table[one]) for one in names.values()):
        reader.observe([(column, scan)] if scan else [])
    features = table.drop(columns=list(names.values()))
    options = _with_columns(
        options, lambda given: [one for one in given if one in features.columns]
    )
    if as_strings:
        found = _strings(features, options)
    else:
        found = survey(features, options, reader, None if task == "none" else table[name])
    target = Target() if task == "none" else read_target(table[name], task, reader, asked=asked)
    weights = read_weights(table[names["weights"]], reader) if "weights" in names else None
    groups = _groups(table[names["groups"]]) if "groups" in names else None
    reader.report()

    rows = with_categories(found)
    if target.y is not None and not (usable := pd.notna(target.y)).all():  # "-", or stray cells
        warn_of_no_target(table[name], ~usable)
        rows, target = rows[usable], replace(target, y=target.y[usable], text=table[name][usable])
        weights, groups = (one if one is None else one[usable] for one in (weights, groups))
    if target.class_names and target.text is not None:
        _warn_of_lone_classes(target.text)
    layout = file.names, file.has_header, file.separator
    written = target.notation, target.unit, codes_for(options, name)
    origin = Origin(name, target.class_names, None, *layout, *written)
    read = file.format, file.notes, found.columns, found.dropped, weights, groups
    settings = model_settings(options, found)
    others = [*found.dropped, *filter(None, [names.get("groups")])]
    order = find_time_order(rows, {one: table[one].loc[rows.index] for one in others}, reader)
    return Examples(rows, rows.index, target.y, origin, *read, settings, *(order or ()))


def model_settings(options: TableOptions, found: Survey) -> dict[str, Any]:
    """Return the options that a `TableModel` still needs for rows that have been read."""
    in_use = [one for one in options.match_case if one not in found.dropped]
    options = replace(options, match_case=in_use)
    settings = {key: one for key in _SETTINGS if (one := getattr(options, key))}
    return settings | ({"na": []} if options.na == () else {})  # the codes are in the columns


def _with_columns(options: TableOptions, change: Callable[[Any], list[str]]) -> TableOptions:
    changed: dict[str, Any] = {flag: change(getattr(options, flag)) for flag in COLUMN_LISTS}
    return replace(options, **changed)


def _with_a_target(table: Table, name: str, options: TableOptions, *, is_declared: bool) -> Table:
    cells = without_codes(table[name], codes_for(options, name))
    missing = lacks_target(cells, options, is_declared=is_declared)
    if missing.all():
        raise ValueError(f"the target column {name!r} is empty. Choose another with --target.")
    if missing.any():
        warn_of_no_target(cells, missing)
    return table[~missing] if missing.any() else table


def warn_of_no_target(cells: pd.Series, missing: np.ndarray) -> None:
    count = int(missing.sum())
    first = f"{'first at ' * (count > 1)}{row_name(cells.index, missing.argmax())}"
    warn(f"column {cells.name!r}: {counted(count, 'row')} ({first}) with no target, left out")


def _warn_of_lone_classes(labels: pd.Series) -> None:
    """Where the other classes have many rows, a class of one is likely a slip."""
    is_lone = ~labels.duplicated(keep=False).to_numpy()
    if is_lone.any() and len(labels) >= _ROWS_A_FULL_CLASS * labels.nunique():
        others = f", and so do {listed(labels[is_lone].iloc[1:], 3)}" * int(is_lone.sum() > 1)
        warn(f"{first_of(labels, is_lone)} makes a class of one row{others}")


def _strings(features: Table, options: TableOptions) -> Survey:
    for flag in ("categorical", "numeric", "text"):
        if getattr(options, flag):
            raise ValueError(f"--{flag} does not apply to the spectrum kernel's text")
    features = pd.DataFrame(
        {k: v for k, v in features.items() if k not in (*options.drop, ROW_LABELS)}
    )
    typed = Typed(features.index, np.empty((len(features), 0)), dict(strings_of(features).items()))
    return Survey(typed, name_column(features).columns, {})


def with_categories(found: Survey) -> pd.DataFrame:
    """As a type, "category" holds in a subset whose few words could pass for something else."""
    table = dict(found.typed.others)
    for column in found.columns:
        if column.kind == "category" and column.reason != BY_TYPE:
            cells = table[column.name]
            is_declared = column.reason == ASKED
            missing = is_among(text_of(cells), [""]) if is_declared else is_missing_word(cells)
            table[column.name] = pd.Categorical(as_written(cells).mask(missing))
    return found.typed._replace(others=table).frame(found.columns)


def read_weights(cells: pd.Series, reader: CellReader) -> np.ndarray:
    column, scan = kind_of(without_codes(cells, codes_for(reader.options, cells.name)), "numeric")
    assert scan is not None
    ((_, values),) = reader.read([(replace(column, reason=""), scan)])
    if (bad := ~(values >= 0)).any():
        raise ValueError(f"{first_of(cells, bad)} is not a weight, which is a number from 0 up")
    return values


def _groups(cells: pd.Series) -> np.ndarray:
    if (missing := is_among(text_of(cells), [""])).any():
        raise ValueError(f"{place(cells, missing)}: the row has no group")
    return as_written(cells).to_numpy(object)
