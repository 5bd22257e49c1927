"""`widemargin fit` and `widemargin predict`, as a user runs them."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from widemargin import SVC, SVR, OneClassSVM, TableModel, load, save
from widemargin._cli.app import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
SMALL = "x,y\n0,a\n1,a\n8,b\n9,b\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a fresh folder, after writing the files given as keywords."""
    monkeypatch.chdir(tmp_path)
    Path("penguins.csv").write_bytes(PENGUINS.read_bytes())

    def run(command, status=0, **files):
        for name, content in files.items():
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        return SimpleNamespace(out=out, err=err, predictions=out.splitlines()[1:])

    return run


def test_penguins_are_fitted_and_predicted(run):
    fit = run("fit penguins.csv --target species -o model")
    features = "5 numeric, scaled; 2 categorical, one-hot: 'island' (3 levels)"
    for fact in ("333 rows", "3 classes", features, "optimal"):
        assert fact in fit.out
    assert fit.err == ""

    predict = run("predict model penguins.csv -o out.csv")
    table, written = pd.read_csv(PENGUINS), pd.read_csv("out.csv")
    right = (written.prediction == table.species).sum()
    assert right >= 330
    assert (predict.out, list(written)) == ("", ["prediction"])
    assert f"({right} of 333 rows)" in predict.err
    assert load("model").predict(table).tolist() == written.prediction.tolist()

    shuffled = table.drop(columns="species").iloc[:, ::-1].assign(note="").to_csv(index=False)
    again = run("predict model data", data=shuffled)
    assert (again.predictions, again.err) == (written.prediction.tolist(), "")


def test_regression_works_in_the_target_s_units(run):
    assert "regression (inferred" in run("fit penguins.csv --target body_mass_g -o model").out
    result = run("predict model penguins.csv")
    assert list(map(float, result.predictions)) == list(
        load("model").predict(pd.read_csv(PENGUINS))
    )
    assert float(result.err.split()[1]) > 0.85


def test_every_flag_reaches_the_model(run):
    flags = "--C 2 --gamma 0.5 --kernel poly --degree 2 --coef0 1 --epsilon 0.2 --tol 0.01 --jobs 1"
    result = run(f"fit data -o model --task regression --no-scale {flags}", data="x,y\n0,0\n1,1\n")
    model = load("model")
    expected = SVR(
        C=2, gamma=0.5, kernel="poly", degree=2, coef0=1, epsilon=0.2, tol=0.01, n_jobs=1
    )
    assert (model.estimator_.get_params(), model.scale) == (expected.get_params(), False)
    assert "'y' (last column" in result.out


def test_categorical_columns_are_taken_as_written(run):
    run("fit data -o model --categorical x", data="x,y\n1,a\n2,b\n3+,a\nNA,b\n")
    assert run("predict model data", data="x\nNA\n1\n").predictions == ["b", "a"]


