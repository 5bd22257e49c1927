"""Factorisations that are cut into short calls, against NumPy's single ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from widemargin import KernelRidge, LinearSVC
from widemargin._data import linalg as _linalg

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def tiny_calls(monkeypatch):
    monkeypatch.setattr(_linalg, "_SIDE", 40)
    monkeypatch.setattr(_linalg, "_WORK", 2000)


@pytest.mark.parametrize(("side", "rank"), [(41, 41), (72, 3), (150, 150), (100, 0)])
def test_eigenvalues(side, rank):
    A = RANDOM.normal(size=(side, rank))
    K = A * RANDOM.choice([-1, 1], rank) @ A.T
    values, vectors = _linalg.eigh(K.copy())
    assert_allclose(values, np.linalg.eigvalsh(K), atol=1e-11)
    assert_allclose(vectors * values @ vectors.T, K, atol=1e-11)
    assert_allclose(vectors.T @ vectors, np.eye(side), atol=1e-13)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(10, 10), (11, 10), (43, 10), (1001, 10), (5000, 1)])
def test_singular_values(shape, order):
    X = RANDOM.normal(size=shape) * np.logspace(0, -9, shape[1])
    vectors, values = _linalg.left_singular(X.copy(order))
    assert_allclose(values, np.linalg.svd(X, compute_uv=False), atol=1e-12)
    assert_allclose(vectors @ (vectors.T @ X), X, atol=1e-12)
    assert_allclose(vectors.T @ vectors, np.eye(shape[1]), atol=1e-13)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_root_takes_in_rows(form):
    X = RANDOM.normal(size=(105, 10))
    root = _linalg.updated_root(np.eye(10), form(X))
    assert_allclose(root.T @ root, np.eye(10) + X.T @ X, atol=1e-12)
    assert not np.tril(root, -1).any()


def test_ridge_with_a_slack_budget(monkeypatch):
    X, y, sides = RANDOM.normal(size=(150, 8)), RANDOM.normal(size=150), []
    reduce = _linalg.lapack.dsytrd
    monkeypatch.setattr(
        _linalg.lapack, "dsytrd", lambda K, **how: sides.append(len(K)) or reduce(K, **how)
    )
    model = KernelRidge(budget=np.inf, gamma=0.2).fit(X, y)
    K = np.exp(-0.2 * cdist(X, X, "sqeuclidean"))
    assert_allclose(model.dual_coef_, np.linalg.solve(K, y), rtol=1e-7)
    assert max(sides) <= 40


@pytest.mark.parametrize("settings", [{"penalty": "l1"}, {"multi_class": "crammer_singer"}])
def test_linear_solvers_reach_the_optimum_in_blocks(settings):
    X = RANDOM.normal(size=(300, 8)) + 1000
    y = np.digitize(X[:, 0] + RANDOM.normal(size=300), [999.5, 1000.5])
    assert LinearSVC(**settings).fit(X, y).certificate_.status == "optimal"
