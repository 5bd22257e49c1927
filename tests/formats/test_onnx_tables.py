"""Exports of a TableModel carry its imputing, scaling and one-hot encoding."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from test_onnx import assert_agrees, blobs, input_type

import widemargin as wm
from widemargin._formats.onnx import inputs, levels
from widemargin.io import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
TESTS = Path(__file__).parents[1]


def run(proto, table):
    """Feed each input the column of its name, in the type that it asks for."""
    session, feed = onnxruntime.InferenceSession(proto.SerializeToString()), {}
    for entry in session.get_inputs():
        cells = table[[entry.name]]
        if entry.type == "tensor(string)":
            feed[entry.name] = cells.astype(object).fillna("").astype(str).to_numpy(object)
        else:
            feed[entry.name] = cells.to_numpy("f" if entry.type == "tensor(float)" else "d")
    return session.run(None, feed)


@pytest.fixture(scope="module")
def penguins():
    table = pd.read_csv(TESTS.parent / "examples" / "penguins.csv")
    table.loc[::9, "bill_length_mm"] = table.loc[::11, "sex"] = np.nan
    return table.drop(columns="species"), table.species


@pytest.mark.parametrize(
    "estimator",
    [
        wm.SVC(probability=True, random_state=0),
        wm.LinearSVC(),
        wm.SVCCV(Cs=[1, 10], gammas=[0.1], cv=2),
        wm.OneClassSVM(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_penguins_with_gaps_and_new_values(estimator, penguins):
    X, y = penguins
    model = wm.TableModel(estimator).fit(X, y)
    new = X.assign(body_mass_g=X.body_mass_g + 25)
    new.loc[::5, "island"], new.loc[::7, "flipper_length_mm"] = "Atlantis", np.nan
    proto = to_onnx(model, new)
    assert [entry.name for entry in proto.graph.input] == list(X)
    outputs = run(proto, new)
    assert outputs[0].tolist() == model.predict(new).tolist()
    assert_allclose(outputs[-1], model.decision_function(new), atol=1e-5)
    if hasattr(model, "predict_proba"):
        assert_allclose(outputs[1], model.predict_proba(new), atol=1e-5)


def fitted_on_words(words, rare=()):
    cells = [*words] * 30 + [*rare]
    table = pd.DataFrame({"word": pd.Series(cells, dtype=object)})
    targets = pd.factorize(table.word)[0] + 1.0
    return wm.TableModel(wm.SVR(C=100), categorical=["word"]).fit(table, targets)


@pytest.mark.parametrize("rare", [(), ("x", "y", "07", "null")])
@pytest.mark.parametrize("longest_pattern", [30, 20_000])
def test_text_is_matched_as_the_model_matches_it(rare, longest_pattern, monkeypatch):
    monkeypatch.setattr(levels, "_MOST_PATTERN_LENGTH", longest_pattern)
    words = ["Male", "Straße", "Émile", "a.b", "(c|d)*", "007", "-1.50", "0", "NA", "東京", "a\nb"]
    model = fitted_on_words(words, rare)
    others = [
        " MALE\t",
        "STRASSE",
        "e\u0301mile",
        "axb",
        "c",
        "7",
        "7.0",
        "+7",
        "70",
        "-1.5",
        "1.5",
    ]
    others += ["-0.0", ".", "na", "n/a", "?", "", "  ", "males", "X", "07", "NULL", "a", "A\nB"]
    new = pd.DataFrame({"word": pd.Series(words + others, dtype=object)})
    assert_allclose(run(to_onnx(model), new)[0], model.predict(new), atol=1e-9)


def test_levels_that_differ_only_in_case():
    model = fitted_on_words(["AA", "Aa", "aa", "na"])
    new = pd.DataFrame({"word": ["AA", " Aa", "aa", "aA", "na", "NA", "n/A", ""]})
    assert_allclose(run(to_onnx(model), new)[0], model.predict(new), atol=1e-9)
    assert len(set(model.predict(new[:3]))) == 3


def test_codes_for_missing_values():
    table = pd.DataFrame({"x": [1, 2, 5, -99.9] * 5, "c": ["p", "-99.9", "q", "void", "p"] * 4})
    table["end"] = pd.Series([0, 86_400, 253_402_214_400, 5e6] * 5).astype("datetime64[s]")
    model = wm.TableModel(wm.SVR(), na=[-99.9, "void", "9999-12-31"]).fit(table, np.arange(20.0))
    assert [column["n_missing"] for column in model.columns_] == [5, 8, 5]
    fed = table.assign(end=table.end.astype("int64"))
    assert_allclose(run(to_onnx(model), fed)[0], model.predict(table), atol=1e-5)


def test_hundreds_of_levels():
    words = np.array([f"shop {number}" for number in range(300)] * 5, object)
    table = pd.DataFrame({"shop": words, "size": np.arange(1500.0) % 7})
    model = wm.TableModel(wm.LinearSVR(), categorical=["shop"]).fit(table, np.arange(1500) % 300)
    assert sparse.issparse(model.transform(table))
    assert_allclose(run(to_onnx(model), table)[0], model.predict(table), atol=1e-9)


def test_dates_are_seconds_and_timestamps_are_float64():
    X, y, _ = blobs(2)
    when = pd.Series(pd.Timestamp("2024-03-01") + pd.to_timedelta((X[:, 0] * 1e4).round(), "s"))
    table = pd.DataFrame({"when": when.mask(when.index == 3), "stamp": 1.7e9 + 20 * X[:, 1]})
    model = wm.TableModel(wm.SVR()).fit(table, y)
    seconds = table.assign(when=(table.when - pd.Timestamp(0)).dt.total_seconds())
    assert_allclose(run(to_onnx(model, table), seconds)[0], model.predict(table), atol=1e-9)


def test_columns_of_any_name_and_those_left_out():
    X, y, _ = blobs(2)
    table = pd.DataFrame(X, columns=["prediction", "_0", "größe (mm)", "unused"])
    table["flag"] = y > 0
    model = wm.TableModel(wm.SVC(), drop=["unused"]).fit(table, y)
    proto = to_onnx(model)
    assert [entry.name for entry in proto.graph.input] == [n for n in table if n != "unused"]
    assert run(proto, table)[0].tolist() == model.predict(table).tolist()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("estimator", [wm.SVC(), wm.LinearSVR()])
def test_a_fit_without_names_has_one_input(form, estimator):
    X, y, new = blobs(3)
    X[:, 2] = 5
    model = wm.TableModel(estimator).fit(form(X * [1, 1024, 1, 1 / 64]), y)
    assert input_type(assert_agrees(model, new * [1, 1024, 1, 1 / 64])) == np.float32


def test_a_model_that_cannot_impute_fails_on_a_gap():
    model = wm.load(TESTS / "stored" / "format-1" / "table.wm")
    proto = to_onnx(model)
    row = {c.name: [1.0 if c.is_numeric else c.levels[0]] for c in model._encoding.columns}
    assert run(proto, pd.DataFrame(row))[0].tolist() == model.predict(pd.DataFrame(row)).tolist()
    for name in row:
        with pytest.raises(Exception, match="cannot be imputed"):
            run(proto, pd.DataFrame(row | {name: [np.nan]}))


def test_the_check_notices_forgotten_scaling(penguins, monkeypatch):
    monkeypatch.setattr(inputs, "_scaled", lambda X, scaling: X)
    with pytest.raises(ValueError, match="in ONNX Runtime"):
        to_onnx(wm.TableModel().fit(*penguins))


@pytest.mark.parametrize("forgotten", ["_PADDING", "MISSING"])
def test_the_check_notices_text_matched_otherwise(forgotten, penguins, monkeypatch):
    monkeypatch.setattr(levels, forgotten, "#")
    with pytest.raises(ValueError, match="in ONNX Runtime"):
        to_onnx(wm.TableModel().fit(*penguins))
