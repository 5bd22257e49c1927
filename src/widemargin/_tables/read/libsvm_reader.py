"""LIBSVM data files, of features or of a precomputed kernel, as the commands take them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import IO, Any, Self

import numpy as np
import pandas as pd

from widemargin._data.libsvm_blocks import blocks_of
from widemargin._data.libsvm_records import (
    Records,
    kernel_columns,
    read_all,
    read_chunks,
    training_serials,
    without_serials,
)
from widemargin._kernels.precomputed import SYMMETRY_TOLERANCE
from widemargin._support.arrays import Floats, Integers
from widemargin._support.limits import require_room
from widemargin._tables.read.cells import NUMBER

_FIRST_ITEM = re.compile(r'(?:(?:[^\s,;|"]+|[0-9,]+)\s+)?(?:qid|-?[0-9]+):[^\s,;|]*(?:\s|$)')
_NUMBER = re.compile(NUMBER)
_NO_ROWS = "the file has only comments"
FORM = "label 0:serial 1:K(x,x1) 2:K(x,x2) ..."
_LINES_OF_EVIDENCE = 256
_LEAST_SERIALS = 0.9  # the share of lines whose item 0 could be one
# Of the variance off the diagonal. Between mirrored cells of features, the ratio is about 2.
_MOST_ASYMMETRY = 0.1
_CELLS_AT_A_TIME = 2**22


@dataclass(frozen=True)
class LibsvmData:
    rows: Any  # CSR, in which each item's column is its index as written
    labels: pd.Series  # as written, by line number; "" where a line has none

    @classmethod
    def of(cls, found: Records) -> Self:
        return cls(found.matrix(0, max(found.highest_index, 1) + 1), _labels_of(found))

    @property
    def first_index(self) -> int:
        """Indices start at 1, unless the file uses 0, as scikit-learn's files do."""
        return 0 if (self.rows.indices == 0).any() else 1

    def columns(self, first_index: int, width: int | None = None) -> Any:
        """Return `width` columns, or all, from `first_index` on. Absent ones are zero."""
        rows = self.rows[:, first_index : None if width is None else first_index + width]
        if width is not None:
            rows.resize((rows.shape[0], width))
        return rows


def _labels_of(found: Records) -> pd.Series:
    spelled = found.spellings.tobytes().decode().split("\n")[:-1]
    return pd.Series(spelled, pd.Index(found.lines, name="line"), object, "label")


def is_libsvm(lines: list[str]) -> bool:
    """Judge by the first line that is more than a label or a comment."""
    for line in lines:
        content = line.partition("#")[0].strip()
        if content and not _NUMBER.fullmatch(content):
            return _FIRST_ITEM.match(content) is not None
    return True


def read_records(file: IO[Any]) -> Records:
    found = read_all(blocks_of(file))
    if not len(found):
        raise ValueError(_NO_ROWS)
    return found


def parse_libsvm_chunks(file: IO[Any]) -> Iterator[LibsvmData]:
    """Yield the rows of `read_records` a few at a time. Each chunk has its own width."""
    is_empty = True
    for found in read_chunks(blocks_of(file)):
        is_empty = False
        yield LibsvmData.of(found)
    if is_empty:
        raise ValueError(_NO_ROWS)


@dataclass(frozen=True)
class KernelData:
    """A training file's rows, once each and in the order of their serial numbers."""

    rows: Floats  # column 0 is index 1
    labels: pd.Series  # as written, by line number
    columns: Integers  # where each row itself is among the columns
    counts: Integers  # of the lines that repeat each row

    @classmethod
    def of(cls, found: Records) -> Self:
        try:
            serials = training_serials(found)
        except ValueError as error:
            raise ValueError(
                f"{error}. A precomputed kernel's lines are '{FORM}', with serial numbers from 1 "
                "to the highest index"
            ) from None
        width = found.highest_index
        require_room("the kernel matrix", (len(found), width), "use fewer rows", copies=3)
        rows, labels = kernel_columns(found, np.arange(width) + 1), _labels_of(found)
        columns, firsts, places, counts = np.unique(serials - 1, True, True, True)
        for line, first in enumerate(firsts[places]):
            is_copy = labels.iloc[line] == labels.iloc[first] and (rows[line] == rows[first]).all()
            if not is_copy:
                raise ValueError(
                    f"lines {found.lines[first]} and {found.lines[line]} of the precomputed kernel "
                    f"differ, but both have the serial number {serials[line]}"
                )
        data = cls(rows[firsts], labels.iloc[firsts], columns, counts)
        data._require_symmetry()
        return data

    def _require_symmetry(self) -> None:
        rows, columns, lines = self.rows, self.columns, self.labels.index
        size = np.abs(rows[np.arange(len(rows)), columns]).max() or np.abs(rows[0]).max()
        for i, own in enumerate(columns):
            mismatch = np.abs(rows[i, columns] - rows[:, own])
            if mismatch[j := mismatch.argmax()] > SYMMETRY_TOLERANCE * size:
                raise ValueError(
                    f"the precomputed kernel is not symmetric: line {lines[i]} has "
                    f"{columns[j] + 1}:{rows[i, columns[j]]:g}, but line {lines[j]} has "
                    f"{own + 1}:{rows[j, own]:g}"
                )


