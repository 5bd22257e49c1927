"""Estimating ROC AUC, average precision and log loss, in `validate` and with ``fit --scoring``."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import runner
from numpy.testing import assert_allclose
from problems import dataset
from sklearn import metrics
from sklearn.model_selection import LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from widemargin import SVC, SVCCV, load, validate

X, KINDS = dataset("SVC", 120, classes=4)
LABELS = np.where(KINDS == 0, "fraud", "ok")
WEIGHTS = np.random.default_rng(0).integers(1, 4, 120)
FOLDS = StratifiedKFold(3)
SCORERS = {
    "roc_auc": metrics.get_scorer("roc_auc"),
    "average_precision": metrics.make_scorer(
        metrics.average_precision_score,
        response_method=("decision_function", "predict_proba"),
        pos_label="fraud",
    ),
    "log_loss": metrics.make_scorer(metrics.log_loss, response_method="predict_proba"),
}


@pytest.mark.parametrize("scoring", SCORERS)
@pytest.mark.parametrize("model", [SVC(probability=True, random_state=0), GaussianNB()])
def test_the_estimate_is_the_mean_of_scikit_learn_s_scores(scoring, model):
    found = validate(model, X, LABELS, cv=FOLDS, scoring=scoring, sample_weight=WEIGHTS)
    scores, totals = [], []
    for a, b in FOLDS.split(X, LABELS):
        model.fit(X[a], LABELS[a], WEIGHTS[a])
        scores.append(SCORERS[scoring](model, X[b], LABELS[b], sample_weight=WEIGHTS[b]))
        totals.append(WEIGHTS[b].sum())
    assert_allclose(found.fold_scores, scores)
    assert found.score == found.metrics[scoring]
    assert found.score == pytest.approx(np.average(scores, weights=totals))
    assert found.interval[0] < found.score < found.interval[1]
    share = np.average(LABELS == "fraud", weights=WEIGHTS)
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    constant = {"roc_auc": 0.5, "average_precision": share, "log_loss": entropy}
    assert found.baseline == pytest.approx(constant[scoring])
    assert found.get("positive") == ("fraud" if scoring == "average_precision" else None)


def test_many_classes_and_folds_of_one_row():
    found = validate(SVC(decision_function_shape="ovo"), X, KINDS, cv=FOLDS, scoring="roc_auc")
    scores = cross_val_predict(SVC(), X, KINDS, cv=FOLDS, method="decision_function")
    tests = [test for _, test in FOLDS.split(X, KINDS)]
    assert_allclose(
        found.fold_scores, [metrics.roc_auc_score(np.eye(4)[KINDS[b]], scores[b]) for b in tests]
    )
    rows, labels = X[:30], LABELS[:30]
    scores = cross_val_predict(SVC(), rows, labels, cv=LeaveOneOut(), method="decision_function")
    found = validate(SVC(), rows, labels, cv=LeaveOneOut(), scoring="roc_auc")
    assert found.score == pytest.approx(metrics.roc_auc_score(labels, scores))


def test_a_perfect_ranking_of_a_few_rare_rows_is_no_certainty():
    y = np.arange(120) < 6
    found = validate(SVC(), X + 20 * y[:, None], y, cv=3, scoring="roc_auc")
    assert found.score == 1
    assert found.interval[0] < 0.9


def test_log_loss_needs_probabilities():
    search = SVCCV(Cs=[1], gammas=[0.3], cv=2, scoring="neg_log_loss")
    assert validate(search, X, LABELS, cv=2).scoring == "log_loss"
    with pytest.raises(ValueError, match="probability=True"):
        validate(SVC(), X, LABELS, scoring="neg_log_loss")


@pytest.mark.parametrize(
    ("scoring", "words"),
    [
        ("roc_auc", "ROC AUC 0."),
        ("average_precision", "average precision for 'fraud' 0."),
        ("neg_log_loss", "always answering with the classes' shares would give 0.5623"),
    ],
)
def test_the_command_tunes_for_them(scoring, words, tmp_path, monkeypatch, capsys):
    run, table = runner(tmp_path, monkeypatch, capsys), pd.DataFrame(X, columns=list("abcd"))
    command = f"fit t.csv -o m.wm --scoring {scoring} --cv 2"
    files = {"t.csv": table.assign(y=LABELS)}
    assert words in run(f"{command} --tune --gamma 0.2 --report r.html", **files).out
    assert load("m.wm").estimator_.scoring == scoring
    assert "Estimated" in Path("r.html").read_text("utf-8")
    assert 0 < run("inspect m.wm --json").json["tuning"]["selection_score"] <= 1
    assert run(f"{command} --json").json["validation"]["scoring"] == scoring.removeprefix("neg_")
    assert "--scoring" in run(f"{command} --target a", status=1).err
    run(f"{command} --formulation linear", status=2 * ("log" in scoring))
