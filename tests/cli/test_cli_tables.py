"""Messy tables through `fit` and `predict`."""

import gzip
import io
import json
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from table_samples import NAMES, ROWS, numbers_as, run, text, workbook  # noqa: F401

from widemargin import SVC, SVR, KernelLogisticRegression, TableModel, load, save
from widemargin._tables.read import text_file
from widemargin._tables.read.options import TableOptions
from widemargin._tables.training_rows import read_training_data
from widemargin.io import read_table

# ruff: noqa: F811
FRAME = pd.DataFrame(ROWS, columns=NAMES)
GERMAN = text(separator=";", spell=numbers_as(".,", "%d.%m.%Y"))
FILES = {
    "German": lambda: ("Messung\n\n" + GERMAN).encode("cp1252"),
    "American": lambda: text(spell=numbers_as(",.", "%m/%d/%Y")).encode("utf-16"),
    "xlsx": lambda: workbook(data=[NAMES, *ROWS]),
    "Parquet": lambda: FRAME.to_parquet(),
}
SMALL = "x,c,y\n0,u,a\n1,v,a\n8,u,b\n9,v,b\n"


def trained(**options):
    """Save the model that `fit` would for the file "data", with no time spent on validation."""
    data = read_training_data(Path("data"), TableOptions(as_flags=True), **options)
    estimator = SVR() if data.class_names is None else SVC()
    save(data.annotate(data.table_model(estimator, scale=True).fit(data.features, data.y)), "model")
    return load("model")


@pytest.fixture
def fit(run):
    def fit(content, **options):
        Path("data").write_bytes(content if isinstance(content, bytes) else content.encode())
        return trained(**options)

    return fit


@pytest.mark.parametrize("name", FILES)
def test_a_model_and_a_file_may_each_be_in_any_dialect(name, run, fit):
    model = TableModel(SVR(), adapt_defaults=False)
    expected = model.fit(FRAME.drop(columns="length"), FRAME.length).predict(FRAME)
    for training, new in ((FILES[name](), text()), (text(), FILES[name]())):
        fit(training, target="length")
        result = run("predict model new", new=new)
        assert_allclose([float(cell) for (cell,) in result.rows[1:]], expected, rtol=1e-12)
        error = ((expected - FRAME.length) ** 2).mean() / FRAME.length.var(ddof=0)
        assert result.err.endswith(f"R² {1 - error:.4f} (12 rows)\n")


def test_the_summary_states_each_decision_and_flags_override_them(run):
    rows = [
        [f"u{at}", "?" if at == 3 else f"{at},5", {0: "p", 1: "q"}.get(at, "Rr"[at % 2]), at % 3]
        for at in range(60)
    ]
    data = "Title\n" + text(
        [[*row, "ab"[at > 29]] for at, row in enumerate(rows)], list("ixcny"), ";"
    )
    summary = " ".join(run("fit data -o model", data=data).out.split())
    for decision in ("semicolons", "line 1 skipped", "decimal comma", "median, 30.5", "2 rare"):
        assert decision in summary
    assert "like an ID" in summary
    summary = " ".join(run("fit data -o model --fill 2=0 --rare 1").out.split())
    assert ("given value, 0" in summary, "rare levels" in summary) == (True, False)
    assert "line 6, column 'x'" in run("fit data -o model --missing error", 1).err
    run("fit data -o model --keep i --drop X --categorical 4")
    kinds = {column["name"]: column["kind"] for column in load("model").columns_}
    assert kinds == {"i": "category", "c": "category", "n": "category", "x": "dropped"}


@pytest.mark.parametrize(
    ("data", "flag"),
    [
        ("x;y\n1.250;a\n9.500;b\n", "--decimal ','"),
        ("x,y\n01/02/2024,a\n03/04/2024,b\n", "--date-order dmy"),
        ("x,y\n1,a\n2,a\noops,b\n9,b\n", "--stray missing"),
        ("x,y\n1,a\n2,a\nmany,b\n9,b\n", "--categorical x"),
    ],
)
def test_the_flag_that_an_error_names_settles_it(data, flag, run):
    assert flag in run("fit data -o model", 1, data=data).err
    run(f"fit data -o model {flag}")
    assert len(run("predict model data").rows) == data.count("\n")


@pytest.mark.parametrize("flag", ["--header 0", "--separator ab", "--encoding rot13", "--stray x"])
def test_a_wrong_reading_flag_is_named(flag, run):
    assert flag.split()[0] in run(f"predict model absent {flag}", 2).err


def test_rows_without_a_target_are_left_out_and_classes_get_one_spelling(fit):
    with pytest.warns(UserWarning, match="line 4|'YES.' is taken for the class 'Yes'") as caught:
        model = fit("x,y\n0,Yes\n1,Yes\n5,?\n2,YES.\n9,no\n")
    assert (len(caught), model.classes_.tolist()) == (2, ["Yes", "no"])
    assert model.estimator_.shape_fit_ == (4, 1)


def test_zero_padded_ids_and_a_class_of_one_row_are_noticed(fit):
    rows = [[f"{row * 7919 % 10007:06}", row % 7, row % 2] for row in range(60)]
    with pytest.warns(UserWarning, match="line 62, column 'y': 'l' makes a class of one row"):
        model = fit(text([*rows, ["020000", 1, "l"]], ["customer", "x", "y"]))
    assert [column["kind"] == "number" for column in model.columns_].count(True) == 1
    assert model.transform(pd.DataFrame({"x": [1]})).shape == (1, 1)


def test_a_dash_for_a_quantity_is_no_target(fit):
    with pytest.warns(UserWarning, match=r"1 row \(line 3\) with no target"):
        assert fit("x,y\n0,0.5\n1,-\n2,1.5\n4,2.5\n").estimator_.shape_fit_ == (3, 1)


