"""Wide tables are read in bulk, long ones in threads and one row by itself, all to one effect."""

import csv
import io
from datetime import UTC, datetime
from decimal import Decimal
from unicodedata import normalize

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from benchmarks import tables
from widemargin import SVC, TableModel, TableWarning
from widemargin._tables.read import text_file
from widemargin.io import read_table


def read(columns, separator=";", **options):
    lines = map(separator.join, [columns, *zip(*columns.values(), strict=True)])
    return read_table(io.StringIO("\n".join(lines)), **options)


def noise(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns)).round(4)
    return pd.DataFrame(values).add_prefix("x")


@pytest.mark.parametrize("mark", [".", ","])
def test_numbers_are_correctly_rounded(mark):
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 10, 2000) * 10.0 ** rng.integers(-3, 12, 2000)
    # These lie as near to the middle between two doubles as their digits allow.
    middles = [Decimal(one) + Decimal(np.spacing(one)) / 2 for one in values]
    cells = {f"d{n}": [f"{-one:.{n}g}" for one in middles] for n in (5, 15, 16, 17, 19, 20, 70)}
    cells["forms"] = ["+.5", "5.", "-0.0", "1E-400", "1.5e+3", " 2.25", "\xa03.5", "0.1"] * 250
    written = {name: [one.replace(".", mark) for one in own] for name, own in cells.items()}
    table = read(written, na=[])
    for name, own in cells.items():
        assert table[name].tolist() == [*map(float, own)]


@pytest.mark.parametrize("cell", ["1e", "1e+", "1.2.3", "--1", "+", "1e999", "inf", "0x10"])
def test_what_only_starts_like_a_number_is_stray(cell):
    with pytest.raises(ValueError, match="line 4, column 'a'"):
        read({"a": ["0.5", "1.5", cell, "2.5"], "b": ["1"] * 4}, stray="error", numeric="a")


@pytest.mark.parametrize("copies", [1, 7000])
def test_a_column_among_plain_ones_keeps_its_meaning(copies):
    cases = {
        "proof": (["0,5", "", "NA"], [0.5, np.nan, np.nan]),
        "thousands": (["1.250", "2.500", "3.000"], [1250, 2500, 3000]),
        "whole": (["1", "-2", "3"], [1, -2, 3]),
        "zip": (["01234", "5", "7"], ["01234", "5", "7"]),
        "day": (["20240131"] * 3, [datetime(2024, 1, 31)] * 3),
        "sale_date": (["45322"] * 3, [datetime(2024, 1, 31)] * 3),
    }
    cells = {name: written * copies for name, (written, _) in cases.items()}
    with pytest.raises(ValueError, match=r"column 'thousands'.* may have a decimal point"):
        read(cells | {"other proof": ["0.25", "1.5", "2"] * copies})
    expected = pd.DataFrame({name: values * copies for name, (_, values) in cases.items()})
    table = read(cells)
    pd.testing.assert_frame_equal(table, expected, check_dtype=False)
    assert [one.kind for one in table.dtypes] == [one.kind for one in expected.dtypes]


def test_times_in_iso_form_agree_with_python():
    moments = pd.date_range("1969-12-25", periods=90, freq="4001min")
    forms = {"a": "%Y-%m-%d %H:%M:%S", "b": "%Y-%m-%dT%H:%MZ", "c": "%d %b %Y %H:%M"}
    cells = {name: moments.strftime(form).tolist() for name, form in forms.items()}
    assert all(column.tolist() == moments.tolist() for _, column in read(cells).items())
    cells["a"][70] = "1970-02-30 00:00:00"
    with pytest.raises(ValueError, match=r"line 72, column 'a'.* is not a date"):
        read(cells)


def test_fractions_of_seconds_and_zones_agree_with_python():
    cells = ["2024-02-29T23:59:59.25+01:00", "1969-12-31 00:00:01.000125-11:30"]
    expected = [datetime.fromisoformat(one).astimezone(UTC).replace(tzinfo=None) for one in cells]
    assert read({"a": cells, "b": ["1", "2"]})["a"].tolist() == expected


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("user_17", "user_17"),
        ("ORD-17", "ORD-17"),
        ("12345678-1234-1234-1234-123456789012", "12345678-1234-1234-1234-123456789012"),
        (" red ", "red"),
        ("Mar-2024", datetime(2024, 3, 1)),
        ("Q2-2024", datetime(2024, 4, 1)),
        ("USD 5", 5),
        ("R$\uff15", 5),
        ("TRUE", True),
    ],
)
def test_a_cell_that_starts_like_an_id_may_be_a_value(cell, value):
    assert read({"a": [cell] * 3, "b": ["1", "2", "3"]})["a"].tolist() == [value] * 3


@pytest.mark.slow
@pytest.mark.parametrize("odd", [[], ["two\nlines", 'a "quote"\n, and more']])
def test_a_file_of_many_blocks_agrees_with_the_csv_module(odd):
    rng = np.random.default_rng(0)
    words = ["plain", "a, b", 'say "x"', '"', "longer than twenty-four bytes, by some way", "é"]
    notes = rng.choice(words, 60_000).tolist()
    notes[500::1000] = (odd * 30) or notes[500::1000]
    numbers = rng.integers(-(10**6), 10**6, (len(notes), 17)) / 100
    file = io.StringIO()
    rows = ([note, *row] for note, row in zip(notes, numbers.tolist(), strict=True))
    csv.writer(file).writerows([["note", *"abcdefghijklmnopq"], *rows])
    table = read_table(io.StringIO(file.getvalue()))
    assert table.pop("note").tolist() == notes
    assert_array_equal(table, numbers)
    with pytest.raises(ValueError, match=f"line {60_002 + 30 * len(odd)} has 2 cells"):
        read_table(io.StringIO(file.getvalue() + "plain,1\n"))


