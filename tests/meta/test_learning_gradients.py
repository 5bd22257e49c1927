"""The gradients that steer learning, against finite differences and an independent solver."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import approx_fprime, minimize_scalar
from sklearn import svm

from widemargin._kernels.base import BUILT_INS, Combination
from widemargin._meta.learning import adjoint, expression
from widemargin._meta.learning.chart import Chart
from widemargin._meta.learning.criterion import Criterion
from widemargin._meta.learning.starts import Starts
from widemargin._meta.learning.subsample import Folds, make_folds
from widemargin._solver.settings import Settings
from widemargin._solver.training import TrainingSet
from widemargin.kernels import (
    RBF,
    BSpline,
    Cosine,
    FeatureMap,
    Laplacian,
    Linear,
    Matern,
    Polynomial,
    Sigmoid,
    Tanimoto,
)

KERNELS = {
    "one gamma": RBF(0.4),
    "a gamma for each feature": RBF([0.3, 0.8, 0.1]),
    "euclidean": Laplacian(0.5),
    "manhattan": Laplacian(0.3, norm=1),
    "weighted euclidean": Laplacian([0.3, 0.8, 0.1]),
    "weighted manhattan": Laplacian([0.3, 0.8, 0.1], norm=1),
    "weighted matern": Matern([0.3, 0.8, 0.1]) + Matern([0.5, 0.2, 0.4], nu=2.5),
    "matern 3/2": Matern(0.5),
    "matern 5/2": Matern(0.7, nu=2.5),
    "polynomial": Polynomial(3, coef0=0.7, gamma=0.3),
    "sigmoid": Sigmoid(0.05, coef0=-0.4),
    "spline": BSpline(3, 1.5),
    "triangle": BSpline(1, 4.0),
    "sum": 0.5 * RBF([0.3, 0.8, 0.1]) + Linear() + Tanimoto() * 0.2,
    "nested": (RBF(0.2) + 0.3) * (Cosine() + Laplacian(0.4) * (1.5 * Polynomial(2, 1, 0.2))),
    "code": FeatureMap(np.tanh) * RBF(0.3) + (lambda X, Z: (X @ Z.T) ** 2) * RBF(0.5),
}


def folds_of(classes, rows=45, seed=0):
    """One class means regression."""
    random = np.random.default_rng(seed)
    X, weights = random.normal(size=(rows, 3)), random.uniform(0.5, 2, rows)
    y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.4 * random.normal(size=rows)
    training = TrainingSet.whole(y, weights)
    if classes > 1:
        training = TrainingSet.by_class(y.argsort().argsort() * classes // rows, weights, ())
    return make_folds(X, training, 3, None)


def assert_matches_differences(kernel, folds, C=2.0, cache_size=200):
    kernel = expression.with_weights(kernel)
    criterion = Criterion(kernel, folds, Settings(1e-11, cache_size=cache_size))
    values = np.append(expression.values_of(kernel), [C, 0.15])
    trial = criterion.trial(values)
    differences = [
        (criterion.trial(values + step, trial).loss - criterion.trial(values - step).loss) / 2e-6
        for step in 1e-6 * np.eye(len(values))
    ]
    assert np.abs(differences).max() > 1e-3
    assert_allclose(criterion.gradient(trial), differences, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("classes", [1, 2, 3])
@pytest.mark.parametrize("name", KERNELS)
def test_every_parameter_and_C_and_epsilon(name, classes):
    assert_matches_differences(KERNELS[name], folds_of(classes, seed=classes))


def test_every_continuous_parameter_of_a_built_in_kernel_has_a_derivative():
    for kind in (each for each in BUILT_INS.values() if not issubclass(each, Combination)):
        names = inspect.signature(kind).parameters
        continuous = set(names) - {"degree", "norm", "nu", "length", "function"}
        assert continuous == set(kind._learned)


@pytest.mark.parametrize("classes", [1, 2])
def test_with_no_free_variable(classes):
    folds = folds_of(classes, rows=48)
    even = Folds(folds.X, folds.targets, 1.0 * (folds.train > 0), folds.test, folds.totals)
    assert_matches_differences(RBF([0.3, 0.8, 0.1]), even, C=0.02)


@pytest.mark.parametrize("name", ["a gamma for each feature", "manhattan", "spline", "sum"])
def test_on_sparse_rows(name):
    folds = folds_of(2, rows=24)
    X = sparse.csr_array(np.where(np.abs(folds.X) > 0.3, folds.X, 0))
    assert_matches_differences(
        KERNELS[name], Folds(X, folds.targets, folds.train, folds.test, folds.totals)
    )


def test_far_from_the_origin():
    folds = folds_of(2)
    far = Folds(folds.X + 1e7, folds.targets, folds.train, folds.test, folds.totals)
    assert_matches_differences(RBF([0.3, 0.8, 0.1]), far)


@pytest.mark.parametrize("classes", [1, 3])
def test_in_many_blocks_and_without_room_for_a_factor(classes, monkeypatch):
    monkeypatch.setattr(adjoint, "_BLOCK_SIDE", 7)
    monkeypatch.setattr(adjoint, "_FEW_PROBLEMS", 1)
    assert_matches_differences(RBF([0.3, 0.8, 0.1]), folds_of(classes))
    monkeypatch.setattr(adjoint.Adjoint, "_lower_triangle", None)
    assert_matches_differences(RBF([0.3, 0.8, 0.1]), folds_of(classes), cache_size=1e-6)


def test_the_loss_is_that_of_libsvms_held_out_values():
    folds, margins, weights = folds_of(2), [], []
    for train, test in zip(folds.train, folds.test, strict=True):
        own, held = train > 0, test > 0
        model = svm.SVC(C=2, gamma=0.4, tol=1e-9).fit(folds.X[own], folds.targets[own], train[own])
        margins += list(model.decision_function(folds.X[held]) * (2 * folds.targets[held] - 1))
        weights += list(test[held])

    def loss(sharpness):
        costs = np.logaddexp(0, -sharpness * np.array(margins))
        return np.average(costs, weights=weights) + 0.1 * sharpness / len(weights)

    ours = Criterion(RBF(), folds, Settings(1e-9)).trial(np.array([0.4, 2, 0])).loss
    assert ours == pytest.approx(minimize_scalar(loss, bounds=(0, 50)).fun, abs=1e-6)


def test_the_optimisers_coordinates():
    kernel = expression.with_weights(RBF([1, 0, 3]) * Sigmoid(2, 0) + RBF([1, 2, 3]))
    starts = Starts(kernel, folds_of(1), None, None)
    chart, random = Chart(starts, starts.as_given()), np.random.default_rng(0)
    point, pulls = random.normal(size=len(chart.moves)), random.normal(size=len(chart.origin))
    differences = approx_fprime(point, lambda at: pulls @ chart.values(at) + chart.penalty(at)[0])
    slope = chart.pulled_back(point, pulls) + chart.penalty(point)[1]
    assert_allclose(slope, differences, rtol=1e-5, atol=1e-5)
