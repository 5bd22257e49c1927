"""Searching by ROC AUC, average precision and log loss, against scikit-learn's scorers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset
from sklearn import metrics, svm
from sklearn.model_selection import KFold, LeaveOneOut

from widemargin import SVC, SVCCV, SVRCV, load, save
from widemargin._model.expansion import KernelExpansion

THIRDS = KFold(3)
METRICS = {"roc_auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}


def by_fold(search):
    return [search.cv_results_[f"split{k}_test_score"][0] for k in range(search.n_splits_)]


def scored(plain, scorer, X, y, weights):
    """Return the scorer's verdict on a fit of each fold."""
    return [
        scorer(plain.fit(X[a], y[a], weights[a]), X[b], y[b], sample_weight=weights[b])
        for a, b in THIRDS.split(X, y)
    ]


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        ([0, 0, 0, 1], 1),
        ([1, 1, 1, 2], 1),
        ([True, False, True, True], True),
        (["no", "no", "yes", "yes"], "yes"),
        (["ok", "fraud", "ok", "ok"], "fraud"),
        ([7.0, 5.0, 5.0, 5.0], 7.0),
    ],
)
def test_rankings_of_two_classes(name, labels, positive, tmp_path):
    X, y = dataset("SVC", 150, classes=4)
    X[1::10], y = X[::10], np.array(labels)[y]  # so that rows tie
    weights = np.random.default_rng(0).integers(1, 4, 150)
    own = {"pos_label": positive} if name == "average_precision" else {}
    scorer = metrics.make_scorer(METRICS[name], response_method="decision_function", **own)
    plain = svm.SVC(C=0.7, gamma=0.4, tol=1e-9)
    ours = SVCCV(Cs=[0.7], gammas=[0.4], cv=THIRDS, scoring=name, tol=1e-9).fit(X, y, weights)
    assert_allclose(by_fold(ours), scored(plain, scorer, X, y, weights), atol=1e-9)
    expected = scorer(ours.best_estimator_, X[:50], y[:50], sample_weight=weights[:50])
    save(ours, tmp_path / "model.wm")
    for model in (ours, load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(ours))):
        assert model.score(X[:50], list(y[:50]), weights[:50]) == pytest.approx(expected)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("rows", [90, 900])
def test_rankings_need_no_prediction(name, rows, monkeypatch):
    X, y = dataset("SVC", rows)
    weights = np.random.default_rng(0).random(rows)
    monkeypatch.delattr(KernelExpansion, "values")
    ours = SVCCV(Cs=[2], gammas=[0.4], cv=THIRDS, scoring=name, tol=1e-6).fit(X, y, weights)
    expected = scored(svm.SVC(C=2, gamma=0.4, tol=1e-6), metrics.get_scorer(name), X, y, weights)
    assert_allclose(by_fold(ours), expected, atol=1e-5)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_many_classes_are_ranked_each_against_the_rest(name, shape):
    X, y = dataset("SVC", classes=3)

    def scorer(model, X, y, sample_weight=None):
        return METRICS[name](np.eye(3)[y], model.decision_function(X))

    ours = SVCCV(Cs=[1], gammas=[0.4], cv=THIRDS, scoring=name, decision_function_shape=shape)
    plain = svm.SVC(gamma=0.4, tol=1e-7)
    assert_allclose(by_fold(ours.fit(X, y)), scored(plain, scorer, X, y, np.ones(120)), atol=1e-9)
    assert ours.score(X, y) == pytest.approx(scorer(plain.fit(X, y), X, y), abs=1e-3)