@pytest.mark.parametrize("code", [-9999, -1, 99, 999.9, 65535, 1e30, 10**15 - 1])
def test_a_code_is_found_in_a_wide_table(code):
    table = noise(60, 300).abs() + 1
    table.loc[[40, 45, 50], "x250"] = code
    with pytest.raises(ValueError, match=r"row 40, column 'x250'.* a code"):
        TableModel().fit(table, np.arange(60) % 2)
    with pytest.raises(ValueError, match=r"line 42, column 'x250'.* a code"):
        read_table(io.StringIO(table.to_csv(index=False)))


def test_a_wide_frame_gets_the_decisions_of_each_column():
    rng, numbers = np.random.default_rng(1), noise(60, 300)
    numbers = numbers.mask(rng.random(numbers.shape) < 0.1)
    weights, y = rng.integers(0, 4, 60), np.arange(60) % 2
    table = numbers.assign(index=np.arange(60), user_id=rng.permutation(60), void=np.nan)
    for given, repeats in ((None, 1), (weights, weights)):
        with pytest.warns(TableWarning, match="is left out"):
            model = TableModel(scale=False).fit(table, y, given)
        medians = np.nanmedian(np.repeat(numbers.to_numpy(), repeats, axis=0), axis=0)
        assert [one["kind"] for one in model.columns_] == ["number"] * 300 + ["dropped"] * 3
        assert_array_equal(model.transform(table), np.where(numbers.isna(), medians, numbers))


@pytest.mark.parametrize("names", [["x0", "big"], ["x0", "big", "colour", "day", "code", "flag"]])
def test_one_row_is_read_as_it_is_among_others(names):
    table = noise(60, 1).assign(
        big=pd.Categorical(10**17 + np.arange(60) % 3),
        colour=np.resize(["red", " Blue", None, "blue"], 60),
        day=pd.date_range("2024", periods=60, tz="Asia/Tokyo"),
        code=np.resize(np.float32([1, 2, 0.1]), 60),
        flag=np.arange(60) % 3 == 0,
    )[names]
    model = TableModel(SVC(), categorical=names[1::3]).fit(table, np.arange(60) % 2)
    rows = [model.transform(table.iloc[[at]]) for at in range(6)]
    assert_array_equal(np.vstack(rows), model.transform(table)[:6])
    with pytest.warns(TableWarning, match=r"column 'big': 1 row \(row 5: '7'\) with a value not"):
        model.predict(table.iloc[[5]].assign(big=7))


@pytest.mark.slow
@pytest.mark.parametrize("block_size", [64, 1000, 2**21])
@pytest.mark.parametrize("place", [0, 1, 3])
def test_cells_of_several_lines_keep_their_rows_and_lines(monkeypatch, block_size, place):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", block_size)
    rng = np.random.default_rng(place)
    parts = ["up", "a, b", '"so"', "down\n", "\n\n", "w" * 70]
    notes = [f"<{''.join(rng.choice(parts, rng.integers(4)))}>" for _ in range(600)]
    frame = noise(600, 3)
    frame.insert(place, "note", notes)
    content = frame.to_csv(index=False)
    assert read_table(io.StringIO(content)).to_dict("list") == frame.to_dict("list")
    with pytest.raises(ValueError, match=f"line {len(content.splitlines()) + 1} has 5 cells"):
        read_table(io.StringIO(content + "1,2,3,4,5\n"))


@pytest.mark.filterwarnings("ignore:.*taken as missing")
def test_a_long_column_of_text_is_judged_by_all_its_cells():
    top = ["unknown"] * 30
    words = ["Zürich", "18-25", " Class 1\xa0", "N/A"]
    table = read(
        {
            "x": ["1.5"] * 24_030,
            "text": top + words * 6000,
            "answer": ["True"] * 30 + ["FALSE", "true"] * 12_000,
            "size": top + ["5 mm"] * 24_000,
            "day": top + ["31 Jan 2024"] * 24_000,
            "lap": top + [f"{hours}h 30m" for hours in range(10)] * 2400,
        },
        stray="missing",
    )
    assert table.iloc[-4:-1]["text"].tolist() == ["Zürich", "18-25", "Class 1"]
    assert table["text"].isna().sum() == 6000
    assert table["answer"].sum() == 12_030
    assert table.iloc[-1, 3:].tolist() == [5, datetime(2024, 1, 31), 9.5 * 3600]


def test_digits_and_spaces_of_any_script_are_seen():
    characters = [*map(chr, range(0x80, 0xD800)), *map(chr, range(0xE000, 0x20000))]
    spelled = {one: normalize("NFKC", one) for one in characters}
    digits = {one: int(text) for one, text in spelled.items() if text in {*"123456789"}}
    table = read({f"x{at}": [one] * 3 for at, one in enumerate(digits)}, header=1, na=[])
    assert table.iloc[0].tolist() == [*digits.values()]
    spaces = filter(str.isspace, characters)
    table = read({f"x{at}": [f"é{one}"] * 3 for at, one in enumerate(spaces)}, header=1)
    assert {*table.iloc[0]} == {"é"}


@pytest.mark.slow
def test_the_benchmark_fails_only_if_a_value_is_misread(monkeypatch, capsys):
    arguments = ["--scale", "0.001", "--repeat", "1"]
    assert tables.main(arguments) == 0
    assert capsys.readouterr().out.count("| yes |") == len(tables.FILES)
    monkeypatch.setattr(tables, "read_table", lambda path: read_table(path)[::-1])
    assert tables.main(arguments) == 1
