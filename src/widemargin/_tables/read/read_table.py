"""`read_table`: a file as people save it, as a DataFrame of numbers, dates and text."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import MISSING, as_written, is_among, text_of
from widemargin._tables.read.kinds import asked_kinds, kind_of
from widemargin._tables.read.layout import Expected
from widemargin._tables.read.missing_codes import codes_for, with_code_columns, without_codes
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import Source, opened
from widemargin._tables.read.spellings import is_missing_word
from widemargin._tables.read.table_file import TableFile, holds_libsvm

# As numbers, these would lose their leading zeros or their last digits.
_CODE = r"^(?:0[0-9]+|[0-9]{16,})$"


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
    """Read a text table, a workbook, or an ARFF or Parquet file, as the ``widemargin`` commands do.

    The format, the compression and the layout are told from the content. Title rows and empty rows
    are skipped. What the file leaves ambiguous raises an error that names the option to pass.

    Parameters
    ----------
    path : str, path or open file
        ``"-"`` is standard input.
    separator : str, default=None
        One character, ``"tab"``, or ``"space"`` for aligned columns.
    decimal : {".", ","}, default=None
        The decimal mark.
    encoding : str, default=None
        None means UTF-8, UTF-16, UTF-32 or Windows-1252, whichever fits.
    header : int or bool, default=None
        The line of the column names, counted from 1. If False, there are none, and the columns
        are named ``column1``, ``column2`` and so on.
    sheet : str or int, default=None
        A workbook's sheet, by name or counted from 1. None means the first that has a table.
    date_order : {"dmy", "mdy"}, default=None
        Whether 01/02/2024 has the day or the month first.
    categorical, numeric : list of str, default=()
        Columns to take as categories or as numbers, whatever their cells look like.
    stray : {"error", "missing"}, default="error"
        Whether text in a column of numbers or dates is an error, or missing, with a warning.
    na : list or dict, default=None
        Codes for a missing value, such as -9999, for all columns or by column. A number that looks
        like such a code is an error until it is listed here, or the list is empty.

    Returns
    -------
    table : DataFrame
        Columns of integers, floats, dates, booleans or text without padding. Missing cells are
        NaN or NaT. Codes such as ``007`` stay text.

    Raises
    ------
    ValueError
        If the file is ambiguous, damaged or past a limit. The message gives the line and column.

    Examples
    --------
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
        return _typed(cells, options, CellReader(options, file.separator))
    except ValueError as error:
        if isinstance(path, str | os.PathLike):
            raise ValueError(f"{os.fspath(path)}: {error}") from None
        raise


def _typed(table: pd.DataFrame, options: TableOptions, reader: CellReader) -> pd.DataFrame:
    asked = asked_kinds(list(table.columns), options)
    options = with_code_columns(options, list(table.columns))
    arrays: dict[str, Any] = {}
    scans = []
    for name, written in table.items():
        cells = without_codes(written, codes_for(options, name))
        column, scan = kind_of(cells, asked.get(name))
        if scan and (name in asked or column.kind == "date" or not _has_codes(cells)):
            scans.append((column, scan))
        elif name in asked or isinstance(cells.dtype, pd.CategoricalDtype):
            arrays[name] = pd.Categorical(as_written(cells).replace("", None))
        else:
            arrays[name] = _words(cells)
    for column, values in reader.read(scans):
        is_whole = column.kind == "number" and ((values % 1 == 0) & (abs(values) < 2**53)).all()
        arrays[column.name] = values.astype(np.int64) if is_whole else values
    # A date such as 9999-12-31 harms only once it is counted in days.
    numbers = [(one, scan) for one, scan in scans if one.kind == "number" and one.name not in asked]
    reader.ask_about_codes(numbers)
    reader.report()
    return pd.DataFrame({name: arrays[name] for name in table.columns})


def _has_codes(cells: pd.Series) -> bool:
    if pd.api.types.is_float_dtype(cells):
        return False
    text = text_of(cells)
    if not pc.any(pc.match_substring_regex(text, _CODE)).as_py():
        return False
    return pc.all(pc.ascii_is_decimal(text.filter(~is_among(text, MISSING)))).as_py()


def _words(cells: pd.Series) -> np.ndarray:
    text = text_of(cells)
    if is_among(text, ["true", "false"]).all():
        return is_among(text, ["true"])
    return np.where(is_missing_word(cells), np.nan, text.to_numpy(zero_copy_only=False))
