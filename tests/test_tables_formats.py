"""`read_table` gives the same table however it was saved, or says what it needs to know."""

import bz2
import csv
import gzip
import io
import lzma
import random
import warnings
import zipfile

import openpyxl
import pandas as pd
import pytest
from table_samples import NAMES, ROWS, numbers_as, text, workbook

from widemargin._tables import source, text_file
from widemargin.io import read_table

CLEAN = text()
HEADER, BODY = CLEAN.split("\n", 1)
FRAME = pd.DataFrame(ROWS, columns=NAMES).astype({"seen": "datetime64[us]"})
GERMAN = text(separator=";", spell=numbers_as(".,", "%d.%m.%Y"))


def read(content, **options):
    return read_table(
        io.BytesIO(content.encode() if isinstance(content, str) else content), **options
    )


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", content)
    return file.getvalue()


SAME = {
    "clean": lambda: CLEAN,
    "tabs": lambda: text(separator="\t"),
    "bars": lambda: text(separator="|"),
    "padded": lambda: CLEAN.replace(",", " , "),
    "quoted": lambda: text(quoting=csv.QUOTE_ALL),
    "quoted and padded": lambda: text(quoting=csv.QUOTE_ALL).replace(",", " , "),
    "German": lambda: GERMAN,
    "French": lambda: text(separator=";", spell=numbers_as("\u202f,", "%d/%m/%Y")),
    "Swiss": lambda: text(separator=";", spell=numbers_as("’.", "%d-%b-%y")),
    "American": lambda: text(spell=numbers_as(",.", "%m/%d/%Y")),
    "quoted decimal commas": lambda: text(spell=numbers_as(".,", "%B %d, %Y")),
    "declared separator": lambda: "sep=;\n" + GERMAN,
    "Windows lines": lambda: CLEAN.replace("\n", "\r\n"),
    "Mac lines": lambda: CLEAN.replace("\n", "\r").rstrip(),
    "byte-order mark": lambda: CLEAN.encode("utf-8-sig"),
    "UTF-16": lambda: text(separator="\t").encode("utf-16"),
    "UTF-16 unmarked": lambda: CLEAN.encode("utf-16-be"),
    "Windows-1252": lambda: GERMAN.encode("cp1252"),
    "title": lambda: "Field notes, 2024\n\n" + CLEAN,
    "padded title": lambda: "Field notes,,,,\nRows:,12,,,\n,,,,\n" + CLEAN,
    "group names": lambda: "where,size,,when,\n" + CLEAN,
    "comments": lambda: "# made by hand\n" + CLEAN.replace("\nOslo", "\n# next\nOslo"),
    "blank rows": lambda: "\n" + CLEAN.replace("\nOslo", "\n\n,,,,\n  \nOslo") + ",,,,\n\n",
    "empty columns": lambda: "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "aligned": lambda: FRAME.to_string(index=False),
    "spaces and quotes": lambda: text(separator=" "),
    "gzip": lambda: gzip.compress(GERMAN.encode("utf-16")),
    "bzip2": lambda: bz2.compress(CLEAN.encode()),
    "xz": lambda: lzma.compress(CLEAN.encode()),
    "zip": lambda: zipped(CLEAN),
    "xlsx": lambda: workbook(data=[NAMES, *ROWS]),
    "xlsx with a cover": lambda: workbook(
        cover=[["Read me"]],
        data=[["Notes"], [], *([None, *row] for row in [NAMES, *ROWS[:3], [], *ROWS[3:]])],
    ),
    "Parquet": lambda: FRAME.set_axis(list("abcdefghijkl")).to_parquet(),
    "gzipped Parquet": lambda: gzip.compress(FRAME.astype({"length": "float32"}).to_parquet()),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAME)
def test_each_way_of_saving_gives_the_same_table(name):
    table = read(SAME[name]())
    assert table.to_dict("list") == FRAME.to_dict("list")
    assert [dtype.kind for dtype in table.dtypes] == list("OifMO")


