"""`read_table` gives the same table however it was saved, or says what it needs to know."""

import bz2
import csv
import gzip
import io
import lzma
import random
import warnings
import zipfile
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from table_samples import NAMES, ROWS, numbers_as, read, text, workbook

from widemargin._tables.read import source, text_file
from widemargin.io import read_table

CLEAN = text()
HEADER, BODY = CLEAN.split("\n", 1)
FRAME = pd.DataFrame(ROWS, columns=NAMES).astype({"seen": "datetime64[us]"})
GERMAN = text(separator=";", spell=numbers_as(".,", "%d.%m.%Y"))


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
    "UTF-32": lambda: CLEAN.encode("utf-32"),
    "Windows-1252": lambda: GERMAN.encode("cp1252"),
    "title": lambda: "Field notes, 2024\n\n" + CLEAN,
    "padded title": lambda: "Field notes,,,,\nRows:,12,,,\n,,,,\n" + CLEAN,
    "group names": lambda: "where,size,,when,\n" + CLEAN,
    "comments": lambda: "# made by hand\n" + CLEAN.replace("\nOslo", "\n# next\nOslo"),
    "blank rows": lambda: "\n" + CLEAN.replace("\nOslo", "\n\n,,,,\n  \nOslo") + ",,,,\n\n",
    "empty columns": lambda: "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "aligned": lambda: FRAME.to_string(index=False),
    "spaces and quotes": lambda: text(separator=" "),
    "Markdown": lambda: "|".join(NAMES) + "\n" + "---|" * 4 + "---\n" + text(ROWS, [], "|"),
    "underlined": lambda: f"{HEADER}\n{','.join('-' * len(name) for name in NAMES)}\n{BODY}",
    "doubled tabs": lambda: text(separator="\t").replace("\t1087", "\t\t1087"),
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
        monkeypatch.setattr("widemargin._tables.read.csv_reader.SAMPLE_ROWS", 4)
        assert read(SAME[name]()).to_dict("list") == FRAME.to_dict("list")


def test_line_numbers_survive_blocks_and_cells_of_many_lines(monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 16)
    monkeypatch.setattr("widemargin._tables.read.csv_reader.SAMPLE_ROWS", 4)
    content = (
        "note,x\n" + "a,1\n" * 9 + '"say ""hi"",\n\n' + "again\n" * 9 + '",2\n\n' + "b,3\n" * 9
    )
    assert read(content).note[9] == 'say "hi",\n\n' + "again\n" * 8 + "again"
    with pytest.raises(ValueError, match="line 33, column 'x': 'oops'"):
        read(content + "c,oops\n")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("n_before", [0, 30, 3000])
def test_the_first_accent_may_come_late(encoding, n_before, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 4096)
    for word in ["é", "Müller", "°C", "in €", "São João"]:
        words = ["plain"] * n_before + ["x", word]
        content = text(list(enumerate(words)), ["n", "word"]).rstrip()
        assert read(content.encode(encoding))["word"].tolist() == words


def test_a_file_that_changes_its_encoding_is_refused(monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 16)
    with pytest.raises(ValueError, match=r"line 22 is not UTF-8 text.*encoding="):
        read(("é,b\n" + "1,2\n" * 20).encode() + b"\xe9,3\n")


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


def test_a_pandas_index_in_parquet_is_not_the_last_column():
    assert list(read(FRAME.set_index("site").to_parquet())) == NAMES


def test_a_named_index_that_is_stored_as_a_range_is_a_column():
    frame = FRAME.set_axis(pd.RangeIndex(100, 124, 2, name="customer"))
    table = read(frame.to_parquet(row_group_size=5))
    assert table.to_dict("list") == frame.reset_index().to_dict("list")
    assert list(table) == ["customer", *NAMES]


def test_int96_timestamps_keep_far_years():
    ends = [datetime(9999, 12, 31), datetime(1600, 1, 1), datetime(2020, 1, 1, 12)]
    file = io.BytesIO()
    parquet.write_table(pa.table({"end": ends}), file, use_deprecated_int96_timestamps=True)
    assert read(file.getvalue())["end"].tolist() == ends


def test_a_dotted_name_is_not_the_field_of_a_record():
    plain, file = {"s.x": [1.5, 2.5], "y": ["p", "q"]}, io.BytesIO()
    parquet.write_table(pa.table({"s": [{"x": 7.0}] * 2, **plain}), file)
    with pytest.warns(UserWarning, match="left out: 's'"):
        assert read(file.getvalue()).to_dict("list") == plain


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
        ('a,b\n1,"x\nand y\n', "line 2: not valid CSV"),
        ("1 1:2\n2 1:3\n", "use read_libsvm"),
        (b"\xd0\xcf\x11\xe0", "workbook is damaged"),
        ('[{"a":1,"b":2},\n{"a":3,"b":4}]', "JSON"),
        (bytes(range(256)), "is not UTF-8 text"),
        (b"PAR1\x15\x00", "Parquet file is damaged"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "compressed file is damaged"),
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
    for _ in range(8 if name == "xlsx" else 25):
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


@pytest.mark.parametrize(
    "content", ["x,y\n1,Москва\n".encode("cp1251"), b"x,y\n1,\xc3\xa9\n2,\xe9\n"]
)
def test_text_that_comes_out_garbled_gets_a_warning(content):
    with pytest.warns(UserWarning, match="If wrong, name its encoding"):
        read(content)
