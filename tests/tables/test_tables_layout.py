"""Each line of a file is taken for what it is: header, data, units, totals or a note."""

import numpy as np
import pandas as pd
import pytest
from table_samples import NAMES, ROWS, read, run, text  # noqa: F401

from widemargin import TableModel, save
from widemargin._tables.read import text_file

# ruff: noqa: F811
CLEAN = text()
HEADER, BODY = CLEAN.split("\n", 1)
FRAME = pd.DataFrame(ROWS, columns=NAMES).astype({"seen": "datetime64[us]"})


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
        (CLEAN + "Source: our own,,,,\n", "line 14 is taken for a note"),
        (CLEAN + "Grand Total,1500,40,,\n", "line 14 is taken for totals"),
        (f"{HEADER}\n,-,-,,\n{BODY}", "line 2 is taken for a row of units"),
        (f"{HEADER}\n,g,-,,\n{BODY}", "line 2 is taken for a row of units"),
        (f"{HEADER}\n,grams,inches,,\n{BODY}", "line 2 is taken for a row of units"),
        (f"{HEADER}\n,(g),(mm),,\n{BODY}", "line 2 is taken for a row of units"),
    ],
    ids=lambda value: value[-20:],
)
def test_rows_that_are_not_data_are_skipped_aloud(content, message):
    with pytest.warns(UserWarning, match=message):
        assert read(content).to_dict("list") == FRAME.to_dict("list")


@pytest.mark.parametrize("last", ["average,9,9", "Total,9,red"])
def test_a_last_row_that_only_sounds_like_totals_stays(last):
    third = last.rpartition(",")[2]
    assert len(read("a,b,c\n" + f"good,1,{third}\nbad,2,{third}\n" * 2 + last)) == 5


@pytest.mark.parametrize("ones", [0, 1])
def test_a_last_row_that_adds_up_by_chance_stays(ones):
    assert len(read("a,b\n" + "p,0\n" * 12 + f"p,{ones}\nq,{ones}\n")) == 14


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
        ("a,b\nroof,1.5,2\nroad,2.5,1\nroof,3.5,7\n", ["column1", "a", "b"], 3),
        ("a,b\n1.5,2,roof\n2.5,1,road\n3.5,7,roof\n", ["a", "b", "column3"], 3),
        ("land,2022,2021\nPeru,4,5\nChad,6,7\n", ["land", "2022", "2021"], 2),
        ("city\nNew York\nOslo\nRome\n", ["city"], 3),
        ("a    b    c\n1    2    3\n4         6\n7    8    9\n", ["a", "b", "c"], 3),
    ],
    ids=lambda value: str(value)[:16],
)
@pytest.mark.filterwarnings("ignore:line 1 skipped")
def test_the_header_is_told_from_the_data(content, names, n_rows):
    table = read(content)
    assert list(table) == (names or [f"column{at + 1}" for at in range(table.shape[1])])
    assert (len(table), table.shape[1] > 1) == (n_rows, names != ["city"])


def test_a_row_that_only_begins_with_dashes_is_no_rule():
    rows = [",".join("abcdefghi"), "---," * 8 + "4", *["5,3," * 4 + "7"] * 3]
    with pytest.raises(ValueError, match="line 2, column 'a': '---' is not a finite number"):
        read("\n".join(rows))


@pytest.mark.parametrize(
    "bands",
    [
        np.linspace(3600, 600, 25),
        np.linspace(950.25, 990.75, 4),
        1e7 / np.arange(1000, 1120, 10),
        np.r_[400.5:410, 405.25:415],
    ],
    ids=["falling", "few", "uneven", "two ranges"],
)
@pytest.mark.parametrize("words", [[], ["oil"], ["oil", "protein"]], ids=len)
@pytest.mark.parametrize("mark", ".,")
def test_wavelengths_are_names_and_a_spectrum_is_not(bands, words, mark):
    # These spectra rise from end to end, as their wavelengths may.
    spectra = np.random.default_rng(0).uniform(0.01, 0.1, (30, len(bands))).cumsum(axis=1)
    rows = [
        ["pq"[at % 2], at % 7][: len(words)] + [f"{one:.4f}" for one in spectra[at]]
        for at in range(30)
    ]
    names = words + [f"{band:.2f}".replace(".", mark) for band in bands]
    body = text(rows, [], ";").replace(".", mark)
    table = read(";".join(names) + "\n" + body)
    assert (list(table), len(table), len(read(body))) == (names, 30, 30)


def test_a_header_with_repeated_names_is_no_row():
    rows = [[f"g{at}", at * 7 % 11, "AP"[at % 2], at % 5, "AP"[at % 3 > 0]] for at in range(30)]
    with pytest.raises(ValueError, match="more than one column is named 'call'"):
        read(text(rows, ["gene", 4, "call", 2, "call"]))


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("later", ["plain", 'a screen of 32"', 'she said "no" to it', '"open too'])
@pytest.mark.parametrize("order", [1, -1], ids=["text last", "text first"])
def test_a_quote_that_is_left_open_swallows_no_rows(separator, later, order):
    texts = [f"word {'abcdefghijkl'[at]}" for at in range(12)]
    texts[3], texts[8] = '"better late', later
    rows = [["kind", "text"], *(["pq"[at % 2], one] for at, one in enumerate(texts))]
    content = "".join(separator.join(row[::order]) + "\n" for row in rows)
    assert read(content)["text"].tolist() == texts


