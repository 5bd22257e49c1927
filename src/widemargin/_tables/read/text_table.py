"""Columns of text in Arrow, with the little of a DataFrame's interface that reading them needs.

A DataFrame would take longer to set up a wide file's columns than it takes to parse them.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa


class TextTable:
    def __init__(self, index: pd.Index, arrays: dict[str, pa.ChunkedArray]) -> None:
        self.index, self.arrays, self.columns = index, arrays, pd.Index([*arrays], object)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, key: Any) -> Any:
        """Return a column by its name, or the rows of a slice or a mask."""
        if isinstance(key, str):
            return text_series(self.arrays[key], self.index, key)
        table = pa.table(self.arrays)
        table = table[key] if isinstance(key, slice) else table.filter(key)
        return TextTable(self.index[key], dict(zip(self.arrays, table.columns, strict=True)))

    def items(self) -> Iterator[tuple[str, pd.Series]]:
        return ((name, self[name]) for name in self.arrays)

    def drop(self, *, columns: Iterable[str]) -> "TextTable":
        others = {*columns}
        return TextTable(self.index, {k: v for k, v in self.arrays.items() if k not in others})


Table: TypeAlias = pd.DataFrame | TextTable


def text_series(text: Any, index: pd.Index | None = None, name: str | None = None) -> pd.Series:
    return pd.Series(pd.arrays.ArrowStringArray(text), index, name=name, copy=False)


def row_of(table: Table, at: int) -> list[Any]:
    if isinstance(table, TextTable):
        return [cells[at].as_py() for cells in table.arrays.values()]
    return table.iloc[at].tolist()


def stacked(tables: list[Table]) -> Table:
    if len(tables) == 1 or not isinstance(first := tables[0], TextTable):
        return pd.concat(tables) if len(tables) > 1 else tables[0]
    index = first.index.append([one.index for one in tables[1:]])
    columns = pa.concat_tables([pa.table(one.arrays) for one in tables]).columns
    return TextTable(index, dict(zip(first.arrays, columns, strict=True)))
