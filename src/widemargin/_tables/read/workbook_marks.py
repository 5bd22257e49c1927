"""The cells that calamine gives as blank or zero although they are not, found in the file itself.

They are errors such as #DIV/0!, formulas that were never calculated, and merged cells.
"""

import io
import re
import struct
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

UNCALCULATED = "#UNCALCULATED"
_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!"}
_ERRORS[42] = "#N/A"
_XLSX_CELL = re.compile(
    r"<(?:\w+:)?c\s(?=[^<>]*\bt=.e\b|[^<>]*>\s*<(?:\w+:)?f\b)([^<>]*)(?<!/)>(.*?)(?:</(?:\w+:)?c>|\Z)",
    re.DOTALL,
)
# A worksheet's BOF record. Then a BoolErr record, or a Formula record whose value is an error.
_XLS_SHEET = re.compile(rb"\x09\x08[\x08\x10]\0\0[\x05\x06]\x10\0")
_XLS_ERROR = re.compile(
    rb"(?s)\x05\x02\x08\0(...\0)..(.)\x01|\x06\0..(...\0)..\x02\0(.)\0{3}\xff\xff"
)


class Mark(NamedTuple):
    """Rows and columns count from 0."""

    row: int
    column: int
    text: str | None  # None where the first cell is merged with those below it
    height: int = 1
    width: int = 1


def xlsx_marks(data: bytes, position: int) -> Iterator[Mark]:
    archive = ZipFile(io.BytesIO(data))
    # Some writers put the parts in other folders, or name them with backslashes.
    names = {"/" + name.lower().replace("\\", "/"): name for name in archive.namelist()}

    def part(ending: str) -> bytes:
        return archive.read(next(names[key] for key in names if key.endswith(ending.lower())))

    book = ElementTree.fromstring(part("/workbook.xml"))
    sheet = book.findall(".//{*}sheet")[position]
    key = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(part("/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
    zeros, calculated = [], set()
    for attributes, inner in _XLSX_CELL.findall(part(target).decode(errors="replace")):
        value = re.search(r"<(?:\w+:)?(?:v|is)\b[^<>]*>([^<]*)", inner)
        kind, text = re.search(r"\bt=.(e|str|inlineStr)\b", attributes), value and value[1].strip()
        if not (place := re.search(r"\br=.([A-Z]+)(\d+)", attributes)):
            if not text or (kind and kind[1] == "e"):
                raise ValueError("a cell without an address has an error or a formula but no value")
            continue
        column = reduce(lambda number, letter: 26 * number + ord(letter) - 64, place[1], 0) - 1
        mark = Mark(int(place[2]) - 1, column, UNCALCULATED)
        if text is None or not (text or kind):
            yield mark
        elif kind and kind[1] == "e":
            yield mark._replace(text=text)
        elif text == "0":
            zeros.append(mark)
        else:
            calculated.add(column)
    # Libraries that cannot calculate write 0, and ask the spreadsheet to do it on loading.
    if any(one.get("fullCalcOnLoad") in ("1", "true") for one in book.findall("{*}calcPr")):
        yield from (mark for mark in zeros if mark.column not in calculated)


def ods_marks(data: bytes, position: int) -> Iterator[Mark]:
    with ZipFile(io.BytesIO(data)).open("content.xml") as file:
        row = column = 0
        marks: list[Mark] = []
        for _, element in ElementTree.iterparse(file):
            tag = element.tag.rpartition("}")[2]
            given = {name.rpartition("}")[2]: value for name, value in element.items()}
            if tag == "table" and (position := position - 1) < 0:
                return
            if tag == "table-row" and not position:
                height = int(given.get("number-rows-repeated", 1))
                yield from (mark._replace(height=max(height, mark.height)) for mark in marks)
                row, column, marks = row + height, 0, []
            elif tag.endswith("table-cell") and not position:
                width, text = int(given.get("number-columns-repeated", 1)), ""
                if "formula" in given and "value-type" not in given and not len(element):
                    text = UNCALCULATED
                elif "formula" in given or given.get("value-type") == "error":
                    text = "".join(re.findall(r"^(?:#[A-Z]|Err:).*", "".join(element.itertext())))
                # calamine reads these only below 24 hours.
                if time := re.fullmatch(r"(-?)PT(\d+)H(\d\d)M(.+)S", given.get("time-value", "")):
                    text = text or time.expand(r"\1\2:\3:\4")
                if text:
                    marks.append(Mark(row, column, text, 1, width))
                if (height := int(given.get("number-rows-spanned", 1))) > 1:
                    marks.append(Mark(row, column, None, height))
                column += width
            if tag == "table-row":
                element.clear()


def xls_marks(data: bytes, position: int) -> Iterator[Mark]:
    sheets = _XLS_SHEET.split(data)[1:]
    for found in _XLS_ERROR.finditer(sheets[position] if position < len(sheets) else b""):
        if text := _ERRORS.get(ord(found[2] or found[4])):
            row, column = struct.unpack("<HH", found[1] or found[3])
            yield Mark(row, column, text)


MARKS = {"xlsx": xlsx_marks, "ods": ods_marks, "xls": xls_marks}
