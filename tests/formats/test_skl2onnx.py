"""skl2onnx on our estimators, against what it makes of scikit-learn's and against Python."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingRegressor, StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from test_onnx import blobs
from test_onnx_pipelines import PENGUINS, feed_of

import widemargin as wm
from widemargin import kernels as k

skl2onnx = pytest.importorskip("skl2onnx")
data_types = pytest.importorskip("skl2onnx.common.data_types")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
X, Y, NEW = blobs(3, rows=60)
NAMES = np.array(["ant", "bee", "cat"])


def run(proto, feed):
    """Return the names and types of the inputs and outputs, and the outputs as arrays."""
    onnx.checker.check_model(proto)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    entries = [(one.name, one.type) for one in (*session.get_inputs(), *session.get_outputs())]
    found = session.run(None, feed)
    return entries, [pd.DataFrame(one).to_numpy() if type(one) is list else one for one in found]


def exported(model, dtype=np.float32, **settings):
    proto = skl2onnx.to_onnx(model, X[:1].astype(dtype), **settings)
    return run(proto, {"X": NEW.astype(dtype)})


def assert_same(ours, theirs):
    assert ours[0] == theirs[0]
    for one, other in zip(ours[1], theirs[1], strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        if one.dtype.kind == "f":
            assert_allclose(one, other, atol=2e-3)
        else:
            assert_array_equal(one, other)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


TIGHT = {"tol": 1e-7}
RAW = {"zipmap": False, "raw_scores": True}


@pytest.mark.parametrize("y", [Y % 2, NAMES[Y]], ids=["binary", "named"])
@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda m: scaled(m.SVC(**TIGHT)), None),
        (lambda m: scaled(m.SVC(**TIGHT)), {"zipmap": False, "output_class_labels": True}),
        (lambda m: m.NuSVC(**TIGHT), RAW),
        (lambda m: m.SVC(kernel="poly", **TIGHT), {"zipmap": "columns"}),
        (lambda m: m.SVC(decision_function_shape="ovo", **TIGHT), {"zipmap": False}),
        (lambda m: m.LinearSVC(**TIGHT), None),
        (lambda m: m.LinearSVC(**TIGHT), {"raw_scores": True, "nocl": True}),
        (lambda m: GridSearchCV(m.SVC(**TIGHT), {"C": [2]}, cv=2), None),
        (lambda m: OneVsRestClassifier(m.SVC(**TIGHT)), RAW),
        (lambda m: CalibratedClassifierCV(m.SVC(**TIGHT), ensemble=False, cv=2), None),
        (lambda m: CalibratedClassifierCV(m.LinearSVC(**TIGHT), cv=2), {"zipmap": False}),
    ],
)
def test_swapping_the_import_keeps_a_classifiers_outputs(make, options, y):
    assert_same(*(exported(make(module).fit(X, y), options=options) for module in (wm, svm)))


@pytest.mark.parametrize(
    "make",
    [
        lambda m: scaled(m.SVR(**TIGHT)),
        lambda m: m.NuSVR(**TIGHT),
        lambda m: m.LinearSVR(loss="squared_epsilon_insensitive", **TIGHT),
        lambda m: scaled(m.OneClassSVM(**TIGHT)),
        lambda m: OneVsOneClassifier(m.SVC(**TIGHT)),
    ],
)
def test_swapping_the_import_keeps_other_outputs(make):
    options = {"zipmap": False} if isinstance(make(wm), OneVsOneClassifier) else None
    assert_same(*(exported(make(module).fit(X, Y), options=options) for module in (wm, svm)))


def test_swapping_the_import_keeps_a_column_transformers_inputs_and_renamed_outputs():
    table, results = PENGUINS.dropna()[::3], []
    inputs = [
        ("island", data_types.StringTensorType([None, 1])),
        ("bill_depth_mm", data_types.FloatTensorType([None, 1])),
    ]
    for module in (wm, svm):
        columns = make_column_transformer(
            (StandardScaler(), ["bill_depth_mm"]), (OneHotEncoder(), ["island"])
        )
        model = make_pipeline(columns, module.SVC(**TIGHT)).fit(table, table.species)
        proto = skl2onnx.convert_sklearn(
            model,
            initial_types=inputs,
            final_types=[("kind", None), ("votes", None)],
            options={module.SVC: {"zipmap": False}},
            target_opset={"": 15, "ai.onnx.ml": 2},
        )
        results.append(run(proto, feed_of(proto, table)))
    assert_same(*results)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("y", [Y % 2, NAMES[Y]], ids=["binary", "named"])
def test_probabilities_and_raw_scores_are_the_models_own(y, dtype):
    model = scaled(wm.SVC(probability=True)).fit(X, y)
    entries, (labels, probabilities) = exported(model, dtype)
    assert [name for name, _ in entries] == ["X", "output_label", "output_probability"]
    assert labels.tolist() == model.predict(NEW).tolist()
    assert_allclose(probabilities, model.predict_proba(NEW), atol=1e-5)
    scores, expected = (
        exported(model, dtype, options={wm.SVC: RAW})[1][1],
        model.decision_function(NEW),
    )
    assert scores.dtype == dtype
    expected = expected if expected.ndim == 2 else np.column_stack([-expected, expected])
    assert_allclose(scores, expected, atol=1e-5 if dtype is np.float32 else 1e-10)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (OneVsRestClassifier(wm.SVC()), Y),
        (OneVsRestClassifier(wm.LinearSVC()), Y % 2),
        (OneVsRestClassifier(scaled(wm.SVC())), Y),
        (OneVsRestClassifier(wm.SVC()), np.eye(3, dtype=int)[Y]),
        (CalibratedClassifierCV(wm.SVC(probability=True), cv=2), Y % 2),
        (VotingClassifier([("a", wm.SVC()), ("b", wm.LinearSVC())], flatten_transform=False), Y),
        (StackingClassifier([("a", wm.SVC()), ("b", wm.LinearSVC())], cv=2), Y),
        (BaggingRegressor(wm.SVR(), 2), Y),
        (scaled(wm.LinearSVC()), NAMES[Y]),
        (wm.SVCCV(Cs=[1], gammas=[0.3], cv=2), NAMES[Y]),
        (wm.NystroemSVC(n_components=10), Y > 0),
        (wm.KernelLogisticRegression(), Y),
        (wm.KernelRidge(), X[:, :2]),
        (wm.TableModel(wm.SVC()), Y),
        (wm.AutoKernelRegressor(), X[:, 0]),
    ],
)
def test_other_models_predict_as_in_python(model, y):
    options = {"zipmap": False} if y.ndim == 2 and y.dtype == int else None
    predicted, expected = exported(model.fit(X, y), options=options)[1][0], model.predict(NEW)
    if expected.dtype.kind == "f":
        assert_allclose(predicted, expected.reshape(len(NEW), -1), atol=1e-5)
    else:
        assert predicted.tolist() == expected.tolist()


@pytest.mark.parametrize("opset", [12, 13, 17, 18, 22])
def test_target_opsets(opset):
    kernel = k.RBF() + k.Matern() * k.BSpline() + k.Cosine() + k.Tanimoto() + k.Sigmoid(gamma=0.01)
    model = wm.SVC(kernel=kernel, probability=True).fit(X, Y)
    proto = skl2onnx.convert_sklearn(
        model, initial_types=[("X", data_types.DoubleTensorType([None, 4]))], target_opset=opset
    )
    assert {one.domain: one.version for one in proto.opset_import}[""] <= opset
    assert_allclose(run(proto, {"X": NEW})[1][1], model.predict_proba(NEW), atol=1e-6)


def test_a_table_model_finds_its_columns_by_name():
    table = PENGUINS[["sex", "year", "body_mass_g", "island"]]
    model = wm.TableModel(drop=["year"]).fit(table, PENGUINS.species)
    proto = skl2onnx.to_onnx(model, table[table.columns[::-1]])
    feed = feed_of(proto, table)
    assert run(proto, feed)[1][0].tolist() == model.predict(table).tolist()
    with pytest.raises(ValueError, match="no input for its column 'sex'"):
        skl2onnx.to_onnx(model, table.drop(columns="sex"))
    with pytest.raises(ValueError, match="'sex' needs target_opset=20"):
        skl2onnx.to_onnx(model, table, target_opset=17)


def test_refusals():
    model = wm.SVC().fit(X, Y)
    with pytest.raises(ValueError, match="target_opset=12 or later"):
        skl2onnx.to_onnx(model, X, target_opset=11)
    with pytest.raises(ValueError, match="fitted on 4 features, and its input has 3"):
        skl2onnx.to_onnx(model, X[:, :3])
    with pytest.raises(RuntimeError, match="'Exp' is black listed"):
        skl2onnx.to_onnx(model, X, black_op={"Exp"})
    with pytest.raises(ValueError, match=r"cannot export the SVC to ONNX: .*precomputed"):
        skl2onnx.to_onnx(wm.SVC(kernel="precomputed").fit(X @ X.T, Y), X @ X.T)
    with pytest.raises(ValueError, match="only as the last step"):
        skl2onnx.to_onnx(make_pipeline(wm.TableModel(wm.SVR()), wm.SVR()).fit(X, Y), X)
    with pytest.raises(ValueError, match="not fitted"):
        skl2onnx.to_onnx(wm.SVC(), X)


def test_registering_imports_nothing_and_leaves_skl2onnx_its_own_loader():
    code = "import sys, widemargin; assert not {'onnx', 'skl2onnx', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert type(skl2onnx.__loader__) is type(skl2onnx.__spec__.loader) is type(onnx.__loader__)
