"""Workbooks in each format give the cells that a spreadsheet shows."""

import io
import zipfile
from datetime import date, timedelta

import openpyxl
import pandas as pd
import pytest
import xlwt
from table_samples import NAMES, ROWS, edited, read, run, workbook  # noqa: F401

from widemargin import TableModel, save

# ruff: noqa: F811
FRAME = pd.DataFrame(ROWS, columns=NAMES).astype({"seen": "datetime64[us]"})
MERGED = [["site", "x"], ["A", 1], [None, 2], [None, 3], ["B", 4]]  # A2:A4
OTHER = [["p", "q", "r"], ["#REF!", 1, 2], [3, 4, 5]]  # on a hidden sheet before the table


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def is_error(cell):
    return isinstance(cell, str) and cell.startswith("#")


def xlsx(rows):
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(old=OTHER, data=rows))), io.BytesIO()
    book["old"].sheet_state = "hidden"
    if rows is MERGED:
        book["data"].merge_cells("A2:A4")
    book.save(file)
    return file.getvalue()


def xls(rows):
    book, file = xlwt.Workbook(), io.BytesIO()
    for title, table in {"old": OTHER, "data": rows}.items():
        sheet = book.add_sheet(title)
        sheet.visibility = int(title == "old")
        for at, row in enumerate(table):
            for column, cell in enumerate(row):
                style = "yyyy-mm-dd" if isinstance(cell, date) else "General"
                if is_error(cell):
                    sheet.row(at).set_cell_error(column, cell)
                elif cell is not None:
                    sheet.write(at, column, cell, xlwt.easyxf(num_format_str=style))
    if rows is MERGED:
        sheet.merge(1, 3, 0, 0)
    book.save(file)
    return file.getvalue()


def ods(rows):
    def element(cell):
        if cell is None:
            return "<table:covered-table-cell/>"
        value = 'office:value-type="string"'
        if isinstance(cell, date):
            value = f'office:value-type="date" office:date-value="{cell}"'
        elif not isinstance(cell, str):
            value = f'office:value-type="float" office:value="{cell}"'
        elif cell.startswith("="):
            return f'<table:table-cell table:formula="of:{cell}"/>'
        elif is_error(cell):
            value += ' table:formula="of:=1/0" office:string-value=""'
        value += ' table:number-rows-spanned="3"' * (cell == "A")
        return f"<table:table-cell {value}><text:p>{cell}</text:p></table:table-cell>"

    def sheet(name, table):
        lines = (
            f"<table:table-row>{''.join(map(element, row))}</table:table-row>" for row in table
        )
        start = f'<table:table table:name="{name}" table:style-name="{name}">'
        return f"{start}{''.join(lines)}</table:table>"

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "style", "table", "text")
    )
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>"
        '<style:style style:name="old" style:family="table">'
        '<style:table-properties table:display="false"/></style:style></office:automatic-styles>'
        f"<office:body><office:spreadsheet>{sheet('old', OTHER)}{sheet('data', rows)}"
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "META-INF/manifest.xml": "<a/>", "content.xml": content})


each_format = pytest.mark.parametrize("saved", [xlsx, xls, ods])


@each_format
def test_the_visible_sheet_gives_the_table(saved):
    assert read(saved([NAMES, *ROWS])).to_dict("list") == FRAME.to_dict("list")


@each_format
def test_an_error_is_not_an_empty_cell(saved):
    with pytest.raises(ValueError, match="row 4, column 'b': '#DIV/0!'"):
        read(saved([["a", "b"], [1, 2], [3, 4], [5, "#DIV/0!"], [7, 8]]))


@each_format
def test_a_cell_that_is_merged_downwards_counts_in_each_row(saved):
    assert read(saved(MERGED))["site"].tolist() == list("AAAB")


def test_a_binary_workbook_is_refused():
    with pytest.raises(ValueError, match=r"binary workbook \(xlsb\)\. Save it as xlsx"):
        read(zipped({"[Content_Types].xml": "<Types/>", "xl/workbook.bin": b"\x83\x01\0"}))


def test_a_merged_cell_makes_no_rows_of_its_own():
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(data=MERGED))), io.BytesIO()
    book.active.merge_cells("A5:A9")
    book.save(file)
    assert len(read(file.getvalue())) == 4


@pytest.mark.parametrize("saved", [xlsx, ods])
def test_formulas_that_were_never_calculated_are_refused(saved):
    with pytest.raises(ValueError, match=r"row 4, column 'a' has a formula that was never"):
        read(saved([["a", "b"], [1, 2], [3, 4], ["=1+1", "=2+2"]]))


def test_a_formula_s_zero_counts_unless_it_only_holds_the_place():
    draft = workbook(data=[["a", "b"], ["=1-1", 5], ["=2-2", 7]])
    zeros = edited(draft, rb"<v ?/>|<v></v>", b"<v>0</v>")
    with pytest.raises(ValueError, match="row 2, column 'a' has a formula that was never"):
        read(zeros)
    assert read(edited(zeros, b'fullCalcOnLoad="1"', b""))["a"].tolist() == [0, 0]
    assert read(edited(zeros, b"2-2</f><v>0", b"3-2</f><v>1"))["a"].tolist() == [0, 1]


def test_predict_needs_no_unused_formulas_and_skips_empty_rows(run):
    save(TableModel().fit(pd.DataFrame({"a": [-2, -1, 1, 2]}), list("ppqq")), "model")
    book = workbook(data=[["a", "twice"], [2, "=2*A2"], [], [-2, "=2*A4"]])
    assert run("predict model new", new=book).rows[1:] == [["q"], ["p"]]


def test_durations_are_seconds():
    rows = [[timedelta(hours=hours), "p"] for hours in (0.5, 23, 49, -2)]
    table = read(workbook(data=[["took", "kind"], *rows]))
    assert table["took"].tolist() == [1800, 82_800, 176_400, -7200]


def test_a_sheet_is_chosen_by_name_or_number():
    book = workbook(old=[["a", "b"], [1, 2]], new=[["a", "b"], [1.234, "2,5"]])
    assert read(book).to_dict("list") == {"a": [1], "b": [2]}
    for sheet in ("New", 2):
        assert read(book, sheet=sheet).to_dict("list") == {"a": [1.234], "b": [2.5]}
    with pytest.raises(ValueError, match=r"no sheet 'z'\. The sheets are 'old', 'new'"):
        read(book, sheet="z")


def test_the_sheet_with_the_table_is_found():
    cover = [["Author", "Ann"], ["Version", 2]]
    book = workbook(cover=cover, other=[list("abc"), [1, 2, 3]], data=[NAMES, *ROWS])
    assert list(read(book)) == list("abc")
    assert list(read(book, numeric=["grams"])) == NAMES
