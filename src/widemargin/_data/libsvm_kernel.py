"""Data files of a precomputed kernel: ``label 0:serial 1:K(x,x1) 2:K(x,x2) ...``."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from widemargin._data.libsvm_records import MOST_INT, Records
from widemargin._support.arrays import Floats, Integers
from widemargin._support.limits import require_room

# The look-behind comes second, so that the search can skip to each "0:".
_SERIAL = re.compile(rb"0:(?<!\S0:)[^\s#]*")


def serial_numbers(found: Records) -> Integers:
    """Return the training row that each line of a precomputed kernel stands for, from 1."""
    firsts = found.starts[:-1]
    is_bad = (firsts == found.starts[1:]) | (np.append(found.indices, 1)[firsts] != 0)
    problem = "first column must be 0:sample_serial_number"
    if not is_bad.any():
        serials = found.values[firsts]
        is_bad, problem = (serials < 1) | (serials >= MOST_INT), "sample_serial_number out of range"
    if is_bad.any():
        raise ValueError(f"line {found.lines[is_bad.argmax()]}: {problem}")
    return serials.astype(np.int64)


def training_serials(found: Records) -> Integers:
    """Return the index under which each line's own row appears in every line."""
    serials = serial_numbers(found)
    if serials.max() > found.highest_index:
        raise ValueError(f"line {found.lines[serials.argmax()]}: sample_serial_number out of range")
    return serials


def kernel_columns(found: Records, serials: Integers) -> Floats:
    """Return each row's kernel values against these training rows."""
    require_room("the kernel matrix", (len(found), len(serials)), "use fewer rows", copies=2)
    wanted, columns = np.unique(serials, return_inverse=True)
    places = np.searchsorted(wanted, found.indices)
    places[np.append(wanted, -1)[places] != found.indices] = len(wanted)
    values = np.zeros((len(found), len(wanted) + 1))  # the last column takes what is not wanted
    values[np.arange(len(found)).repeat(np.diff(found.starts)), places] = found.values
    return values.take(columns, axis=1)


def without_serials(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """A test file may have anything after ``0:``, even ``?``."""
    return (_SERIAL.sub(b"0:0", block) for block in blocks)