@pytest.mark.parametrize(
    "name", ["German", "UTF-16", "Windows-1252", "Windows lines", "blank rows"]
)
def test_where_a_block_ends_makes_no_difference(name, monkeypatch):
    for size in (7, 64):
        monkeypatch.setattr(text_file, "BLOCK_SIZE", size)
        monkeypatch.setattr("widemargin._tables.csv_reader.SAMPLE_ROWS", 4)
        assert read(SAME[name]()).to_dict("list") == FRAME.to_dict("list")


def test_line_numbers_survive_blocks_and_cells_of_many_lines(monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 16)
    monkeypatch.setattr("widemargin._tables.csv_reader.SAMPLE_ROWS", 4)
    content = (
        "note,x\n" + "a,1\n" * 9 + '"say ""hi"",\n\n' + "again\n" * 9 + '",2\n\n' + "b,3\n" * 9
    )
    assert read(content).note[9] == 'say "hi",\n\n' + "again\n" * 8 + "again"
    with pytest.raises(ValueError, match="line 33, column 'x': 'oops'"):
        read(content + "c,oops\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Total,20442,456,,\n", "line 14 is taken for totals"),
        (CLEAN + "Gesamtergebnis,20442,1,,\n", "line 14 is taken for totals"),
        (CLEAN + "All sites,20442,456,,\n", "line 14 is taken for totals"),
        (CLEAN + ",20442,456,,\n", "line 14 is taken for totals"),
        (CLEAN + ",20442,,,\n", "line 14 is taken for totals"),
        (CLEAN + "Total,20442,,,\nMean,1703.5,,,\n,,,,\nOur own,,,,\n", "14 .* with all below"),
        (CLEAN + HEADER, "line 14 repeats the header"),
        (CLEAN + "Mean,1703.5,38,,\n", "line 14 is taken for totals"),
        (CLEAN + "\nSource: our own\n", "line 15 is taken for a note"),
        (f"{HEADER}\n,(g),(mm),,\n{BODY}", "line 2 is taken for a row of units"),
    ],
    ids=[
        "total",
        "pivot",
        "any label",
        "no label",
        "lone",
        "stacked",
        "header",
        "mean",
        "source",
        "units",
    ],
)
def test_rows_that_are_not_data_are_skipped_aloud(content, message):
    with pytest.warns(UserWarning, match=message):
        assert read(content).to_dict("list") == FRAME.to_dict("list")


@pytest.mark.parametrize("last", ["average,9,9", "Total,9,red"])
def test_a_last_row_that_only_sounds_like_totals_stays(last):
    third = last.rpartition(",")[2]
    assert len(read("a,b,c\n" + f"good,1,{third}\nbad,2,{third}\n" * 2 + last)) == 5


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        (BODY, None, 12),
        ("1,2,a\n5,3,b\n", None, 2),
        ("0,1,a\n1,0,b\n1,1,b\n", None, 3),
        ("Results of the first trial\n\n1 5 3\n4 5 6\n7 8 9\n", None, 3),
        ("Made by Ann, today\nx,y\n1,7\n4,5\n7,8\n", ["x", "y"], 3),
        ("0,1\n0.5,0.7\n0.1,0.2\n", ["0", "1"], 2),
        ("9.5,10,10.5,y\n" + ".3,.2,.4,p\n" * 8, ["9.5", "10", "10.5", "y"], 8),
        ("| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n", ["a", "b"], 2),
        ("a    b\n---  ---\n1    5\n2    7\n", ["a", "b"], 2),
        ("?,2,a\n5,3,a\n", None, 2),
        ("low,red\nhigh,red\nlow,blue\n", None, 3),
        ("  1.5e+00  -2.0\n  3.5e+00   4.0\n", None, 2),
        ("1,5  2,5\n3,5  4,5\n", None, 2),
        ("size,colour\nlow,red\nhigh,red\nlow,blue\n", ["size", "colour"], 3),
        ("0,1,2,y\n5,6,7,a\n", ["0", "1", "2", "y"], 1),
        ("land,2019,2020\nPeru,4,5\nChad,6,7\n", ["land", "2019", "2020"], 2),
        ("y,1x1,1x2\n5,0,0\n", ["y", "1x1", "1x2"], 1),
        ("x,y\noops,a\n" + "b,a\n" * 3, ["x", "y"], 4),
        (",a,b\n7,5,6\n", ["Unnamed: 0", "a", "b"], 1),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', ["Unnamed: 0", "a", "b"], 2),
        ("# a b\n1 5\n2 7\n", ["a", "b"], 2),
        (
            "A title that bridges the gaps\n"
            "net mass  top speed\n    12.5        3.0\n    13.5        4.0\n",
            ["net mass", "top speed"],
            2,
        ),
        ("city\nNew York\nOslo\nRome\n", ["city"], 3),
        ("a    b    c\n1    2    3\n4         6\n7    8    9\n", ["a", "b", "c"], 3),
    ],
    ids=lambda value: str(value)[:16],
)
@pytest.mark.filterwarnings("ignore:line 1 skipped", "ignore:line 2 is taken for a rule")
def test_the_header_is_told_from_the_data(content, names, n_rows):
    table = read(content)
    assert list(table) == (names or [f"column{at + 1}" for at in range(table.shape[1])])
    assert (len(table), table.shape[1] > 1) == (n_rows, names != ["city"])


