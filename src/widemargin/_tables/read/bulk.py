"""The columns that hold nothing but numbers and gaps, read together as one matrix.

To look at a column by itself takes as long as to read thousands of cells. So a column goes that way
only if something about it could raise a question.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from widemargin._tables.read.cells import AMBIGUOUS_A_PROOF, ends_of
from widemargin._tables.read.date_cells import may_be_dates
from widemargin._tables.read.missing_codes import have_suspects
from widemargin._tables.read.number_cells import scan_numbers
from widemargin._tables.read.text_table import Table, TextTable, row_of, text_series

_MOST_ROWS = 10_000  # of text. Longer columns gain nothing from being read together
_CELLS_A_BATCH = 2**17
_REAL = {type(np.dtype(code)) for code in np.typecodes["AllInteger"] + np.typecodes["Float"]}


@dataclass
class Bulk:
    """Each of the other arrays has an entry for each column of `numbers`."""

    numbers: np.ndarray
    is_read: np.ndarray  # the other columns' numbers mean nothing
    proves: np.ndarray  # whether its cells prove `mark`, beyond doubt
    is_ambiguous: np.ndarray  # whether some of them need that proof
    mark: str | None = None  # the decimal mark

    @property
    def may_be_whole(self) -> np.ndarray:
        top = self.numbers[:20]
        return ~(np.floor(top) < top).any(axis=0)

    def are_just_numbers(self) -> np.ndarray:
        """Return which columns have values, and surely neither dates nor codes for missing ones."""
        if not self.is_read.any():
            return self.is_read.copy()
        low, high = ends_of(self.numbers)
        is_plain = self.is_read & np.isfinite(low) & np.isfinite(high)
        is_plain &= ~may_be_dates(low, high, self.may_be_whole | (self.mark == ","))
        return is_plain & ~have_suspects(self.numbers, low, high)


def read_in_bulk(table: Table, places: np.ndarray, cells: np.ndarray | None = None) -> Bulk:
    """Read the columns at these places: a DataFrame's of NumPy's numbers, or a file's of text.

    `cells` is the DataFrame as an array, if the caller has it.
    """
    is_read, proves, is_ambiguous = np.zeros((3, len(places)), bool)
    numbers = np.empty((len(table), len(places)), order="F")
    bulk = Bulk(numbers, is_read, proves, is_ambiguous)
    if isinstance(table, TextTable):
        if 0 < len(table) <= _MOST_ROWS:
            _read_text(table, places, bulk)
        return bulk
    dtypes = map(type, table.dtypes.tolist())
    is_read[:] = np.fromiter(map(_REAL.__contains__, dtypes), bool)[places]
    if len(places) == table.shape[1] and is_read.all() and (places[:-1] < places[1:]).all():
        bulk.numbers = table.to_numpy(np.float64)
    else:
        real = table.take(places[is_read], axis=1) if cells is None else cells[:, places[is_read]]
        numbers[:, is_read], numbers[:, ~is_read] = np.asarray(real, np.float64), np.nan
    return bulk


def _read_text(table: TextTable, places: np.ndarray, bulk: Bulk) -> None:
    bulk.numbers[:] = np.nan
    first = scan_numbers(text_series(pa.array(row_of(table, 0), pa.large_string())))
    (chosen,) = (first.readable | first.missing)[places].nonzero()
    arrays, step = [*table.arrays.values()], _CELLS_A_BATCH // len(table)
    for batch in np.split(chosen, range(step, len(chosen), step)) if len(chosen) else ():
        text = pa.concat_arrays([one for at in places[batch] for one in arrays[at].chunks])
        scan, shape = scan_numbers(text_series(text)), (len(batch), len(table))
        bulk.mark = bulk.mark or scan.evidence
        values = scan.values(bulk.mark).reshape(shape)
        is_proof = np.isfinite(scan.readings[0]) != np.isfinite(scan.readings[1])
        n_proofs, n_ambiguous = (
            one.reshape(shape).sum(axis=1) for one in (is_proof, scan.ambiguous)
        )
        is_read = (np.isfinite(values) | scan.missing.reshape(shape)).all(axis=1)
        # Until a batch has shown the mark, its proofs are for both marks alike.
        is_read &= (n_ambiguous <= AMBIGUOUS_A_PROOF * n_proofs) & (
            bool(bulk.mark) | (n_proofs == 0)
        )
        if scan.units is not None:
            is_read &= (scan.units == "").reshape(shape).all(axis=1)
        if scan.may_hold_codes:
            is_read &= (np.floor(values) < values).any(axis=1)
        bulk.numbers[:, batch], bulk.is_read[batch] = values.T, is_read
        bulk.proves[batch], bulk.is_ambiguous[batch] = n_proofs > 0, n_ambiguous > 0
