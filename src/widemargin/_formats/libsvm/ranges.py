"""svm-scale's ranges: finding them, applying them, and their file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from widemargin._data.libsvm_blocks import LongLineError, shown
from widemargin._data.libsvm_records import MOST_INDEX, Records, finite_numbers
from widemargin._support.arrays import Floats, Integers

Pair = tuple[float, float]


@dataclass(frozen=True)
class Ranges:
    """Each of `indices` goes from [least, most] to `bounds`. Other features are dropped."""

    bounds: Pair
    indices: Integers  # increasing
    least: Floats
    most: Floats
    target: tuple[Pair, Pair] | None = None  # the targets' bounds, and their least and most

    @classmethod
    def of(cls, rows: Records, bounds: Pair) -> Self:
        """Find the range of each feature that varies. An absent item is a zero."""
        if rows.highest_index <= len(rows.indices):
            indices, places = np.arange(rows.highest_index + 1), rows.indices
        else:
            indices, places = np.unique(rows.indices, return_inverse=True)
        is_full = np.bincount(places, minlength=len(indices)) == len(rows)
        least, most = np.where(is_full, np.inf, 0), np.where(is_full, -np.inf, 0)
        np.minimum.at(least, places, rows.values)
        np.maximum.at(most, places, rows.values)
        return cls(bounds, indices, least, most).varying()

    def varying(self) -> Self:
        kept = self.least != self.most
        return replace(
            self, indices=self.indices[kept], least=self.least[kept], most=self.most[kept]
        )

    def images_of_zero(self) -> Floats:
        return stretched(np.zeros(len(self.indices)), self.least, self.most, self.bounds)

    def apply(
        self, starts: Integers, indices: Integers, values: Floats
    ) -> tuple[Integers, Integers, Floats]:
        """Scale CSR rows, and return their non-zeros in the same form."""
        count, width = len(starts) - 1, max(len(self.indices), 1)
        places = np.searchsorted(self.indices, indices)
        known = np.append(self.indices, [-1])[places] == indices
        places, rows = places[known], np.arange(count).repeat(np.diff(starts))[known]
        images = stretched(values[known], self.least[places], self.most[places], self.bounds)
        of_zero = self.images_of_zero()
        filled = np.flatnonzero(of_zero)
        absent = (width * np.arange(count)[:, None] + filled).ravel()
        # Of a cell that is listed twice, `unique` finds the first: the written item.
        cells, firsts = np.unique(np.append(width * rows + places, absent), return_index=True)
        images = np.append(images, np.tile(of_zero[filled], count))[firsts]
        cells, images = cells[images != 0], images[images != 0]
        starts = np.searchsorted(cells, width * np.arange(count + 1))
        return starts, self.indices[cells % width], images

    def text(self) -> bytes:
        lines = [] if self.target is None else ["y", *map(_pair_text, self.target)]
        lines += ["x", _pair_text(self.bounds)]
        pairs = zip(self.least.tolist(), self.most.tolist(), strict=True)
        for index, pair in zip(self.indices.tolist(), pairs, strict=True):
            lines.append(f"{index} {_pair_text(pair)}")
        return "\n".join([*lines, ""]).encode()


def stretched(values: Floats, least: Floats | float, most: Floats | float, bounds: Pair) -> Floats:
    """LIBSVM's formula in its order of operations, so that the same results are exactly zero."""
    lower, upper = bounds
    with np.errstate(all="ignore"):
        between = lower + (upper - lower) * (values - least) / np.subtract(most, least)
    return np.where(values == least, lower, np.where(values == most, upper, between))


def parse_ranges(blocks: Iterator[bytes]) -> Ranges:
    lines = _Lines(blocks)
    target = None
    if lines.words == [b"y"]:
        lines.advance()
        target = lines.pair("the targets' bounds"), lines.pair("the least and greatest target")
    if lines.words != [b"x"]:
        raise lines.error("'x'" if target else "'x' or 'y', with which a range file starts")
    lines.advance()
    bounds = lines.pair("the lower and upper bound")
    found: dict[int, Pair] = {}
    while lines.words:
        word = lines.words[0]
        if not (word.isdigit() and len(word) <= len(str(MOST_INDEX))) or int(word) in found:
            raise lines.error("an index of up to 15 digits that no earlier line has")
        found[int(word)] = lines.pair("an index, its least value and its greatest", skip=1)
    indices = sorted(found)
    least, most = np.array([found[index] for index in indices]).reshape(-1, 2).T
    return Ranges(bounds, np.array(indices, np.int64), least, most, target).varying()


class _Lines:
    """Steps over the lines that are not blank. `words` is empty at the end."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._lines = (line for block in blocks for line in block.splitlines())
        self._number = 0
        self.advance()

    def advance(self) -> None:
        self.words: list[bytes] = []
        try:
            while not self.words and (line := next(self._lines, None)) is not None:
                self._number += 1
                self.words = line.split(maxsplit=3)
        except LongLineError as error:
            raise error.at(self._number + 1) from None

    def pair(self, what: str, skip: int = 0) -> Pair:
        numbers = finite_numbers(self.words[skip:])
        if numbers is None or len(numbers) != 2 or numbers[0] > numbers[1]:
            raise self.error(what)
        self.advance()
        return float(numbers[0]), float(numbers[1])

    def error(self, what: str) -> ValueError:
        if not self.words:
            return ValueError(f"line {self._number + 1}: expected {what}, but the file ends")
        found = shown(b" ".join(self.words))
        return ValueError(f"line {self._number}: expected {what}, but found {found}")


def _pair_text(pair: Pair) -> str:
    return f"{pair[0]:.17g} {pair[1]:.17g}"
