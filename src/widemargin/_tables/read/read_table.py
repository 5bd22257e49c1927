"""`read_table`: a file as people save it, as a DataFrame of numbers, dates and text."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin._tables.read.bulk import read_in_bulk
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import (
    MISSING,
    Form,
    Scan,
    as_written,
    flags,
    in_threads,
    is_among,
    read_plainly,
    text_of,
    trimmed,
)
from widemargin._tables.read.date_cells import as_moments
from widemargin._tables.read.kinds import asked_kinds, kind_of
from widemargin._tables.read.layout import Expected
from widemargin._tables.read.missing_codes import codes_for, with_code_columns, without_codes
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import Source, opened
from widemargin._tables.read.spellings import are_missing
from widemargin._tables.read.table_file import TableFile, holds_libsvm
from widemargin._tables.read.text_table import Table, TextTable

_TEXT = pd.Series([""]).dtype  # object before pandas 3
_ROWS_FOR_THREADS = 20_000


def read_table(
    path: Source,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: int | bool | None = None,
    sheet: str | int | None = None,
    date_order: str | None = None,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    stray: str = "error",
    na: Any = None,
) -> pd.DataFrame:
    """Read a CSV or other text table, a spreadsheet, or an ARFF or Parquet file.

    It reads a file just as the ``widemargin`` commands do. The format, the compression and the
    layout are detected from the content, and title rows and empty rows are skipped. If the file is
    ambiguous, the error names the parameter to pass.

    Parameters
    ----------
    path : str, path-like or open file
        The file to read. ``"-"`` is standard input.
    separator : str, default=None
        What separates the columns: one character, ``"tab"``, or ``"space"`` for aligned columns.
        None detects it.
    decimal : {".", ","}, default=None
        The decimal mark. None detects it.
    encoding : str, default=None
        The text encoding. None means UTF-8, UTF-16, UTF-32 or Windows-1252, whichever fits.
    header : int or bool, default=None
        The line that has the column names, counted from 1. None detects it. False means that there
        is none, and the columns are named ``column1``, ``column2`` and so on.
    sheet : str or int, default=None
        The sheet of a workbook, by name or counted from 1. None means the first that has a table.
    date_order : {"dmy", "mdy"}, default=None
        Whether 01/02/2024 has the day or the month first. None detects it.
    categorical, numeric : list of str, default=()
        Columns to read as categories or as numbers, whatever their cells look like.
    stray : {"error", "missing"}, default="error"
        Whether text in a column of numbers or dates is an error, or a missing value with a warning.
    na : list or dict, default=None
        Codes that stand for a missing value, such as -9999: a list for all columns, or a dict by
        column. A number that looks like such a code is an error until you list it here, or pass an
        empty list.

    Returns
    -------
    DataFrame
        A pandas table whose columns hold integers, floats, dates, booleans or trimmed text. Missing
        values are NaN or NaT. Codes such as ``007`` stay text.

    Raises
    ------
    ValueError
        If the file is ambiguous, damaged or past a limit. The message gives the line and column.

    Examples
    --------
    This file has a title, semicolons, a decimal comma and a missing value:

    >>> from io import StringIO
    >>> from widemargin.io import read_table
    >>> read_table(StringIO("Prices\\n\\nitem;price\\ntea;1.250,5\\nrice;n/a\\n"))
       item   price
    0   tea  1250.5
    1  rice     NaN
    """
    if header == 0 and header is not False:
        raise ValueError("header counts lines from 1: pass 1 for the first line, or False for none")
    options = TableOptions(
        separator, encoding, header, sheet, decimal, date_order, stray, categorical, numeric, na=na
    )
    try:
        with opened(path, whole=True) as content:
            if holds_libsvm(content, options):
                raise ValueError("the file is in LIBSVM's format: use read_libsvm")
            named = Expected([*options.categorical, *options.numeric])
            file = TableFile(content, options, named, whole=True)
            cells = file.whole()
        return _typed(cells, options, file.separator)
    except ValueError as error:
        if isinstance(path, str | os.PathLike):
            raise ValueError(f"{os.fspath(path)}: {error}") from None
        raise


def _typed(table: Table, options: TableOptions, separator: str | None) -> pd.DataFrame:
    names = table.columns.tolist()
    asked, reader = asked_kinds(names, options), CellReader(options, separator)
    options = with_code_columns(options, names)

    bulk = read_in_bulk(table, np.arange(len(names)))
    is_free = np.array([name not in asked and not options.na for name in names])
    is_plain = reader.accept(bulk, bulk.are_just_numbers() & is_free, names, {None})
    forms = (bulk.forms * is_free).tolist()

    def convert(at: int) -> Any:
        """Return a column's values, or its kind and its scan if its notation is yet to settle."""
        name = names[at]
        if is_plain[at]:
            return _narrowed(bulk.numbers[:, at])
        if forms[at] & ~Form.GAP == Form.DATE:
            return as_moments(bulk.numbers[:, at])
        if forms[at] & ~Form.GAP == Form.WORD:
            return _as_text(trimmed(table.text(name)), has_gaps=forms[at] != Form.WORD)
        cells = without_codes(table[name], codes_for(options, name))
        column, scan = kind_of(cells, asked.get(name))
        if scan and (name in asked or column.kind == "date" or not _has_codes(scan)):
            return column, scan
        if name in asked or isinstance(cells.dtype, pd.CategoricalDtype):
            return pd.Categorical(as_written(cells).replace("", None))
        return _as_text(text_of(cells), has_gaps=True)

    is_tall = isinstance(table, TextTable) and len(table) > _ROWS_FOR_THREADS
    arrays = dict(zip(names, in_threads(convert, range(len(names)), is_large=is_tall), strict=True))
    scans = [one for one in arrays.values() if isinstance(one, tuple)]
    for column, values in reader.read(scans):
        arrays[column.name] = _narrowed(values) if column.kind == "number" else values
    # A date such as 9999-12-31 harms only once it is counted in days.
    numbers = [(one, scan) for one, scan in scans if one.kind == "number" and one.name not in asked]
    reader.ask_about_codes(numbers)
    reader.report()
    # A copy joins the columns into blocks, which only a wide table gains from.
    return pd.DataFrame(arrays, copy=len(names) > len(table))


