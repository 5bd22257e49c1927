"""The columns that hold nothing but numbers and gaps, read together as one matrix.

To look at a column by itself takes as long as to read thousands of cells. So a column goes that way
only if something about it could raise a question.
"""

from dataclasses import dataclass

import numpy as np

from widemargin._tables.read.cells import AMBIGUOUS_A_PROOF, Form, ends_of, read_parts
from widemargin._tables.read.date_cells import may_be_dates
from widemargin._tables.read.missing_codes import have_suspects
from widemargin._tables.read.text_table import Table, TextTable

_REAL = {type(np.dtype(code)) for code in np.typecodes["AllInteger"] + np.typecodes["Float"]}


@dataclass
class Bulk:
    """Each of the other arrays has an entry for each column of `numbers`."""

    numbers: np.ndarray
    is_read: np.ndarray  # the other columns' numbers mean nothing
    forms: np.ndarray  # the bits of all its cells' forms, if they are text
    mark: str | None = None  # the decimal mark

    @property
    def proves(self) -> np.ndarray:
        """Whether its cells prove `mark`. In a column that is read, any mark does."""
        return self.forms & (Form.POINT | Form.COMMA) > 0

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
    if isinstance(table, TextTable):
        return _read_text(table, places)
    is_read = np.fromiter(map(_REAL.__contains__, map(type, table.dtypes.tolist())), bool)[places]
    if len(places) == table.shape[1] and is_read.all() and (places[:-1] < places[1:]).all():
        numbers = table.to_numpy(np.float64)
    else:
        numbers = np.empty((len(table), len(places)), order="F")
        real = table.take(places[is_read], axis=1) if cells is None else cells[:, places[is_read]]
        numbers[:, is_read], numbers[:, ~is_read] = np.asarray(real, np.float64), np.nan
    return Bulk(numbers, is_read, np.zeros(len(places), np.uint8))


def _read_text(table: TextTable, places: np.ndarray) -> Bulk:
    numbers, forms = read_parts(table.parts, table.width)
    places = np.array([*table.places.values()], np.intp)[places]
    if not np.array_equal(places, range(table.width)):
        numbers, forms = numbers[places], forms[places]
    n_grouped, n_marked = (
        (forms & one > 0).sum(1, np.int32) for one in (Form.GROUPED, Form.POINT | Form.COMMA)
    )
    seen, n_proofs = np.bitwise_or.reduce(forms, axis=1), n_marked - n_grouped
    has_commas = n_proofs[seen & Form.COMMA > 0].sum() > n_proofs[seen & Form.POINT > 0].sum()
    allowed = Form.NUMERAL | Form.GAP | Form.GROUPED | (Form.COMMA if has_commas else Form.POINT)
    is_read = (seen | allowed == allowed) & (n_grouped <= AMBIGUOUS_A_PROOF * n_proofs)
    mark = ("," if has_commas else ".") if n_proofs[is_read].any() else None
    return Bulk(numbers.T, is_read, seen, mark)
