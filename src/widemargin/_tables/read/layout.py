"""Finding the table among a file's first rows: its column names, and where its data starts."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from widemargin._tables.read.body import Body, Row, shape
from widemargin._tables.read.cells import listed, warn
from widemargin._tables.read.column import match_names, name_key
from widemargin._tables.read.options import TableOptions
from widemargin._tables.read.source import require_few_columns

SAMPLE_ROWS = 300
ROW_LABELS = "Unnamed: 0"  # as pandas calls that column
_MOST_TITLE_ROWS = 100
_ORANGE_TYPE = re.compile(r"[cdst]?|continuous|discrete|string|text|time|basket|(\S+(?: \S+)+)")
_ORANGE_ROLE = re.compile(r"(?:(?:[cimw]|class|ignore|meta|weight|\S+=\S+)(?: |$))*")


@dataclass(frozen=True)
class Expected:
    """What the caller knows of the columns."""

    names: Sequence[str] = ()  # some that a header would have
    orders: Sequence[Sequence[str]] = ()  # ways to name the columns of a file without one
    had_header: bool = True


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" for a column that has neither a name nor data
    first_line: int  # of the data
    header_line: int | None
    notes: list[str] = field(default_factory=list)  # what was inferred, for a summary
    categorical: Sequence[str] = ()  # as the file declares
    target: str | None = None  # likewise


class _Merit(NamedTuple):
    """How much a row looks like the header. The weightiest evidence comes first."""

    has_expected_name: bool
    names_most_columns: bool
    share_filled: float
    # Negative: between spaces, a title may have more words than the table has columns.
    excess: int


def find_layout(
    rows: list[Row], options: TableOptions, expected: Expected, separator: str | None = None
) -> Layout:
    rows = [Row(line, [*map(str.strip, cells)]) for line, cells in rows]
    require_few_columns(max((len(row.cells) for row in rows), default=0))
    filled = [row for row in rows if any(row.cells) and not _is_dashes(row)]
    if not filled:
        raise ValueError("the file is empty")
    if options.header in (None, 1) and (layout := _orange(rows)):
        return layout
    body = Body(filled)
    if options.header is None:
        header, start = _find_header(rows, filled, body, expected)
    elif options.header == 0:
        header, start = None, next((row.line for row in filled if body.spans(row)), 1)
    else:
        header = next((row for row in filled if row.line == options.header), None)
        if header is None:
            raise ValueError(f"line {options.header} should hold the column names, but has none")
        start = header.line + 1

    notes = []
    if titles := [row for row in filled if row.line < (header.line if header else start)]:
        lines = f"line {titles[0].line}" + f" to {titles[-1].line}" * (len(titles) > 1)
        notes.append(f"{lines} skipped, above the table")
        if header is None and options.header is None:
            _require_no_values(titles[-1], options)
        if header is None:
            warn(f"{notes[-1]} ({listed(titles[0].cells, 2)})")
    below = [row for row in filled if row.line >= start]
    top = start if header else titles[-1].line if titles else 0
    for row in rows:
        if below and top <= row.line < below[0].line and _is_dashes(row):
            if separator not in (" ", "|") and body.spans(row) and not _underlines(row, header):
                start = min(start, row.line)  # a row of missing values, and no rule
                break
            start = row.line + 1
    if header and len(below) > 1 and body.has_units(units := below[0]):
        # Dashes alone may as well be a row in which every value is missing.
        is_unclear = len({*units.cells}) == 1 and not units.cells[0].strip("-–—")
        if is_unclear and expected.orders and options.header is None:
            raise ValueError(
                f"line {units.line} may give units, or be a row of missing values. Delete it, or "
                f"pass {options.spell('header', header.line)} to take it for data."
            )
        if not (is_unclear and options.header):
            warn(f"line {units.line} is taken for a row of units, and skipped")
            start, below = below[1].line, below[1:]
    if header is None:
        notes.append(f"no header, so the columns are column1 to column{body.width}")
        return Layout(_by_position(below, body, expected), start, None, notes)
    names = _names(header, below, body, expected, separator)
    require_distinct(
        names, f". If line {header.line} is no header, pass {options.spell('header')}."
    )
    return Layout(names, start, header.line, notes)


def require_distinct(names: list[str], remedy: str = "") -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise ValueError(f"more than one column is named {repeated[0]!r}: rename one{remedy}")


def _require_no_values(title: Row, options: TableOptions) -> None:
    cells = [cell for cell in title.cells if cell]
    if len(cells) > 1 and 2 * sum(bool(shape(cell)) for cell in cells) > len(cells):
        raise ValueError(
            f"line {title.line} has values, but fewer cells than the rows below it. Complete it, "
            f"or skip it with {options.spell('header', options.as_flags and 'none')}."
        )


def _orange(rows: list[Row]) -> Layout | None:
    """Orange's files have a row of types and a row of roles below the names."""
    if len(rows) < 4 or rows[2].line != 3 or len(names := rows[0].cells) < 2:
        return None
    types, roles = ([*row.cells, *[""] * len(names)][: len(names)] for row in rows[1:3])
    kinds = [_ORANGE_TYPE.fullmatch(cell) for cell in types]
    if not (all(names) and all(kinds) and all(map(_ORANGE_ROLE.fullmatch, roles))):
        return None
    has_type = any(kind and kind[0] and not kind[1] for kind in kinds)
    has_role = any(len(role) > 1 for role in roles)
    # Single letters could be data, but not above a blank row or numbers.
    if not (has_type and (has_role or (all(types) and not all(roles)))) and "class" not in roles:
        return None
    if not has_role and any(roles) and not any(map(shape, rows[3].cells)):
        return None
    require_distinct(names)
    used, categorical, target = [], [], None
    for name, kind, role in zip(names, types, map(str.split, roles), strict=True):
        used.append("" if {"i", "ignore"} & {*role} else name)
        if used[-1] and (kind in ("d", "discrete") or " " in kind):
            categorical.append(name)
        target = name if {"c", "class"} & {*role} else target
    return Layout(used, 4, 1, ["Orange's types and roles on lines 2 and 3"], categorical, target)


