"""LIBSVM files as the commands read them, and the target's task and classes."""

from io import StringIO

import pandas as pd
import pytest

from widemargin._tables.encode.target import read_classes, task_of
from widemargin._tables.read.libsvm_reader import LibsvmData, is_libsvm, read_records
from widemargin._tables.read.options import TableOptions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("+1 1:2 3:4", True),
        ("# note\n\n1\n-1\t7:1e-3", True),
        ("1:2 3:4", True),
        ("a,b\n1,2", False),
        ("x\n1", False),
        ("start 10:30,b\n1,2", False),
    ],
)
def test_the_format_is_told_from_the_content(text, expected):
    assert is_libsvm(text.split("\n")) == expected


def test_libsvm_values_land_in_their_columns():
    data = LibsvmData.of(read_records(StringIO("+1 3:-2.5e1\t1:.5 # note\n\n-1\n2:7")))
    assert data.columns(data.first_index).toarray().tolist() == [
        [0.5, 0, -25],
        [0, 0, 0],
        [0, 7, 0],
    ]
    assert data.labels.to_dict() == {1: "+1", 3: "-1", 4: ""}
    assert data.columns(1, width=2).toarray()[0].tolist() == [0.5, 0]
    assert data.columns(0, width=5).toarray()[0].tolist() == [0, 0.5, 0, -25, 0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cat 1:1", "the label 'cat' is not a number"),
        ("nan 1:1", "the label 'nan' is not a number"),
        ("1 1:nan", "item '1:nan': the value is missing"),
        ("1 1:1e999", "not a finite number"),
        ("1 1:1_0", "not a finite number"),
        ("1 1:1.2.3", "not a finite number"),
        ("1 1: 2", "item '1:'"),
        ("1 1:2 3", "item '3': expected index:value"),
        ("1 -1:2", "expected index:value"),
        ("1 1.5:2", "expected index:value"),
        (f"1 {10**20}:2", "1 to 15 digits"),
        ("1 2:1 1:1 2:3", "index 2 appears twice"),
    ],
)
def test_a_bad_libsvm_line_is_named(line, message):
    with pytest.raises(ValueError, match=f"^line 3.*{message}"):
        read_records(StringIO(f"1 1:1\n\n{line}\n1 1:1"))


@pytest.mark.parametrize(
    ("cells", "in_csv", "in_libsvm"),
    [
        (["a", "b", "c"], True, True),
        ([1, 2, 3] * 2, True, True),
        ([0.5, 1.5] * 2, True, True),
        ([1, 2, 3, "other"] * 2, True, True),
        ([f"{code:03}" for code in range(30)], True, True),
        ([0.5, 1.5, 2.5] * 2, False, False),
        ([0.5, 1.5, 2.5, "oops"], False, False),
        ([100, 250, 370], False, True),
        ([*range(30, 56)] * 5, False, True),
    ],
)
def test_the_task_is_inferred(cells, in_csv, in_libsvm):
    cells = pd.Series(map(str, cells))
    assert (task_of(cells, TableOptions()) == "classes") == in_csv
    assert (task_of(cells, TableOptions(), is_libsvm=True) == "classes") == in_libsvm


@pytest.mark.parametrize(
    ("cells", "libsvm", "labels", "names"),
    [
        (["10", "2.0", "10"], False, [10, 2, 10], ["2.0", "10"]),
        (["007", "12"], False, ["007", "12"], ["007", "12"]),
        (["1", "1.0"], False, ["1", "1.0"], ["1", "1.0"]),
        (["+1", "-1", "1"], True, [1, -1, 1], ["-1", "+1"]),
        (["0.5", "2", ".5"], True, ["0.5", "2", "0.5"], ["0.5", "2"]),
    ],
)
def test_classes_keep_their_spelling(cells, libsvm, labels, names):
    y, spelled = read_classes(pd.Series(cells), is_libsvm=libsvm)
    assert (y.tolist(), spelled) == (labels, names)
