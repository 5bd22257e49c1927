"""`widemargin evaluate`, against scikit-learn's metrics."""

import numpy as np
import pandas as pd
import pytest
from commands import PENGUINS, runner
from scipy import stats
from sklearn import metrics

from widemargin import SVC, OneClassSVM, load, save
from widemargin._workflow.scores import Outcomes

TABLE = pd.read_csv(PENGUINS)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(TABLE))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


@pytest.mark.parametrize("target", ["island", "sex"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_classes(target, weights, run):
    run(f"fit data -o model --target {target} --proba", data=TABLE[::4])
    flag = "" if weights is None else "--weights w"
    found = run(f"evaluate model data --json {flag}", data=TABLE.assign(w=WEIGHTS)).json
    model, truth, weighted = load("model"), TABLE[target], {"sample_weight": weights}
    predicted = model.predict(TABLE)
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted, **weighted),
        "f1_macro": metrics.f1_score(truth, predicted, average="macro", **weighted),
        "log_loss": metrics.log_loss(truth, model.predict_proba(TABLE), **weighted),
    }
    if target == "sex":
        expected["roc_auc"] = metrics.roc_auc_score(
            truth, model.decision_function(TABLE), **weighted
        )
    assert found["metrics"] == pytest.approx(expected)
    assert found["confusion"] == metrics.confusion_matrix(truth, predicted).tolist()
    by_class = [[each[name] for each in found["classes"]] for name in ("precision", "recall", "f1")]
    theirs = metrics.precision_recall_fscore_support(
        truth, predicted, zero_division=np.nan, **weighted
    )
    np.testing.assert_allclose(np.array(by_class, float), theirs[:3])

    text = run(f"evaluate model data {flag}")
    assert f"{expected['accuracy']:.2%}" in text.out
    matrix = text.out.partition("Confusion matrix")[2].partition("\n\n")[0]
    assert matrix.splitlines()[-1].split()[1:] == list(map(str, found["confusion"][-1]))


def test_regression(run):
    run("fit data -o model --target body_mass_g", data=TABLE[::4])
    found = run("evaluate model data --json --weights w", data=TABLE.assign(w=WEIGHTS)).json
    pair = TABLE.body_mass_g, load("model").predict(TABLE)
    assert found["metrics"] == pytest.approx(
        {
            "r2": metrics.r2_score(*pair, sample_weight=WEIGHTS),
            "rmse": metrics.root_mean_squared_error(*pair, sample_weight=WEIGHTS),
            "mae": metrics.mean_absolute_error(*pair, sample_weight=WEIGHTS),
        }
    )
    assert run("evaluate model data --json", data=TABLE[:1]).json["metrics"]["r2"] is None
    stray = TABLE[:3].assign(body_mass_g=["3000", "heavy", "4000"])
    result = run("evaluate model data --json", data=stray)
    assert ("line 3" in result.err, result.json["rows"]) == (True, 2)


def test_missing_targets_are_left_out_and_unknown_classes_are_wrong(run):
    run("fit data -o model", data="x,y\n0,a\n1,a\n8,b\n9,b\n")
    result = run("evaluate model data --json", data="x,y\n0,A\n9,\n9,b\n9,c\n0,b\n")
    found = result.json
    assert (found["rows"], found["rows_without_target"]) == (4, 1)
    assert (found["metrics"]["accuracy"], found["rows_of_unknown_classes"]) == (0.5, 1)
    assert found["confusion"] == [[1, 0], [1, 1]]
    assert "'c'" in result.err
    assert "--target" in run("evaluate model data", 1, data="x,label\n0,a\n").err
    assert "100.00%" in run("evaluate model data --target label").out
    assert "no row" in run("evaluate model data", 1, data="x,y\n0,\n").err
    assert "none of" in run("evaluate model data", 1, data="x,y\n0,yes\n").err


def test_models_from_python(run):
    X = np.array([[0.0, 1], [1, 1], [0.5, 1], [9, 1]])
    save(SVC().fit(X, [-1, -1, -1, 1]), "model")
    found = run("evaluate model data --json", data="+1 1:9 2:1\n-1.0 2:1\n1 2:1\n").json
    assert found["confusion"] == [[1, 0], [1, 1]]
    assert "100.00%" in run("evaluate model data --target y", data="a,y,b\n9,1,1\n").out

    save(OneClassSVM(nu=0.1).fit(X[:3]), "model")
    found = run("evaluate model data --json", data="1 1:0.5 2:1\n-1 1:9\n1 1:8\n").json
    assert (found["outliers"], found["confusion"]) == (2, [[1, 0], [1, 1]])
    assert "1 of 2" in run("evaluate model data", data="a,b\n0.5,1\n9,9\n").out


def test_many_classes_give_their_commonest_mistakes(run):
    table = pd.DataFrame({"x": np.arange(40), "y": [f"class {k}" for k in range(40)]})
    run("fit data -o model --C 1e6 --kernel linear --task classes --numeric x", data=table)
    table.loc[7, "y"] = "class 30"
    last = run("evaluate model data", data=table).out.splitlines()[-1]
    assert last.split() == ["class", "30", "class", "7", "1"]


def test_intervals_cover_the_truth_and_widen_for_groups():
    random, zeros, covered = np.random.default_rng(0), np.zeros(60, int), 0
    for _ in range(200):
        wrong = (random.random(60) < 0.1).astype(int)
        low, high = Outcomes(zeros, wrong, ["a", "b"]).interval("accuracy")
        covered += low < 0.9 < high
    assert 182 <= covered <= 198

    wilson = stats.binomtest(60 - int(wrong.sum()), 60).proportion_ci(method="wilson")
    assert (low, high) == pytest.approx(tuple(wilson))
    assert Outcomes(zeros, zeros, ["a", "b"], WEIGHTS[:60]).interval("f1_macro")[0] < 0.95

    errors = random.normal(size=200)
    low, high = Outcomes(np.zeros(200), errors, None).interval("mae")
    assert high - low == pytest.approx(3.92 * np.abs(errors).std() / 200**0.5, rel=0.15)
    # Ten copies of each row are no more evidence than one.
    copies = Outcomes(np.zeros(2000), errors.repeat(10), None)
    assert copies.interval("mae", np.arange(200).repeat(10)) == pytest.approx([low, high])
