"""`TableModel` takes any library's data frame, and has the command line's defaults."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from commands import runner
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import (
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NuSVR,
    TableModel,
    TableWarning,
    certify,
    load,
)

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": RANDOM.normal(size=156), "b": RANDOM.normal(size=156)}).round(3)
PRICES = (200_000 + 50_000 * TABLE.a).round(-2).astype(int)
SIGNS = np.where(TABLE.a > 0, "up", "down")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


@pytest.mark.parametrize(
    "convert",
    [pl.from_pandas, lambda one: pl.from_pandas(one).lazy(), pa.table, pa.RecordBatch.from_pandas],
    ids=["polars", "lazy", "Arrow", "batch"],
)
def test_any_data_frame_is_read_by_name_and_type(convert):
    table = TABLE.assign(site=list("pqr") * 52, seen=pd.date_range("2024-01-01", periods=156).date)
    table.loc[3, ["b", "site"]] = None
    expected = TableModel().fit(table, SIGNS).decision_function(table)
    model = TableModel().fit(convert(table), pl.Series("sign", SIGNS))
    for rows in (table, convert(table.assign(extra=1).iloc[:, ::-1])):
        assert_array_equal(model.decision_function(rows), expected)
    assert model.score(convert(table), pa.chunked_array([SIGNS])) > 0.95
    with pytest.raises(ValueError, match="missing column 'a'"):
        model.predict(convert(table.drop(columns="a")))


def test_the_encoded_rows_can_be_a_data_frame():
    table = TABLE.assign(site=list("pQ") * 78)
    model = TableModel().set_output(transform="pandas").fit(table, SIGNS)
    assert model.transform(table).columns.tolist() == ["a", "b", "site_p", "site_q"]
    pipeline = make_pipeline(StandardScaler(), TableModel()).set_output(transform="pandas")
    assert pipeline.fit(TABLE, SIGNS).score(TABLE, SIGNS) > 0.95
    with config_context(transform_output="pandas"):
        assert certify(TableModel().fit(table, SIGNS), table, SIGNS).status == "optimal"


@pytest.mark.parametrize(
    ("estimator", "flags"),
    [
        (None, ""),
        (SVR(), ""),
        (SVR(C=1), "--C 1"),
        (SVR(epsilon=500.0), "--epsilon 500"),
        (NuSVR(), "--formulation nu"),
        (LinearSVR(), "--formulation linear"),
    ],
    ids=str,
)
def test_python_and_the_command_line_fit_the_same_regression(estimator, flags, run):
    run(f"fit data -o model {flags}", data=TABLE.assign(price=PRICES))
    model = TableModel(estimator).fit(TABLE, PRICES)
    assert_allclose(model.predict(TABLE), load("model").predict(TABLE), rtol=1e-12)
    assert (model.score(TABLE, PRICES) > 0.9) == (flags != "--C 1")


def test_a_setting_that_predictions_read_reaches_the_fitted_estimator():
    model = TableModel(SVC()).fit(TABLE, np.arange(156) % 4)
    model.set_params(estimator__decision_function_shape="ovo", estimator__C=5)
    assert (model.decision_function(TABLE).shape, model.estimator_.C) == ((156, 6), 1)


def test_the_spectrum_kernel_by_name_gets_the_text_as_written():
    table = pd.DataFrame({"dna": ["ACGTAC", "ACGTTT", "GGGCCC", "GGGCCA"]})
    model = TableModel(SVC(kernel="spectrum")).fit(table, list("aabb"))
    assert (model.transform(table), model.predict(table).tolist()) == (
        list(table.dna),
        list("aabb"),
    )


def test_every_value_of_a_grid_is_used_as_it_is():
    model = TableModel(SVR()).set_params(estimator__C=1.0, estimator__epsilon=0.1)
    fitted = clone(model).fit(TABLE, PRICES).estimator_
    assert (fitted.C, fitted.epsilon) == (1, 0.1)


def test_the_estimator_s_own_defaults_can_be_kept():
    for model in (TableModel(SVR(), adapt_defaults=False), TableModel(SVR(), scale=False)):
        assert model.fit(TABLE, PRICES).estimator_.get_params() == SVR().get_params()
    assert not TableModel(LinearSVC()).fit(TABLE, SIGNS).estimator_.penalize_intercept


@pytest.mark.parametrize(
    ("name", "y", "task"),
    [
        ("y", PRICES, "regression"),
        ("y", [f"${price:,.2f}" for price in PRICES], "regression"),
        ("y", np.arange(156) % 7, "classes"),
        ("y", 30 + np.arange(156) % 26, "regression"),
        ("hour", np.arange(156) % 24, "regression"),
        ("label", np.arange(156) % 26, "classes"),
        ("y", np.arange(156) % 26, None),
    ],
)
def test_there_is_one_rule_for_the_task(name, y, task, run):
    y = pd.Series(y, name=name)
    result = run("fit data -o model --json", int(not task), data=TABLE.join(y))
    if task:
        assert result.json["task"] == task
        assert is_regressor(TableModel().fit(TABLE, y)) == (task == "regression")
    else:
        assert "--task classes" in result.err
        with pytest.raises(ValueError, match=r"Pass SVC\(\) or SVR\(\)"):
            TableModel().fit(TABLE, y)
        assert len(TableModel(SVC()).fit(TABLE, y).classes_) == 26


SLOPE = pd.DataFrame({"x": np.linspace(0, 1, 40)})
SECONDS = np.arange(1000.0, 5000.0, 100.0)


@pytest.mark.parametrize("estimator", [None, SVR()])
@pytest.mark.parametrize(
    "y",
    [
        pd.Index(SECONDS),
        pd.array(SECONDS),
        pa.array(SECONDS),
        pd.to_timedelta(SECONDS, "s").to_numpy(),
        [f"{value:.0f} kg" for value in SECONDS],
    ],
    ids=["index", "extension", "arrow", "durations", "text"],
)
def test_any_column_of_quantities_is_fitted_and_scored_alike(estimator, y):
    expected = TableModel().fit(SLOPE, SECONDS).score(SLOPE, SECONDS)
    assert TableModel(estimator).fit(SLOPE, y).score(SLOPE, y) == expected > 0.9


@pytest.mark.parametrize("mark", ["?", ""])
def test_a_mark_for_no_label_is_no_class(mark):
    with pytest.raises(ValueError, match=r"row 3, .* is missing"):
        TableModel().fit(SLOPE, ["low", "high", "low", mark] * 10)


def test_the_target_is_not_learned_from_itself():
    table = SLOPE.assign(ill=["no", "yes"] * 20)
    with pytest.warns(TableWarning, match="'ill' is left out: it is the target"):
        model = TableModel().fit(table, table["ill"])
    assert len(model.predict(SLOPE)) == 40


def test_columns_may_have_two_levels_of_names():
    table = SLOPE.assign(c=["a", "b"] * 20)
    table.columns = pd.MultiIndex.from_tuples([("x", 1), ("c", 2)])
    assert TableModel().fit(table, [0, 1] * 20).score(table, [0, 1] * 20) == 1
