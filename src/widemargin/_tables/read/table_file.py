"""A table in any format, as chunks of cells, without the totals and notes below its data."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from widemargin._tables.read.arff_reader import ArffTable, is_arff
from widemargin._tables.read.cells import (
    EMPTY,
    NO_VALUE,
    Scan,
    as_written,
    counted,
    first_bytes,
    flags,
    is_among,
    may_be_padding,
    quoted,
    row_name,
    spelled,
    stored_text,
    text_of,
    warn,
)
from widemargin._tables.read.csv_reader import CsvTable
from widemargin._tables.read.layout import ROW_LABELS, Expected
from widemargin._tables.read.libsvm_reader import is_libsvm
from widemargin._tables.read.number_cells import scan_numbers
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import Content
from widemargin._tables.read.text_file import TextFile, first_lines
from widemargin._tables.read.text_table import Table, row_of, stacked
from widemargin._tables.read.workbook_reader import Sheet

_TOTAL = re.compile(
    r"(?:grand |sub-?)?(?:total[set]?|totaal|sum|summe)(?: général| general| \(.*\))?"
    r"|(?:ins)?gesamt|gesamt(?:summe|ergebnis)"
)
_ONLY_TOTALS = re.compile(r"grand .*|.* g[eé]n[eé]ral|gesamt(?:summe|ergebnis)")  # nobody's name
_NOTE = re.compile(r"(?:sources?|notes?|quelle|exported|generated)\b.*:.*|[*©#] .*")
_AVERAGE = ("average", "avg", "mean")
_FEWEST_SUMMED = 10
_STATISTICS = (*_AVERAGE, "mittelwert", "median", "min", "max", "count", "sd", "std")
_MOST_CLOSING_ROWS = 8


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
        if content.format == "Parquet":
            from widemargin._tables.read import parquet_reader  # slow to load

            if content.folder is None:
                self._table = parquet_reader.ParquetTable(content.file, whole=whole)
            else:
                self._table = parquet_reader.ParquetFolder(content.folder, whole=whole)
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
        target = self._layout.target
        self.names = sorted(filter(None, self._layout.names), key=lambda name: name == target)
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

    def chunks(self) -> Iterator[Table]:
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

    def whole(self) -> Table:
        """Return the rows that are not empty."""
        parts = [one[~empty] if (empty := empty_rows(one)).any() else one for one in self.chunks()]
        return stacked(parts)

    def _as_declared(self, chunk: Table) -> Table:
        if not (self._layout.categorical or self._layout.target):
            return chunk
        columns = {name: chunk[name] for name in self.names}
        for name in self._layout.categorical:
            cells = as_written(columns[name])
            columns[name] = cells.mask(cells.isin(["", "?"])).astype("category")
        return pd.DataFrame(columns)

    def _without_headers(self, chunks: Iterator[Table]) -> Iterator[Table]:
        """Files that were joined end to end have their header again."""
        first, count = "", 0
        for chunk in filter(len, chunks):
            names = chunk.columns.tolist()
            again = _rows_like(chunk, ["" if name == ROW_LABELS else name for name in names])
            if self.has_header and len(self.names) > 1 and again.any():
                first, count = first or row_name(chunk.index, again.argmax()), count + again.sum()
                chunk = chunk[~again]
            yield chunk
        if count:
            warn(f"{first} repeats the header: {counted(count, 'such row')} skipped")

    def _without_tail(self, chunks: Iterator[Table]) -> Iterator[Table]:
        """Hold back the last two chunks that have data, or all, to compare totals with."""
        held: list[Table] = []
        n_older, is_whole = 0, True
        for chunk in chunks:
            if not (self._whole or empty_rows(chunk).all()):
                yield from held[:n_older]
                held, is_whole = held[n_older:], is_whole and not n_older
                n_older = len(held)
            held.append(chunk)
        if held:
            table = stacked(held)
            filled = np.flatnonzero(~empty_rows(table))
            end = filled.max(initial=-1) + 1
            self.n_empty_at_end = len(table) - end
            table = table[:end] if self.n_empty_at_end else table
            yield _without_totals(table, filled, is_whole=is_whole)

    def warn_of_empty_end(self) -> None:
        if self.n_empty_at_end and self._text and len(self.names) > 1:
            rows = counted(self.n_empty_at_end, "empty row")
            warn(f"the table ends at its last row with data: {rows} below it skipped")


def empty_rows(chunk: Table) -> np.ndarray:
    return _rows_like(chunk, [""] * len(chunk.columns))


def _rows_like(chunk: Table, words: list[str]) -> np.ndarray:
    # Few cells start with padding or as the word does.
    starts = first_bytes(stored_text(chunk[chunk.columns[0]]))
    found = may_be_padding(starts) | (starts == (words[0].encode()[0] if words[0] else EMPTY))
    for name, word in zip(chunk.columns, words, strict=True):
        if not len(rows := np.flatnonzero(found)):
            break
        cells = chunk[name] if len(rows) == len(chunk) else chunk[name].iloc[rows]
        found[rows] = flags(pc.equal(text_of(cells), word))
    return found


def _without_totals(chunk: Table, filled: np.ndarray, *, is_whole: bool) -> Table:
    """Cut the end of a table at its totals or notes, below which only statistics may follow."""
    cut = None
    for at in filled[:0:-1][:_MOST_CLOSING_ROWS]:
        part, cells = chunk[: at + 1], [spelled(cell).strip() for cell in row_of(chunk, at)]
        last = pd.Series(cells, chunk.columns, object)
        last = last[~is_among(text_of(last), NO_VALUE)]
        if last.empty:
            break
        is_lone = len(last) == 1 < len(chunk.columns)
        if _says_total(part, last, is_whole) or (is_whole and _adds_up(part, last)):
            cut = at, f"totals ({quoted(last.iloc[0])})"
        elif is_lone and last.index[0] == chunk.columns[0] and _is_note(part[last.index[0]], last):
            cut = at, f"a note ({quoted(last.iloc[0])})"
        elif _label(last) not in _STATISTICS and not is_lone:
            break
    if cut is None:
        return chunk
    at, what = cut
    below = " with all below it" * bool(at < filled[-1])
    warn(f"{row_name(chunk.index, at)} is taken for {what}, and skipped{below}")
    return chunk[: filled[filled < at].max(initial=-1) + 1]


def _is_note(column: pd.Series, last: pd.Series) -> bool:
    first = spelled(column.iloc[0]).lower()
    return bool(_NOTE.fullmatch(_label(last))) and not _NOTE.fullmatch(first)


def _label(cells: pd.Series) -> str:
    return str(cells.iloc[0]).lower().removesuffix(":")


def _says_total(chunk: Table, last: pd.Series, is_whole: bool) -> bool:
    """A row may be named "Total" and be data, so its numbers must bear the word out."""
    label = _label(last)
    if len(last) < 2 or not (_TOTAL.fullmatch(label) or label in _AVERAGE):
        return False
    labels = chunk[last.index[0]]
    if (labels.iloc[:-1] == last.iloc[0]).any():
        return False
    is_subtotal = flags(pc.match_substring(text_of(labels), "total", ignore_case=True))
    summed = chunk[np.r_[~is_subtotal[:-1], True]]
    scans = [scan_numbers(summed[name]) for name in last.index[1:]]
    if not all(scan.readable[-1] for scan in scans):
        return False
    is_sum, is_mean, is_beyond, is_large = np.array([*map(_compared, scans)]).T
    if label in _AVERAGE:
        return bool(is_mean.all())
    if _ONLY_TOTALS.fullmatch(label) or (is_sum | is_mean).all() or (is_sum & is_beyond).any():
        return True
    if is_large.mean() >= 0.5 and is_whole:
        raise ValueError(
            f"{row_name(chunk.index, -1)} says {quoted(last.iloc[0])} and has large numbers, but "
            "they are not the sums of their columns. Delete it, or if it is data, rename it."
        )
    return bool(is_large.mean() >= 0.5)  # the rows that it sums have gone by


def _compared(scan: Scan) -> tuple[bool, bool, bool, bool]:
    """Whether the last value is the others' sum, their mean, beyond them all, and twice any."""
    values = scan.values(scan.evidence)
    above, last = values[:-1][np.isfinite(values[:-1])], values[-1]
    with np.errstate(over="ignore", invalid="ignore"):
        is_sum = abs(last - above.sum()) <= 0.015 * abs(last)
        is_mean = len(above) > 2 and abs(last - above.mean()) <= 0.02 * np.ptp(above)
    largest = abs(above).max(initial=0)
    return is_sum, is_mean, abs(last) > largest, abs(last) / 2 > largest


def _adds_up(chunk: Table, last: pd.Series) -> bool:
    """Whether each cell is the sum of its column. The first of several may be any label."""
    sums, stands_out = last.iloc[1:] if len(last) > 1 else last, False
    if not scan_numbers(sums.astype("string")).readable.all():  # spare a look at the columns
        return False
    for name in sums.index:
        scan = scan_numbers(chunk[name])
        values = scan.values(scan.evidence)
        above, total = values[:-1][np.isfinite(values[:-1])], values[-1]
        with np.errstate(over="ignore", invalid="ignore"):
            if len(above) < _FEWEST_SUMMED or not abs(total - above.sum()) <= 1e-4 * abs(total):
                return False
        # Zeros add up by chance.
        stands_out |= bool(abs(total) / 3 > abs(above).max())
    return stands_out
