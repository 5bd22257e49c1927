"""What an encoding decided, in words, for summaries and reports."""

from widemargin._tables.encode.encoding import Encoding, shown
from widemargin._tables.read.cell_reader import NOTATION_NAMES
from widemargin._tables.read.cells import counted, quoted
from widemargin._tables.read.column import Column
from widemargin._tables.read.number_cells import DURATION_UNITS


def describe(column: Column) -> str:
    """Return all that is worth knowing of one column, but for its name and kind."""
    parts = []
    if column.low is not None:
        parts.append(f"{shown(column, column.low)} to {shown(column, column.high)}")
    if column.kind == "category":
        parts.append(counted(len(column.levels or ()), "level"))
    if column.kind == "words":
        parts.append(_vocabulary(column))
    if written := _how_written(column):
        parts.append(written if column.unit in DURATION_UNITS else f"written with {written}")
    if column.pooled:
        parts.append(f"{len(column.pooled):,} rare levels pooled")
    if merged := _n_merged(column):
        parts.append(f"{counted(merged, 'spelling')} merged")
    if column.n_missing:
        parts.append(_imputation(column))
    return "; ".join(parts)


def decisions(encoding: Encoding) -> dict[str, list[str]]:
    """Return, under each title that applies, one phrase for each column concerned."""
    columns = encoding.columns
    phrases = {
        "Dates": {one.name: "as days" for one in columns if one.kind == "date"},
        "Free text": {one.name: _vocabulary(one) for one in columns if one.kind == "words"},
        "Notation": {one.name: _how_written(one) for one in columns if _how_written(one)},
        "Imputed": {one.name: _imputation(one) for one in columns if one.n_missing},
        "Merged": {
            one.name: counted(merged, "other spelling")
            for one in columns
            if (merged := _n_merged(one))
        },
        "Pooled": {one.name: f"{len(one.pooled):,} rare levels" for one in columns if one.pooled},
        "Left out": encoding.dropped,
    }
    return {
        title: [f"{quoted(name)} ({phrase})" for name, phrase in by_name.items()]
        for title, by_name in phrases.items()
        if by_name
    }


def _vocabulary(column: Column) -> str:
    return f"tf-idf of {counted(column.width, 'word')}"


def _how_written(column: Column) -> str:
    if column.unit in DURATION_UNITS:
        return f"durations in {column.unit}, converted to seconds"
    parts = [] if column.notation in (None, ".") else [NOTATION_NAMES[column.notation]]
    if column.unit:
        parts.append(f"the unit {quoted(column.unit)}")
    return " and ".join(parts)


def _n_merged(column: Column) -> int:
    return max(0, len(column.spellings) - sum(map(bool, column.levels or ())))


def _imputation(column: Column) -> str:
    cells = f"{column.n_missing:,} missing"
    if column.n_stray:
        cells += f", {column.n_stray:,} of them stray"
    if column.fill == "":
        return f"{cells}, {'taken as empty' if column.kind == 'words' else 'a level of their own'}"
    rule = "given value" if column.fill_rule == "given" else column.fill_rule
    return f"{cells}, imputed as the {rule}, {shown(column, column.fill)}"