def _narrowed(numbers: np.ndarray) -> np.ndarray:
    is_whole = all(map(float.is_integer, numbers[:4].tolist()))  # which settles most columns
    is_whole = is_whole and (np.floor(numbers) == numbers).all()
    return numbers.astype(np.int64) if is_whole and abs(numbers).max(initial=0) < 2**53 else numbers


def _has_codes(scan: Scan) -> bool:
    if not (scan.may_hold_codes or scan.cells.dtype.kind in "iu"):
        return False
    text = scan.words.text
    is_digits = flags(pc.ascii_is_decimal(text)) | is_among(text, MISSING)
    return bool(is_digits.all() and Form.CODE in read_plainly(text)[1])


def _as_text(text: Any, *, has_gaps: bool) -> Any:
    if all(is_among(some, ["true", "false"]).all() for some in (text[:1], text)):
        return is_among(text, ["true"])
    if not (has_gaps and (missing := are_missing(text)).any()):
        return pd.array(text, _TEXT)
    if not isinstance(_TEXT, pd.StringDtype):
        return np.where(missing, np.nan, text.to_numpy(zero_copy_only=False))
    # To mark cells as null is far quicker than to assign to them, which copies them all.
    is_valid = pa.array(np.pad(~missing, (text.offset, 0))).buffers()[1]
    buffers = [is_valid, *text.buffers()[1:]]
    return pd.array(pa.Array.from_buffers(text.type, len(text), buffers, offset=text.offset), _TEXT)
