"""Lines of a few plain numbers and then ``index:value`` items, as data and model files have.

For a precomputed kernel, a line is ``label 0:serial 1:K(x,x1) 2:K(x,x2) ...``.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from itertools import chain, islice, pairwise
from typing import Any, Self

import numpy as np

from widemargin._data.libsvm_blocks import LongLineError, shown
from widemargin._native import thread_count
from widemargin._support.arrays import Floats, Integers
from widemargin._support.limits import memory, require_room

LEAST_INT, MOST_INT = -(2**31), 2**31 - 1
MOST_INDEX = 10**15 - 1

# Starting threads costs more than they save on so few blocks, and one thread can feed only so many.
_BLOCKS_ALONE, _MOST_THREADS = 8, 8
_PARTS = {
    "leading": np.float64,
    "sizes": np.int32,
    "indices": np.int32,
    "values": np.float64,
    "row_lines": np.int64,
    "queries": np.int64,
    "spellings": np.uint8,
}
_PROBLEMS = {
    "item": "expected index:value, with an index that is a whole number",
    "index": "the limit for an index is 1 to 15 digits",
    "value": "the value is missing (NaN) or not a finite number",
    "query": "expected qid: and a whole number of up to 18 digits",
}
# The look-behind comes second, so that the search can skip to each "0:".
_SERIAL = re.compile(rb"0:(?<!\S0:)[^\s#]*")


@dataclass(frozen=True)
class Records:
    """Rows in CSR form, each sorted by index. Indices are as written, and written zeros stay."""

    leading: Floats  # (rows, numbers before the items); NaN for a label that was left out
    starts: Integers
    indices: Integers
    values: Floats
    lines: Integers  # each row's line number
    queries: Integers  # -1 for a row without a qid
    spellings: Any  # bytes: each row's label as written, and a line end

    @classmethod
    def of(cls, found: dict[str, Any], leading: int) -> Self:
        kinds = {**_PARTS, "indices": np.int64} if found["is_wide"] else _PARTS
        parts = {name: np.frombuffer(found[name], kind) for name, kind in kinds.items()}
        starts = np.zeros(len(parts["sizes"]) + 1, np.int64)
        np.cumsum(parts.pop("sizes"), out=starts[1:])
        numbers = parts.pop("leading").reshape(len(starts) - 1, leading)
        return cls(leading=numbers, starts=starts, lines=parts.pop("row_lines"), **parts)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def highest_index(self) -> int:
        return int(self.indices.max(initial=0))

    @property
    def uses_index_zero(self) -> bool:
        return bool(self.indices.min(initial=1) == 0)

    def labels(self) -> Floats:
        labels = self.leading[:, 0]
        if (absent := np.isnan(labels)).any():
            raise ValueError(f"line {self.lines[absent.argmax()]} has no label")
        return labels

    def line_of(self, item: Any) -> int:
        return int(self.lines[np.searchsorted(self.starts, item, "right") - 1])

    def matrix(self, first_index: int, width: int | None = None) -> Any:
        """Return CSR rows whose column 0 is `first_index`. It must span every index."""
        from scipy import sparse  # which wm-svm-scale can do without

        if width is None:
            width = max(self.highest_index + 1 - first_index, 1)
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        columns = self.indices - np.int32(first_index) if first_index else self.indices
        return sparse.csr_array((self.values, columns, starts), shape=(len(self), width))


def read_all(blocks: Iterable[bytes], *, leading: int = 1, first_line: int = 1) -> Records:
    whole = {name: bytearray() for name in _PARTS}
    is_wide = False
    for found in _numbered(blocks, leading, first_line):
        if found["is_wide"] != is_wide:
            narrow, is_wide = found if is_wide else whole, True
            narrow["indices"] = bytearray(
                np.frombuffer(narrow["indices"], np.int32).astype(np.int64).data
            )
        for name, part in whole.items():
            part += found[name]
        if sum(map(len, whole.values())) > memory() // 2:
            raise ValueError(
                f"the rows take over {memory() / 2e9:,.1f} GB, and the limit is half of this "
                "machine's memory"
            )
    return Records.of({**whole, "is_wide": is_wide}, leading)


def read_chunks(blocks: Iterable[bytes]) -> Iterator[Records]:
    """Yield a data file's rows a block at a time."""
    return (Records.of(found, 1) for found in _numbered(blocks, 1, 1) if found["sizes"])


