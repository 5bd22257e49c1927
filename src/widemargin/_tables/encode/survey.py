"""A table's columns, each read as its kind, without those that are of no use to a model."""

from dataclasses import dataclass, replace

import pandas as pd

from widemargin._tables.encode.identifiers import target_follows, why_useless
from widemargin._tables.encode.words import holds_words
from widemargin._tables.read.cell_reader import CellReader
from widemargin._tables.read.cells import Scan, first_of, is_missing, text_of, warn
from widemargin._tables.read.column import ASKED, BY_TYPE, Column, find, resolve
from widemargin._tables.read.kinds import asked_kinds, kind_of
from widemargin._tables.read.missing_codes import codes_for, without_codes
from widemargin._tables.read.options import TableOptions


@dataclass(frozen=True)
class Survey:
    table: pd.DataFrame  # the columns in use: float64, datetime64, or as they came
    columns: list[Column]
    dropped: dict[str, str]  # the reason for each

    def warn_of_dropped(self, options: TableOptions) -> None:
        for name, reason in self.dropped.items():
            if reason != ASKED:
                keep = options.spell("keep", name)
                warn(f"column {name!r} is left out: {reason}. {keep} keeps it.")


def survey(
    table: pd.DataFrame, options: TableOptions, reader: CellReader, target: pd.Series | None
) -> Survey:
    """The target never decides what a column is. It only shows when to ask about leaving it out."""
    names = [str(label) for label in table.columns]
    asked = asked_kinds(names, options)
    kept = {*asked, *resolve(options.keep, names)}
    codes = {name: codes_for(options, name) for name in names}
    cells = {name: without_codes(one, codes[name]) for name, one in find(table, names).items()}
    cells = {name: one if one.name == name else one.rename(name) for name, one in cells.items()}
    found: dict[str, tuple[Column, Scan | None]] = {}
    dropped = {name: ASKED for name in names if asked.get(name) == "drop"}
    if target is not None and target.name not in kept and _is_among(target, cells):
        dropped[str(target.name)] = "it is the target"
    ambiguous = []
    for name in (one for one in names if one not in dropped):
        column, scan = kind_of(cells[name], asked.get(name))
        is_settled = name in asked or (name in kept and column.reason == BY_TYPE)
        if scan is None and not is_settled and holds_words(cells[name]):
            column = replace(column, kind="words", reason="its cells are free text")
        elif name not in kept and (useless := why_useless(cells[name], scan)):
            dropped[name] = useless.reason
            if useless.order is not None and target is not None:
                ambiguous += [name] * target_follows(useless.order, target)
        found[name] = replace(column, na=codes[name]), scan

    if len(dropped) == len(names):
        # Counting from 1 is all that some small tables have for a feature.
        counters = [name for name, (_, scan) in found.items() if scan and scan.readable.any()]
        dropped = {name: reason for name, reason in dropped.items() if name not in counters}
    for name in ambiguous:
        if name in dropped:
            raise _ambiguity(cells[name], dropped[name], found[name][1], options)
    if len(dropped) == len(names):
        reasons = "; ".join(f"{name!r}: {dropped[name]}" for name in names[:5])
        raise ValueError(
            f"no column is left to learn from ({reasons}). {options.spell('keep')} keeps one."
        )

    found = {name: pair for name, pair in found.items() if name not in dropped}
    columns = {name: column for name, (column, _) in found.items()}
    arrays = {name: cells[name].array for name in found}
    scans = [(column, scan) for column, scan in found.values() if scan]
    for column, values in reader.read(scans):
        columns[column.name], arrays[column.name] = column, values
    reader.ask_about_codes([pair for pair in scans if pair[0].name not in asked])
    in_order = {name: dropped[name] for name in names if name in dropped}
    return Survey(pd.DataFrame(arrays, table.index), list(columns.values()), in_order)


def _is_among(target: pd.Series, columns: dict[str, pd.Series]) -> bool:
    namesake = columns.get(str(target.name))
    return namesake is not None and bool(text_of(namesake).equals(text_of(target)))


def _ambiguity(
    cells: pd.Series, reason: str, scan: Scan | None, options: TableOptions
) -> ValueError:
    keep, drop = (options.spell(option, str(cells.name)) for option in ("keep", "drop"))
    start = f"{first_of(cells, ~is_missing(cells))}: the column seems of no use, as {reason}, but "
    if scan is None:
        return ValueError(f"{start}the target follows it. Rewrite its cells, or pass {drop}.")
    return ValueError(
        f"{start}the target follows it. Pass {keep} if it measures something, or {drop} if it is "
        "an ID and the rows are merely sorted."
    )
