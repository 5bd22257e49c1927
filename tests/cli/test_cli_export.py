"""`widemargin export`, as a user runs it."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from libsvm import svmutil
from test_cli import PENGUINS, run  # noqa: F401
from test_onnx import blobs
from test_onnx_tables import run as run_in_onnx

import widemargin as wm
from widemargin._workflow import libsvm_check
from widemargin.io import load_libsvm_model, save_libsvm_model

# ruff: noqa: F811

X, Y, _ = blobs(3)
TABLE = pd.DataFrame(X * [1, 10, 100, 1], columns=list("abcd"))


def test_penguins_go_from_a_csv_file_to_onnx_runtime(run):
    run("fit penguins.csv --target species -o model")
    result = run("export model --to onnx -o model.onnx --check penguins.csv")
    for fact in ("'island': string [rows, 1]", "'body_mass_g': float32", "333 rows of the data"):
        assert fact in result.out
    assert result.err == ""
    predicted = run_in_onnx(onnx.load("model.onnx"), pd.read_csv(PENGUINS))[0]
    assert predicted.tolist() == run("predict model penguins.csv").predictions


def test_json_describes_the_export(run):
    wm.save(wm.SVR().fit(X, Y), "model")
    data = "1 1:0.5 4:2\n0 2:1\n"
    command = "export model --to onnx -o out --dtype float64 --check data --json"
    facts = json.loads(run(command, data=data).out)
    assert facts["inputs"] == [
        {"name": "X", "type": "float64", "shape": ["rows", 4], "meaning": ""}
    ]
    assert [output["name"] for output in facts["outputs"]] == ["prediction"]
    assert facts["checked"]["data_rows"] == 2
    assert facts["checked"]["largest_difference"] < 1e-12


@pytest.mark.parametrize("to", ["onnx", "libsvm"])
def test_a_refusal_leaves_the_old_file(run, to):
    wm.save(wm.SVC(kernel=wm.kernels.Spectrum(1)).fit(["ab", "cd"], [0, 1]), "model")
    result = run(f"export model --to {to} -o out", status=1, out="old")
    assert "Spectrum" in result.err
    assert (result.out, Path("out").read_text()) == ("", "old")


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--to pmml -o out", 2, "pmml"),
        ("--to libsvm -o out --dtype float64", 2, "only to --to onnx"),
        ("--to onnx -o out --range-file range", 2, "only to --to libsvm"),
        ("--to onnx -o model", 1, "is an input"),
        ("--to onnx -o out --check absent.csv", 1, "absent.csv"),
        ("--to onnx -o out --check penguins.csv", 1, "penguins.csv"),
    ],
)
def test_wrong_options(run, options, status, message):
    wm.save(wm.SVC().fit(X, Y), "model")
    assert message in run(f"export model {options}", status=status).err
    assert not Path("out").exists()


def test_a_missing_extra_is_named(run, monkeypatch):
    wm.save(wm.SVC().fit(X, Y), "model")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    error = run("export model --to onnx -o out", status=1).err
    assert "'onnx' extra" in error
    assert "bug" not in error


def test_libsvm_reads_the_export(run):
    model = wm.TableModel(wm.SVC(kernel="linear")).fit(TABLE, Y)
    wm.save(model, "model")
    result = run("export model --to libsvm -o out --check data", data=TABLE.to_csv(index=False))
    assert "90 rows of the data" in result.out
    labels = svmutil.svm_predict([], TABLE.to_numpy(), svmutil.svm_load_model("out"), "-q")[0]
    assert labels == model.predict(TABLE).tolist()


def test_scaling_that_libsvm_cannot_hold_needs_a_range_file(run):
    wm.save(wm.TableModel(wm.SVR()).fit(TABLE, Y), "model")
    assert "--range-file" in run("export model --to libsvm -o out", status=1).err
    command = "export model --to libsvm -o out --range-file range --check data --json"
    facts = json.loads(run(command, data=TABLE.to_csv(index=False)).out)
    assert (facts["range_file"], facts["checked"]) == ("range", {"data_rows": 90})
    assert Path("range").read_text().startswith("x\n")


def test_the_check_of_a_libsvm_file_can_fail(run, monkeypatch):
    wm.save(wm.TableModel(wm.SVC()).fit(TABLE, Y), "model")
    command = "export model --to libsvm -o out --range-file range --check data"
    gaps = TABLE.assign(b=TABLE.b.mask(np.arange(90) == 4)).to_csv(index=False)
    assert "line 6 of the data has a missing cell" in run(command, status=1, data=gaps).err
    monkeypatch.setattr(libsvm_check, "_scaled", lambda rows, *_: rows)
    assert "the file predicts" in run(command, status=1, data=TABLE.to_csv(index=False)).err
    assert not Path("out").exists()


def test_inspect_invents_nothing_about_a_model_from_libsvm_s_file(run):
    save_libsvm_model(wm.SVC(C=8).fit([[0.0], [1.0]], [0, 1]), "text")
    wm.save(load_libsvm_model("text"), "loaded")
    shown = run("inspect loaded").out
    assert "unchecked" in shown
    assert not any(word in shown for word in ("C=", "tol=", "nan"))


@pytest.mark.parametrize("to", ["onnx", "libsvm"])
@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(),
        wm.SVC(kernel="linear"),
        wm.SVR(epsilon=100),
        wm.LinearSVC(),
        wm.KernelLogisticRegression(),
        wm.KernelRidge(kernel="linear"),
    ],
    ids=repr,
)
def test_an_export_counts_the_training_rows_in_it(run, model, to):
    wm.save(model.fit(X, Y), "model")
    count = json.loads(run(f"export model --to {to} -o out --json").out)["training_rows"]
    text = run(f"export model --to {to} -o out").out
    assert (f"{count} rows of the training data" in text) == ("training" in text) == (count > 0)
    assert "support vectors" not in text  # which only an SVM has
    if to == "libsvm":
        vectors = svmutil.svm_load_model("out").get_SV()
        assert count == np.isin(X[:, 0], [vector[1] for vector in vectors]).sum()
    else:
        shapes = [tensor.dims for tensor in onnx.load("out").graph.initializer]
        sides = [max(shape) for shape in shapes if len(shape) == 2 and min(shape) >= X.shape[1]]
        assert count == max(sides, default=0)


@pytest.mark.parametrize("to", ["onnx", "libsvm"])
def test_libsvm_s_own_file_can_be_exported(run, to):
    model = wm.SVC().fit(X, Y)
    save_libsvm_model(model, "text")
    result = run(f"export text --to {to} -o out --check data", data="1 1:0.5 4:2\n")
    assert f"{len(model.support_)} rows of the training data" in result.out


@pytest.mark.parametrize("first", [0, 1])
def test_a_libsvm_model_file_keeps_its_indices(first, run):
    header = "svm_type epsilon_svr\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho 1\nSV\n"
    vectors = f"1 {first}:2 3:1 \n-1 2:0.5 \n"
    files = {"theirs": header + vectors, "data": f"1 {first}:2\n0 2:1 3:1\n"}
    run("export theirs --to libsvm -o ours --check data", **files)
    assert Path("ours").read_text().partition("SV\n")[2] == vectors
    assert run("predict ours data").out == run("predict theirs data").out
