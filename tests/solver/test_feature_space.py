"""The L2-penalised linear solver, and kernel="linear" fits that go through it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset, make, outputs, word_counts
from scipy import sparse

from widemargin import SVC, LinearSVC, LinearSVR, certify
from widemargin._data.batches import numbers
from widemargin._solver.certificate import MAX_ITER, MAX_TIME, OPTIMAL
from widemargin._solver.linear import l2
from widemargin._solver.linear.problem import Limits, Loss
from widemargin._support.deadline import NEVER, Deadline


def hinge(y, C=1.0, squared=False):
    return Loss(np.where(y, 1, -np.inf), np.where(y, np.inf, -1), np.full(len(y), C), squared)


def solve(X, loss, scaling=1.0, max_iter=1000, deadline=NEVER, threads=1):
    return l2.solve(numbers(X), [loss], scaling, Limits(1e-4, max_iter, deadline, threads))[0]


def words(rows, columns, scales=0):
    X, y = word_counts(rows, columns)
    X = X @ sparse.diags_array(10 ** np.random.default_rng(0).uniform(0, scales, columns))
    # One more column, which gets shifted.
    return sparse.hstack([X, 2 + X[:, [0]].toarray()], format="csr"), y


def genes(first_scale=1):
    X, y = dataset("SVC", 60, 1000)
    X[:, 0] *= first_scale
    X[1], X[2] = X[0], X[4]  # copies, with different labels and with the same
    return X + 7, y


WAYS = {
    "sweeps": lambda: words(900, 5000),
    "through the rows": lambda: words(400, 5000, scales=3),
    "conjugate gradients": lambda: words(2000, 2000, scales=2),
    "in the rows' space": genes,
    "beyond what that space resolves": lambda: genes(1e6),
}


def textbook_gap(X, loss, scaling, solution):
    """Return (primal - dual) / primal, from the definitions and in extended precision."""
    X, w, beta = (a.astype(np.longdouble) for a in (X, solution.weights, solution.duals))
    values = X @ w + solution.intercept
    distances = np.maximum(np.maximum(loss.lower - values, values - loss.upper), 0)
    primal = w @ w / 2 + loss.costs @ distances ** (1 + loss.squared)
    ends = np.where(beta > 0, loss.lower, np.where(beta < 0, loss.upper, 0))
    dual = ends @ beta - np.square(beta @ X).sum() / 2
    if loss.squared:
        dual -= (beta**2 / (4 * loss.costs)).sum()
    else:
        assert (np.abs(beta) <= loss.costs).all()
    if np.isinf(scaling):
        assert abs(beta.sum()) <= 1e-12 * np.abs(beta).sum()
    elif scaling == 0:
        assert solution.intercept == 0
    else:
        primal += (solution.intercept / scaling) ** 2 / 2
        dual -= (scaling * beta.sum()) ** 2 / 2
    assert solution.primal == pytest.approx(float(primal), rel=1e-6)
    return (primal - dual) / primal


@pytest.mark.parametrize(
    ("rows", "columns", "density"),
    [
        (901, 150, 0.02),
        (901, 150, 0.2),
        (7001, 75, 1),
        (501, 331, 1),
        (19, 900, 1),
        (150, 9000, 0.005),
        (53, 9000, 1),
    ],
)
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_one_newton_step_solves_ridge_regression(rows, columns, density, convert, instruction_set):
    # The loss is quadratic, so a second step would mean a wrong product of rows or of columns.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < density)
    X[:, 3] += 50
    X[5] = 0
    y, A = rng.normal(size=rows), np.column_stack([X, np.ones(rows)])
    model = LinearSVR(loss="squared_epsilon_insensitive", C=0.01, max_iter=1).fit(convert(X), y)
    if rows > columns:
        expected = np.linalg.solve(A.T @ A + 50 * np.eye(columns + 1), y @ A)
    else:
        expected = np.linalg.solve(A @ A.T + 50 * np.eye(rows), y) @ A
    assert_allclose(np.append(model.coef_, model.intercept_), expected, atol=1e-9)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_close_the_gap(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.choice([5, 40, 700]), rng.choice([1, 8, 120])
    X = rng.normal(size=(rows, columns)) * (rng.random((rows, columns)) < rng.choice([0.2, 1]))
    signal = X @ rng.normal(size=columns) + rng.normal(size=rows)
    X = X * 10 ** rng.uniform(-1, rng.choice([0, 3]), columns) + rng.choice([0, 0, 100])
    costs, squared = 10 ** rng.uniform(-2, 2) * rng.uniform(0.1, 3, rows), seed % 3 == 0
    loss = Loss(signal - 0.1, signal + 0.1, costs, squared)
    if seed % 2:
        loss = hinge(signal > np.median(signal), costs, squared)
    scaling = rng.choice([0, 1, 10, np.inf])
    solution = solve(sparse.csr_array(X) if seed % 5 == 0 else X, loss, scaling)
    assert solution.status == OPTIMAL
    assert -1e-9 <= textbook_gap(X, loss, scaling, solution) <= 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("scaling", [0, 1, np.inf])
@pytest.mark.parametrize("way", WAYS)
def test_each_way_solves_wide_rows(way, scaling, squared):
    X, y = WAYS[way]()
    y[::9] = 1
    loss = hinge(y, squared=squared)
    solution = solve(X, loss, scaling)
    assert solution.status == OPTIMAL
    assert textbook_gap(X, loss, scaling, solution) <= 1e-4


@pytest.mark.parametrize("squared", [False, True])
def test_timestamps_cost_nothing_under_a_free_intercept(squared):
    X, y = dataset("SVC", 200)
    far = X + np.array([1e9, 1e9, 0, 0])
    near = far - [1e9, 1e9, 0, 0]
    here, there = (solve(rows, hinge(y, squared=squared), np.inf) for rows in (near, far))
    assert there.status == OPTIMAL
    assert_allclose(there.weights, here.weights, atol=1e-4)


def test_limits_leave_an_honest_gap():
    X, y = dataset("SVC", 500, 20)
    for limit, status in (({"max_iter": 1}, MAX_ITER), ({"deadline": Deadline(0)}, MAX_TIME)):
        solution = solve(X, hinge(y), **limit)
        assert (solution.status, solution.steps) == (status, 1)
        gap = textbook_gap(X, hinge(y), 1, solution)
        assert solution.gap / solution.primal == pytest.approx(float(gap))
        assert ((X @ solution.weights + solution.intercept > 0) == y).mean() > 0.85


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("way", ["tall", *WAYS])
def test_threads_do_not_change_the_weights(way, classes):
    X, y = dataset("SVC", 7000, 70) if way == "tall" else WAYS[way]()
    y[::5] = classes - 1
    assert_array_equal(*(LinearSVC(n_jobs=count).fit(X, y).coef_ for count in (1, 6)))


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_linear_kernel_gives_the_plain_engine_s_model(name, convert):
    X, y = dataset(name, 1300, 5, classes=3)
    weights = np.random.default_rng(0).integers(0, 3, 1300)
    model = make(name, kernel="linear", tol=1e-6).fit(convert(X), y, weights)
    # The same kernel, under a name that hides its features.
    plain = make(name, kernel="poly", degree=1, gamma=1, tol=1e-6).fit(X, y, weights)
    assert certify(model, X, y, weights).status == "optimal"
    assert model.certificate_.dual == pytest.approx(plain.certificate_.dual, rel=1e-7)
    assert_allclose(outputs(model, X), outputs(plain, X), rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("name", ["SVC", "SVR"])
def test_unscaled_columns_take_few_steps(name):
    X, y = dataset(name, 8000, 6)
    X = X * [1, 10, 100, 1000, 1, 1] + [0, 5e4, 0, 0, 0, 0]
    model = make(name, kernel="linear").fit(X, y)
    assert certify(model, X, y).status == "optimal"
    assert np.sum(model.n_iter_) < 10 * len(y)


def test_probabilities_survive_a_newton_start():
    X, y = dataset("SVC", 3000, 6)
    model = SVC(kernel="linear", probability=True, random_state=0).fit(X * 100, y)
    # The classes are unit Gaussians with means 3 apart, so the true log-odds are known.
    truth = 1 / (1 + np.exp(3 * (X[:, 0] - 0.5)))
    assert np.abs(model.predict_proba(X * 100)[:, 1] - truth).mean() < 0.02
