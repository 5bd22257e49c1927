"""Chunks of Arrow columns as one CSV file, or one JSON array, written as they come."""

import json
from collections.abc import Iterable
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from widemargin._tables.read.cells import NUMBER

# Spreadsheets in East Asia take the full-width signs too.
_FORMULA = r"^(?:[\t\r]|\s*[=＝+＋\-－@＠])"
# They start like formulas, but have nothing to run: numbers, and classes such as +, -- and +/-.
_HARMLESS = rf"^(?:{NUMBER}|[+＋\-－][+＋\-－/]*|[=＝@＠])$"
# A reader that splits at semicolons or tabs must not find a new cell inside ours.
_NEEDS_QUOTES = r'[",;\t\r\n]|^ | $'


def write_csv(chunks: Iterable[dict[str, Any]], file: BinaryIO) -> None:
    for number, columns in enumerate(chunks):
        if not number:
            file.write((",".join(_cells(pa.array(list(columns))).to_pylist()) + "\n").encode())
        lines = pc.binary_join_element_wise(*map(_cells, columns.values()), ",")
        if len(columns) == 1:  # a blank line would not be read as a row
            lines = pc.if_else(pc.equal(lines, ""), '""', lines)
        file.write("\n".join([*lines.to_pylist(), ""]).encode())


def write_json(chunks: Iterable[dict[str, Any]], file: BinaryIO) -> None:
    """Write one object a row, each on its own line."""
    opening = "[\n"
    for columns in chunks:
        rows = pa.table(columns).to_pylist()
        file.write((opening + ",\n".join(map(json.dumps, rows))).encode())
        opening = ",\n"
    file.write(b"\n]\n")


def _cells(column: Any) -> Any:
    text = column.cast(pa.string())  # numbers get the fewest digits that read back exactly
    if pa.types.is_floating(column.type):
        return text
    # A leading apostrophe makes a spreadsheet show a formula instead of running it.
    is_harmless = pc.match_substring_regex(text, _HARMLESS)
    is_formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), is_harmless)
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, _NEEDS_QUOTES), quoted, text)
