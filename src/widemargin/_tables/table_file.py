"""A table in any format, as chunks of cells that have not yet been given a kind."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from widemargin._tables.cells import (
    counted,
    row_name,
    warn,
)
from widemargin._tables.csv_reader import CsvTable
from widemargin._tables.layout import Expected
from widemargin._tables.libsvm_reader import is_libsvm
from widemargin._tables.odd_rows import empty_rows, rows_like, without_totals
from widemargin._tables.options import TableOptions
from widemargin._tables.source import Content
from widemargin._tables.text_file import TextFile, first_lines


def holds_libsvm(content: Content, options: TableOptions, *, labels_suffice: bool = False) -> bool:
    """One number a line is a table of one column, unless `labels_suffice` for rows of zeros."""
    if content.format != "text" or options.separator or options.header is not None:
        return False
    lines = first_lines(content, options)
    is_plausible = labels_suffice or any(":" in line for line in lines)
    return is_plausible and any(map(str.strip, lines)) and is_libsvm(lines)


class TableFile:
    """With `verbatim`, cells keep their padding. With `whole`, the size is limited."""

    def __init__(
        self,
        content: Content,
        options: TableOptions,
        expected: Expected,
        *,
        whole: bool,
        verbatim: bool = False,
    ) -> None:
        if options.sheet is not None and content.format != "xlsx":
            raise ValueError(f"{options.spell('sheet')} is for workbooks, and this is not one")
        self.format, self.separator = content.format, None
        self._text: TextFile | None = None
        self._table: Any
        # Each library is loaded only for its own format.
        if content.format == "xlsx":
            from widemargin._tables.xlsx_reader import Sheet

            self._table = Sheet(content.file, options, expected, whole=whole)
        elif content.folder is not None:
            from widemargin._tables.parquet_folder import ParquetFolder

            self._table = ParquetFolder(content.folder, whole=whole)
        elif content.format == "Parquet":
            from widemargin._tables.parquet_reader import ParquetTable

            self._table = ParquetTable(content.file, whole=whole)
        else:
            self._text = TextFile(content, options, whole=whole)
            self._table = CsvTable(self._text, options, expected, verbatim=verbatim)
            self.separator = self._table.dialect.separator
            self.format = {" ": "space-aligned", "\t": "TSV"}.get(self.separator, "CSV")
        self.names: list[str] = [name for name in self._table.layout.names if name]
        self.has_header = self.format == "Parquet" or self._table.layout.header_line is not None
        self.n_empty_at_end = 0

    @property
    def notes(self) -> list[str]:
        """What was inferred of the file's layout."""
        notes = list(self._table.layout.notes)
        if self.format == "CSV" and self.separator != "," and len(self.names) > 1:
            notes.insert(0, f"separated by {self._table.dialect.name}")
        if self._text and self._text.encoding != "UTF-8":
            notes.insert(0, f"{self._text.encoding} text")
        return notes

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield every row, empty ones too, up to the last one that has data."""
        if self.format == "Parquet":  # it has neither unused rows nor a footer
            chunks = self._table.chunks()
        else:
            chunks = self._without_tail(self._table.chunks())
        is_empty = True
        for chunk in chunks:
            if len(chunk):
                is_empty = False
                yield chunk
        if is_empty:
            raise ValueError("the file has no row of data")

    def whole(self) -> pd.DataFrame:
        """Return the rows that are not empty."""
        parts = [one[~empty] if (empty := empty_rows(one)).any() else one for one in self.chunks()]
        table = pd.concat(parts) if len(parts) > 1 else parts[0]
        if (
            self.has_header
            and len(self.names) > 1
            and (again := rows_like(table, self.names)).any()
        ):
            first = row_name(table.index, again.argmax())
            warn(f"{first} repeats the header: {counted(int(again.sum()), 'such row')} skipped")
            table = table[~again]
        return table

    def _without_tail(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        held: pd.DataFrame | None = None  # it ends with the last row that has data, so far
        gap: list[pd.Index] = []  # the empty rows since
        is_first = True
        for chunk in chunks:
            filled = np.flatnonzero(~empty_rows(chunk))
            end = filled[-1] + 1 if len(filled) else 0
            if end:
                if held is not None:
                    is_first = False
                    yield held
                yield from (pd.DataFrame("", rows, chunk.columns) for rows in gap)
                held, gap = chunk if end == len(chunk) else chunk.iloc[:end], []
            if end < len(chunk):
                gap.append(chunk.index[end:])
        self.n_empty_at_end = sum(map(len, gap))
        if held is not None:
            yield without_totals(held, is_whole=is_first)

    def warn_of_empty_end(self) -> None:
        if self.n_empty_at_end and self._text and len(self.names) > 1:
            rows = counted(self.n_empty_at_end, "empty row")
            warn(f"the table ends at its last row with data: {rows} below it skipped")