@pytest.mark.parametrize(
    ("top", "place"),
    [
        ("a,b\n---,---\n", "line 2 is"),
        ("a,b\n---,\n===,---\n", "lines 2 to 3 are"),
        ("---,---\n", "line 1 is"),
    ],
)
def test_a_first_row_of_dashes_is_not_skipped_in_silence(top, place):
    with pytest.warns(UserWarning, match=f"{place} taken for a rule of dashes"):
        assert read(top + "1,5\n7,2\n").to_numpy().tolist() == [[1, 5], [7, 2]]


def test_a_row_that_only_begins_with_dashes_is_no_rule():
    rows = [",".join("abcdefghi"), "---," * 8 + "4", *["5,3," * 4 + "7"] * 3]
    with pytest.raises(ValueError, match="line 2, column 'a': '---' is not a finite number"):
        read("\n".join(rows))


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("1,5\n3,4\n", {"header": 1}, {"1": [3], "5": [4]}),
        ("a,b\nc,d\n", {"header": False}, {"column1": ["a", "c"], "column2": ["b", "d"]}),
        ("x,y\na,b\nc,d\n", {"header": 2}, {"a": ["c"], "b": ["d"]}),
        ("a:b\n1:2\n", {"separator": ":"}, {"a": [1], "b": [2]}),
        ("a;b\n1.234;2\n", {"decimal": ","}, {"a": [1234], "b": [2]}),
        ("a;b\n1.234;2\n", {"decimal": "."}, {"a": [1.234], "b": [2]}),
        ("a\n01/02/2024\n", {"date_order": "mdy"}, {"a": [pd.Timestamp("2024-01-02")]}),
        ("имя,b\nда,2\n".encode("cp1251"), {"encoding": "cp1251"}, {"имя": ["да"], "b": [2]}),
        ("a,b\nNA,007\n1,12\n", {"categorical": ["a"]}, {"a": ["NA", "1"], "b": ["007", "12"]}),
        ("a,b\n007,x\n", {"numeric": ["a"]}, {"a": [7], "b": ["x"]}),
    ],
)
def test_an_option_settles_the_matter(content, options, expected):
    assert read(content, **options).to_dict("list") == expected


def test_a_sheet_is_chosen_by_name_or_number():
    book = workbook(old=[["a", "b"], [1, 2]], new=[["a", "b"], [1.234, "2,5"]])
    assert read(book).to_dict("list") == {"a": [1], "b": [2]}
    for sheet in ("New", 2):
        assert read(book, sheet=sheet).to_dict("list") == {"a": [1.234], "b": [2.5]}
    with pytest.raises(ValueError, match=r"no sheet 'z'\. The sheets are 'old', 'new'"):
        read(book, sheet="z")


@pytest.mark.parametrize("ones", [0, 1])
def test_a_last_row_that_adds_up_by_chance_stays(ones):
    assert len(read("a,b\n" + "p,0\n" * 12 + f"p,{ones}\nq,{ones}\n")) == 14


