"""SVCCV and SVRCV, against GridSearchCV over LIBSVM and on problems with known good settings."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset, gram, outputs
from scipy import sparse
from sklearn import model_selection, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, cross_validate
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVC, SVCCV, SVRCV, certify, load, save
from widemargin._engines import cpu
from widemargin._formats.storage.codec import _SPLITTERS
from widemargin._meta.tuning import settings
from widemargin._model.expansion import KernelExpansion
from widemargin._solver.settings import Settings
from widemargin.kernels import RBF, Laplacian, Linear, Spectrum

GRID = {"Cs": [8, 0.5, 2, 300], "gammas": [0.05, 1]}
HALVES = model_selection.StratifiedKFold(2)


def agrees(ours, X, y, fixed=None, atol=1e-4, **fit):
    """Assert that GridSearchCV over LIBSVM gives every cell on every split the same score."""
    plain = getattr(svm, type(ours).__name__[:3])(tol=1e-7, **(fixed or {}))
    ours.set_params(cv=model_selection.check_cv(ours.cv, y, classifier=isinstance(ours, SVCCV)))
    cells = ours.set_params(tol=1e-7).fit(X, y, **fit).cv_results_["params"]
    grid = [{name: [value] for name, value in cell.items()} for cell in cells]
    theirs = GridSearchCV(plain, grid, cv=ours.cv, scoring=ours.scoring).fit(X, y, **fit)
    for split in range(theirs.n_splits_):
        key = f"split{split}_test_score"
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=atol)
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=atol)
    return theirs


# Problems are solved in different ways up to 128 variables, up to 700, and beyond.
@pytest.mark.parametrize(
    ("search", "classes", "rows"),
    [
        (SVCCV, 2, 90),
        (SVCCV, 2, 750),
        (SVCCV, 4, 90),
        (SVCCV, 4, 600),
        (SVRCV, 0, 90),
        (SVRCV, 0, 360),
    ],
)
def test_a_grid_scores_as_grid_search_does(search, classes, rows):
    X, y = dataset(search.__name__[:3], rows, classes=classes)
    ours = search(Cs=[8, 0.5, 2], gammas=[0.05, 1], cv=3)
    theirs = agrees(ours, X, y)
    axes = {"C": ours.Cs, "gamma": ours.gammas} | ({} if classes else {"epsilon": [0.1]})
    assert ours.cv_results_["params"] == list(model_selection.ParameterGrid(axes))
    assert_array_equal(ours.cv_results_["rank_test_score"], theirs.cv_results_["rank_test_score"])
    assert ours.best_params_.items() >= {"C": ours.C_, "gamma": ours.gamma_}.items()
    assert certify(ours, X, y).status == ours.certificate_.status == "optimal"
    reference = type(theirs.estimator)(tol=1e-7, **ours.best_params_).fit(X, y)
    assert_allclose(outputs(ours, X), outputs(reference, X), atol=1e-3)


@pytest.mark.parametrize(
    ("search", "classes", "scoring"),
    [
        (SVCCV, 2, "roc_auc"),
        (SVCCV, 3, "f1_macro"),
        (SVCCV, 2, lambda model, X, y: -abs(model.intercept_[0] - model.dual_coef_.max() / 1e3)),
        (SVRCV, 0, "neg_mean_absolute_error"),
    ],
)
def test_any_scorer(search, classes, scoring):
    X, y = dataset(search.__name__[:3], classes=classes)
    ours = search(Cs=[0.5, 4], gammas=[0.3], cv=3, scoring=scoring)
    theirs = agrees(ours, X, y)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-4)


@pytest.mark.parametrize("search", [SVCCV, SVRCV])
def test_rounding_does_not_grow_along_C(search):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(720, 8))
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=720) / 2
    y, train, test = (y > 0 if search is SVCCV else y), np.arange(300), np.arange(300, 720)
    ours = search(Cs=2.0 ** np.arange(5, 16, 2), gammas=[2**-11], cv=[(train, test)]).fit(X, y)
    results = ours.cv_results_
    plain = search._plain(**results["params"][-1]).fit(X[train], y[train])
    assert results["mean_test_score"][-1] == pytest.approx(plain.score(X[test], y[test]), abs=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_indefinite_kernel_scores_as_its_plain_fits_do():
    X, y = dataset("SVC", 60, classes=3)
    ours = SVCCV(Cs=[1, 10], gammas=[2], kernel="sigmoid", cv=HALVES).fit(X, y)
    plain = cross_validate(SVC(C=10, gamma=2, kernel="sigmoid"), X, y, cv=HALVES)
    assert ours.cv_results_["mean_test_score"][1] == pytest.approx(plain["test_score"].mean())


def test_a_path_can_be_cut_into_calls(monkeypatch):
    X, y = dataset("SVC", 60, classes=3)
    whole = SVCCV(**GRID, cv=2).fit(X, y).cv_results_["mean_test_score"]
    monkeypatch.setattr(cpu, "_CALL_WORK", 2000)
    assert_array_equal(SVCCV(**GRID, cv=2).fit(X, y).cv_results_["mean_test_score"], whole)


def test_a_scorer_is_given_the_table():
    X, y = dataset("SVC", 40)
    frame = pd.DataFrame(X, columns=list("abcd"))
    scoring = lambda model, X, y: (model.predict(X) == y)[X["a"] > 0].mean()  # noqa: E731
    agrees(SVCCV(Cs=[1], gammas=[0.3], cv=2, scoring=scoring), frame, y)


def test_probability_scorers():
    X, y = dataset("SVC", classes=3)
    shared = {"probability": True, "random_state": 0}
    ours = SVCCV(Cs=[1], gammas=[0.3], cv=HALVES, scoring="neg_log_loss", **shared).fit(X, y)
    plain = cross_validate(SVC(gamma=0.3, **shared), X, y, cv=HALVES, scoring="neg_log_loss")
    assert ours.best_score_ == pytest.approx(plain["test_score"].mean(), abs=0.03)
    assert_array_equal(ours.predict_proba(X).argmax(axis=1), ours.predict(X))
    assert not hasattr(SVCCV(), "predict_proba")


@pytest.mark.parametrize("classes", [2, 3])
def test_any_splitter(classes):
    X, y = dataset("SVC", classes=classes)
    grid = {"Cs": [300, 0.5], "gammas": [0.05, 1]}
    agrees(SVCCV(**grid, cv=GroupKFold(3)), X, y, groups=np.arange(120) % 7)
    agrees(SVCCV(**grid, cv=ShuffleSplit(2, train_size=0.4, random_state=0)), X, y)
    # Rows drawn twice, test rows that also train, and a fold that lacks a class.
    drawn = np.random.default_rng(0).integers(0, 120, 120)
    splits = [(drawn, np.arange(60)), (np.flatnonzero(y < 2)[:50], np.arange(60, 120))]
    agrees(SVCCV(**grid, cv=splits), X, np.array(["c", "a", "b"])[y])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_wide_rows_share_their_distances(convert, monkeypatch):
    X, y = dataset("SVC", 90, 400, classes=3)
    calls, compute = [], settings.squared_distances
    monkeypatch.setattr(settings, "squared_distances", lambda *a: calls.append(1) or compute(*a))
    agrees(SVCCV(Cs=[1, 10], gammas=[1e-3, 1e-2], cv=3), convert(X + 7), y)
    assert len(calls) == 1


def test_wide_rows_share_any_kernel_s_matrix(monkeypatch):
    X, y = dataset("SVC", 90, 400, classes=3)
    calls, compute = [], settings.whole_matrix
    monkeypatch.setattr(settings, "whole_matrix", lambda *a: calls.append(1) or compute(*a))
    ours = SVCCV(Cs=[1, 10], gammas=[1e-3, 1e-2], cv=3, kernel="poly", coef0=1, n_jobs=1)
    agrees(ours, X, y, {"kernel": "poly", "coef0": 1})
    assert len(calls) == 2


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_many_classes_vote_without_a_prediction(convert, monkeypatch):
    X, y = dataset("SVC", 700, 6, classes=9)
    X, y = convert(X * (np.abs(X) > 0.8)), np.minimum(y, 7)
    # A fold's pairs are in several batches.
    ours = SVCCV(Cs=[0.02, 1, 5], gammas=[0.3], cv=HALVES)
    monkeypatch.setattr(Settings, "batch_entries", lambda _: 1000)
    monkeypatch.delattr(KernelExpansion, "decide")
    theirs = GridSearchCV(svm.SVC(gamma=0.3), {"C": ours.Cs}, cv=HALVES).fit(X, y)
    scores = (each.cv_results_["mean_test_score"] for each in (ours.fit(X, y), theirs))
    assert_allclose(*scores, atol=0.003)


def test_problems_that_a_path_gives_up_on_are_finished_alone():
    X, y = dataset("SVC", 450, 2, classes=3)
    search = SVCCV(Cs=[30, 1e3], gammas=[0.3], cv=HALVES, max_iter=150)
    with pytest.warns(ConvergenceWarning):
        one, two = (clone(search).set_params(n_jobs=n).fit(X, y).cv_results_ for n in (1, 2))
    assert_array_equal(one["mean_test_score"], two["mean_test_score"])


def test_sparse_rows_and_balanced_classes():
    X, y = dataset("SVC", 150, classes=3)
    balanced = {"class_weight": "balanced"}
    agrees(SVCCV(**GRID, cv=3, **balanced), sparse.csr_matrix(X), y > 0, balanced)


@pytest.mark.parametrize(("search", "classes"), [(SVCCV, 2), (SVCCV, 3), (SVRCV, 0)])
def test_lists_of_kernels_and_precomputed_ones(search, classes):
    X, y = dataset(search.__name__[:3], classes=classes)
    ours = search(Cs=[0.5, 2], gammas=[0.1, 0.3], kernel=["linear", "rbf"], cv=3)
    agrees(ours, X + 3, y)
    assert list(ours.cv_results_["param_kernel"]) == ["linear"] * 2 + ["rbf"] * 4
    assert list(ours.cv_results_["param_gamma"].mask) == [True] * 2 + [False] * 4
    given = search(Cs=[0.5, 2], kernel="precomputed", cv=3)
    agrees(given, gram(X, X, gamma=0.3), y, {"kernel": "precomputed"})
    assert given.gamma_ is None


def test_kernel_values_have_their_gamma_searched():
    X, y = dataset("SVC")
    ours = SVCCV(
        Cs=[1], gammas=[0.1, 2], kernel=[Laplacian(), RBF([1, 1, 0, 0]), Linear()], cv=HALVES
    )
    results = ours.fit(X, y).cv_results_
    assert list(results["param_kernel"][:2]) == [Laplacian(0.1), Laplacian(2)]
    for cell, score in zip(results["params"], results["mean_test_score"], strict=True):
        assert cross_validate(SVC(**cell), X, y, cv=HALVES)["test_score"].mean() == pytest.approx(
            score
        )
    words = ["abab", "baba", "abba", "aabb", "xyxy", "yxyx", "xyyx", "xxyy"] * 2
    assert (
        SVCCV(kernel=Spectrum(2), cv=2)
        .fit(words, [0] * 4 + [1] * 4 + [0] * 4 + [1] * 4)
        .best_score_
        == 1
    )


@pytest.mark.parametrize("axes", [GRID, {}])
@pytest.mark.parametrize("search", [SVCCV, SVRCV])
def test_a_weight_is_so_many_copies(search, axes):
    X, y = dataset(search.__name__[:3], 45)
    weights, groups = np.random.default_rng(1).integers(0, 3, 45), np.arange(45) % 3
    make = lambda: search(cv=model_selection.LeaveOneGroupOut(), tol=1e-8, **axes)  # noqa: E731
    weighted = make().fit(X, y, weights, groups)
    copies = make().fit(X.repeat(weights, 0), y.repeat(weights), groups=groups.repeat(weights))
    assert weighted.best_params_ == copies.best_params_
    assert weighted.best_score_ == pytest.approx(copies.best_score_)


def test_groups_are_routed():
    X, y = dataset("SVC")
    with sklearn.config_context(enable_metadata_routing=True):
        inner = SVCCV(**GRID, cv=GroupKFold(2)).set_fit_request(groups=True)
        params = {"groups": np.arange(120) % 6}
        assert (
            cross_validate(inner, X, y, cv=GroupKFold(2), params=params)["test_score"].min() > 0.8
        )


def test_a_tie_goes_to_the_simpler_model():
    X, y = dataset("SVC")
    X[:, 0] += 20 * y
    ours = SVCCV(Cs=[100, 1, 10], gammas=[0.02, 0.01]).fit(X, y)
    assert (ours.cv_results_["mean_test_score"] == 1).all()
    assert (ours.C_, ours.gamma_) == (1, 0.01)


def checkerboard(rows, squares, seed):
    X = np.random.default_rng(seed).random((rows, 2))
    return X, (X * squares).astype(int).sum(axis=1) % 2


@pytest.mark.parametrize("scale", [1e-4, 1, 1e5])
def test_the_search_widens_to_fine_structure_at_any_scale(scale):
    (X, y), (fresh, truth) = checkerboard(900, 7, 0), checkerboard(2000, 7, 1)
    ours = SVCCV(cv=3).fit(scale * X, y)
    assert ours.score(scale * fresh, truth) > 0.85
    gammas = ours.cv_results_["param_gamma"]
    assert gammas.min() < ours.gamma_ < gammas.max()


def test_the_search_crosses_the_plateau_of_a_rare_class():
    X = np.random.default_rng(0).normal(size=(900, 6))
    y = X[:, 0] + X[:, 1] > 2.6
    assert SVCCV(cv=3).fit(X, y).best_score_ > 1 - y.mean() / 2


@pytest.mark.parametrize("scale", [1e-5, 1, 1e6])
def test_the_tube_follows_the_targets(scale):
    X = np.random.default_rng(0).uniform(-3, 3, (200, 1))
    y = scale * (np.sinc(X[:, 0]) + 5)
    ours = SVRCV(cv=3, tol=1e-3 * max(scale / 100, 1)).fit(X, y)
    assert ours.epsilon_ < 0.01 * y.std()
    assert ours.best_score_ > 0.9999


def test_one_given_axis_is_kept_to():
    X, y = dataset("SVC")
    by_C, by_gamma = SVCCV(Cs=[0.3, 3]).fit(X, y), SVCCV(gammas=["scale", 0.7]).fit(X, y)
    assert set(by_C.cv_results_["param_C"]) == {0.3, 3}
    assert len(set(by_C.cv_results_["param_gamma"])) > 2
    assert set(by_gamma.cv_results_["param_gamma"]) == {"scale", 0.7}


@pytest.mark.parametrize("axes", [GRID, {}])
@pytest.mark.parametrize("search", [SVCCV, SVRCV])
def test_threads_change_nothing(search, axes):
    X, y = dataset(search.__name__[:3], 400, classes=3)
    one, three = (search(cv=3, n_jobs=count, **axes).fit(X, y).cv_results_ for count in (1, 3))
    assert_array_equal(one["mean_test_score"], three["mean_test_score"])


@pytest.mark.parametrize("axes", [GRID, {}])
def test_a_search_out_of_time_refits_what_it_has(axes, capsys):
    X, y = dataset("SVC", 600, classes=3)
    with pytest.warns(ConvergenceWarning, match="max_time=1e-06 after 1 settings"):
        ours = SVCCV(max_time=1e-6, n_jobs=1, verbose=True, **axes).fit(X, y)
    assert ours.certificate_.status == "optimal"
    assert "100%  settings 1/1  best score 0." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"Cs": []}, "Cs is empty"),
        ({"Cs": [1, np.inf]}, "Cs must hold finite numbers above zero, but it holds inf"),
        ({"Cs": 10}, "'Cs' parameter"),
        ({"gammas": [-1]}, "gammas must hold"),
        ({"kernel": ["rbf", "cubic"]}, "'kernel' parameter"),
        ({"kernel": ["rbf", "precomputed"]}, "all take the same X"),
        ({"scoring": lambda *_: np.nan}, "every setting scored NaN"),
        ({"scoring": lambda *_: {"a": 1}}, "one number"),
        ({"cv": [(np.arange(1), np.arange(5))]}, "split 0 of cv cannot be trained on"),
        ({"cv": [(np.arange(500), np.arange(5))]}, "split 0 of cv does not index"),
    ],
)
def test_bad_settings_are_named_and_change_nothing(parameters, message):
    X, y = dataset("SVC")
    ours = SVCCV(Cs=[1], gammas=[1]).fit(X, y)
    before = ours.decision_function(X)
    with pytest.raises(ValueError, match=message):
        ours.set_params(**parameters).fit(X, y)
    assert_array_equal(ours.decision_function(X), before)


def test_unscaled_columns_are_warned_of():
    X, y = dataset("SVC")
    with pytest.warns(UserWarning, match="for any one gamma: column 3"):
        SVCCV(cv=2).fit(X * [1, 1, 1, 1e4], y)


@pytest.mark.parametrize("search", [SVCCV, SVRCV])
def test_a_search_is_stored_whole(search, tmp_path):
    X, y = dataset(search.__name__[:3])
    ours = search(kernel=["linear", RBF()], cv=KFold(3, shuffle=True, random_state=4)).fit(X, y)
    save(ours, tmp_path / "model.wm")
    for copy in (load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(ours))):
        assert_array_equal(outputs(copy, X), outputs(ours, X))
        assert repr(copy) == repr(ours)
        assert repr(copy.cv_results_) == repr(ours.cv_results_)
        assert (copy.C_, copy.best_score_) == (ours.C_, ours.best_score_)


@pytest.mark.parametrize("name", _SPLITTERS)
def test_splitters_are_saved(name, tmp_path):
    arguments = {"LeavePGroupsOut": [2], "LeavePOut": [2], "PredefinedSplit": [[0, 1, -1]]}
    search = SVCCV(Cs=[1], gammas=[1], cv=2).fit(*dataset("SVC", 8))
    search.set_params(cv=getattr(model_selection, name)(*arguments.get(name, [])))
    save(search, tmp_path / "model.wm")
    assert repr(load(tmp_path / "model.wm")) == repr(search)


@pytest.mark.parametrize("name", ["svccv", "svrcv"])
def test_stored_searches_open(name):
    stored = Path(__file__).parents[1] / "stored" / "format-2" / name
    expected = json.loads(stored.with_suffix(".json").read_text())
    for copy in (load(f"{stored}.wm"), pickle.loads(stored.with_suffix(".pickle").read_bytes())):
        assert copy.best_params_ == expected["best_params"]
        assert_allclose(copy.cv_results_["mean_test_score"], expected["scores"])
        assert copy.cv.n_splits == copy.n_splits_ == 3


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([SVCCV(cv=2, Cs=[10]), SVRCV(cv=2, Cs=[1, 10], gammas=["auto"])])
def test_estimator_checks(estimator, check):
    check(estimator)