@pytest.mark.parametrize(
    ("classes", "rows", "scoring", "class_weight"),
    [
        (2, 120, "log_loss", None),
        (2, 900, "neg_log_loss", {0: 3, 1: 1}),
        (4, 300, "log_loss", None),
        (2, 120, "neg_brier_score", None),
    ],
)
def test_probabilities_are_those_of_a_fit_on_the_fold(classes, rows, scoring, class_weight):
    X, y = dataset("SVC", rows, classes=classes)
    X[-9:], y[-9:] = X[:9], y[:9]
    weights = np.random.default_rng(0).integers(1, 3, rows)
    shared = {"random_state": 3, "class_weight": class_weight, "tol": 1e-6}
    ours = SVCCV(Cs=[2], gammas=[0.3], cv=THIRDS, scoring=scoring, **shared)
    ours.set_params(probability="log_loss" not in scoring)
    assert hasattr(ours, "predict_proba")
    scorer = metrics.get_scorer("neg_" + scoring.removeprefix("neg_"))
    plain = SVC(C=2, gamma=0.3, probability=True, **shared)
    # The folds of probabilities are solved loosely.
    assert_allclose(by_fold(ours.fit(X, y, weights)), scored(plain, scorer, X, y, weights), 0.02)
    assert ours.score(X, y) == pytest.approx(scorer(plain.fit(X, y, weights), X, y))


def test_held_out_labels_have_no_say_in_the_probabilities():
    X, y = dataset("SVC")
    train, test = np.arange(119), np.array([119])
    search = SVCCV(Cs=[1], gammas=[0.3], cv=[(train, test)], scoring="log_loss")
    losses = [search.fit(X, np.append(y[:119], label)).best_score_ for label in (0, 1)]
    assert np.exp(losses).sum() == pytest.approx(1, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "log_loss"])
def test_the_adaptive_search_finds_a_rare_class_at_any_thread_count(scoring):
    X = np.random.default_rng(0).normal(size=(2600, 4))
    y = np.hypot(X[:, 0] - 1, X[:, 1]) < 0.6
    one, two = (SVCCV(scoring=scoring, cv=3, n_jobs=n).fit(X[:600], y[:600]) for n in (1, 2))
    assert_array_equal(one.cv_results_["mean_test_score"], two.cv_results_["mean_test_score"])
    assert metrics.roc_auc_score(y[600:], one.decision_function(X[600:])) > 0.97


@pytest.mark.parametrize("scoring", ["roc_auc", "log_loss"])
def test_the_adaptive_search_widens_to_fine_structure(scoring):
    X = np.random.default_rng(0).random((1600, 2))
    y = (X * 6).astype(int).sum(axis=1) % 2
    search = SVCCV(scoring=scoring, cv=3).fit(X[:600], y[:600])
    assert metrics.roc_auc_score(y[600:], search.decision_function(X[600:])) > 0.9


def test_rough_folds_do_not_blur_the_order_of_close_values():
    X = np.random.default_rng(0).normal(size=(900, 6))
    y = X[:, 0] + np.random.default_rng(1).normal(size=900) > 2
    search = SVCCV(Cs=[0.05], cv=THIRDS, scoring="roc_auc")
    rough = search.fit(X, y).cv_results_
    exact = search.set_params(gammas=list(rough["param_gamma"]), tol=1e-7).fit(X, y).cv_results_
    seen = exact["param_gamma"] > 0.1  # elsewhere `tol` itself blurs it
    assert seen.any()
    assert_allclose(rough["mean_test_score"][seen], exact["mean_test_score"][seen], atol=0.01)


def test_folds_without_a_roc_curve():
    X, y = dataset("SVC", 40)
    y = np.isin(np.arange(40), np.flatnonzero(y)[:3])
    search = SVCCV(Cs=[1], gammas=[0.3], scoring="roc_auc")
    assert search.fit(X, y).n_splits_ == 3
    with pytest.raises(ValueError, match="test rows have two classes"):
        search.set_params(cv=LeaveOneOut()).fit(X, y)
    with pytest.raises(ValueError, match="is for classes"):
        SVRCV(scoring="log_loss").fit(X, X[:, 0])
    with pytest.raises(AttributeError, match="probability=True"):
        search.set_params(cv=2, scoring="neg_brier_score").fit(X, y)
