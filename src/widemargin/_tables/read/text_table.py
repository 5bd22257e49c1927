"""Columns of text in Arrow, with the little of a DataFrame's interface that reading them needs.

A DataFrame would take longer to set up a wide file's columns than it takes to parse them.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa


class TextTable:
    """Each part is one array of some rows: `width` columns, one after another, named or not."""

    def __init__(
        self, index: pd.Index, places: dict[str, int], width: int, parts: list[Any]
    ) -> None:
        self.index, self.places, self.width, self.parts = index, places, width, parts
        self.columns = pd.Index([*places], object)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, key: Any) -> Any:
        """Return a column by its name, or the rows of a slice or a mask."""
        if isinstance(key, str):
            cells = pd.arrays.ArrowStringArray(self.text(key))
            return pd.Series(cells, self.index, name=key, copy=False)
        is_kept, parts = np.zeros(len(self), bool), []
        is_kept[key] = True
        for part in self.parts:
            own, is_kept = np.split(is_kept, [len(part) // self.width])
            if own.any():
                parts.append(part if own.all() else part.filter(np.tile(own, self.width)))
        return TextTable(self.index[key], self.places, self.width, parts)

    def text(self, name: str) -> Any:
        at, lengths = self.places[name], [len(part) // self.width for part in self.parts]
        chunks = [part.slice(at * n, n) for part, n in zip(self.parts, lengths, strict=True)]
        return pa.chunked_array(chunks, pa.large_string())

    def items(self) -> Iterator[tuple[str, pd.Series]]:
        return ((name, self[name]) for name in self.places)

    def drop(self, *, columns: Iterable[str]) -> "TextTable":
        others = {*columns}
        places = {name: at for name, at in self.places.items() if name not in others}
        return TextTable(self.index, places, self.width, self.parts)


Table: TypeAlias = pd.DataFrame | TextTable


def row_of(table: Table, at: int) -> list[Any]:
    if isinstance(table, TextTable):
        cells = table[at : at + 1].parts[0].to_pylist()
        return [cells[place] for place in table.places.values()]
    return table.iloc[at].tolist()


def stacked(tables: list[Table]) -> Table:
    if len(tables) == 1 or not isinstance(first := tables[0], TextTable):
        return pd.concat(tables) if len(tables) > 1 else tables[0]
    index = first.index.append([one.index for one in tables[1:]])
    parts = [part for one in tables for part in one.parts]
    return TextTable(index, first.places, first.width, parts)