def holds_kernel(found: Records) -> bool:
    """Whether the values mirror each other, as features at indices from 0 do not.

    A kernel with a few bad values or serial numbers is still one, for `KernelData` to refuse.
    """
    if not found.uses_index_zero:
        return False
    count, width = min(len(found), _LINES_OF_EVIDENCE), found.highest_index
    items, is_square = slice(found.starts[count]), len(found) == width
    head = replace(
        found,
        starts=found.starts[: count + 1],
        indices=found.indices[items],
        values=found.values[items],
        lines=found.lines[:count],
    )
    written = np.zeros(len(found))
    at_zero = np.flatnonzero(found.indices == 0)
    written[np.searchsorted(found.starts, at_zero, "right") - 1] = found.values[at_zero]
    is_serial = (written >= 1) & (written <= width) & (written % 1 == 0)
    if is_serial.mean() >= _LEAST_SERIALS:
        lines = np.flatnonzero(is_serial[:count])
        serials, firsts = np.unique(written[lines].astype(np.int64), return_index=True)
        matrix = kernel_columns(head, serials)[lines[firsts]]
        if _is_mirrored(matrix, is_whole=is_square and len(serials) == count):
            return True
    return is_square and _is_mirrored(kernel_columns(head, np.arange(count) + 1), is_whole=False)


def _is_mirrored(matrix: Floats, *, is_whole: bool) -> bool:
    """Zeros mirror each other in sparse features too, so they count only in a whole matrix."""
    if len(matrix) < 2 or not matrix.any():
        return False
    matrix, upper = matrix / np.abs(matrix).max(), np.triu_indices(len(matrix), 1)
    above, below = matrix[upper], matrix.T[upper]
    # Among a few cells, or a few different values, mirrored cells can agree by chance.
    is_varied = len(np.unique(above)) >= 4
    if (above == below).all() and (is_whole or is_varied):
        return True
    if len(matrix) < (4 if is_whole else 8) or np.count_nonzero(above) < 4:
        return False
    return bool(np.mean((above - below) ** 2) < _MOST_ASYMMETRY * np.var([above, below]))


def kernel_chunks(
    file: IO[bytes], width: int, *, may_be_wider: bool
) -> Iterator[tuple[Floats, pd.Series]]:
    """Yield a test file's values against `width` training rows, and its labels, a few at a time.

    LIBSVM's model file knows only the last of its support vectors, so its data `may_be_wider`.
    """
    highest, omits_zeros = 0, False
    chunks = read_chunks(without_serials(blocks_of(file)))
    for found, following in pairwise(chain(chunks, [None])):
        assert found is not None
        ends, has_gaps = _last_indices(found)
        highest, omits_zeros = max(highest, found.highest_index), omits_zeros or has_gaps
        if not found.uses_index_zero and (omits_zeros or highest != width):
            raise ValueError(
                f"line {found.lines[0]} has no item 0. The model's kernel is precomputed, so it "
                f"needs lines of the form '{FORM}'"
            )
        wanted = max(width, highest) if may_be_wider else width
        # Where zeros are left out, only the file as a whole shows its width.
        is_wrong = ends > wanted if omits_zeros else ends != wanted
        if is_wrong.any() or (following is None and highest < width):
            at = is_wrong.argmax() if is_wrong.any() else ends.argmax()
            hint = ". Write the last even if it is zero" if ends[at] < wanted else ""
            raise ValueError(
                f"line {found.lines[at]} ends at index {ends[at]}, but the model's precomputed "
                f"kernel needs a value for each training row, at indices 1 to {wanted}{hint}"
            )
        require_room("a row of the kernel", (width,), "use fewer training rows", copies=4)
        data, step = LibsvmData.of(found), _CELLS_AT_A_TIME // width + 1
        rows = data.columns(1, width)
        for start in range(0, len(found), step):
            yield rows[start : start + step].toarray(), data.labels.iloc[start : start + step]
    if not highest:
        raise ValueError(_NO_ROWS)


def _last_indices(found: Records) -> tuple[Integers, bool]:
    """Return each line's highest index, and whether any line lacks one from 1 up to that."""
    ends = np.append([0], found.indices)[found.starts[1:]] * (np.diff(found.starts) > 0)
    return ends, bool(np.count_nonzero(found.indices) < ends.sum(dtype=np.float64))