def _find_header(
    rows: list[Row], filled: list[Row], body: Body, expected: Expected
) -> tuple[Row | None, int]:
    """Return the header, if there is one, and the line after it."""
    wanted, top = set(map(name_key, expected.names)), filled[:_MOST_TITLE_ROWS]
    above, start, is_sure = [], filled[0].line, False
    for row in top:
        if len(wanted) > 1 and wanted <= set(map(name_key, row.cells)):
            return row, row.line + 1
        verdict = body.is_data(row)
        # A padded line such as "Exported,2024,,," has a number too.
        if verdict and (2 * sum(map(bool, row.cells)) > body.width or row is filled[-1]):
            start, is_sure = row.line, True
            break
        # R leaves out the name of its column of row labels.
        is_short, padded = len(row.cells) == body.width - 1 > 1, Row(row.line, [*row.cells, ""])
        if not verdict and (body.spans(row) or (is_short and not body.is_data(padded))):
            above.append((row, verdict))

    def merit(row: Row) -> _Merit:
        is_named = bool(wanted) and not wanted.isdisjoint(map(name_key, row.cells))
        share = body.share([*row.cells, *[ROW_LABELS] * (not row.cells[0])])
        n_filled = sum(map(bool, row.cells))
        excess = min(0, body.length - n_filled)
        return _Merit(is_named, share >= 0.75, min(n_filled / body.width, 0.75), excess)

    named = [row for row, _ in above if merit(row).has_expected_name]
    candidates = [row for row, verdict in above if verdict is False or expected.had_header]
    candidates += [row for row in named if row not in candidates]
    if is_sure:
        # A blank row parts the details of an export from the table.
        gaps = [row.line for row in rows if not any(row.cells) and row.line < start]
        last_gap = max(gaps, default=0)
        candidates = [row for row in candidates if row.line > last_gap or not merit(row).excess]
        best = max(map(merit, candidates), default=None)
        candidates = [row for row in candidates if merit(row) == best]
        gap = max((line for line in gaps if candidates and line < candidates[-1].line), default=0)
        candidates = [row for row in candidates if row.line > gap]
        if len(candidates) > 1:
            candidates = [*filter(body.names_all_values, candidates)][-1:] or candidates
    if header := max(candidates, key=merit, default=None):
        has_expected_name, names_most_columns, share_filled, _ = merit(header)
        if has_expected_name or names_most_columns or share_filled > 0.5:
            return header, header.line + 1
    is_full = (row.line for row in top if len(row.cells) == body.length and body.is_data(row))
    return None, min(start, next(is_full, start))


def _names(
    header: Row, below: list[Row], body: Body, expected: Expected, separator: str | None
) -> list[str]:
    names = [" ".join(name.split()) if "\n" in name else name for name in header.cells]
    # NumPy writes its header as a comment.
    names = names[1:] if names[0] == "#" and len(names) > body.length else names
    names[0] = names[0].removeprefix("# ")
    if len(names) + 1 == body.width and {len(row.cells) for row in below} == {body.width}:
        labels = [row.cells[0] for row in below]
        are_labels = len({*labels}) == len(labels) > 1 and not any(
            shape(label) == "1" and "." in label for label in labels
        )
        # Among whole numbers, the extra cell may be the work of a decimal comma.
        is_sound = separator != "," or any("." in cell for row in below for cell in row.cells)
        if are_labels and not any("column1" in order for order in expected.orders):
            names.insert(0, ROW_LABELS)  # R leaves out that name
        elif is_sound and body.worded in ([0], [len(names)]):
            names.insert(body.worded[0], f"column{body.worded[0] + 1}")
    for at, name in enumerate(names):
        if not name and any(at < len(row.cells) and row.cells[at] for row in below):
            names[at] = f"column{at + 1}" if any(names[:at]) else ROW_LABELS
    if not expected.had_header and not match_names(expected.names, names):
        order = next((one for one in expected.orders if len(one) == sum(map(bool, names))), None)
        if order:
            warn("training had no column names, so the columns are matched by position")
            unused = iter(order)
            return [name and next(unused) for name in names]
    return names


def _by_position(rows: list[Row], body: Body, expected: Expected) -> list[str]:
    full = [row.cells for row in rows if len(row.cells) == body.length]
    width = max((at + 1 for cells in full for at, cell in enumerate(cells) if cell), default=1)
    if not expected.orders:
        return [f"column{at + 1}" for at in range(width)]
    for order in expected.orders:
        if width <= len(order) <= body.length:
            if expected.had_header:
                warn("the file has no header, so its columns are taken in the order of training")
            return list(order)
    counts = " or ".join(map(str, dict.fromkeys(map(len, expected.orders))))
    raise ValueError(
        f"the file has no header, so its columns are matched by position, but it has {width:,} "
        f"and the model needs {counts}. Add a header with the names {listed(expected.names)}."
    )


def _is_dashes(row: Row) -> bool:
    text = " ".join(row.cells)
    return not text.strip("-=+:| ") and bool(re.search(r"[-=]{3}", text))


def _underlines(row: Row, header: Row | None) -> bool:
    """Dashes also stand for missing values, but then they do not follow the names' lengths."""
    pairs = zip(row.cells, header.cells if header else (), strict=False)
    fits = len({*row.cells} - {""}) > 1 and all(len(rule) >= len(name) for rule, name in pairs)
    return fits or any(cell.strip("-") for cell in row.cells)
