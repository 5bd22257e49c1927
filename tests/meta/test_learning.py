"""What LearnedKernelSVC and LearnedKernelSVR learn."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_friedman1, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale

from widemargin import SVC, SVCCV, SVRCV, LearnedKernelSVC, LearnedKernelSVR, certify
from widemargin._meta.learning.criterion import Criterion
from widemargin.kernels import RBF, BSpline, Laplacian, Linear, Polynomial, Sigmoid, Spectrum


def moons(idle=8, rows=300):
    X, y = make_moons(rows + 4000, noise=0.2, random_state=0)
    X = scale(np.column_stack([X, np.random.default_rng(0).normal(size=(len(y), idle))]))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def test_two_moons_among_noise():
    X, y, X_new, y_new = moons()
    model = LearnedKernelSVC().fit(X, y)
    assert model.score(X_new, y_new) >= 0.95
    assert SVCCV().fit(X, y).score(X_new, y_new) < 0.9
    for ranked in (model.kernel_.gamma, model.feature_relevances_):
        assert ranked[:2].min() > 5 * ranked[2:].max()
    assert model.feature_relevances_.sum() == pytest.approx(1)

    history = model.history_
    assert all(after < before for before, after in pairwise(history["criterion"]))
    assert (history["kernel"][-1], history["C"][-1]) == (model.kernel_, model.C_)
    plain = SVC(kernel=model.kernel_, C=model.C_).fit(X, y)
    assert_array_equal(model.decision_function(X_new), plain.decision_function(X_new))
    assert model.certificate_.status == certify(model, X, y).status == "optimal"


def test_regression_in_any_units():
    X, y = make_friedman1(1150, n_features=8, noise=0.5, random_state=0)
    wild, far = X * np.geomspace(1e-3, 1e4, 8) + 1e5, 1e6 + 1e3 * y
    model = LearnedKernelSVR(cv=3).fit(wild[:150], far[:150])
    tuned = SVRCV().fit(scale(X)[:150], y[:150]).score(scale(X)[150:], y[150:])
    assert model.score(wild[150:], far[150:]) > max(0.95, tuned + 0.05)
    assert set(model.feature_relevances_.argsort()[-5:]) == set(range(5))
    assert 10 < model.epsilon_ < 2000


def test_a_few_wild_targets_do_not_take_over():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    wild = y[:100] + 0.1 * np.cos(np.arange(100)) + 100 * (np.arange(100) < 3)
    assert LearnedKernelSVR(RBF(), cv=3).fit(X[:100], wild).score(X[100:], y[100:]) > 0.9


def test_rare_large_targets_are_learned_if_they_can_be_predicted():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (2000, 3))
    y = 30 * np.maximum(X[:, 0] + X[:, 1] - 1.45, 0) + random.normal(0.1 * X[:, 2], 0.05)
    model = LearnedKernelSVR(cv=3).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.9
    assert model.feature_relevances_[2] < 0.05


def test_many_classes():
    random = np.random.default_rng(0)
    X = random.normal(size=(1150, 6))
    y = np.array(list("abcd"))[2 * (X[:, 4] > 0) + (np.abs(X[:, 1]) > 0.7)]
    model = LearnedKernelSVC(cv=3).fit(X[:150], y[:150])
    assert (
        model.score(X[150:], y[150:]) > SVCCV().fit(X[:150], y[:150]).score(X[150:], y[150:]) + 0.05
    )
    assert set(model.feature_relevances_.argsort()[-2:]) == {1, 4}


@pytest.mark.parametrize(
    "kernel",
    [RBF(1e4), RBF(1e-9), "rbf", Laplacian(99), Laplacian(1e-6, 1), BSpline(3, 1e-3), "poly"],
    ids=repr,
)
def test_a_start_far_from_the_scale_of_the_data(kernel):
    X, y, X_new, y_new = moons(idle=0, rows=120)
    model = LearnedKernelSVC(kernel, cv=3).fit(100 * X, y)
    assert model.score(100 * X_new, y_new) > 0.925
    assert np.ndim(getattr(model.kernel_, "gamma", 0)) == 0


def test_a_sigmoid_learns_too():
    X, y, X_new, y_new = moons(idle=0, rows=120)
    model = LearnedKernelSVC(Sigmoid(50), cv=3).fit(X, y)
    assert model.kernel_.coef0 != 0
    assert model.score(X_new, y_new) > 0.83


def test_a_useless_term_is_switched_off_exactly():
    X, y, X_new, y_new = moons(idle=3, rows=150)
    given = RBF([0, 0, 1, 1, 1]) + RBF([1, 1, 0, 0, 0])
    model = LearnedKernelSVC(given, cv=3).fit(X, y)
    idle, useful = model.kernel_.k1, model.kernel_.k2
    assert idle.k1.constant_value == 0 < useful.k1.constant_value
    assert_array_equal(useful.k2.gamma[2:], 0)
    assert model.feature_relevances_[2:].max() < 1e-12
    assert model.score(X_new, y_new) > 0.94
    assert given == RBF([0, 0, 1, 1, 1]) + RBF([1, 1, 0, 0, 0])


def test_terms_that_are_both_needed_stay_on():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = 3 * X[:, 0] + np.sin(4 * X[:, 1])
    model = LearnedKernelSVR(Linear() + RBF([0, 1]) + Polynomial(5), cv=3).fit(X[:90], y[:90])
    assert model.kernel_.k1.k2.k1.constant_value > 0
    assert model.score(X[90:], y[90:]) > 0.99


def test_given_values_are_held():
    X, y, *_ = moons(idle=1, rows=60)
    model = LearnedKernelSVR(RBF(), 3, epsilon=0.2, cv=2).fit(X, 7 * y)
    assert set(model.history_["C"]) == {model.best_estimator_.C} == {3}
    assert set(model.history_["epsilon"]) == {model.epsilon_} == {0.2}
    assert len({kernel.gamma for kernel in model.history_["kernel"]}) > 1


def test_noise_and_copies_do_not_lead_to_the_identity():
    random = np.random.default_rng(0)
    X = random.normal(size=(120, 4))
    y = X[:, 0] + random.normal(size=120) > 0
    model = LearnedKernelSVC(RBF(), cv=3).fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert np.median(model.kernel_(X)) > 0.05
    assert model.score(X, y) < 0.9


def test_a_few_distinct_rows_are_learned_from_their_copies():
    X = np.random.default_rng(0).integers(2, size=(120, 2))
    assert LearnedKernelSVC(cv=3).fit(X, X[:, 0] ^ X[:, 1]).score(X, X[:, 0] ^ X[:, 1]) == 1


def test_gammas_stay_close_where_the_features_are_alike():
    X = np.random.default_rng(0).normal(size=(100, 15))
    y = X.sum(axis=1) + np.random.default_rng(1).normal(scale=2, size=100) > 0
    gammas = LearnedKernelSVC(cv=3).fit(X, y).kernel_.gamma
    assert gammas.max() < 3 * gammas.min()


def test_weights_steer_what_is_learned():
    X = np.random.default_rng(0).normal(size=(160, 3))
    is_first = np.arange(160) < 80
    y = np.where(is_first, X[:, 0], X[:, 2]) > 0
    for heavy, feature in ((is_first, 0), (~is_first, 2)):
        model = LearnedKernelSVC(cv=3).fit(X, y, np.where(heavy, 1, 0.01))
        assert model.feature_relevances_[feature] > 0.8
    by_class = LearnedKernelSVC(RBF(), cv=3, class_weight={True: 4}).fit(X, y)
    assert by_class.kernel_ == LearnedKernelSVC(RBF(), cv=3).fit(X, y, 1 + 3 * y).kernel_


def test_the_order_and_form_of_the_rows_and_the_threads_change_nothing():
    X, y, *_ = moons(idle=2, rows=90)
    X[np.abs(X) < 0.3] = 0
    kernel = LearnedKernelSVC(cv=3, n_jobs=1).fit(X, y).kernel_
    assert (
        LearnedKernelSVC(cv=3, n_jobs=3).fit(sparse.csr_array(X[::-1]), y[::-1]).kernel_ == kernel
    )


@pytest.mark.parametrize("width", [40_000, 2**31 - 2])
def test_wide_sparse_rows(width):
    X, y, *_ = moons(idle=2, rows=80)
    columns = np.tile([5, 900, 7_000, width - 1], 80)
    wide = sparse.csr_array((X.ravel(), columns, np.arange(81) * 4), (80, width))
    kernel = RBF(np.ones(width)) if width < 10**6 else None
    model = LearnedKernelSVC(kernel, cv=2).fit(wide, y)
    assert model.score(wide, y) > 0.85
    assert kernel is None or set(np.flatnonzero(model.feature_relevances_)) <= set(columns)


def test_strings():
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("ab"), 9)) for _ in range(200)]
    y = np.array(["abba" in text for text in texts])
    model = LearnedKernelSVC(Spectrum(1) + Spectrum(4), cv=3).fit(texts[:120], y[:120])
    assert model.score(texts[120:], y[120:]) > 0.97
    assert not hasattr(model, "feature_relevances_")


def test_a_sample_of_the_rows_keeps_a_rare_class(monkeypatch):
    *_, X, y = moons(idle=0)
    y[:6], sizes = 2, []
    posed = Criterion._posed
    monkeypatch.setattr(
        Criterion, "_posed", lambda self: sizes.append(self.folds.targets) or posed(self)
    )
    model = LearnedKernelSVC(RBF(), cv=2, max_rows=150).fit(X, y)
    assert_allclose(np.bincount(sizes[0]), [75, 75, 6], atol=1)
    assert model.best_estimator_.shape_fit_ == X.shape


def test_no_array_has_an_axis_for_pairs_and_for_features():
    X = np.random.default_rng(0).normal(size=(1000, 50))
    tracemalloc.start()
    try:
        with pytest.warns(ConvergenceWarning, match="max_iter=12"):
            model = LearnedKernelSVC(cv=2, max_iter=12).fit(X, X[:, 0] * X[:, 1] + X[:, 2] > 0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.ptp(model.kernel_.gamma) > 0
    assert peak < 8 * 1000**2 * 50 / 10