def test_an_unreadable_input_is_not_blamed_on_the_output(run, fit):
    fit(SMALL)
    Path("folder").mkdir()
    assert "folder: the folder has no Parquet files" in run("predict model folder -o out", 1).err


def test_labels_are_matched_despite_case_padding_and_a_full_stop(run, fit):
    fit(SMALL)
    result = run("evaluate model new --json", new="Y,C,X\n B.,u,9\nA,u,0\n?,u,1\nz,v,2\n")
    assert "1 row with no usable target left out, from line 4" in result.err
    found = json.loads(result.out)
    assert (found["confusion"], found["rows_of_unknown_classes"]) == ([[1, 0], [0, 1]], 1)
    assert run("predict model new").rows[1:] == [["b"], ["a"], ["a"], ["a"]]


def test_a_file_without_a_header_is_matched_by_position(run, fit):
    fit("a,0,u\na,1,v\nb,8,u\nb,9,v\n", target="1")
    assert run("predict model new", new="9,u\n").rows[1:] == [["b"]]
    result = run("predict model new", new="|1x3 junk\nb., 9, u\na., 0, u\n")
    assert (result.rows[1:], "100.00%" in result.err) == ([["b"], ["a"]], True)
    assert "needs 3 or 2" in run("predict model new", 1, new="1,2,3,4\n").err


def test_training_s_notation_settles_a_file_that_proves_nothing(run, fit):
    fit("x;y\n0,5;low\n1,5;low\n1.200;high\n1.300;high\n")
    assert run("predict model new", new="x;id\n1.250;1\n").rows[1:] == [["high"]]
    assert "--decimal" in run("predict model new", 1, new="x,id\n1.250,1\n").err
    assert run("predict model new --decimal point").rows[1:] == [["low"]]


def test_the_notation_never_changes_between_chunks(run, fit, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 2000)
    fit("x,y\n13/01/2024,jan\n14/01/2024,jan\n13/03/2024,mar\n14/03/2024,mar\n")
    ambiguous, proof = "03/01/2024\n" * 600, "03/13/2024\n" * 400
    result = run("predict model new", new="x\n" + proof + ambiguous)
    assert result.rows[1:] == [["mar"]] * 1000
    result = run("predict model new -o out", 1, new="x\n" + ambiguous + proof, out="old")
    assert "line 602, column 'x'" in result.err
    assert ("--date-order" in result.err, Path("out").read_text()) == (True, "old")


def test_each_input_row_has_its_output_row_and_each_warning_comes_once(run, fit, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_SIZE", 1000)
    fit(SMALL)
    result = run("predict model new --id id", new="id,c,x\n" + "1,u,0\n,,\n\n2,w,9\n3,u,99\n" * 200)
    assert [row[0] for row in result.rows] == ["id"] + ["1", "", "2", "3"] * 200
    assert [row[1] for row in result.rows[1::2]] == ["a", "b"] * 200
    assert sorted(result.err.splitlines()) == [
        "Warning: 200 rows (first at line 3) with every feature empty, predicted from imputed "
        "values alone",
        "Warning: column 'c': 200 rows (first at line 5: 'w') with a value not seen in training, "
        "which counts as none of the known ones",
        "Warning: column 'x': 200 rows (first at line 6: '99') far outside the training range, "
        "0 to 9",
    ]


def test_libsvm_rows_on_another_scale_warn(run, fit):
    fit("1 1:0.1\n1 1:0.2\n2 1:0.8\n2 1:0.9\n")
    assert "1 row (line 2) far outside" in run("predict model new", new="1:1\n1:90\n").err


def test_ids_come_through_as_written_but_never_as_formulas(run, fit):
    fit(SMALL)
    ids = ["007", "-1", "+2.5e3", "a;=b", 'x,"y"\nz', "=1+1", "-A1", "@x", "+1+1"]
    result = run(
        "predict model new --id =id", new=text([[one, 0, "u"] for one in ids], ["=id", *"xc"])
    )
    assert [row[0] for row in result.rows] == ["'=id", *ids[:5], *("'" + one for one in ids[5:])]
    assert '"a;=b"' in result.out


def test_probabilities_as_csv_and_as_json(run, fit):
    fit(SMALL)
    assert "Fit it with --proba" in run("predict model data --proba", 1).err
    table = read_table("data")
    model = TableModel(KernelLogisticRegression()).fit(table[["x", "c"]], table.y)
    save(model, "model")
    header, *rows = run("predict model data --proba").rows
    assert header == ["prediction", "proba_a", "proba_b"]
    assert np.array(rows)[:, 1:].astype(float).tolist() == model.predict_proba(table).tolist()
    first, *others = json.loads(run("predict model data --proba --json --id c").out)
    assert first == dict(zip(["c", *header], ["u", "a", *map(float, rows[0][1:])], strict=True))
    assert len(others) == 3


def test_standard_input(run, monkeypatch):
    for command in ("fit - -o model", "predict model - -o out"):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(SMALL.encode())))
        )
        run(command)
    assert Path("out").read_text() == "prediction\na\na\nb\nb\n"


@pytest.mark.resources
@pytest.mark.parametrize("flags", ["", "--decision --threshold 0 --explain 2"])
def test_memory_does_not_grow_with_the_file(run, fit, monkeypatch, flags):
    for module in ("text_file", "source"):
        monkeypatch.setattr(f"widemargin._tables.read.{module}.BLOCK_SIZE", 2**14)
    fit(SMALL)
    peaks = []
    for count in (4_000, 24_000):
        Path("new").write_text("x,c,y\n" + "0.50000000000,u,a\n" * count)
        tracemalloc.start()
        assert f"{count:,} of {count:,}" in run(f"predict model new -o out {flags}").err
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
