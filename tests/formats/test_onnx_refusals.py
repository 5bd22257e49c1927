"""An export is refused, with the reason, if ONNX cannot express it or it predicts otherwise."""

import os
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.multiclass import OneVsRestClassifier
from test_onnx import blobs

import widemargin as wm
from widemargin import kernels as k
from widemargin._formats.onnx import answers, conversion, graph, kernels
from widemargin._formats.onnx.expansions import KernelSums
from widemargin.io import to_onnx

X, Y, NEW = blobs(3)


@pytest.mark.parametrize(
    ("kernel", "rows", "reason"),
    [
        (lambda A, B: A @ B.T, X, "kernel is Python code"),
        (k.RBF() + 2 * k.FeatureMap(np.square), X, "FeatureMap is Python code"),
        (k.Spectrum(2), ["abc", "bcd", "cde"] * 30, "Spectrum"),
        ("precomputed", X @ X.T, "precomputed"),
    ],
)
def test_kernels_without_a_formula(kernel, rows, reason):
    with pytest.raises(ValueError, match=f"cannot export the model to ONNX: .*{reason}"):
        to_onnx(wm.SVC(kernel=kernel).fit(rows, Y))


def test_wrong_arguments():
    for unfitted in (wm.SVC(), wm.LinearSVR(), wm.TableModel()):
        with pytest.raises(NotFittedError):
            to_onnx(unfitted)
    with pytest.raises(TypeError, match=r"OneVsRestClassifier: to_onnx takes"):
        to_onnx(OneVsRestClassifier(wm.SVC()).fit(X, Y))
    model = wm.SVC().fit(X, Y)
    for dtype in ("float16", "text", int):
        with pytest.raises(ValueError, match="dtype must be"):
            to_onnx(model, dtype=dtype)
    with pytest.raises(ValueError, match="has 3 features"):
        to_onnx(model, X[:, :3])


def test_models_that_are_too_large(monkeypatch):
    wide = sparse.csr_array(([1.0, 1.0], [0, 10**9], [0, 1, 2]))
    with pytest.raises(ValueError, match="1,000,000,001 features"):
        to_onnx(wm.SVC().fit(wide, [0, 1]))
    monkeypatch.setattr(graph, "MOST_BYTES", 2000)
    with pytest.raises(ValueError, match="ends at 2 GB"):
        to_onnx(wm.SVC().fit(X, Y))


@pytest.mark.parametrize("module", ["onnx", "onnxruntime"])
def test_a_missing_extra_is_named(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=rf"needs {module},.*\[onnx\]"):
        to_onnx(wm.SVC().fit(X, Y))


@pytest.mark.parametrize(
    ("model", "what"),
    [(wm.SVC(), "score"), (wm.SVR(), "prediction"), (wm.OneClassSVM(), "score")],
)
def test_the_check_notices_a_slightly_wrong_kernel(model, what, monkeypatch):
    def gaussian(kernel, X, Z, correctly=kernels._gaussian):
        return correctly(k.RBF(kernel.gamma * 1.001), X, Z)

    monkeypatch.setattr(kernels, "_gaussian", gaussian)
    with pytest.raises(ValueError, match=f"in ONNX Runtime, row .* gets the {what} "):
        to_onnx(model.fit(X, Y))


def test_the_check_notices_a_small_error_in_large_targets(monkeypatch):
    build = KernelSums.build
    monkeypatch.setattr(KernelSums, "build", lambda self, X: build(self, X) + 0.01)
    with pytest.raises(ValueError, match="gets the prediction"):
        to_onnx(wm.SVR().fit(X, Y + 1e9))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model", [wm.SVC(), wm.SVC(break_ties=True), wm.SVC(probability=True), wm.LinearSVC()]
)
def test_the_check_notices_labels_out_of_order(model, classes, monkeypatch):
    monkeypatch.setattr(conversion, "labels_of", lambda estimator: estimator.classes_[::-1])
    with pytest.raises(ValueError, match="gets the label"):
        to_onnx(model.fit(X, Y % classes))


def test_the_check_notices_unfinished_coupling(monkeypatch):
    monkeypatch.setattr(answers, "_SOLVED", 1.0)
    with pytest.raises(ValueError, match="gets the probability"):
        to_onnx(wm.SVC(probability=True, random_state=0).fit(X, Y))


def test_the_check_runs_on_the_given_rows(monkeypatch):
    class Clipping(KernelSums):
        def build(self, X):
            return super().build(X.at_most(50))

    def assemble(subject, dtype, correctly=conversion.assemble):
        faulty = Clipping(subject.expansion.expansion, 1)
        return correctly(replace(subject, expansion=faulty), dtype)

    monkeypatch.setattr(conversion, "assemble", assemble)
    model = wm.SVR(kernel="linear").fit(X, Y)
    to_onnx(model, NEW)
    with pytest.raises(ValueError, match="row 201 of the data"):
        to_onnx(model, np.vstack([NEW, [99, 99, 99, 99]]))


def test_the_check_turns_the_runtimes_telemetry_off_before_it_loads_a_model(monkeypatch):
    import onnxruntime

    events, session = [], onnxruntime.InferenceSession
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")  # the runtime has read it already
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: events.append("off"))
    monkeypatch.setattr(
        onnxruntime, "InferenceSession", lambda *given: events.append("load") or session(*given)
    )
    to_onnx(wm.SVC().fit(X, Y))
    assert events[:2] == ["off", "load"]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
