"""The relatives' solutions, against float64 NumPy and scikit-learn."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import kernel_ridge
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestCentroid
from test_relatives_interface import RELATIVES, data, path  # noqa: F401  (a fixture)

from widemargin import ClassMeanClassifier, KernelLogisticRegression, KernelRidge
from widemargin._solver.relatives import gram, least_squares, log_loss

both_paths = pytest.mark.usefixtures("path")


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


@both_paths
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("alpha", [1e-2, 10, np.array([0.1, 3])], ids=str)
def test_ridge_matches_scikit_learn(kernel, alpha):
    X, Y, weights = regression()
    settings = {"alpha": alpha, "kernel": kernel, "gamma": 0.3, "coef0": 1}
    ours = KernelRidge(**settings).fit(X, Y, weights)
    theirs = kernel_ridge.KernelRidge(**settings).fit(X, Y, weights)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-5)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-6 * abs(theirs.dual_coef_).max())


@both_paths
def test_ridge_takes_many_targets_of_any_scale():
    X = regression(300)[0]
    Y = np.random.default_rng(0).normal(size=(300, 20)) * 10.0 ** np.arange(-10, 10)
    Y[:, 3] = 0
    K = rbf_kernel(X, gamma=0.5)
    expected = K @ np.linalg.solve(K + 0.1 * np.eye(300), Y)
    error = KernelRidge(0.1, gamma=0.5).fit(X, Y).predict(X) - expected
    assert (np.abs(error) <= 1e-6 * np.abs(Y).max(axis=0)).all()


@both_paths
@pytest.mark.parametrize(("kernel", "budget"), [("rbf", 1e-6), ("rbf", 2), ("linear", 0.1)])
def test_a_budget_is_met_and_matches_a_penalty(kernel, budget):
    X, Y, weights = regression()
    model = KernelRidge(budget=budget, kernel=kernel, gamma=0.3).fit(X, Y, weights)
    K, A = rbf_kernel(X, gamma=0.3) if kernel == "rbf" else X @ X.T, model.dual_coef_
    assert_allclose((A * (K @ A)).sum(axis=0), budget, rtol=1e-8)
    penalised = kernel_ridge.KernelRidge(model.alpha_, kernel="precomputed").fit(K, Y, weights)
    assert_allclose(model.predict(X), penalised.predict(K), atol=1e-6)


@both_paths
@pytest.mark.parametrize("settings", [{"budget": 1e3}, {"budget": np.inf}, {"alpha": 0}], ids=str)
def test_a_slack_budget_is_least_squares(settings):
    X, Y, _ = regression()
    X, y = np.column_stack([X, X[:, 0]]), Y[:, 0]
    model = KernelRidge(kernel="linear", **settings).fit(X, y)
    assert model.alpha_ == 0
    assert_allclose(model.coef_, np.linalg.pinv(X) @ y, atol=1e-10)
    model = KernelRidge(gamma=3, **settings).fit(X, y)
    assert model.alpha_ == 0
    assert_allclose(model.predict(X), y, atol=1e-6)


@pytest.mark.parametrize("alpha", [[1, 2, 3], [1, -1], [1, np.nan]], ids=str)
def test_bad_alphas_are_refused(alpha):
    with pytest.raises(ValueError, match="alpha"):
        KernelRidge(alpha).fit(*regression())


@both_paths
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("C", [1e-3, 1, 1e4])
def test_linear_logistic_regression_matches_scikit_learn(classes, C):
    X, y = data()
    y, weights = y % classes, regression(len(X))[2]
    ours = KernelLogisticRegression(C=C, kernel="linear").fit(X, y, weights)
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


@both_paths
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("C", [1, 1e4])
def test_logistic_regression_is_stationary(classes, C):
    X, y = data()
    model = KernelLogisticRegression(C=C, gamma=0.3).fit(X, y % classes)
    A = model.dual_coef_.T
    scores = rbf_kernel(X, gamma=0.3) @ A + model.intercept_
    odds = np.exp(np.column_stack([np.zeros(len(X)), scores]) if classes == 2 else scores)
    errors = np.eye(classes)[y % classes] - odds / odds.sum(axis=1, keepdims=True)
    assert_allclose(A / C, errors[:, -A.shape[1] :], atol=1e-7)
    assert_allclose(A.sum(axis=0), 0, atol=1e-9 * C)


def test_falling_short_warns_with_a_remedy(monkeypatch):
    X, y = data()
    with pytest.warns(ConvergenceWarning, match="rounding error.*Scale the features"):
        KernelRidge(kernel="linear").fit(X * [1e10, 1, 1, 1], y)
    monkeypatch.setattr(gram, "HELD_ROWS", 0)
    monkeypatch.setattr(gram, "_FACTOR_CELLS", 0)
    monkeypatch.setattr(least_squares, "_MOST_PASSES", 2)
    monkeypatch.setattr(log_loss, "_MOST_PASSES", 2)
    for model, remedy in [
        (KernelRidge(), "raise alpha"),
        (KernelRidge(budget=10), "lower the budget"),
        (KernelLogisticRegression(), "lower C"),
    ]:
        with pytest.warns(ConvergenceWarning, match=remedy):
            model.fit(X, y)


@pytest.mark.parametrize("cls", RELATIVES)
def test_large_data_needs_no_square_matrix(cls, monkeypatch):
    monkeypatch.setattr(gram, "_FACTOR_CELLS", 2**19)
    X, y = data(4000)
    tracemalloc.start()
    try:
        model = cls().fit(X, y == 0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(X) ** 2 / 4
    assert model.score(X, y == 0) > 0.4