def _numbered(blocks: Iterable[bytes], leading: int, line: int) -> Iterator[dict[str, Any]]:
    try:
        for found in _parsed(iter(blocks), leading):
            if "fault" in found:
                raise _error(found["fault"], found["word"], line + found["lines"], leading)
            np.frombuffer(found["row_lines"], np.int64)[:] += line
            line += found["lines"]
            yield found
    except LongLineError as error:
        raise error.at(line) from None


def _parsed(blocks: Iterator[bytes], leading: int) -> Iterator[dict[str, Any]]:
    parse = import_module("widemargin._native.libsvm_text").parse
    yield from (parse(block, leading) for block in islice(blocks, _BLOCKS_ALONE))
    if (following := next(blocks, None)) is None:
        return
    blocks = chain([following], blocks)
    threads = min(thread_count(None), _MOST_THREADS)
    if threads == 1:
        yield from (parse(block, leading) for block in blocks)
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Any]] = deque()
        try:
            for block in blocks:
                waiting.append(pool.submit(parse, block, leading))
                if len(waiting) > 2 * threads:
                    yield waiting.popleft().result()
        except ValueError:
            # Earlier lines go first: they may have faults of their own, and must be counted.
            yield from (future.result() for future in waiting)
            raise
        yield from (future.result() for future in waiting)


def _error(fault: str, word: bytearray, line: int, leading: int) -> ValueError:
    if b"\0" in word:
        return ValueError(f"line {line} is binary data, not LIBSVM text")
    if fault == "repeat":
        return ValueError(f"line {line}: index {word.decode()} appears twice")
    if fault != "leading":
        return ValueError(f"line {line}, item {shown(word)}: {_PROBLEMS[fault]}")
    if leading > 1:
        found = shown(word) if word else "the end of the line"
        return ValueError(f"line {line}: expected {leading} coefficients, but found {found}")
    hint = ". A row has one label, and spaces between its items" if b"," in word else ""
    return ValueError(f"line {line}: the label {shown(word)} is not a number{hint}")


def written(
    heads: Iterable[str], starts: Integers, indices: Integers, values: Floats, style: str = "%r"
) -> bytes:
    """Return a line for each head: itself and its row's items, each followed by a space.

    The default style has the fewest digits that give each value back exactly.
    """
    cells: list[Any] = [None] * (2 * len(indices))
    cells[::2], cells[1::2] = indices.tolist(), values.tolist()
    item = f"%d:{style} "
    text = "".join(
        f"{head} {item * (last - first) % tuple(cells[2 * first : 2 * last])}\n"
        for head, (first, last) in zip(heads, pairwise(starts.tolist()), strict=True)
    )
    return text.replace(".0 ", " ").encode()


def stretches(costs: Integers, most: int = 2**17) -> Iterator[slice]:
    """Cut rows into runs that cost about `most`, given the total cost before each row and after."""
    cuts = np.unique(np.searchsorted(costs, np.arange(0, costs[-1], most), "right") - 1)
    return (slice(first, last) for first, last in pairwise([*cuts.tolist(), len(costs) - 1]))


def finite_numbers(words: list[bytes]) -> Floats | None:
    """Return the words as numbers, or None if one is anything else."""
    try:
        numbers = np.array([float(word) for word in words])
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() and b"_" not in b"".join(words) else None


def serial_numbers(found: Records) -> Integers:
    """Return the training row that each line of a precomputed kernel stands for, from 1."""
    firsts = found.starts[:-1]
    is_bad = (firsts == found.starts[1:]) | (np.append(found.indices, [1])[firsts] != 0)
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
    places[np.append(wanted, [-1])[places] != found.indices] = len(wanted)
    values = np.zeros((len(found), len(wanted) + 1))  # the last column takes what is not wanted
    values[np.arange(len(found)).repeat(np.diff(found.starts)), places] = found.values
    return values.take(columns, axis=1)


def without_serials(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """A test file may have anything after ``0:``, even ``?``."""
    return (_SERIAL.sub(b"0:0", block) for block in blocks)
