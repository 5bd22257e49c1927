"""Problems on which SMO zigzags end in few steps: at the optimum, or stalled and still usable."""

import numpy as np
import pytest
from problems import dataset, gram, make
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from textbook import breach

from widemargin import SVC, SVR, NuSVC

pytestmark = pytest.mark.filterwarnings("ignore:.*columns? .*scale")


def noisy(name, rows, columns=4):
    X, y = dataset(name, rows, columns)
    X[:, :2] += np.random.default_rng(1).normal(size=(rows, 2))
    return X, y


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "formula"),
    [
        ("SVR", {"C": 1e7}, {"gamma": 0.1}),
        ("SVR", {"C": 1e6, "epsilon": 0}, {"gamma": 0.1}),
        ("SVR", {"C": 1e5}, {"kernel": "poly", "degree": 4, "gamma": 0.2, "coef0": 1}),
        ("NuSVR", {"C": 1e6}, {"gamma": 0.1}),
        ("NuSVR", {"C": 1e4, "nu": 1}, {"kernel": "poly", "degree": 4, "gamma": 0.2, "coef0": 1}),
        ("SVC", {"C": 1e8}, {"gamma": 0.02}),
        ("SVC", {"C": 1e6}, {"kernel": "poly", "degree": 2, "gamma": 0.2}),
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_a_huge_c_reaches_the_optimum(name, settings, formula, weighted):
    X, y = noisy(name, 800)
    X[0], X[1] = 0, X[2]
    weights = np.random.default_rng(2).uniform(0.1, 2, len(X)) if weighted else None
    model = make(name, **settings, **formula, max_iter=600_000).fit(X, y, sample_weight=weights)
    assert model.certificate_.status == "optimal"
    assert breach(model, gram(X, X, **formula), y, weights) <= 1.5


@pytest.mark.parametrize("power", [-15, -7, -3, 3])
def test_the_corners_of_a_grid_search(power):
    X, y = noisy("SVC", 1000)
    model = SVC(C=2**15, gamma=2.0**power, max_iter=200_000).fit(X, y)
    assert breach(model, gram(X, X, gamma=2.0**power), y) <= 1.5


def test_a_low_rank_needs_no_room_for_the_matrix():
    X, y = noisy("SVR", 3000)
    formula = {"kernel": "poly", "degree": 3, "gamma": 0.2, "coef0": 1}
    model = SVR(C=1e5, cache_size=10, max_iter=1_000_000, **formula).fit(X, y)
    assert breach(model, gram(X, X, **formula), y) <= 1.5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_a_large_c_takes_far_fewer_steps_than_plain_smo(name):
    X, y = noisy(name, 900)
    model = make(name, C=300, gamma=0.3).fit(X, y)
    assert breach(model, gram(X, X, gamma=0.3), y, None) <= 1.5
    assert 3 * model.n_iter_ < getattr(svm, name)(C=300, gamma=0.3).fit(X, y).n_iter_


def test_threads_do_not_change_the_answer():
    X, y = noisy("SVR", 700)
    alone, shared = (SVR(C=1e7, gamma=0.1, n_jobs=jobs).fit(X, y) for jobs in (1, 3))
    np.testing.assert_array_equal(alone.dual_coef_, shared.dual_coef_)
    np.testing.assert_array_equal(alone.n_iter_, shared.n_iter_)


@pytest.mark.slow
@pytest.mark.parametrize("short_by", [1000, 5000])
def test_max_iter_binds_to_the_end(short_by):
    X, y = noisy("SVR", 600)
    model = SVR(C=1e7, gamma=0.1)
    limit = int(model.fit(X, y).n_iter_) - short_by
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.set_params(max_iter=limit).fit(X, y)
    assert model.n_iter_ == limit
    assert breach(model, gram(X, X, gamma=0.1), y) > 1.5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize("degree", [3, 5, 10])
def test_high_degrees_on_raw_columns(load, degree):
    X, y = load(return_X_y=True)
    model = SVC(kernel="poly", degree=degree, gamma="auto", max_iter=100_000).fit(X, y)
    assert model.certificate_.status in ("optimal", "stalled")
    assert model.score(X, y) > 0.98


@pytest.mark.parametrize(
    ("model", "scales"),
    [
        (SVC(kernel="poly", degree=3, gamma=1e4, coef0=1e4), 1),
        (SVC(kernel="poly", degree=3, gamma=1.0), [1, 10, 100, 1000]),
        (SVC(gamma=1e-3, C=1e18), 1),
        (SVR(gamma=1e-2, C=1e18), 1),
    ],
)
@pytest.mark.parametrize("rows", [300, 900])
def test_a_model_beyond_float64_is_stalled_but_usable(model, scales, rows):
    name = type(model).__name__
    X, y = noisy(name, rows)
    tame = make(name).fit(X, y).score(X, y)
    with pytest.warns(ConvergenceWarning, match="stalled.*float64"):
        model.set_params(max_iter=300_000).fit(X * scales, y)
    assert model.score(X * scales, y) > tame - 0.1


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_an_indefinite_matrix_ends_at_a_stationary_point(name):
    _, y = dataset(name, 600)
    K = np.random.default_rng(0).normal(size=(600, 600))
    K += K.T
    model = make(name, kernel="precomputed", max_iter=100_000)
    if "C" in model.get_params():
        model.set_params(C=1e4)
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model.fit(K, y)
    assert not model.certificate_.convex
    assert model.certificate_.kkt_violation <= model.tol


def test_a_matrix_that_rounding_made_indefinite():
    X, y = noisy("SVC", 600)
    K = gram(X, X, gamma=0.05).astype(np.float32).astype(np.float64)
    model = SVC(kernel="precomputed", C=1e7, max_iter=1_000_000).fit(K, y)
    assert breach(model, K, y) <= 1.5


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_a_margin_that_rounding_would_drown_is_given_up_early(seed):
    y = np.arange(300) % 2
    X = np.random.default_rng(seed).normal(size=(300, 2)) + 0.5 * y[:, None]
    with pytest.warns(ConvergenceWarning, match="raise nu"):
        model = NuSVC(nu=0.1).fit(X, y)
    assert model.n_iter_[0] < 500_000


@pytest.mark.parametrize(
    ("name", "unit", "weight", "remedy"),
    [("OneClassSVM", 1, 1e14, "scale down the weights"), ("SVR", 1e20, 1, "scale the targets")],
)
def test_a_stall_names_huge_weights_or_targets(name, unit, weight, remedy):
    X, y = dataset(name, 60)
    with pytest.warns(ConvergenceWarning, match=remedy):
        make(name).fit(X, y * unit, sample_weight=weight)


def test_a_violation_that_stays_high_for_many_rounds_is_no_stall():
    """Tiny blocks do here what hundreds of thousands of rows do, with loose float32 bounds."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(8000, 6)), rng.random(8000) < 0.5
    X[::3, 0] += 8
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = SVC(C=100, gamma=0.1, cache_size=0.02, max_iter=12_000).fit(X, y)
    assert model.certificate_.status == "max_iter"
