"""Exports of estimators, run in ONNX Runtime on rows that their own check has not seen."""

import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import widemargin as wm
from widemargin import kernels as k
from widemargin._formats.onnx import graph, kernels
from widemargin.io import load_libsvm_model, to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def blobs(classes, rows=90, width=4, seed=0):
    """Return float32 values as float64: training rows, their classes, and new rows."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = random.normal(size=(rows, width)) + random.normal(size=(classes, width))[y]
    new = 1.5 * random.normal(size=(200, width))
    return X.astype(np.float32).astype(float), y, new.astype(np.float32).astype(float)


def runner(proto):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    (entry,) = session.get_inputs()
    dtype = {"tensor(float)": np.float32, "tensor(double)": np.float64}[entry.type]
    names = [output.name for output in session.get_outputs()]
    return lambda X: dict(zip(names, session.run(None, {"X": np.asarray(X, dtype)}), strict=True))


def assert_agrees(model, new, atol=1e-9, **options):
    proto = to_onnx(model, **options)
    onnx.checker.check_model(proto, full_check=True)
    outputs = runner(proto)(new)
    methods = {
        "prediction": "predict",
        "probabilities": "predict_proba",
        "scores": "decision_function",
    }
    assert list(outputs) == [name for name, method in methods.items() if hasattr(model, method)]
    for name, ours in outputs.items():
        theirs = getattr(model, methods[name])(new)
        assert ours.shape == theirs.shape
        if theirs.dtype.kind == "f":
            assert_allclose(ours, theirs, rtol=1e-10, atol=atol)
        else:
            assert ours.tolist() == theirs.tolist()
    return proto


def input_type(proto):
    return onnx.helper.tensor_dtype_to_np_dtype(proto.graph.input[0].type.tensor_type.elem_type)


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(
    "model",
    [
        wm.SVC(),
        wm.SVC(kernel="linear", decision_function_shape="ovo"),
        wm.SVC(break_ties=True),
        wm.SVC(probability=True, random_state=0),
        wm.SVC(probability=True, class_weight={1: 6}, random_state=0),
        wm.NuSVC(kernel="poly", probability=True, random_state=0),
        wm.LinearSVC(),
        wm.LinearSVC(multi_class="crammer_singer", fit_intercept=False),
        wm.ClassMeanClassifier(),
        wm.KernelLogisticRegression(),
        wm.SVR(),
        wm.SVR(epsilon=100),  # no support vectors
        wm.NuSVR(kernel="linear"),
        wm.QuantileSVR(quantile=0.8),
        wm.LinearSVR(),
        wm.KernelRidge(),
        wm.OneClassSVM(),
        GridSearchCV(wm.SVC(), {"C": [1, 10]}, cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_estimator(model, classes):
    X, y, new = blobs(classes)
    assert input_type(assert_agrees(model.fit(X, y), new)) == np.float32


def test_many_targets():
    X, y, new = blobs(3)
    for targets in (np.c_[y], np.c_[y, 1e6 * X[:, 0]]):
        assert_agrees(wm.KernelRidge().fit(X, targets), new, atol=1e-6)


KERNELS = [
    k.RBF([0.1, 0, 2, 0.3]),
    k.Polynomial(5, 0.3, 0.1),
    k.Polynomial(0) + k.Polynomial(1),
    k.Sigmoid(0.1, -0.2),
    k.Laplacian(0.3),
    k.Laplacian(0.3, norm=1),
    k.Matern(0.3),
    k.Matern(0.6, nu=2.5),
    k.BSpline(1, 3),
    k.BSpline(7, 1.1),
    k.Cosine(),
    k.Tanimoto(),
    0.1 * k.Linear() + k.RBF(0.3) * k.Polynomial(2) + 0.7,
]


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def test_every_kernel(kernel, form):
    X, y, new = blobs(3, rows=45)
    X[:, 3] = X[0] = new[0] = 0
    assert_agrees(wm.SVR(kernel=kernel).fit(form(X), y), np.vstack([new, X]))


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (np.array(["é", "10", "9"]), "O"),
        (np.array(["b", "", "a b"], object), "O"),
        (np.array([7, -2, 100], np.int8), "i"),
        (np.array([2**53 + 1, 2**53, 0]), "i"),
        (np.array([3.0, -1.0, 1e15]), "f"),
        (np.array([True, False]), "b"),
    ],
)
def test_labels_keep_their_values(labels, kind):
    X, y, new = blobs(len(labels))
    proto = assert_agrees(wm.SVC().fit(X, labels[y]), new)
    assert runner(proto)(new)["prediction"].dtype.kind == kind
    assert json.loads(proto.metadata_props[0].value) == sorted(labels.tolist())


def test_tied_votes_go_as_in_the_model():
    X, y, new = blobs(8, width=2)
    first, best = (wm.SVC(kernel="linear", break_ties=b).fit(X, y) for b in (False, True))
    assert (first.predict(3 * new) != best.predict(3 * new)).any()
    assert_agrees(first, 3 * new, dtype="float64")
    assert_agrees(best, 3 * new, dtype="float64")


@pytest.mark.parametrize(
    ("options", "classes"), [("-t 0", 8), ("-t 0", 2), ("-b 1", 3), ("-s 2", 2), ("-s 3", 2)]
)
def test_models_of_libsvm_keep_its_ties(options, classes, tmp_path):
    X, y, new = blobs(classes, width=2)
    path = str(tmp_path / "model")
    svmutil.svm_save_model(path, svmutil.svm_train(10 - y, X, f"{options} -q"))
    assert_agrees(load_libsvm_model(path), 3 * new, dtype="float64")


@pytest.mark.parametrize("model", [wm.SVC(kernel="linear"), wm.LinearSVC(fit_intercept=False)])
def test_a_row_on_the_boundary_goes_as_in_the_model(model):
    assert model.fit([[-1], [1]], ["a", "b"]).decision_function([[0]]) == 0
    assert_agrees(model, np.zeros((1, 1)))


@pytest.mark.parametrize(
    "model",
    [wm.SVC(gamma=1e-3), wm.SVR(kernel="linear"), wm.LinearSVC(penalize_intercept=False)],
)
def test_timestamps_get_float64(model):
    X, y, new = blobs(2)
    model.fit(1.7e9 + 20 * X, y)
    assert input_type(assert_agrees(model, 1.7e9 + 20 * new, atol=1e-6)) == np.float64
    with pytest.raises(ValueError, match="float32 changes its predictions"):
        to_onnx(model, dtype=np.float32)


def test_given_rows_show_offsets_that_the_weights_hide():
    X, y, _ = blobs(2)
    start = 1.7e9 + 1e3 * X[:, 0]
    X = np.c_[start, start + y - 0.5]
    model = wm.LinearSVC().fit([[0, -0.5], [0, 0.5]], [0, 1])
    model.coef_ = np.array([[-1.0, 1.0]])
    assert input_type(to_onnx(model)) == np.float32
    assert input_type(to_onnx(model, X)) == np.float64


def test_values_beyond_float32_get_float64():
    X, y, new = blobs(2)
    assert input_type(assert_agrees(wm.SVC().fit(1e50 * X, y), 1e50 * new)) == np.float64


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("gamma", [1e6, [1e6] * 4])
def test_tight_clusters_far_apart_keep_their_digits(form, gamma):
    X, y, new = blobs(2)
    X, new = (1e-3 * rows + 1e3 * (np.arange(len(rows)) % 3)[:, None] for rows in (X, new))
    assert_agrees(wm.SVC(kernel=k.RBF(gamma)).fit(form(X), y), new, atol=1e-6)


def test_huge_coefficients():
    X, y, new = blobs(2, width=2)
    model = wm.SVC(C=1e8, gamma=0.05).fit(X, y)
    assert np.abs(model.dual_coef_).max() > 1e7
    assert_agrees(model, new, atol=1e-5)


@pytest.mark.parametrize("model", [wm.SVC(gamma=0.2), wm.SVC(kernel="linear"), wm.LinearSVC()])
def test_wide_sparse_rows_stay_sparse_in_the_file(model, monkeypatch):
    monkeypatch.setattr(kernels, "_SMALL_CELLS", 0)
    rows = sparse.random_array((230, 4000), density=0.002, rng=0, dtype=np.float32).tocsr()
    model.fit(rows[:200], np.arange(200) % 3)
    proto = assert_agrees(model, rows[170:].toarray().astype(float))
    assert proto.ByteSize() < 120_000


def test_many_classes_with_probabilities():
    X, y, new = blobs(40, rows=160, width=8)
    assert_agrees(wm.SVC(C=10, probability=True, random_state=0).fit(X, y), new[:40])


@pytest.mark.parametrize(
    "model", [wm.SVC(probability=True, random_state=0), wm.SVR(), wm.LinearSVR()]
)
def test_a_batch_of_any_size_gives_the_same_rows(model, monkeypatch):
    monkeypatch.setattr(graph, "_CELLS_AT_A_TIME", 600)
    X, y, new = blobs(3)
    run = runner(assert_agrees(model.fit(X, y), new))
    whole = run(new)
    for count in (0, 1, 7, 8, 29):
        for name, output in run(new[:count]).items():
            assert_allclose(output, whole[name][:count], atol=1e-12, strict=True)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("model", [wm.SVC(), wm.LinearSVC()])
def test_a_row_that_is_not_finite_fails_the_run(model, bad):
    X, y, new = blobs(2)
    new[5, 1] = bad
    with pytest.raises(Exception, match="X contains NaN or infinity"):
        runner(to_onnx(model.fit(X, y)))(new)


def test_feature_names_are_recorded_and_checked():
    X, y, _ = blobs(2)
    table = pd.DataFrame(X, columns=list("abcd"))
    model = wm.SVR().fit(table, y)
    proto = to_onnx(model, table)
    assert {p.key: p.value for p in proto.metadata_props} == {
        "feature_names": '["a", "b", "c", "d"]'
    }
    assert_allclose(runner(proto)(X)["prediction"], model.predict(table), atol=1e-9)
    with pytest.raises(ValueError, match="same order"):
        to_onnx(model, table[list("dcba")])


def test_an_export_is_repeatable_and_leaves_the_model_alone():
    X, y, new = blobs(3)
    model = wm.SVC().fit(X, y)
    before = model.decision_function(new)
    assert to_onnx(model).SerializeToString() == to_onnx(model).SerializeToString()
    assert_array_equal(model.decision_function(new), before)