def test_a_cell_of_two_lines_may_have_a_separator_on_each():
    rows = [[at, f"town {at}", "pq"[at % 2]] for at in range(9)]
    rows[4][1] = "12 High St, Flat 2\nLeeds, UK"
    assert read(text(rows, ["n", "address", "kind"])).to_numpy().tolist() == rows


@pytest.mark.parametrize("gap", [" ", "   "])
@pytest.mark.parametrize("quote", ['"', ""])
def test_numbers_between_spaces_may_have_a_tab_before_a_name(gap, quote):
    rows = [[at + 0.5, at % 3, 1000 + at, "van" + " no" * (at % 3)] for at in range(9)]
    content = "".join(f"{gap.join(map(str, row[:3]))}.\t{quote}{row[3]}{quote}\n" for row in rows)
    assert read(content).to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("types", "roles", "names"),
    [
        ("d\td\tc", "class\t\t", ["code", "x", "y"]),
        ("no yes\tdiscrete\tcontinuous", "c\t\tignore", ["code", "y"]),
        ("d\td\tc", "\t\t", ["y", "code", "x"]),
    ],
)
def test_orange_s_types_and_roles_are_followed(types, roles, names):
    table = read(f"y\tcode\tx\n{types}\n{roles}\n" + "no\t1\t0.5\nyes\t2\t1.5\n" * 3)
    assert (list(table), table["y"].tolist()) == (names, ["no", "yes"] * 3)
    assert table["code"].dtype == "category"


def test_a_bar_after_a_full_stop_starts_a_comment():
    rows = [[at * 7 % 9, "FM"[at % 2], ["negative", "sick"][at > 5]] for at in range(9)]
    content = "".join(f"{age},{sex},{kind}.|{3700 + age}\n" for age, sex, kind in rows)
    assert read(content).to_numpy().tolist() == rows


@pytest.fixture
def predict(run):
    table = pd.DataFrame({"a": [-2, -1, 1, 2], "b": [0, 1, 0, 1]})
    save(TableModel().fit(table, list("ppqq")), "model")
    return lambda content, flags="", status=0: run(
        f"predict model new {flags}", status, new=content
    )


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("k,1,2\nl,-1,2\nm,3,1\nTotal,0.5,0.1\n", "k l m Total"),
        ("k,1,2\nl,-1,2\nm,3,1\nSum,3,0.1\n", "k l m Sum"),
        ("k,1,2\nl,-1,2\nm,3,1\nTotal,3,5\n", "k l m"),
        ("k,1,2\nl,2,2\nm,3,1\nTotal,6,1.2\n", "k l m"),
        ("k,1,2\nTotal,1,2\n", "k"),
        ("---,---,---\nk,1,2\nl,-1,2\n", "--- k l"),
        ("----,-,-\nk,1,2\nl,-1,2\n", "k l"),
        (",-,-\nk,1,2\nl,-1,2\n", "k l"),
        ("j,-,-\nk,1,2\nl,-1,2\n", "j k l"),
        ("#1,1,2\n# a remark\n#3,3,1\n", "#1 #3"),
        ("k,1,2\nname,a,b\nl,-1,2\n", "k l"),
        ("k,1,2\nl,-1,2\n\nEnd\n", "k l"),
    ],
)
def test_predict_writes_one_row_for_each_row_of_data(predict, body, names):
    rows = predict("name,a,b\n" + body, "--id name --stray missing").rows[1:]
    assert [row[0].lstrip("'") for row in rows] == names.split()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,a,b\n#1,1,2\n#2,-1\n#3,3,1\n", "line 3 has 2 cells"),
        ("name,a,b\n#ab,1,2\n#cd\n#ef,3,1\n", "line 3 has 1 cell"),
        ("name,a,b\nk,1,2\n#x,-1\nm,3,1\n", "line 3 has 2 cells"),
        ("name,a,b\nAcme,1,2\nBolt,3,1\nCrest\n", "line 4 has 1 cell"),
        ("name a b\n" + "k 1 2\nlonger 30 1\n" * 4 + "n 2\n", "line 10 has 2 cells"),
        ("name,a,b\nk,1,2\nl,3,1\nTotal,50,70\n", "line 4 says 'Total'"),
        ("a,b\n-,-\n1,2\n3,1\n", "--header 1"),
    ],
)
def test_a_line_that_may_be_data_is_not_skipped(predict, content, message):
    assert message in predict(content, status=1).err


def test_the_flag_settles_a_line_in_doubt(predict):
    assert len(predict("a,b\n-,-\n1,2\n3,1\n", "--header 1").rows[1:]) == 3
    content = "7,5\n" + "1,2,3\n6,5,4\n" * 2
    with pytest.raises(ValueError, match=r"line 1 has values, but fewer.*header=False"):
        read(content)
    with pytest.warns(UserWarning, match="line 1 skipped"):
        assert read(content, header=False).shape == (4, 3)


def test_totals_are_known_after_their_rows_have_gone_by(predict, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 600)
    content = "name,a,b\n" + "k,1,2\n" * 700
    assert len(predict(content + "Total,700,1400\n").rows[1:]) == 700
    assert len(predict(content + "Total,1.5,1\n").rows[1:]) == 701
