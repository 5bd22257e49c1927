"""What the commands refuse or warn of, so that no flag, file or class is lost unnoticed."""

import gzip
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import runner

from widemargin import SVC, TableModel, load, save

SMALL = "x,z,y\n0,1,a\n1,0,a\n8,1,b\n9,0,b\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("fit data -o new --target z --target y", "'z' and 'y'"),
        ("fit data -o new --target=y --target z --target y", "'y' and 'z'"),
        ("fit data -onew --output other", "'new' and 'other'"),
        ("fit data -o new --no-scale --scale", "--scale and --no-scale"),
        ("fit data -o new --cv 2 --groups x --groups z", "--groups"),
        ("predict model data --separator , --separator tab", "--separator"),
        ("evaluate model data --weights x --weights z", "--weights"),
        ("export model -o new --to onnx --to libsvm", "--to"),
    ],
)
def test_an_option_takes_one_value(command, named, run):
    assert named in run(command, 2, data=SMALL).err
    assert not Path("new").exists()


def test_an_option_may_be_repeated_with_its_value(run):
    flags = "--C 2 --C 2.0 --no-scale --no-scale --json --json --keep x --keep z --output model"
    found = run(f"fit data -o model {flags}", data=SMALL).json
    assert (found["settings"]["C"], found["scaled"]) == (2, False)


@pytest.mark.parametrize(
    "command",
    [
        "fit - -o data",
        "fit - -o soft",
        "fit - -o hard",
        "fit - -o new --report data",
        "predict model - -o data",
        "export model --to libsvm --check - -o data",
        "export model --to libsvm --check - -o new --range-file soft",
    ],
)
def test_standard_input_s_file_is_never_written(command, run, monkeypatch):
    text = SMALL.replace("a", "1").replace("b", "2")
    run("fit data -o model", data=text)
    os.symlink("data", "soft")
    os.link("data", "hard")
    with open("data") as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert "is an input" in run(command, 1).err
        assert "Saved" in run("fit - -o other").out
    assert Path("data").read_text() == text


def test_predictions_are_not_appended_to_their_rows(run, monkeypatch):
    run("fit data -o model", data=SMALL)
    with open("data", "a") as file, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", file)
        assert "standard output is an input" in run("predict model data", 1).err
    assert Path("data").read_text() == SMALL


def hidden_class(rows, others):
    """Fifteen rows of the class "rare" lie among those of the first other class."""
    random = np.random.default_rng(0)
    codes = np.arange(rows) % len(others)
    y = np.array(others, object)[codes]
    y[np.flatnonzero(codes == 0)[:15]] = "rare"
    return pd.DataFrame({"x": random.normal(size=rows) + 9 * codes, "y": y})


@pytest.mark.parametrize(
    ("others", "said"),
    [(["p"], "gives every row one class: 'p'"), (["p", "q"], "never predicts the class 'rare'")],
)
def test_a_class_that_is_never_predicted_is_warned_of(others, said, run):
    table = hidden_class(300, others)
    (warning,) = run("fit data -o model --json", data=table).json["warnings"]
    assert set(load("model").predict(table)) == set(others)
    assert said in warning
    assert "the 300 training rows. Try --class-weight balanced" in warning
    assert run("fit data -o model --class-weight balanced").err == ""


def test_a_constant_regression_is_warned_of(run):
    table = pd.DataFrame({"x": np.linspace(0, 1, 50), "y": np.linspace(1e5, 9e5, 50) + 0.5})
    assert "almost the same value" in run("fit data -o model --C 1", data=table).err
    assert run("fit data -o model").err == ""


def test_the_check_predicts_a_bounded_number_of_rows(run, monkeypatch):
    sizes, predict = [], TableModel.predict
    monkeypatch.setattr(TableModel, "predict", lambda m, X: sizes.append(len(X)) or predict(m, X))
    table = hidden_class(6000, ["p", "q"])
    assert "a sample of 5,000" in run("fit data -o model", data=table).err
    table.loc[table.y == "rare", "x"] = -30
    assert run("fit data -o model", data=table).err == ""
    assert sizes == [200, 5000, 200]


def test_classes_like_missing_cells_or_like_each_other_are_scored_as_spelled(run):
    names = ["NA", "None", "Aa", "aa", "?"]
    table = pd.DataFrame({"x": np.arange(5) * 10.0, "y": names})
    save(TableModel(SVC(C=100)).fit(table[["x"]], table.y), "model")
    found = run("evaluate model data --target y --json", data=table).json
    assert (found["rows"], found["metrics"]["accuracy"]) == (5, 1)
    assert run("predict model data").out.split()[1:] == names


def test_predictions_are_the_model_s_own_beside_its_probabilities(run):
    table = hidden_class(120, ["p"])
    run("fit data -o model --proba --class-weight balanced", data=table)
    found = run("predict model data --proba --json").json
    assert [row["prediction"] for row in found] == load("model").predict(table).tolist()


def libsvm_model(first):
    head = "svm_type epsilon_svr\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho 0.25\n"
    return f"{head}SV\n2 {first}:1\n-1 2:1\n"


@pytest.mark.parametrize("first", [0, 1])
def test_a_libsvm_model_predicts_by_its_formula_whatever_the_rows_indices(first, run):
    rows = np.array([[0, 1, 0, 0], [0, 0, 0, 0], [0.5, 1, 1, 0], [0, 0, 1, 2]])
    vectors = np.eye(4)[[first, 2]]
    expected = np.exp(-0.5 * ((rows[:, None] - vectors) ** 2).sum(axis=2)) @ [2, -1] - 0.25
    lines = (
        " ".join([str(y), *(f"{at}:{x}" for at, x in enumerate(row) if x)])
        for y, row in zip(expected, rows, strict=True)
    )
    result = run("predict model data --json", model=libsvm_model(first), data="\n".join(lines))
    assert [row["prediction"] for row in result.json] == pytest.approx(expected)
    assert "Warning" not in result.err
    assert run("evaluate model data --json").json["metrics"]["r2"] == pytest.approx(1)


def test_a_row_on_the_boundary_is_an_outlier_to_libsvm_s_one_class_model(run):
    model = "svm_type one_class\nkernel_type linear\nnr_class 2\ntotal_sv 1\nrho 0\nSV\n1 1:1\n"
    result = run("predict model data", model=model, data="1 1:2\n-1\n-1 1:-2\n")
    assert result.out.split()[1:] == ["1", "-1", "-1"]
    assert run("evaluate model data --json").json["outliers"] == 2


def test_a_libsvm_model_is_inspected_packed_or_not_and_its_faults_are_named(run):
    Path("packed").write_bytes(gzip.compress(libsvm_model(1).encode()))
    assert "unchecked" in run("inspect model", model=libsvm_model(1)).out
    assert run("inspect packed --json").json["support_vectors"] == 2
    (far,) = run("predict packed data --json", data="a,b\n9,9\n").json
    assert far["prediction"] == pytest.approx(-0.25)
    assert "total_sv is 2, but 1" in run("inspect model", 1, model=libsvm_model(1)[:-7]).err
    assert "LIBLINEAR" in run("inspect model", 1, model="solver_type L2R_LR\n").err
