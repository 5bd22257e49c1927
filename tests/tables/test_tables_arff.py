"""ARFF files are read as their headers declare."""

import pandas as pd
import pytest
from table_samples import read, run  # noqa: F401

from widemargin import load

# ruff: noqa: F811
HEAD = """% 1: pears, picked by hand
@RELATION 'autumn pears'

@attribute 'net mass' NUMERIC % in grams
@attribute\tplot { 3, 1,2}
@Attribute note string
@attribute grade {'low, soft',top}
@DATA
"""


def test_quotes_comments_gaps_and_sparse_rows():
    table = read(
        HEAD
        + "1.250, 1, 'it\\'s 50% {ripe}', \"low, soft\" % bruised\n"
        + "% between rows\n\n"
        + "?,?,firm one,top\n"
        + "{2 'a, b', 3 top}\n"
        + "7\t2\t?\ttop\n"
    )
    assert table.astype(object).where(table.notna(), None).to_dict("list") == {
        "net mass": [1.25, None, 0, 7],
        "plot": ["1", None, "3", "2"],
        "note": ["it's 50% {ripe}", "firm one", "a, b", None],
        "grade": ["low, soft", "top", "top", "top"],
    }


@pytest.mark.parametrize(
    ("pattern", "cell"),
    [
        ("", "2024-02-01T09:30:00"),
        ('"dd/MM/yyyy HH:mm"', "'01/02/2024 09:30'"),
        ("\"yyMMdd'T'HHmm\"", "240201T0930"),
    ],
)
def test_dates_follow_their_pattern(pattern, cell):
    table = read(f"@relation r\n@attribute at date {pattern}\n@attribute x real\n@data\n{cell},1\n")
    assert table["at"].tolist() == [pd.Timestamp("2024-02-01 09:30")]


def test_nominal_codes_are_categories_to_a_model(run):
    rows = "".join(
        f"{at},{at % 3 + 1},x,{'top' if at > 5 else repr('low, soft')}\n" for at in range(12)
    )
    run("fit data -o model --drop note", data=HEAD + rows)
    kinds = {column["name"]: column["kind"] for column in load("model").columns_}
    assert (kinds["net mass"], kinds["plot"]) == ("number", "category")
    new = HEAD + "0,1,x,?\n11,3,x,?\n"
    assert run("predict model new", new=new).rows[1:] == [["low, soft"], ["top"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD + "1,2,x\n", "line 9 has 3 cells, not 4"),
        (HEAD + "1,4,x,top\n", "line 9, column 'plot': '4' is not what"),
        (HEAD + "{4 1}\n", "line 9: '4 1' is not an index and a value"),
        (HEAD + "1,2,x,top,{5}\n", "line 9 has a weight"),
        (HEAD.replace("string", "relational"), "line 6: an attribute needs"),
        (HEAD.replace("note", "plot"), "more than one column is named 'plot'"),
        (HEAD, "no row of data"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_fault_is_named(content, message):
    with pytest.raises(ValueError, match=message):
        read(content)
