"""The relatives' solutions, against float64 NumPy and scikit-learn."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import kernel_ridge
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestCentroid
from test_relatives_interface import RELATIVES, data, room, within  # noqa: F401  (a fixture)

from widemargin import ClassMeanClassifier, KernelLogisticRegression, KernelRidge
from widemargin._solver.relatives import gram, least_squares, log_loss, vecchia
from widemargin.kernels import Laplacian


def regression(rows=150):
    random = np.random.default_rng(1)
    X = random.normal(size=(rows, 4))
    Y = np.column_stack([np.sin(X[:, 0]), 30 * X[:, 1] * X[:, 2] + 5])
    return X, Y + random.normal(size=Y.shape) / 10, random.uniform(0.1, 3, rows)


def test_two_class_means_follow_the_formula():
    X, y = data()
    K, up = rbf_kernel(X, gamma=0.4), y == 1
    b = (K[~up][:, ~up].mean() - K[up][:, up].mean()) / 2
    model = ClassMeanClassifier(gamma=0.4).fit(X, np.where(up, "yes", "no"))
    assert_allclose(model.intercept_, [b])
    assert_allclose(model.decision_function(X), K[:, up].mean(1) - K[:, ~up].mean(1) + b)


def test_many_class_means_score_by_distance():
    X, y = data()
    K = rbf_kernel(X, gamma=0.4)
    squares = np.array([1 - 2 * K[y == c].mean(0) + K[y == c][:, y == c].mean() for c in range(3)])
    scores = ClassMeanClassifier(gamma=0.4).fit(X, y).decision_function(X)
    assert_allclose(scores, (squares.mean(0) - squares).T / 2, atol=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_linear_class_means_are_the_nearest_centroid(classes, offset):
    X, y = data()
    model = ClassMeanClassifier(kernel="linear").fit(X + offset, y % classes)
    assert_array_equal(model.predict(X + offset), NearestCentroid().fit(X, y % classes).predict(X))


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("alpha", [1e-2, 10, np.array([0.1, 3])], ids=str)
def test_ridge_matches_scikit_learn(kernel, alpha, room):  # noqa: F811
    X, Y, weights = regression()
    settings = {"alpha": alpha, "kernel": kernel, "gamma": 0.3, "coef0": 1}
    ours = KernelRidge(**settings, **room).fit(X, Y, weights)
    theirs = kernel_ridge.KernelRidge(**settings).fit(X, Y, weights)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-5)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-6 * abs(theirs.dual_coef_).max())


def test_ridge_takes_many_targets_of_any_scale(room):  # noqa: F811
    X = regression(300)[0]
    Y = np.random.default_rng(0).normal(size=(300, 20)) * 10.0 ** np.arange(-10, 10)
    Y[:, 3] = 0
    K = rbf_kernel(X, gamma=0.5)
    expected = K @ np.linalg.solve(K + 0.1 * np.eye(300), Y)
    error = KernelRidge(0.1, gamma=0.5, **room).fit(X, Y).predict(X) - expected
    assert (np.abs(error) <= 1e-6 * np.abs(Y).max(axis=0)).all()


@pytest.mark.parametrize(("kernel", "budget"), [("rbf", 1e-6), ("rbf", 2), ("linear", 0.1)])
def test_a_budget_is_met_and_matches_a_penalty(kernel, budget, room):  # noqa: F811
    X, Y, weights = regression()
    model = KernelRidge(budget=budget, kernel=kernel, gamma=0.3, **room).fit(X, Y, weights)
    K, A = rbf_kernel(X, gamma=0.3) if kernel == "rbf" else X @ X.T, model.dual_coef_
    assert_allclose((A * (K @ A)).sum(axis=0), budget, rtol=1e-8)
    penalised = kernel_ridge.KernelRidge(model.alpha_, kernel="precomputed").fit(K, Y, weights)
    assert_allclose(model.predict(X), penalised.predict(K), atol=1e-6)


@pytest.mark.parametrize("settings", [{"budget": 1e3}, {"budget": np.inf}, {"alpha": 0}], ids=str)
def test_a_slack_budget_is_least_squares(settings, room):  # noqa: F811
    X, Y, _ = regression()
    X, y = np.column_stack([X, X[:, 0]]), Y[:, 0]
    model = KernelRidge(kernel="linear", **settings, **room).fit(X, y)
    assert model.alpha_ == 0
    assert_allclose(model.coef_, np.linalg.pinv(X) @ y, atol=1e-10)
    model = KernelRidge(gamma=3, **settings, **room).fit(X, y)
    assert model.alpha_ == 0
    assert_allclose(model.predict(X), y, atol=1e-6)


@pytest.mark.parametrize("alpha", [[1, 2, 3], [1, -1], [1, np.nan]], ids=str)
def test_bad_alphas_are_refused(alpha):
    with pytest.raises(ValueError, match="alpha"):
        KernelRidge(alpha).fit(*regression())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_linear_logistic_regression_matches_scikit_learn(classes, C, room):  # noqa: F811
    X, y = data()
    y, weights = y % classes, regression(len(X))[2]
    ours = KernelLogisticRegression(C=C, kernel="linear", **room).fit(X, y, weights)
    theirs = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12).fit(X, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_logistic_regression_on_unscaled_columns(load):
    X, y = load(return_X_y=True)
    ours = KernelLogisticRegression(kernel="linear").fit(X + 1e4, y)
    theirs = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(ours.predict_proba(X + 1e4), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("C", [1, 1e4])
def test_logistic_regression_is_stationary(classes, C, room):  # noqa: F811
    X, y = data()
    model = KernelLogisticRegression(C=C, gamma=0.3, **room).fit(X, y % classes)
    A = model.dual_coef_.T
    scores = rbf_kernel(X, gamma=0.3) @ A + model.intercept_
    odds = np.exp(np.column_stack([np.zeros(len(X)), scores]) if classes == 2 else scores)
    errors = np.eye(classes)[y % classes] - odds / odds.sum(axis=1, keepdims=True)
    assert_allclose(A / C, errors[:, -A.shape[1] :], atol=1e-7)
    assert_allclose(A.sum(axis=0), 0, atol=1e-9 * C)


def equations_error(model, K, Y, weights=1):
    U = model.dual_coef_
    residuals = np.sqrt(weights) * (Y - K @ U - model.alpha_ * U / weights)
    return (np.linalg.norm(residuals, axis=0) / np.linalg.norm(np.sqrt(weights) * Y, axis=0)).max()


# The cache holds the matrix, a float64 triangle, a float32 triangle, a part of that, and no tile.
@pytest.mark.slow
@pytest.mark.parametrize("cache_size", [200, 6, 4.5, 2.5, 0.1])
@pytest.mark.parametrize(("columns", "alpha"), [(3, 1), (3, 1e-3), (3, 1e-5), (40, 1e-2)])
def test_ridge_keeps_its_accuracy_in_any_cache(cache_size, columns, alpha):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(811, columns)), random.uniform(0.5, 2, (811, 1))
    Y, K = np.sin(X[:, :2]) + random.normal(size=(811, 2)) / 10, rbf_kernel(X, gamma=0.3 / columns)
    model = KernelRidge(alpha, gamma=0.3 / columns, cache_size=cache_size)
    assert equations_error(model.fit(X, Y, weights[:, 0]), K, Y, weights) < 1.1e-8


@pytest.fixture
def passes(monkeypatch):
    """A list that gains an item for each product with the kernel matrix."""
    made, times = [], gram.Gram.times

    def counted(K, V, **options):
        made.append(options)
        return times(K, V, **options)

    monkeypatch.setattr(gram.Gram, "times", counted)
    return made


# The square takes 9.3 MB. These hold a triangle of tiles, and two ever smaller parts of one.
@pytest.mark.parametrize("cache_size", [7.5, 4, 2.4])
@pytest.mark.parametrize("is_precomputed", [False, True])
def test_ridge_is_direct_in_a_quarter_of_the_matrix(cache_size, is_precomputed, passes):
    X, _, weights = regression(1000)
    K, Y = rbf_kernel(X, gamma=0.5), np.random.default_rng(0).normal(size=(1000, 9))
    model = KernelRidge(1e-5, kernel="precomputed" if is_precomputed else "rbf", gamma=0.5)
    model.set_params(cache_size=cache_size).fit(K if is_precomputed else X, Y, weights)
    assert not passes
    assert equations_error(model, K, Y, weights[:, None]) < 1e-8


@pytest.mark.slow
def test_a_factor_in_tiles_keeps_to_the_cache_at_any_thread_count(passes):
    X, Y, _ = regression(2000)
    alone = KernelRidge(1e-6, gamma=0.5, cache_size=8.6, n_jobs=1).fit(X, Y)
    tracemalloc.start()
    try:
        shared = KernelRidge(1e-6, gamma=0.5, cache_size=8.6, n_jobs=3).fit(X, Y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert not passes
    assert peak < 9.5 * 2**20
    assert_array_equal(alone.dual_coef_, shared.dual_coef_)


@pytest.mark.parametrize("cache_size", [1.5, 200])
def test_ridge_solves_the_equations_of_an_indefinite_kernel(cache_size, monkeypatch):
    monkeypatch.setattr(vecchia, "repaying_side", lambda *_: 32)
    X, Y, _ = regression(700)
    K = rbf_kernel(X, gamma=0.5) - rbf_kernel(X, gamma=0.01) / 10 - np.outer(X[:, 0], X[:, 0])
    with pytest.warns(ConvergenceWarning, match="not minimise"):
        model = KernelRidge(1, kernel="precomputed", cache_size=cache_size).fit(K, Y)
    assert equations_error(model, K, Y) < 1.1e-8


@pytest.mark.slow
@pytest.mark.parametrize("form", ["rows", "precomputed", "callable"])
def test_neighbours_save_passes_on_a_rough_kernel(form, passes, monkeypatch):
    X, Y, weights = regression(1100)
    X = X[:, :3] * [1, 1, 0.1]
    X[-20:] = X[:20]

    def laplacian(A, B):
        return np.exp(-cdist(A, B))

    K = laplacian(X, X)
    kernel = {"rows": Laplacian(gamma=1), "callable": laplacian}.get(form, form)

    def fit(side, threads):
        monkeypatch.setattr(vecchia, "repaying_side", lambda *_: side)
        passes.clear()
        model = KernelRidge(1e-2, kernel=kernel, cache_size=2, n_jobs=threads)
        return model.fit(K if form == "precomputed" else X, Y, weights), len(passes)

    (model, few), (_, many) = fit(32, 1), fit(0, 1)
    assert equations_error(model, K, Y, weights[:, None]) < 1.1e-8
    assert few < many / 2
    assert_array_equal(model.dual_coef_, fit(32, 3)[0].dual_coef_)


def test_ridge_recovers_if_float32_is_worse_than_expected(monkeypatch):
    def always(K, *_):
        K.dtype = np.dtype(np.float32)

    monkeypatch.setattr(gram.Gram, "use_float32_if", always)
    X, Y, _ = regression(400)
    model = KernelRidge(1e-6, gamma=0.02, cache_size=1).fit(X, Y)
    assert equations_error(model, rbf_kernel(X, gamma=0.02), Y) < 1e-7


@pytest.mark.parametrize("cache_size", [200, 1])
def test_ridge_with_penalties_far_apart(cache_size):
    X, Y, _ = regression(500)
    model = KernelRidge([1e3, 1e-3], gamma=0.1, cache_size=cache_size).fit(X, Y)
    assert equations_error(model, rbf_kernel(X, gamma=0.1), Y) < 1.1e-8


@pytest.mark.parametrize("cls", [KernelRidge, KernelLogisticRegression])
def test_threads_do_not_change_a_model_of_many_tiles(cls):
    X, y = data(1100)
    X = np.tile(X, 8)
    models = [cls(cache_size=3, n_jobs=n).fit(X, y) for n in (1, 3)]
    assert_array_equal(models[0].dual_coef_, models[1].dual_coef_)


def test_falling_short_warns_with_a_remedy(monkeypatch):
    X, y = data()
    with pytest.warns(ConvergenceWarning, match="rounding error.*Scale the features"):
        KernelRidge(kernel="linear").fit(X * [1e10, 1, 1, 1], y)
    monkeypatch.setattr(least_squares, "_MOST_PASSES", 2)
    monkeypatch.setattr(log_loss, "_MOST_STEPS", 2)
    for model, remedy in [
        (KernelRidge(), "raise alpha"),
        (KernelRidge(budget=10), "lower the budget"),
        (KernelLogisticRegression(), "lower C"),
    ]:
        with pytest.warns(ConvergenceWarning, match=remedy):
            model.set_params(cache_size=1e-3).fit(X, y)


@pytest.mark.slow
@pytest.mark.parametrize("cls", RELATIVES)
def test_large_data_needs_no_square_matrix(cls):
    X, y = data(4000)
    tracemalloc.start()
    try:
        model = within({"cache_size": 10}, cls).fit(X, y == 0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 12 * 2**20
    assert model.score(X, y == 0) > 0.4