def test_the_sheet_with_the_table_is_found():
    cover = [["Author", "Ann"], ["Version", 2]]
    book = workbook(cover=cover, other=[list("abc"), [1, 2, 3]], data=[NAMES, *ROWS])
    assert list(read(book)) == list("abc")
    assert list(read(book, numeric=["grams"])) == NAMES


def test_a_cell_that_is_merged_downwards_counts_in_each_row():
    rows = [["site", "x", "y"], ["A", 1, 5], [None, 2], [None, 3], ["B", 4, 6], [None, 5, 7]]
    book, file = openpyxl.load_workbook(io.BytesIO(workbook(data=rows))), io.BytesIO()
    for cells in ("A2:A4", "A5:A9", "C2:C3"):
        book.active.merge_cells(cells)
    book.save(file)
    table = read(file.getvalue())
    assert table["site"].tolist() == list("AAABB")
    assert table["y"].fillna(0).tolist() == [5, 5, 0, 6, 7]


def test_a_pandas_index_in_parquet_is_not_the_last_column():
    assert list(read(FRAME.set_index("site").to_parquet())) == NAMES


def test_bzip2_is_known_at_any_level():
    assert list(read(bz2.compress(CLEAN.encode(), 1))) == NAMES


def test_another_script_in_a_windows_encoding_is_not_misread_silently():
    with pytest.warns(UserWarning, match="encoding='cp1251'"):
        read("имя,b\nда,2\n".encode("cp1251"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1.234;2\n", r"line 2, column 'a': '1.234' may have.*decimal=','"),
        ("a\tb\n1,234\t2\n", r"'1,234' may have.*decimal='\.'"),
        ("a,b\n01/02/2024,2\n", r"line 2, column 'a': '01/02/2024' may.*date_order='dmy'"),
        ("a,b\n13/02/2024,1\n14/02/2024,1\n02/13/2024,2\n", "line 4.*not a date with the day"),
        ("a,b\n", "no row of data"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4 has 1 cell "),
        ("a,b\n1,2\nnote\n4,5\n", "line 3 has 1 cell "),
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "line 4 has 3 cells between commas"),
        ("a,b,c\n1,2,3\n4,5,6\nx,7", "line 4 has 2 cells"),
        ("a,a\n1,2\n", "more than one column is named 'a'"),
        ('a,b\n1,"x\n2,y\n', "line 2: not valid CSV"),
        ("1 1:2\n2 1:3\n", "use read_libsvm"),
        (b"\xd0\xcf\x11\xe0", r"\.xls workbook"),
        ('[{"a":1,"b":2},\n{"a":3,"b":4}]', "JSON"),
        (bytes(range(32)), "binary"),
        (b"PAR1\x15\x00", "Parquet file is damaged"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "compressed file is damaged"),
        ("é,b\n1,2\n".encode() + b"\xe9,3\n", "line 3 is not UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_doubt_or_a_fault_is_named(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


@pytest.mark.parametrize(
    "name", ["German", "aligned", "quoted", "UTF-16", "zip", "xlsx", "Parquet"]
)
def test_any_bytes_give_a_table_or_a_clear_error(name):
    content, generator = SAME[name](), random.Random(name)
    content = content.encode() if isinstance(content, str) else content
    pieces = [b'"', b"\n", b"\r", b"\0", b",", b";", b" ", b"\xff", b"1e999", b"/", b":", b""]
    failures = set()
    for _ in range(25):
        damaged = bytearray(content)
        for _ in range(generator.choice([1, 1, 5])):
            at = generator.randrange(len(damaged))
            damaged[at : at + generator.choice([0, 1, 1, 30])] = generator.choice(pieces)
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                read(bytes(damaged))
        except ValueError as error:
            failures.add(type(error).__name__)
    assert failures <= {"ValueError", "StrayTextError"}


def test_a_pipe_is_read_like_a_file(monkeypatch):
    class Pipe(io.BytesIO):
        def seekable(self):
            return False

        def read(self, size=-1):
            return super().read(min(size, 100))

    for name in ("gzip", "xlsx", "Parquet"):
        monkeypatch.setattr(source.sys, "stdin", io.TextIOWrapper(Pipe(SAME[name]())))
        assert read_table("-").to_dict("list") == FRAME.to_dict("list")
