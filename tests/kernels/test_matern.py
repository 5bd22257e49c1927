"""The Matérn kernel, against that of scikit-learn's Gaussian processes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset, word_counts
from scipy import sparse
from sklearn import svm
from sklearn.gaussian_process import kernels as theirs

from widemargin import SVC, SVCCV, LearnedKernelSVC, certify, load, save
from widemargin._engines.sums import KernelSums
from widemargin.kernels import Matern

each_nu = pytest.mark.parametrize("nu", [1.5, 2.5])


@each_nu
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_values_and_optimum_are_scikit_learns(nu, form, tmp_path):
    X, y = dataset("SVC", 300)
    K = theirs.Matern(length_scale=2, nu=nu)(X)
    assert_allclose(Matern(0.5, nu)(form(X)), K, rtol=1e-12)
    model = SVC(kernel=Matern(0.5, nu), tol=1e-7).fit(form(X), y)
    reference = svm.SVC(kernel="precomputed", tol=1e-7).fit(K, y)
    assert_allclose(model.decision_function(X), reference.decision_function(K), atol=1e-4)
    assert certify(model, form(X), y).status == "optimal"
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").decision_function(X), model.decision_function(X))


@each_nu
def test_rows_too_wide_to_expand(nu):
    X, y = word_counts(60, 10**9, per_row=8)
    assert certify(SVC(kernel=Matern("scale", nu)).fit(X, y), X, y).status == "optimal"


@each_nu
@pytest.mark.parametrize("gamma", [1e-4, 1, 30, 1e4])
def test_float32_bound_holds_where_errors_all_lean_one_way(nu, gamma, instruction_set):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(6, 5)) * [1, 1, 1, 0.01, 2]
    Z = centres.repeat(100, axis=0)
    X = np.vstack([centres + rng.normal(size=(6, 5)) * scale for scale in np.logspace(-6, 3, 60)])
    sums = KernelSums(Matern(gamma, nu), Z, sparse.csr_array(np.full((600, 1), 0.7)))
    truth = 70 * theirs.Matern(1 / gamma, nu=nu)(X, centres).sum(axis=1)
    (rough,), (bound,) = sums(X, threads=1, single=True)
    assert (np.abs(rough - truth) <= bound).all()
    assert (rough != truth).any()
    assert np.median(bound) < 0.05 * truth.max()
    assert_allclose(sums(X, threads=1)[0][0], truth, rtol=1e-9, atol=1e-200)


@each_nu
def test_rows_whose_distance_overflows_are_unrelated(nu):
    X, y = dataset("SVC", 30)
    model, far = SVC(kernel=Matern(1, nu)).fit(X, y), np.full((1, X.shape[1]), 1e200)
    assert not Matern(1, nu)(far, X).any()
    assert model.decision_function(far) == pytest.approx(model.intercept_)


def test_searches_and_learning_find_its_scale():
    X = np.random.default_rng(0).uniform(-1, 1, (240, 2))
    X, y = 1e3 * X, X[:, 0] * X[:, 1] > 0
    search = SVCCV(kernel="matern", cv=3).fit(X[:120], y[:120])
    learner = LearnedKernelSVC(Matern(50, 2.5), cv=3).fit(X[:120], y[:120])
    assert learner.kernel_.nu == 2.5
    assert max(search.best_params_["gamma"], learner.kernel_.gamma) < 0.05
    assert min(model.score(X[120:], y[120:]) for model in (search, learner)) > 0.88


@pytest.mark.parametrize("nu", [0.5, 2, np.inf, "1.5"])
def test_other_orders_are_refused(nu):
    with pytest.raises(ValueError, match=r"Matern's nu must be 1\.5 or 2\.5"):
        SVC(kernel=Matern(nu=nu)).fit(*dataset("SVC", 30))
