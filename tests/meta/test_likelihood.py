"""The marginal likelihood's gradient, against differences of SciPy's normal density."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.gaussian_process import kernels as gaussian_process
from sklearn.metrics.pairwise import laplacian_kernel

from widemargin import KernelRidge, LearnedKernelSVC
from widemargin._meta.learning import search
from widemargin._meta.learning.likelihood import Likelihood, Term
from widemargin._meta.learning.observations import Observations
from widemargin.kernels import RBF, Laplacian, Matern

GAMMAS = np.array([0.5, 0, 0.2, 1.0, 0.3])


@pytest.mark.parametrize("classes", [0, 3])
def test_the_slope_is_that_of_the_density(classes):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(37, 5)), random.uniform(0.5, 2, 37)
    y = np.arange(37) % classes if classes else np.sin(X[:, 0]) + X[:, 2]
    terms = [Term(Matern(GAMMAS) * RBF(GAMMAS[::-1]), 3.0), Term(Laplacian(GAMMAS / 9, 1), 0.1)]
    likelihood = Likelihood(terms, np.array([0, 0, 1, 2, 2]), np.array([0, 1, 2, 3, 3]))
    data = Observations.of(X, y, weights)

    def cost(point):
        noise = np.diag(likelihood.noise(point, data) / data.weights)
        covariance = likelihood.kernel(point)(X[data.rows]) + 1 + noise
        return -stats.multivariate_normal(cov=covariance).logpdf(data.Y.T).mean()

    point = 0.3 * random.normal(size=len(likelihood.start().point))
    expected = [(cost(point + h) - cost(point - h)) / 2e-5 for h in 1e-5 * np.eye(len(point))]
    assert_allclose(likelihood.slope(point, data, np.arange(37))[0], expected, atol=2e-3)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_gamma_for_each_feature_stretches_it(form):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(30, 5)), random.normal(size=30)
    for kernel, K in (
        (Laplacian(GAMMAS, norm=1), laplacian_kernel(X * GAMMAS, gamma=1)),
        (Laplacian(GAMMAS), gaussian_process.Matern(nu=0.5)(X * GAMMAS)),
        (Matern(GAMMAS, nu=2.5), gaussian_process.Matern(nu=2.5)(X * GAMMAS)),
    ):
        assert_allclose(kernel(form(X)), K)
        predicted = KernelRidge(kernel=kernel).fit(form(X), y).predict(form(X))
        assert_allclose(predicted, K @ np.linalg.solve(K + np.eye(30), y), atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_learned_kernel_sorts_its_features_out_without_solving_for_each_step(monkeypatch):
    monkeypatch.setattr(search, "_ROWS_FOR_LIKELIHOOD", 0)
    monkeypatch.setattr(search.Search, "_descend", lambda self, start, *_: start)
    X = np.random.default_rng(0).normal(size=(200, 8))
    gammas = LearnedKernelSVC(cv=3).fit(X, X[:, 0] * X[:, 1] > 0).kernel_.gamma
    assert gammas[:2].min() > 10 * gammas[2:].max()
