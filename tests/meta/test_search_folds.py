"""The folds that searches and learned kernels make, and what they do with groups."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate

from widemargin import SVC, SVCCV, SVRCV, LearnedKernelSVC, LearnedKernelSVR, load, save

ONE = {"Cs": [1], "gammas": [1]}
WRAPPERS = [
    lambda **more: SVCCV(**ONE, **more),
    lambda **more: SVRCV(**ONE, **more),
    lambda **more: LearnedKernelSVC("linear", 1, **more),
    lambda **more: LearnedKernelSVR("linear", 1, epsilon=0.1, **more),
]
X = np.random.default_rng(0).normal(size=(48, 2))
Y, GROUPS = (X[:, 0] > 0) * 1, np.arange(48) // 4


def held_out(y, search=SVCCV, cv=5, **fit):
    """Return the row numbers that each fold scores."""
    seen = []
    note = lambda model, rows, y: seen.append(rows[:, 0].astype(int)) or 0.0  # noqa: E731
    search(**ONE, cv=cv, scoring=note, n_jobs=1).fit(np.arange(len(y))[:, None], y, **fit)
    return seen


@pytest.mark.parametrize("cv", [None, 3, np.int64(4)])
def test_sorted_rows_are_searched_well(cv):
    rows, new = np.linspace(-6, 6, 70)[:, None], np.linspace(-5.9, 5.9, 200)[:, None]
    assert SVRCV(cv=cv).fit(rows, np.cos(rows[:, 0])).score(new, np.cos(new[:, 0])) > 0.99
    assert SVCCV(cv=cv).fit(rows, np.cos(rows[:, 0]) > 0).score(new, np.cos(new[:, 0]) > 0) > 0.9


@pytest.mark.parametrize("sizes", [(30, 30), (2, 41), (43, 2), (7, 13, 3, 22)])
def test_folds_are_stratified_shuffled_and_repeatable(sizes):
    y = np.arange(len(sizes)).repeat(sizes)
    folds = held_out(y)
    assert sorted(np.concatenate(folds)) == list(range(len(y)))
    counts = np.array([np.bincount(y[fold], minlength=len(sizes)) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1 >= np.ptp(counts.sum(axis=1))
    assert all(len(set(np.diff(fold))) > 2 for fold in folds)
    assert_array_equal(np.concatenate(held_out(y)), np.concatenate(folds))


@pytest.mark.parametrize("search", [SVCCV, SVRCV])
@pytest.mark.parametrize("count", [3, 12])
def test_groups_stay_whole(search, count):
    groups = np.array([f"site {number % count}" for number in range(48)])
    folds = held_out(Y, search, groups=groups.tolist())
    assert len(folds) == min(count, 5)
    assert sorted(name for fold in folds for name in set(groups[fold])) == sorted(set(groups))


def test_no_fold_is_too_small_for_r2():
    assert SVRCV(**ONE).fit(X[:7], X[:7, 0]).n_splits_ == 3
    groups = np.append(np.arange(47) % 3, 3)
    assert SVRCV(**ONE).fit(X, X[:, 0], groups=groups).n_splits_ == 3


def test_a_class_in_two_groups_is_always_trained_on():
    for first in range(11):
        y = np.isin(np.arange(48), [4 * first, 47])
        assert sorted(y[fold].sum() for fold in held_out(y, groups=GROUPS)) == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("copies", [2, 6])
def test_copies_do_not_flatter(copies, convert):
    noise = np.random.default_rng(1).integers(2, size=48)
    search = SVCCV(Cs=[10], gammas=[0.5, 500])
    weighted = search.fit(X, noise, np.full(48, copies)).best_score_
    search.fit(convert(np.tile(X, (copies, 1))), np.tile(noise, copies))
    assert search.best_score_ == pytest.approx(weighted)
    assert weighted < 0.7


def test_copies_are_divided_where_nothing_else_can_teach():
    cells = np.random.default_rng(0).integers(2, size=(200, 4))
    assert SVCCV(Cs=[100], gammas=[2]).fit(cells, cells.sum(axis=1) % 2).best_score_ == 1
    rows = np.vstack([X, np.full((10, 2), 4.0)])
    assert SVCCV(**ONE).fit(rows, np.arange(58) >= 48).best_score_ == 1


@pytest.mark.parametrize("make", WRAPPERS)
def test_groups_are_never_ignored(make):
    for cv in (KFold(3, shuffle=True, random_state=0), [(np.arange(30), np.arange(30, 48))]):
        with pytest.raises(ValueError, match="cv ignores groups"):
            make(cv=cv).fit(X, Y, groups=GROUPS)
    whole = make(cv=GroupKFold(3).split(X, Y, GROUPS)).fit(X, Y, groups=GROUPS)
    assert_allclose(whole.predict(X), make(cv=GroupKFold(3)).fit(X, Y, groups=GROUPS).predict(X))
    for groups, message in [
        (GROUPS[1:], "one label for each of the 48 rows"),
        ([None, *GROUPS[1:]], "missing value: row 0"),
        (np.zeros(48), "all in one group"),
    ]:
        with pytest.raises(ValueError, match=message):
            make().fit(X, Y, groups=groups)


@pytest.mark.parametrize("make", WRAPPERS)
def test_dask_vectors_are_matched_by_index(make):
    dask, dd = pytest.importorskip("dask"), pytest.importorskip("dask.dataframe")
    table = pd.DataFrame(X, columns=["a", "b"])
    backwards = pd.DataFrame({"y": Y, "g": GROUPS})[::-1]
    lazy = dd.from_pandas(backwards, 2, sort=False)
    expected = make(cv=2).fit(table, Y, groups=GROUPS)
    with dask.config.set(scheduler="synchronous"):
        model = make(cv=2).fit(table, lazy["y"], groups=lazy["g"])
        assert model.score(dd.from_pandas(table, 2), lazy["y"]) == expected.score(table, Y)


class Recording(GroupKFold):
    def split(self, X, y=None, groups=None, sample_weight=None):
        assert_array_equal(sample_weight, 1 + groups)
        return super().split(X, y, groups)


@pytest.mark.parametrize("make", WRAPPERS)
def test_metadata_reaches_the_splitter_unasked(make):
    def validate(model, **params):
        options = {"cv": GroupKFold(2), "error_score": "raise", "return_estimator": True}
        scoring = lambda *_: 0.0  # noqa: E731
        params = {"groups": GROUPS, **params}
        return cross_validate(model, X, Y, params=params, scoring=scoring, **options)["estimator"]

    with sklearn.config_context(enable_metadata_routing=True):
        cv = Recording(2).set_split_request(groups=True, sample_weight=True)
        validate(make(cv=cv), sample_weight=1.0 + GROUPS)
        validate(make(cv=KFold(2, shuffle=True, random_state=0)))
        aliased = make(cv=GroupKFold(2).set_split_request(groups="inner"))
        with pytest.raises(ValueError, match="greater than the number of groups: 1"):
            validate(aliased, inner=np.zeros(48))
        assert make().get_metadata_routing().consumes("fit", ["groups"])


def test_routed_groups_give_grid_searchs_scores():
    grid = GridSearchCV(SVC(), {"C": [1], "gamma": [1]}, cv=GroupKFold(2))
    options = {"cv": GroupKFold(3), "params": {"groups": GROUPS}, "return_estimator": True}
    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = (
            [each.best_score_ for each in cross_validate(search, X, Y, **options)["estimator"]]
            for search in (SVCCV(**ONE, cv=GroupKFold(2)), grid)
        )
    assert_allclose(ours, theirs)


@pytest.mark.parametrize("make", WRAPPERS[::2])
def test_settings_of_prediction_take_effect_after_the_fit(make, tmp_path):
    model = make(cv=2).fit(X, Y + 2 * (X[:, 1] > 0))
    model.set_params(decision_function_shape="ovo").n_jobs = 1
    save(model, tmp_path / "model.wm")
    for copy in (model, load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))):
        assert copy.decision_function(X).shape == (48, 6)
        assert copy.best_estimator_.n_jobs == 1
        with pytest.raises(ValueError, match="break_ties must be False"):
            copy.set_params(break_ties=True).predict(X)