@pytest.mark.parametrize(
    ("names", "written"),
    [
        (["1", "2"], ["1", "2"]),
        (["007", "1.50"], ["007", "1.50"]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"]),
        (["-1", "+1"], ["-1", "+1"]),
        (["+", "-"], ["+", "-"]),
        (["++", "+/-"], ["++", "+/-"]),
        (["+ve", "--A1"], ["'+ve", "'--A1"]),
        (["=1+1", "@SUM(A1)"], ["'=1+1", "'@SUM(A1)"]),
        (["[/bold]", '"é,ß"'], ["[/bold]", '"é,ß"']),
    ],
)
def test_class_names_come_back_as_written_but_never_as_formulas(names, written, run):
    fit = run("fit data -o model", data=f"x,y\n0,{names[0]}\n9,{names[1]}\n")
    assert repr(names[0]) in fit.out
    result = run("predict model data")
    assert result.predictions == written
    assert "100.00%" in result.err


def test_libsvm_columns_never_shift(run):
    run("fit data -o model", data="+1 1:5\n1 1:6\n-1 2:5\n-1 2:6\n3 3:5\n3 3:6\n")
    narrower = run("predict model data", data="-1.0 2:5\n")
    assert narrower.predictions == ["-1"]
    assert "100.00%" in narrower.err
    wider = run("predict model data", data="0:9 1:5 1000000000:9\n3:5\n")
    assert wider.predictions == ["+1", "3"]
    assert wider.err == "Warning: the model knows indices 1 to 3; values ignored at others: 2\n"

    run("fit data -o model", data="0 0:1\n1 1:1\n2 2:1\n")
    assert run("predict model data", data="1 1:1\n2 2:1\n").predictions == ["1", "2"]


def test_a_huge_index_makes_a_small_model(run):
    run("fit data -o model", data="1 7:1\n2 4000000000:1\n")
    assert run("predict model data").predictions == ["1", "2"]
    assert Path("model").stat().st_size < 10_000


def test_models_saved_from_python_are_applied(run):
    X, y = np.array([[0.0, 1.0], [9.0, 1.0]]), ["low", "high"]
    save(SVC().fit(X, y), "model")
    assert run("predict model data", data="1 1:9 2:1\n1 2:1\n").predictions == ["high", "low"]
    assert run("predict model data", data="a,b\n9,1\n").predictions == ["high"]
    assert "its 2 features" in run("predict model data", 1, data="a,b,c\n9,1,1\n").err

    save(SVC().fit(pd.DataFrame(X, columns=["a", "b"]), y), "model")
    assert run("predict model data", data="b,id,a\n1,u,9\n").predictions == ["high"]
    save(OneClassSVM().fit(X), "model")
    assert run("predict model data", data="a,b\n90,90\n").predictions == ["-1"]


def test_rows_without_a_target_are_predicted_but_not_scored(run):
    run("fit data -o model", data=SMALL)
    result = run("predict model data", data="x,y\n0,a\n9,\n9,a\n")
    assert result.predictions == ["a", "b", "b"]
    assert result.err == "Accuracy 50.00% (1 of 2 rows; 1 more have no usable target)\n"


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        ("data", "x,y\n1,a\n\ninf,b\n", "data: line 4, column 'x': 'inf' is not a finite"),
        ("data", "x,y\n1,\n2,\n", "the target column 'y' is empty"),
        ("data", "x,y\n1,a\n2,b\n3o,b\n", "line 4, column 'x': '3o' is not a finite number"),
        ("data", "x,y\n1,1.5\n2,2.5\n3,3.5\n4,oops\n", "line 5, column 'y': 'oops'"),
        ("data", "x,y\n1,a\n2,a\n", "only one class, 'a'"),
        ("data", "x,y\n" + "".join(f"1,u{row}\n" for row in range(101)), "101 different values"),
        ("data", "1 1:1\n2 1:nan\n", "line 2, item '1:nan'"),
        ("data", "1 1:1\n1:2\n", "line 2, column 'label': the value is missing"),
        ("data", "1\n2\n", "only the column 'column1'"),
        ("data", "x\n1\n2\n", "only the column 'x'"),
        ("data", " \n", "the file is empty"),
        ("data", b"PK\x03\x04\x00\x00", "xlsx file is damaged"),
        ("data", b"x,y\n1,caf\x81\n", "line 2 is not Windows-1252"),
        ("data", b"\x1f\x8b\x08", "compressed file is damaged"),
        ("absent", SMALL, "absent: No such file"),
        ("data --target z", SMALL, "no column 'z'. The columns are 'x', 'y'"),
        ("data --target y", "1 1:1\n2 1:2\n", "this is a LIBSVM file"),
        ("data --epsilon 1", SMALL, "--epsilon is for regression"),
        ("data --task regression", SMALL, "line 2, column 'y': 'a'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_training_data_gets_one_line(arguments, data, message, run):
    result = run(f"fit {arguments} -o model", 1, data=data, model="old")
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert Path("model").read_text() == "old"


@pytest.mark.parametrize(
    "flag", ["--C 0", "--C nan", "--gamma x", "--gamma -1", "--kernel x", "--tol -1", "--jobs 0"]
)
def test_a_wrong_parameter_is_named_before_any_reading(flag, run):
    assert flag.split()[0] in run(f"fit absent -o model {flag}", 2).err


@pytest.mark.parametrize(
    ("output", "message"),
    [("absent/model", "absent/model: No such"), (".", "Is a directory"), ("data", "is an input")],
)
def test_the_output_is_checked_before_training(output, message, run, monkeypatch):
    monkeypatch.delattr(TableModel, "fit")
    assert message in run(f"fit data -o {output}", 1, data=SMALL).err


@pytest.mark.parametrize(
    ("arguments", "data", "message"),
    [
        ("model data", "z\n1\n", "data: missing column 'x'"),
        ("model data", "x\n1\nlow\n", "data: line 3, column 'x': 'low'"),
        ("model data", "1 1:1\n", "needs a table with the columns 'x'"),
        ("data model", SMALL, "data: not a widemargin model file"),
    ],
)
def test_a_failed_prediction_leaves_the_output_alone(arguments, data, message, run):
    run("fit data -o model", data=SMALL)
    assert message in run(f"predict {arguments} -o out", 1, data=data, out="old").err
    assert Path("out").read_text() == "old"


def test_ctrl_c_leaves_nothing_behind(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(SVC, "fit", interrupt)
    assert run("fit data -o model", 130, data=SMALL).err == "Error: interrupted\n"
    assert sorted(os.listdir()) == ["data", "penguins.csv"]


def test_a_terminal_gets_a_progress_bar(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    result = run("fit penguins.csv --target species -o model")
    assert "pairs 3/3" in result.err
    assert "\x1b" not in result.out


def test_a_closed_pipe_gets_no_traceback(run):
    run("fit data -o model", data=SMALL)
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "widemargin", "predict", "model", "data"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.returncode == 141
    assert result.stderr == "Error: the output was closed before all of it was written\n"


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "widemargin", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--target" in result.stdout
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "scipy", "pandas", "sklearn"})
