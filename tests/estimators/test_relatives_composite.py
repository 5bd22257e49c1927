"""The relatives under kernels that are made of others, on more rows than one tile holds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from widemargin import KernelLogisticRegression, KernelRidge
from widemargin.kernels import RBF, Laplacian, Linear, Tanimoto

KERNELS = [RBF(0.25) + 0.1 * Linear(), RBF(0.25) * Laplacian(0.1), Tanimoto()]


def rows(count):
    X = np.random.default_rng(0).random((count, 4))
    return X, np.sin(6 * X[:, 0])


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("count", [300, 1700])
def test_ridge_solves_its_equations(kernel, count):
    X, y = rows(count)
    coefficients = KernelRidge(0.1, kernel=kernel, cache_size=0.5).fit(X, y).dual_coef_
    assert_allclose(kernel(X) @ coefficients + 0.1 * coefficients, y, atol=1e-4)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_logistic_regression_is_stationary(kernel):
    X, y = rows(300)
    model = KernelLogisticRegression(kernel=kernel).fit(X, y > 0)
    gradient = model.dual_coef_[0] + model.predict_proba(X)[:, 1] - (y > 0)
    assert_allclose(kernel(X) @ gradient, 0, atol=1e-4)
