"""`widemargin fit --auto`, and what else takes the model that it writes."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from commands import runner
from numpy.testing import assert_allclose

from widemargin import AutoKernelClassifier, AutoKernelRegressor, load, report, validate
from widemargin._meta.auto import training
from widemargin._meta.learning import likelihood
from widemargin.io import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::widemargin.TableWarning")
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(80, 2)).round(3), columns=["idle", "<b>x</b>"])
TABLE["site"], TABLE["flag"] = list("abcd") * 20, RANDOM.integers(2, size=80)
Y = (1e4 * RANDOM.normal(2 * TABLE["<b>x</b>"] + (TABLE["site"] == "a"), 0.1)).round(1)
TABLE.loc[::7, "idle"] = np.nan


@pytest.fixture(autouse=True)
def hasty(monkeypatch):
    monkeypatch.setattr(likelihood, "_SCHEDULES", [(np.inf, 5, 64)])
    monkeypatch.setattr(training, "_ENOUGH_HELD_OUT", 1)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


def test_classes_from_the_fit_to_the_export(run):
    found = run("fit penguins.csv --target species --auto -o penguins.wm --report penguins.html")
    assert "AutoKernelClassifier" in found.out
    assert "fold 5 of 5" in found.err
    assert float(re.search(r"Estimate +accuracy ([\d.]+)%", found.out)[1]) > 95
    assert re.search(r"Member 2 +weight .* logistic loss, .* residual", found.out)
    assert "Out of fold" in run("inspect penguins.wm").out
    page = Path("penguins.html").read_text("utf-8")
    assert "Member 1" in page
    assert "left out" not in page.lower()  # every column has a bar
    run("predict penguins.wm penguins.csv -o predictions.csv --proba")
    assert pd.read_csv("predictions.csv").shape == (333, 4)
    export = "export penguins.wm --to onnx -o penguins.onnx --check penguins.csv"
    assert "agrees with the model" in run(export).out
    assert "Export it to ONNX" in run("export penguins.wm --to libsvm -o model", status=1).err


def test_regression_in_time_order_with_weights(run):
    table = TABLE.assign(day=pd.date_range("2020-01-01", periods=80), w=[1, 2] * 40, y=Y)
    command = "fit d.csv --auto --weights w --cv 2 --json -o model --report page.html"
    found = run(command, **{"d.csv": table}).json
    assert found["validation"]["folds"] == "ordered"
    assert found["validation"]["score"] > 0.7
    assert found["auto"]["relevances"][0]["name"] == "<b>x</b>"
    assert "<b>x</b>" not in Path("page.html").read_text("utf-8")
    assert run("inspect model --json").json["auto"] == found["auto"]
    assert type(load("model").cv).__name__ == "TimeSeriesSplit"
    assert run("evaluate model d.csv --json").json["metrics"]["r2"] > 0.9
    assert "agrees" in run("export model --to onnx --check d.csv -o model.onnx").out


def test_a_libsvm_file_and_a_time_limit(run):
    lines = [f"{int(y > 0)} 1:{x} 3:{y % 7}" for x, y in zip(TABLE["<b>x</b>"], Y, strict=True)]
    found = run("fit d --auto --cv 2 --max-time 1e-9 -o model --json", d="\n".join(lines))
    assert "cut short at --max-time" in found.err
    assert found.json["auto"]["relevances"][0]["name"] == "feature 1"
    assert run("evaluate model d --json").json["metrics"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    "flag",
    ["--tune", "--C 3", "--kernel rbf", "--no-scale", "--class-weight balanced", "--centres 9"],
)
def test_flags_that_it_would_ignore_are_refused(run, flag):
    error = run(f"fit absent --auto {flag} -o model", status=2).err
    assert flag.split()[0] in error
    assert "--auto" in error


def test_an_array_with_gaps_goes_to_onnx():
    X = TABLE.drop(columns="site").to_numpy()
    model = AutoKernelClassifier().fit(X, Y > 0)
    session = onnxruntime.InferenceSession(to_onnx(model, X, dtype="float64").SerializeToString())
    new = np.array([[np.nan, 0.1, 1], [1e30, np.nan, 0.5], [-50, -0.3, np.nan]])
    assert_allclose(session.run(None, {"X": new})[1], model.predict_proba(new), atol=1e-9)
    with pytest.raises(Exception, match="X contains infinity"):
        session.run(None, {"X": np.array([[np.inf, 0, 0]])})


def test_validate_and_report_take_the_table_and_its_options(tmp_path):
    model, groups = AutoKernelRegressor(drop=["<b>x</b>"]), np.arange(80) // 3
    assert validate(model, TABLE, Y, cv=2, groups=groups).score < 0.3
    model.set_params(drop=["idle"]).fit(TABLE, Y)
    assert report(model, TABLE, Y, tmp_path / "page.html", cv=2).score > 0.8
