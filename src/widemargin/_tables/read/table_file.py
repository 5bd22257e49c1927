"""A table in any format, as chunks of cells that have not yet been given a kind."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from widemargin._tables.read.arff_reader import ArffTable, is_arff
from widemargin._tables.read.cells import as_written, counted, row_name, warn
from widemargin._tables.read.csv_reader import CsvTable
from widemargin._tables.read.layout import ROW_LABELS, Expected
from widemargin._tables.read.libsvm_reader import is_libsvm
from widemargin._tables.read.odd_rows import empty_rows, rows_like, without_totals
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import Content
from widemargin._tables.read.text_file import TextFile, first_lines
from widemargin._tables.read.workbook_reader import Sheet


def holds_libsvm(content: Content, options: TableOptions, *, labels_suffice: bool = False) -> bool:
    """One number a line is a table of one column, unless `labels_suffice` for rows of zeros."""
    if content.format != "text" or options.separator or options.header is not None:
        return False
    lines = first_lines(content, options)
    is_plausible = labels_suffice or any(":" in line for line in lines)
    return is_plausible and any(map(str.strip, lines)) and is_libsvm(lines) and not is_arff(lines)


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
        if options.sheet is not None and content.format in ("text", "Parquet"):
            raise ValueError(f"{options.spell('sheet')} is for workbooks, and this is not one")
        self.format, self.separator = content.format, None
        self._text: TextFile | None = None
        self._table: Any
        # Each library is loaded only for its own format.
        if content.folder is not None:
            from widemargin._tables.read.parquet_folder import ParquetFolder

            self._table = ParquetFolder(content.folder, whole=whole)
        elif content.format == "Parquet":
            from widemargin._tables.read.parquet_reader import ParquetTable

            self._table = ParquetTable(content.file, whole=whole)
        elif content.format != "text":
            self._table = Sheet(content, options, expected)
        elif is_arff(first_lines(content, options)):
            self._text = TextFile(content, options, whole=whole)
            self.format, self.separator = "ARFF", ","
            self._table = ArffTable(self._text, whole=whole)
        else:
            self._text = TextFile(content, options, whole=whole)
            self._table = CsvTable(self._text, options, expected, verbatim=verbatim)
            self.separator = self._table.dialect.separator
            self.format = {" ": "space-aligned", "\t": "TSV"}.get(self.separator, "CSV")
        self._layout, self._whole = self._table.layout, whole
        # A target that the file declares comes last, where it is looked for.
        self.names: list[str] = sorted(
            filter(None, self._layout.names), key=lambda name: name == self._layout.target
        )
        self.has_header = self.format == "Parquet" or self._layout.header_line is not None
        self.n_empty_at_end = 0

    @property
    def notes(self) -> list[str]:
        """What was inferred of the file's layout."""
        notes = list(self._layout.notes)
        if self.format == "CSV" and self.separator != "," and len(self.names) > 1:
            notes.insert(0, f"separated by {self._table.dialect.name}")
        if self._text and not (self._text.encoding or "utf-8").lower().startswith("utf-8"):
            notes.insert(0, f"{self._text.encoding} text")
        return notes

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield every row, empty ones too, up to the last one that has data."""
        chunks = self._table.chunks()
        if self.format not in ("Parquet", "ARFF"):  # these have neither unused rows nor a footer
            chunks = map(self._as_declared, self._without_tail(self._without_headers(chunks)))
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
        return pd.concat(parts) if len(parts) > 1 else parts[0]

    def _as_declared(self, chunk: pd.DataFrame) -> pd.DataFrame:
        if self._layout.categorical or self._layout.target:
            chunk = chunk[self.names].copy()
        for name in self._layout.categorical:
            cells = as_written(chunk[name])
            chunk[name] = cells.mask(cells.isin(["", "?"])).astype("category")
        return chunk

    def _without_headers(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Files that were joined end to end have their header again."""
        first, count = "", 0
        for chunk in chunks:
            again = rows_like(chunk, [name * (name != ROW_LABELS) for name in chunk.columns])
            if self.has_header and len(self.names) > 1 and again.any():
                first, count = first or row_name(chunk.index, again.argmax()), count + again.sum()
                chunk = chunk[~again]
            yield chunk
        if count:
            warn(f"{first} repeats the header: {counted(count, 'such row')} skipped")

    def _without_tail(self, chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        """Hold back the last two chunks that have data, or all, to compare totals with."""
        held: list[pd.DataFrame] = []
        n_older, is_whole = 0, True
        for chunk in chunks:
            if not (self._whole or empty_rows(chunk).all()):
                yield from held[:n_older]
                held, is_whole = held[n_older:], is_whole and not n_older
                n_older = len(held)
            held.append(chunk)
        if held:
            table = pd.concat(held)
            end = np.flatnonzero(~empty_rows(table)).max(initial=-1) + 1
            self.n_empty_at_end = len(table) - end
            yield without_totals(table.iloc[:end], is_whole=is_whole)

    def warn_of_empty_end(self) -> None:
        if self.n_empty_at_end and self._text and len(self.names) > 1:
            rows = counted(self.n_empty_at_end, "empty row")
            warn(f"the table ends at its last row with data: {rows} below it skipped")
