"""Decision values, thresholds, intervals, reasons, rankings and curves, from the command line."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import PENGUINS, runner
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import calibration, metrics

from widemargin import SVC, AutoKernelRegressor, evaluate, explain, load, save
from widemargin._explain.importances import importances
from widemargin._workflow.wording import closeness

TABLE = pd.read_csv(PENGUINS)[::3].reset_index(drop=True)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    run = runner(tmp_path, monkeypatch, capsys)
    TABLE.to_csv("data", index=False)
    return run


def fitted(run, flags):
    run(f"fit data -o model {flags}")
    return load("model")


def predicted(run, flags, data="data"):
    return pd.read_csv(io.StringIO(run(f"predict model {data} {flags}").out))


def test_decision_values_and_thresholds(run):
    model = fitted(run, "--target sex --proba")
    values, (first, second) = model.decision_function(TABLE), model.classes_
    found = predicted(run, "--decision --threshold -0.5")
    assert_allclose(found.decision, values)
    assert_array_equal(found.prediction, np.where(values >= -0.5, second, first))
    assert (found.prediction != model.predict(TABLE)).any()
    chances = model.predict_proba(TABLE)[:, 1]
    assert_array_equal(predicted(run, "--threshold 80%").prediction == second, chances >= 0.8)
    said = run("predict model data --threshold 80%").err
    assert f"Predicted '{second}' where its probability is at least 80%" in said
    assert f"{np.mean((chances >= 0.8) == (TABLE.sex == second)):.2%}" in said


def test_decision_values_of_outliers_and_of_many_classes(run):
    values = fitted(run, "--formulation one-class").decision_function(TABLE)
    found = predicted(run, "--decision --threshold -1 --explain 1")
    assert_allclose(found.decision, values, atol=1e-12)
    assert_array_equal(found.prediction, np.where(values >= -1, 1, -1))
    model = fitted(run, "--target species")
    found = predicted(run, "--decision")[[f"decision_{name}" for name in model.classes_]]
    assert_allclose(found, model.decision_function(TABLE))


@pytest.mark.parametrize("flags", ["--cv 3", "--cv 3 --formulation linear", "--tune --C 500"])
def test_intervals(run, flags):
    model = fitted(run, f"--target body_mass_g {flags}")
    found = predicted(run, "--confidence 0.8")
    assert_allclose(found[["lower", "upper"]], model.predict_interval(TABLE, 0.8))
    new = pd.read_csv(PENGUINS).drop(index=3 * TABLE.index)
    low, high = model.predict_interval(new, 0.8).T
    assert 0.7 < new.body_mass_g.between(low, high).mean() < 0.92
    # The errors are those of the fit that is replaced.
    if "--tune" not in flags:
        with pytest.raises(ValueError, match="this model has none"):
            model.fit(TABLE, TABLE.year).predict_interval(TABLE)


@pytest.mark.parametrize(
    "flags",
    [
        f"--target {name}"
        for name in ("body_mass_g", "sex", "island", "island --formulation linear")
    ],
)
def test_reasons(run, flags):
    model, found = fitted(run, flags), predicted(run, "--explain 2")
    whole = explain(model, TABLE)
    for at, row in found.iterrows():
        own, names = whole.values[at], whole.output_names
        if "linear" in flags:
            scores = pd.Series(model.decision_function(TABLE[at : at + 1])[0], names)
            assert [row.prediction, row.runner_up] == scores.nlargest(2).index.tolist()
            own = own[:, names.index(row.prediction)] - own[:, names.index(row.runner_up)]
        elif "island" in flags:
            pair = sorted([row.prediction, row.runner_up])
            own = own[:, names.index(" vs ".join(pair))] * (1 if row.prediction == pair[0] else -1)
        elif "sex" in flags:
            own = own * (1 if row.prediction == model.classes_[1] else -1)
        greatest = np.argsort(-np.abs(own))[:2]
        assert [row.reason_1, row.reason_2] == [whole.feature_names[place] for place in greatest]
        assert [row.effect_1, row.effect_2] == pytest.approx(own[greatest])


def test_reasons_against_the_users_background(run):
    model = fitted(run, "--target body_mass_g")
    TABLE[:5].to_csv("typical", index=False)
    values = explain(model, TABLE, TABLE[:5]).values
    found = predicted(run, "--explain 1 --background typical")
    assert_allclose(found.effect_1.abs(), np.abs(values).max(axis=1))
    assert (
        "an input" in run("predict model data --explain 1 --background typical -o typical", 1).err
    )
    assert "needs --explain" in run("predict model data --background typical", 2).err


def test_the_background_is_drawn_from_all_of_a_long_file(run):
    run("fit d --formulation linear -o model", d=pd.DataFrame({"x": range(40), "y": range(40)}))
    pd.DataFrame({"x": np.linspace(0, 40, 200_000)}).to_parquet("long")  # read in four chunks
    run("predict model new --explain 1 --background long -o out", new="x\n40\n")
    assert pd.read_csv("out").effect_1[0] == pytest.approx(20, abs=3)


def test_an_automatic_model(run):
    X = TABLE[::2].filter(like="_mm")
    model = AutoKernelRegressor(cv=2).fit(X, TABLE.body_mass_g[::2])
    save(model, "model")
    found, sizes = predicted(run, "--confidence 0.8 --explain 1"), np.abs(explain(model, X).values)
    assert_allclose(found[["lower", "upper"]], model.predict_interval(TABLE, 0.8))
    assert_allclose(found.effect_1[::2].abs(), sizes.max(axis=1))
    first = importances(load("model"))["columns"][0]
    assert first["effect"] == pytest.approx(sizes.mean(axis=0).max(), rel=0.1)


def test_a_cluster_writes_the_same_columns(run, scheduler_address):
    fitted(run, "--target body_mass_g --cv 2")
    flags = "--confidence 0.8 --explain 2"
    there = predicted(run, f"{flags} --scheduler {scheduler_address}")
    pd.testing.assert_frame_equal(there, predicted(run, flags))


def test_reasons_of_a_libsvm_file_have_its_indices(run):
    run("fit rows -o model --no-scale", rows="1 1:1 3:2\n1 1:1.1 3:3\n-1 1:1 3:-2\n-1 1:1.1 3:-3\n")
    run("export model --to libsvm -o text")
    for name in ("model", "text"):
        found = pd.read_csv(io.StringIO(run(f"predict {name} rows --explain 9").out))
        assert set(found.reason_1) == {"feature 3"}
        assert (
            run(f"inspect {name} --json").json["importances"]["columns"][0]["name"] == "feature 3"
        )


@pytest.mark.parametrize(
    ("fit", "flags", "message"),
    [
        ("--target species", "--threshold 0", "parts two classes, and this model has 3"),
        ("--target sex", "--threshold 30%", "no probabilities"),
        ("--target sex", "--threshold nan", "takes a decision value"),
        ("--target sex --proba", "--threshold 130%", "takes a decision value"),
        ("--target sex", "--confidence 0.9", "is for regression"),
        ("--target body_mass_g", "--decision", "is a regression"),
        ("--target body_mass_g", "--confidence 0.9", "Fit it with --cv"),
        ("--target body_mass_g --cv 2", "--confidence 90", "between 0 and 1"),
        ("--target sex --kernel cosine", "--explain 1", "no formula"),
    ],
)
def test_refusals_come_before_any_output(run, fit, flags, message):
    run(f"fit data -o model {fit}")
    assert message in run(f"predict model data -o out {flags}", status=1).err
    assert not Path("out").exists()


@pytest.mark.parametrize("flags", ["", "--formulation linear"])
def test_inspect_and_the_report_rank_the_columns(run, flags):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"noise": rng.normal(size=150), "weak": rng.normal(size=150)})
    table["<kind>"] = rng.choice(["a", "b", "c"], 150)
    table["y"] = table.weak + 5 * (table["<kind>"] == "a") + rng.normal(size=150) / 10
    run(f"fit rows -o model --report page {flags}", rows=table)
    ranked = run("inspect model --json").json["importances"]["columns"]
    assert [one["name"] for one in ranked] == ["<kind>", "weak", "noise"]
    rows = table if flags else table.iloc[load("model").estimator_.support_]
    exact = np.abs(explain(load("model"), rows, rows).values).mean(axis=0)[::-1]
    assert [one["effect"] for one in ranked[:2]] == pytest.approx(exact[:2], 1e-9 if flags else 0.1)
    assert re.search(r"Importance .*\n.*<kind>\n.*weak\n.*noise", run("inspect model").out)
    section = Path("page").read_text().partition('id="columns-that-matter"')[2]
    assert re.findall("<title>(.*?)</title>", section)[:3] == ["&lt;kind&gt;", "weak", "noise"]


def test_a_model_without_a_formula_has_no_ranking(run):
    run("fit data -o model --target sex --kernel cosine --report page")
    assert run("inspect model --json").json["importances"] is None
    assert "Columns that matter" not in Path("page").read_text()


@pytest.mark.parametrize("rare", ["a", "z"])
def test_the_curves_are_scikit_learns(rare):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(150, 2)).round(1), rng.uniform(0.5, 2, 150)
    y = np.where(X[:, 0] + rng.normal(size=150) > 1, rare, "m")
    model, sign = SVC(probability=True, random_state=0).fit(X, y), 1 if rare == "z" else -1
    (curve,) = evaluate(model, X, y, sample_weight=weights).curves
    scored = {"y_true": y == rare, "y_score": sign * model.decision_function(X)}
    scored["sample_weight"] = weights
    false_alarms, recall, _ = metrics.roc_curve(**scored, drop_intermediate=False)
    assert curve["class"] == rare
    assert_allclose([curve["false_positive_rate"], curve["recall"]], [false_alarms[1:], recall[1:]])
    precision = metrics.precision_recall_curve(y == rare, scored["y_score"], sample_weight=weights)
    assert_allclose(curve["precision"], precision[0][-2::-1])
    assert curve["average_precision"] == pytest.approx(metrics.average_precision_score(**scored))

    chances = model.predict_proba(X)[:, int(rare == "z")]
    found = evaluate(model, X, y).calibration
    expected = calibration.calibration_curve(y == rare, chances, n_bins=10)
    assert_allclose([found["share"], found["probability"]], expected)


@pytest.mark.parametrize("rare", ["a", "z"])
def test_a_threshold_that_evaluate_shows_does_what_it_says(run, rare):
    table = TABLE.drop(columns="species").assign(
        island=np.where(TABLE.island == "Torgersen", rare, "m")
    )
    run("fit rows -o model --target island", rows=table)
    lines = run("evaluate model rows").out.partition("False positive rate\n")[2].splitlines()
    for threshold, recall, precision, _ in map(str.split, lines[::3]):
        called = predicted(run, f"--threshold {threshold}", "rows").prediction == rare
        assert f"{called[table.island == rare].mean():.1%}" == recall
        assert f"{(table.island == rare)[called].mean():.1%}" == precision
    assert len(lines) > 3


@pytest.mark.parametrize(("target", "curves"), [("sex", 1), ("island", 3)])
def test_the_report_has_curves_and_a_plain_headline(run, target, curves):
    run(f"fit data -o model --target {target} --proba --report page")
    page = Path("page").read_text()
    assert page.count("<polyline") == 2 * curves + 1
    assert re.search(r"<b>optimal</b>proved within 0\.\d+% of the best fit", page)
    scores = run("evaluate model data --json").json
    assert len(scores["curves"]) == curves
    groups = scores["calibration"]
    assert sum(groups["rows"]) == len(TABLE)
    if curves > 1:
        right = np.average(groups["share"], weights=groups["rows"])
        assert right == pytest.approx(scores["metrics"]["accuracy"])
    assert "Calibration: rows grouped" in run("evaluate model data").out


@pytest.mark.parametrize(
    ("gap", "words"), [(8e3, "within 0.08%"), (8001, "within 0.09%"), (0, "0.001%"), (1e7, "far")]
)
def test_the_relative_gap_is_rounded_up(gap, words):
    certificate = {"convex": True, "primal": 1e7, "dual": 1e7 - gap, "gap": gap, "gap_error": 0}
    assert words in closeness(certificate)
    assert "proved" not in closeness(certificate | {"gap_error": 1})
