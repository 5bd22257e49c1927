"""`to_onnx` on Pipelines, run in ONNX Runtime on rows that its own check has not seen."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from test_onnx import assert_agrees, blobs, input_type

import widemargin as wm
from widemargin.io import to_onnx

pytest.importorskip("skl2onnx")
X, Y, NEW = blobs(3)
PENGUINS = pd.read_csv(Path(__file__).parents[2] / "examples" / "penguins.csv")


def run(proto, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(None, feed)


def feed_of(proto, table):
    feed = {}
    for entry in proto.graph.input:
        cells = table[[entry.name]]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(entry.type.tensor_type.elem_type)
        cells = cells.astype(object).fillna("nan") if dtype.kind == "O" else cells
        feed[entry.name] = cells.to_numpy(dtype)
    return feed


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(pre.StandardScaler(), PCA(3), wm.SVC(probability=True)),
        make_pipeline(pre.MinMaxScaler(), "passthrough", wm.LinearSVC()),
        make_pipeline(make_pipeline(pre.RobustScaler()), make_pipeline(PCA(2), wm.OneClassSVM())),
        make_pipeline(pre.StandardScaler(), GridSearchCV(wm.SVR(), {"C": [1, 2]}, cv=2)),
        GridSearchCV(make_pipeline(PCA(2), wm.SVC(kernel="matern")), {"svc__C": [1, 2]}, cv=2),
        make_pipeline(PCA(3), wm.TableModel(wm.SVR())),
        make_pipeline(wm.SVC()),
    ],
)
def test_steps_that_can_be_inverted_need_no_rows(model):
    assert input_type(assert_agrees(model.fit(X, Y), NEW)) == np.float32


def test_other_steps_need_rows():
    model = make_pipeline(pre.PolynomialFeatures(), pre.Normalizer(), wm.SVC()).fit(X, Y)
    for too_few in (None, X[:1], X[[0] * 50]):
        with pytest.raises(ValueError, match="at least 10 different rows"):
            to_onnx(model, too_few)
    assert_agrees(model, NEW, atol=1e-6, X=X)


def test_sparse_rows_and_named_columns_are_one_input():
    model = make_pipeline(pre.MaxAbsScaler(), wm.SVC()).fit(sparse.csr_array(X), Y)
    assert_agrees(model, NEW, X=sparse.csr_array(X))
    named = pd.DataFrame(X, columns=list("abcd"))
    model = make_pipeline(PCA(3).set_output(transform="pandas"), wm.TableModel()).fit(named, Y)
    assert_agrees(model, pd.DataFrame(NEW, columns=list("abcd")), X=named)
    with pytest.raises(ValueError, match="same order"):
        to_onnx(model, named[list("dcba")])


def test_an_imputer_keeps_float64_its_indicators_and_its_dropped_columns():
    rows, new = X.copy(), NEW.copy()
    rows[::7, 1] = rows[:, 2] = new[::3, 1] = new[::5, 0] = np.nan
    model = make_pipeline(SimpleImputer(add_indicator=True), wm.SVR())
    with pytest.warns(UserWarning, match="without any observed"):
        assert_agrees(model.fit(rows, Y), new, atol=1e-12, X=rows)


@pytest.mark.parametrize("imputes_text", [False, True])
def test_a_column_transformer_has_an_input_for_each_used_column(imputes_text):
    table = PENGUINS.rename(columns={"body_mass_g": "mass (g)"})
    table = table.assign(is_late=table.year > 2007, island=table.island.astype("category"))
    text = [SimpleImputer(strategy="most_frequent")] * imputes_text
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), pre.StandardScaler()), ["bill_depth_mm", "mass (g)"]),
        (make_pipeline(*text, pre.OneHotEncoder(handle_unknown="ignore")), ["island", "sex"]),
        (pre.OneHotEncoder(), ["year"]),
        ("passthrough", ["is_late"]),
    )
    model = make_pipeline(columns, wm.SVC()).fit(table, table.species)
    proto = to_onnx(model, table[:40])
    names = [entry.name for entry in proto.graph.input]
    assert names == ["island", "bill_depth_mm", "mass (g)", "sex", "year", "is_late"]
    new = table.assign(sex=table.sex.replace("male", "unknown"))
    labels, scores = run(proto, feed_of(proto, new))
    assert labels.tolist() == model.predict(new).tolist()
    assert_allclose(scores, model.decision_function(new), atol=1e-5)


def test_an_array_of_categories_is_one_input():
    table = PENGUINS.dropna()
    cells = table[["island", "sex", "species"]].to_numpy()
    model = make_pipeline(pre.OneHotEncoder(), wm.LinearSVR()).fit(cells, table.bill_depth_mm)
    assert_allclose(run(to_onnx(model, cells), {"X": cells})[0], model.predict(cells))


def test_text():
    texts = [
        f"{one} {other} film"
        for one in ("good", "bad", "dull")
        for other in map(str, range(10, 16))
    ]
    vectorizer = TfidfVectorizer(lowercase=False)  # lower case needs a locale in ONNX Runtime
    model = make_pipeline(vectorizer, wm.LinearSVC()).fit(texts, [t[0] == "g" for t in texts])
    new = ["good good 12", "never seen", "bad film"]
    _, scores = run(to_onnx(model, texts), {"X": np.array(new, object)[:, None]})
    assert_allclose(scores, model.decision_function(new), atol=1e-6)


@pytest.mark.parametrize("estimator", [wm.SVR(), wm.LinearSVR()])
@pytest.mark.parametrize("first", ["passthrough", SimpleImputer()])
def test_timestamps_get_float64_though_a_scaler_hides_them(first, estimator):
    model = make_pipeline(first, pre.StandardScaler(), estimator).fit(X + 1.7e9, Y)
    rows = None if first == "passthrough" else X + 1.7e9
    assert input_type(assert_agrees(model, NEW + 1.7e9, X=rows)) == np.float64
    with pytest.raises(ValueError, match="float64 input"):
        to_onnx(model, rows, dtype="float32")


def test_refusals():
    with pytest.raises(TypeError, match="LogisticRegression"):
        to_onnx(make_pipeline(PCA(), LogisticRegression()).fit(X, Y), X)
    with pytest.raises(ValueError, match=r"no converter .*SplineTransformer"):
        to_onnx(make_pipeline(pre.SplineTransformer(), wm.SVC()).fit(X, Y), X)
    with pytest.raises(ValueError, match=r"cannot convert one of its steps: FunctionTransformer"):
        to_onnx(make_pipeline(pre.FunctionTransformer(np.tanh), wm.SVC()).fit(X, Y), X)
    with pytest.raises(ValueError, match="only a classifier's outputs"):
        to_onnx(make_pipeline(LinearDiscriminantAnalysis(), wm.SVC()).fit(X, Y), X)
    with pytest.raises(ValueError, match=r"as the last step"):
        to_onnx(make_pipeline(wm.TableModel(wm.SVR()), wm.SVR()).fit(X, Y), X)


def test_the_check_notices_a_step_that_skl2onnx_gets_wrong():
    scaler = pre.StandardScaler()
    model = make_pipeline(scaler, wm.SVC()).fit(X, Y)
    scaler.transform = lambda X: (X - scaler.mean_) / scaler.scale_ + 1e-3
    with pytest.raises(ValueError, match=r"gets the score .*one of the Pipeline's steps"):
        to_onnx(model)


def test_the_check_tries_missing_values_that_the_rows_lack(monkeypatch):
    monkeypatch.setattr("widemargin._formats.onnx.transformers.MISSING_TEXT", "?")
    table = PENGUINS.dropna()
    text = make_pipeline(
        SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")
    )
    model = make_pipeline(make_column_transformer((text, ["sex", "island"])), wm.SVR())
    with pytest.raises(ValueError, match="made from the model gets the prediction"):
        to_onnx(model.fit(table, table.bill_depth_mm), table)
