"""LearnedKernelSVC and LearnedKernelSVR as estimators: checks, errors, files, tables and plots."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import gaussian_process
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import (
    SVC,
    LearnedKernelSVC,
    LearnedKernelSVR,
    TableModel,
    certify,
    load,
    plot,
    save,
)
from widemargin.kernels import RBF, Linear, Polynomial

X = np.random.default_rng(0).normal(size=(60, 3))
Y = X[:, 1] > 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([LearnedKernelSVC(cv=2, max_iter=5), LearnedKernelSVR(cv=2, max_iter=5)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"kernel": "precomputed"}, "'kernel' parameter"),
        ({"kernel": RBF([1, 2])}, "2 values of gamma, but X has 3 features"),
        ({"kernel": RBF([1])}, "1 values of gamma, but X has 3 features"),
        ({"kernel": RBF(-1)}, "RBF's gamma must be"),
        ({"kernel": Polynomial(5000)}, "overflows"),
        ({"C": np.inf}, "'C' parameter"),
        ({"cv": 1}, "'cv' parameter"),
        ({"cv": [([0, 1], [99])]}, "split 0 of cv does not index"),
        ({"cv": [(np.flatnonzero(Y), np.flatnonzero(~Y))]}, "no fold"),
    ],
)
def test_bad_parameters(parameters, message):
    model = LearnedKernelSVC(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("kernel", [None, Linear() + RBF()], ids=repr)
def test_data_that_says_nothing(kernel):
    assert_allclose(LearnedKernelSVR(kernel, cv=2).fit(X, np.full(60, 7.0)).predict(X), 7)
    model = LearnedKernelSVC(kernel, cv=2).fit(np.ones((60, 3)), np.arange(60) > 20)
    assert model.predict(X[:5] * 0 + 1).all()
    assert_array_equal(model.feature_relevances_, 0)


def test_groups_stay_together():
    groups = np.arange(180) // 6
    random = np.random.default_rng(0)
    rows = random.normal(size=(30, 2))[groups] + 0.01 * random.normal(size=(180, 2))
    labels = random.integers(2, size=30)[groups]
    leaky = LearnedKernelSVC(RBF(), cv=3).fit(rows, labels)
    honest = LearnedKernelSVC(RBF(), cv=GroupKFold(3)).fit(rows, labels, groups=groups)
    assert leaky.history_["loss"][-1] < 0.2 < 0.55 < honest.history_["loss"][-1]
    assert leaky.fit(rows, labels, groups=groups).history_["loss"][-1] > 0.55


@pytest.mark.parametrize("limit", [{"max_iter": 2}, {"max_time": 1e-9}], ids=repr)
def test_a_limit_leaves_an_exact_model(limit):
    with pytest.warns(ConvergenceWarning, match=f"Raise {next(iter(limit))}"):
        model = LearnedKernelSVC(**limit).fit(X, Y)
    assert model.n_iter_ <= 2
    assert certify(model, X, Y).status == "optimal"


def test_splits_may_be_tuples():
    halves = range(30), range(30, 60)
    by_tuples, by_lists = (
        LearnedKernelSVC("linear", cv=[[*map(kind, halves)]]).fit(X, Y) for kind in (tuple, list)
    )
    assert by_tuples.history_ == by_lists.history_
    assert np.abs(by_tuples.coef_).argmax() == 1


def test_a_kernel_of_scikit_learns_is_not_left_unlearned_in_silence():
    with pytest.warns(UserWarning, match="widemargin.kernels"):
        LearnedKernelSVC(Linear() + gaussian_process.kernels.RBF(), cv=2).fit(X, Y)


def test_probabilities_and_progress(capsys):
    assert not hasattr(LearnedKernelSVC(), "predict_proba")
    model = LearnedKernelSVC(cv=2, probability=True, random_state=0, verbose=True).fit(X, Y)
    assert model.predict_proba(X)[np.arange(60), 1 * Y].mean() > 0.85
    assert f"100%  settings {model.n_iter_}/{model.n_iter_}" in capsys.readouterr().err


@pytest.fixture(scope="module")
def table():
    frame = pd.DataFrame({"kind": list("abc") * 20, "$u$": X[:, 0], "skip": 1.0, "v": X[:, 1]})
    y = 3.0 * (frame["kind"] == "a") + frame["v"]
    learner = LearnedKernelSVR(RBF(np.ones(5)) + Linear(), cv=2)
    return TableModel(learner, drop=["skip"]).fit(frame, y), frame, y


def test_in_a_table_model(table):
    model, frame, y = table
    assert certify(model, frame, y).status == "optimal"
    kind, idle, skipped, useful = model.feature_relevances_
    assert min(kind, useful) > 0.15
    assert skipped == 0 <= idle < 0.01


def test_files_and_pickles(table, tmp_path):
    model, frame, _ = table
    save(model, tmp_path / "model.wm")
    stored = pickle.dumps(model)
    assert b"_learning" not in stored
    for copy in (load(tmp_path / "model.wm"), pickle.loads(stored)):
        assert_array_equal(copy.predict(frame), model.predict(frame))
        assert_array_equal(copy.feature_relevances_, model.feature_relevances_)
        for name in ("kernel_", "C_", "epsilon_", "history_", "n_iter_", "certificate_"):
            assert getattr(copy.estimator_, name) == getattr(model.estimator_, name)


@pytest.mark.parametrize(
    "damage",
    [
        {"values": np.zeros((1, 2))},
        {"trials": None},
        {"relevances": {"features": np.array([2**40]), "shares": np.ones(1)}},
    ],
)
def test_an_inconsistent_record_is_refused(table, damage):
    state = table[0].estimator_.__getstate__()
    state["fit"]["record"] |= damage
    with pytest.raises(ValueError, match="inconsistent"):
        LearnedKernelSVR().__setstate__(state)


def test_the_plot(table):
    figure = pytest.importorskip("matplotlib.figure")

    def drawn(model, **options):
        ax = plot.relevances(model, ax=figure.Figure(layout="constrained").subplots(), **options)
        names = [label.get_text() for label in ax.get_yticklabels()]
        return dict(zip(names, (bar.get_width() for bar in ax.patches), strict=True))

    model = table[0]
    assert drawn(model) == dict(
        zip(model.feature_names_in_, model.feature_relevances_, strict=True)
    )
    assert list(drawn(model.estimator_, top=1, names="ABCDE")) in (["B"], ["C"])
    pipeline = make_pipeline(StandardScaler(), LearnedKernelSVC(cv=2))
    assert list(drawn(pipeline.fit(pd.DataFrame(X, columns=list("pqr")), Y), top=1)) == ["q"]
    with pytest.raises(ValueError, match="names has 1 entries"):
        drawn(model, names=["one"])
    for other in (SVC(), TableModel()):
        with pytest.raises(TypeError, match="not SVC"):
            drawn(other.fit(X, Y))
