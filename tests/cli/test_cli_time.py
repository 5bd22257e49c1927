"""`widemargin fit` on rows in date order: no model is scored on rows from before its own."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import runner
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR as ReferenceSVR

from widemargin import TableModel, load
from widemargin._workflow import folds


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


@pytest.fixture
def fits(monkeypatch):
    """Each fit's rows, counted from 0, its inner folds, and the rows that it first predicts."""
    found, fit, predict = [], TableModel.fit, TableModel.predict

    def fitting(self, X, *others, **named):
        found.append({"train": X.index.to_numpy() - 2, "cv": getattr(self.estimator, "cv", None)})
        return fit(self, X, *others, **named)

    def predicting(self, X):
        found[-1].setdefault("test", X.index.to_numpy() - 2)
        return predict(self, X)

    monkeypatch.setattr(TableModel, "fit", fitting)
    monkeypatch.setattr(TableModel, "predict", predicting)
    return found


def walks(dates=120, rows_a_date=1):
    """Two random walks that have nothing to do with each other."""
    days = pd.date_range("2001-01-01", periods=dates, freq="7D").repeat(rows_a_date)
    x, y = np.random.default_rng(1).normal(size=(2, len(days))).cumsum(axis=1).round(3)
    return pd.DataFrame({"when": days, "x": x, "y": y})


def require_forward(table, fits, *, inner=False):
    when = table.when.to_numpy()
    for fit in fits[1:]:
        assert when[fit["train"]].max() < when[fit["test"]].min()
    for fit in fits if inner else ():
        for train, test in fit["cv"]:
            assert when[fit["train"][train]].max() < when[fit["train"][test]].min()


def test_the_folds_are_scikit_learn_s_and_each_is_scored_as_evaluate_would(run):
    table = walks(124)
    flags = "--cv 5 --drop when --C 1 --epsilon 0.1 --gamma 1 --tol 1e-6 --json"
    found = run(f"fit data -o model {flags}", data=table).json
    steps = make_pipeline(StandardScaler(), ReferenceSVR(gamma=1, tol=1e-6))
    X, y, sums = table[["x"]].to_numpy(), table.y.to_numpy(), []
    for train, test in TimeSeriesSplit(5).split(X):
        answers = steps.fit(X[train], y[train]).predict(X[test]), y[train].mean(), y[test].mean()
        sums.append([((y[test] - answer) ** 2).sum() for answer in answers])
    errors, constant, spread = np.transpose(sums)
    scores = found["validation"]
    assert scores["fold_scores"] == pytest.approx(1 - errors / spread, rel=1e-4)
    assert scores["score"] == pytest.approx(1 - errors.sum() / spread.sum(), rel=1e-4)
    assert scores["baseline"] == pytest.approx(1 - constant.sum() / spread.sum())
    assert scores["interval"][0] < scores["score"] < scores["interval"][1]
    assert (scores["folds"], scores["rows"]) == ("ordered", 100)
    assert found["data"]["time_column"] == "when"


def test_only_shuffled_folds_believe_that_one_walk_predicts_another(run):
    ordered = run("fit data -o model --report page", data=walks())
    for text in (ordered.out, Path("page").read_text("utf-8")):
        assert "forward in time, by 'when'" in text
        assert "on later rows" in text
    assert run("fit data -o model --cv 5 --json").json["validation"]["interval"][1] < 0.2
    shuffled = run("fit data -o model --cv 5 --folds shuffled --json").json
    assert shuffled["validation"]["score"] > 0.7
    assert (shuffled["validation"]["folds"], shuffled["data"]["time_column"]) == ("shuffled", None)


def late(table):
    return table.iloc[[*range(20), *range(22, 110), 20, 21, *range(110, len(table))]]


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        (walks()[::-1], ""),
        (walks(17, 7), ""),
        (walks(7, [1, 1, 100, 1, 1, 2, 1]).iloc[::-1], "--cv 4"),
        (walks(17, 7), "--groups when"),
        (late(walks()), ""),
        (walks().sample(frac=1, random_state=0), "--folds ordered"),
    ],
    ids=["newest first", "panel", "uneven", "groups", "late rows", "unsorted"],
)
def test_every_fold_trains_on_earlier_dates(table, flags, run, fits):
    run(f"fit data -o model --report page {flags}", data=table)
    assert len(fits) > 4
    require_forward(table, fits)


@pytest.mark.parametrize("flags", ["--tune --C 1 --epsilon 0.1", "--learn-kernel --max-iter 2"])
def test_settings_are_chosen_forward_in_time_too(flags, run, fits):
    table = walks(20, 3)[::-1]
    run(f"fit data -o model --cv 2 {flags}", data=table)
    assert len(fits) == 3
    require_forward(table, fits, inner=True)
    assert isinstance(load("model").estimator_.cv, TimeSeriesSplit)


def test_a_large_table_holds_out_its_last_fifth(run, fits, monkeypatch):
    monkeypatch.setattr(folds, "MOST_ROWS_FOR_FOLDS", 50)
    monkeypatch.setattr(folds, "_MOST_SEARCHED_ROWS", 60)
    found = run("fit data -o model --tune --C 1 --epsilon 0.1 --json", data=walks()).json
    assert (found["validation"]["method"], found["tuning"]["folds"]) == ("held-out", 1)
    assert fits[1]["test"].tolist() == list(range(96, 120))
    require_forward(walks(), fits, inner=True)


def test_a_panel_s_groups_are_scored_later_and_unseen(run, fits):
    table = walks(20, 6).assign(shop=list("abcdef") * 20)
    run("fit data -o model --cv 3 --groups shop", data=table)
    assert len(fits) == 4
    require_forward(table, fits)
    for fit in fits[1:]:
        assert set(table.shop[fit["train"]]).isdisjoint(table.shop[fit["test"]])


def test_without_dates_in_order_the_folds_are_shuffled_unless_asked(run, fits):
    for table in (walks().sample(frac=1, random_state=0), walks(1, 120), walks()[["x", "y"]]):
        assert "shuffled (--folds" in run("fit data -o model --cv 2", data=table).out
    fits.clear()
    assert "the order of the file" in run("fit data -o model --cv 2 --folds ordered").out
    require_forward(walks(), fits)
    assert "it needs --tune, --cv" in run("fit data -o model --folds ordered", 2).err


def test_classes_that_come_late_are_errors_and_folds_with_one_class_are_left_out(run):
    y = ["a"] * 40 + ["a", "b"] * 30 + ["c"] * 20
    table = walks().assign(x=[9.0 * ord(name) for name in y], y=y)
    result = run("fit data -o model --cv 5 --proba --json", data=table)
    assert "only 3 of the 5 folds" in result.err
    assert [each["rows"] for each in result.json["validation"]["classes"]] == [20, 20, 20]
    assert result.json["validation"]["classes"][2]["recall"] == 0
    table = walks().assign(y=["a"] * 110 + ["b"] * 10)
    assert "--folds shuffled" in run("fit data -o model --cv 5", 1, data=table).err
