"""`widemargin fit --cv` and `--tune`: the estimate comes from rows that had no say in the model."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import PENGUINS, runner
from sklearn.datasets import make_moons
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC as ReferenceSVC

from widemargin import TableModel, load
from widemargin._workflow import folds


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


@pytest.fixture
def fitted(monkeypatch):
    """The rows of each table that is encoded, scaled and fitted."""
    tables, fit = [], TableModel.fit

    def record(self, X, *others, **named):
        tables.append(X)
        return fit(self, X, *others, **named)

    monkeypatch.setattr(TableModel, "fit", record)
    return tables


def moons(rows):
    """Sorted by class, and with columns in very different units."""
    X, y = make_moons(rows, noise=0.25, shuffle=False, random_state=0)
    return pd.DataFrame({"u": 1000 * X[:, 0], "v": X[:, 1], "y": y})


def test_cv_is_scikit_learn_s_on_shuffled_folds(run):
    table = moons(120)
    found = run("fit data -o model --cv 4 --seed 3 --gamma 2 --tol 1e-6 --json", data=table).json
    steps = make_pipeline(StandardScaler(), ReferenceSVC(gamma=2, tol=1e-6))
    folds, X = StratifiedKFold(4, shuffle=True, random_state=3), table[["u", "v"]]
    predicted = cross_val_predict(steps, X, table.y, cv=folds)
    scores = [np.mean((predicted == table.y)[test]) for _, test in folds.split(X, table.y)]
    found = found["validation"]
    assert found["confusion"] == confusion_matrix(table.y, predicted).tolist()
    assert found["fold_scores"] == pytest.approx(scores)
    assert found["fold_std"] == pytest.approx(np.std(scores, ddof=1))
    assert found["interval"][0] < found["score"] == pytest.approx(np.mean(scores))
    assert (found["method"], found["baseline"]) == ("cross-validation", 0.5)
    assert load("model").estimator_.shape_fit_ == (120, 2)


def test_tuning_runs_everything_again_inside_each_outer_fold(run, fitted):
    result = run("fit data -o model --tune --json", data=moons(100))
    found, search = result.json, load("model").estimator_
    assert found["validation"]["method"] == "nested"
    whole, *parts = (set(table.index) for table in fitted)
    assert [len(part) for part in parts] == [80] * 5
    assert set.union(*(whole - part for part in parts)) == whole
    assert found["tuning"]["chosen"] == {"C": search.C_, "gamma": search.gamma_}
    assert found["tuning"]["selection_score"] == search.best_score_
    assert "outer fold 5 of 5" in result.err
    assert run("evaluate model data --json", data=moons(1000)).json["metrics"]["accuracy"] > 0.9


def test_on_random_labels_the_estimate_is_at_chance_though_the_chooser_s_score_is_not(run):
    estimates, choosers = [], []
    for seed in range(10):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(random.normal(size=(40, 3)), columns=list("abc"))
        found = run("fit data -o model --tune --cv 2 --json", data=table.assign(y=[0, 1] * 20)).json
        estimates.append(found["validation"]["score"])
        choosers.append(found["tuning"]["selection_score"])
    # The standard error of 400 tosses is 0.025.
    assert abs(np.mean(estimates) - 0.5) < 0.05
    assert np.mean(choosers) > 0.57


@pytest.mark.parametrize("flags", ["--cv 5", "--tune --cv 3 --C 10"])
def test_groups_stay_together(flags, run):
    """Each patient's rows are alike, and the label is a toss for each patient."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(40, 6)).repeat(4, axis=0) + random.normal(size=(160, 6)) / 100
    table = pd.DataFrame(rows, columns=list("abcdef")).assign(y=np.arange(160) // 4 % 2)
    leaky = run(f"fit data -o model --json {flags}", data=table).json
    named = table.assign(patient=[f"p{row // 4}" for row in range(160)])
    honest = run(f"fit data -o model --json --groups patient {flags}", data=named).json
    assert leaky["validation"]["score"] > 0.8
    assert honest["validation"]["interval"][0] < 0.5
    assert honest["features"] == 6
    assert not honest["tuning"] or honest["tuning"]["selection_score"] < 0.7


def test_a_short_budget_gives_a_held_out_estimate_and_says_so(run, fitted):
    result = run("fit data -o model --tune --time-budget 1e-6 --json", data=moons(100))
    found = result.json["validation"]
    assert (found["method"], found["rows"], found["fold_std"]) == ("held-out", 20, None)
    assert [len(table) for table in fitted] == [100, 80]
    assert "--time-budget" in result.err
    assert result.json["certificate"]["status"] == "optimal"


@pytest.mark.parametrize("flags", ["", "--groups g"])
def test_a_large_table_is_searched_on_a_sample_and_fitted_whole(flags, run, monkeypatch):
    monkeypatch.setattr(folds, "MOST_ROWS_FOR_FOLDS", 50)
    monkeypatch.setattr(folds, "_MOST_SEARCHED_ROWS", 60)
    table = moons(200).assign(g=np.arange(200) % 50)
    found = run(f"fit data -o model --tune --json --target y {flags}", data=table).json
    assert (found["validation"]["method"], found["tuning"]["folds"]) == ("held-out", 1)
    assert load("model").estimator_.best_estimator_.shape_fit_[0] == 200


def test_given_values_stay_and_kernels_are_compared(run):
    found = run("fit data -o model --tune --cv 2 --gamma 0.5 --json", data=moons(60)).json
    assert {cell["gamma"] for cell in found["tuning"]["tried"]} == {0.5}
    assert len({cell["C"] for cell in found["tuning"]["tried"]}) > 2
    flags = "--kernel linear --kernel laplacian --kernel poly --degree 1 --C 4"
    found = run(f"fit data -o model --tune --cv 2 --json {flags}").json
    tried = found["tuning"]["tried"]
    assert {cell["kernel"][:4] for cell in tried} == {"line", "lapl", "poly"}
    assert {cell["C"] for cell in tried} == {4}
    assert found["kernel"].startswith("laplacian")


def test_regression_is_tuned_in_the_target_s_units(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    table = pd.read_csv(PENGUINS)[::4]
    result = run("fit data -o model --target body_mass_g --tune --cv 2 --scoring mae", data=table)
    lines = {line[:13].strip(): line[13:] for line in result.out.splitlines()}
    assert lines["Estimate"].startswith("mean absolute error")
    assert 150 < float(lines["Estimate"].split()[3]) < 400
    assert "not an estimate" in result.out
    assert "Tuning" in result.err
    assert "\x1b" not in result.out
    assert 150 < run("inspect model --json").json["tuning"]["selection_score"] < 400


def test_a_class_of_one_row_counts_as_an_error(run):
    data = "x,y\n0,a\n1,a\n2,a\n20,b\n21,b\n22,b\n40,c\n"
    found = run("fit data -o model --cv 7 --C 99 --proba --json", data=data).json["validation"]
    assert [each["rows"] for each in found["classes"]] == [3, 3, 1]
    assert found["classes"][2]["recall"] == 0


@pytest.mark.parametrize(
    ("flags", "data", "message"),
    [
        ("--cv 9", "x,y\n0,a\n1,a\n8,b\n9,b\n", "9 folds need as many rows"),
        ("--cv 2", "x,y\n0,a\n1,a\n8,a\n9,b\n", "class 'a' alone"),
        ("--tune", "x,y\n0,a\n1,a\n8,b\n9,b\n", "too few rows"),
        ("--tune", "x,y\n0,0.5\n1,1.5\n8,7.5\n", "too few rows"),
        ("--cv 2 --groups g", "x,g,y\n0,p,a\n1,p,a\n8,q,b\n9,q,b\n", "too few groups"),
        ("--cv 2 --groups g", "x,g,y\n0,p,a\n1,,a\n8,q,b\n9,q,b\n", "line 3, column 'g'"),
    ],
    ids=lambda value: value[:16],
)
def test_what_cannot_be_validated_saves_nothing(flags, data, message, run):
    assert message in run(f"fit data -o model {flags}", 1, data=data, model="old").err
    assert Path("model").read_text() == "old"
