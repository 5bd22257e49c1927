"""Warm starts and folds reach the optimum of a cold fit, in fewer steps."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import NAMES, dataset, make, outputs
from sklearn import clone, svm

from widemargin import SVC, SVR, certify
from widemargin._solver.held_out import hold_out
from widemargin._solver.settings import Settings
from widemargin._solver.solver import Solver
from widemargin._solver.starts import repeated
from widemargin._solver.training import TrainingSet
from widemargin.kernels import RBF

CASES = [(name, 2) for name in NAMES] + [("SVC", 4), ("NuSVC", 3)]


def assert_refits_like_a_cold_model(model, X, y, weights=None):
    cold = clone(model).fit(X, y, weights)
    model.fit(X, y, weights)
    assert model.certificate_.status == certify(model, X, y, weights).status == "optimal"
    slack = model.certificate_.gap + cold.certificate_.gap
    assert model.certificate_.dual == pytest.approx(cold.certificate_.dual, rel=1e-6, abs=slack)
    return np.sum(model.n_iter_) / max(np.sum(cold.n_iter_), 1)


@pytest.mark.parametrize(("name", "classes"), CASES)
def test_the_same_problem_takes_no_steps_even_after_pickling(name, classes):
    X, y = dataset(name, 201, classes=classes)
    first = make(name, warm_start=True).fit(X, y)
    again = pickle.loads(pickle.dumps(first)).fit(X, y)
    assert np.sum(again.n_iter_) == 0
    assert_allclose(outputs(again, X), outputs(first, X), atol=1e-7)
    assert_array_equal(again.set_params(warm_start=False).fit(X, y).n_iter_, first.n_iter_)


@pytest.mark.parametrize("change", ["strength", "gamma", "rows"])
@pytest.mark.parametrize(("name", "classes"), CASES)
def test_a_small_change_saves_steps(name, classes, change):
    X, y = dataset(name, 1210, classes=classes)
    model = make(name, gamma=0.2, warm_start=True).fit(X[:1200], y[:1200])
    if change == "strength":
        model.set_params(**({"C": 1.03} if hasattr(model, "C") else {"nu": 0.505}))
    elif change == "gamma":
        model.set_params(gamma=0.203)
    rows = 1210 if change == "rows" else 1200
    assert assert_refits_like_a_cold_model(model, X[:rows], y[:rows]) < 0.9


@pytest.mark.parametrize("name", NAMES)
def test_any_earlier_fit_leads_to_the_optimum(name):
    rng = np.random.default_rng(0)
    model = make(name, warm_start=True)
    for _ in range(25):
        rows, columns, classes = rng.integers([40, 2, 2], [160, 6, 5])
        X, y = dataset(name, rows, columns, classes, seed=rng.integers(2))
        weights = rng.choice([0, 0.5, 1, 2], rows) if rng.random() < 0.5 else None
        settings = {"C": 10 ** rng.uniform(-3, 3), "nu": rng.uniform(0.3, 0.5)}
        model.set_params(**{key: settings[key] for key in settings.keys() & vars(model).keys()})
        assert_refits_like_a_cold_model(model, X, y + rng.integers(2), weights)


def test_classes_are_matched_by_label():
    X, y = dataset("SVC", 200, classes=4)
    model = SVC(gamma=0.3, warm_start=True).fit(X, y)
    assert model.fit(X, y, y != 1).n_iter_.tolist() == [0, 0, 0]
    assert model.fit(X, y, y > 1).n_iter_.tolist() == [0]
    assert (model.fit(X, y).n_iter_ == 0).tolist() == [False] * 5 + [True]


def test_a_start_far_larger_than_the_solution_leaves_no_trace():
    X, y = dataset("SVR", 60)
    model = SVR(C=1e10, gamma=2, warm_start=True).fit(X, 1e9 * y)
    assert_refits_like_a_cold_model(model, X, y)
    assert_refits_like_a_cold_model(model.set_params(C=1e-9), X, y)


@pytest.mark.parametrize("rows", [91, 701])
@pytest.mark.parametrize("name", NAMES)
def test_held_out_values_are_those_of_a_fit_without_the_rows(name, rows):
    X, y = dataset(name, rows)
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    training = TrainingSet.whole(y.astype(float), weights)
    if name.endswith("SVC"):
        training = TrainingSet.by_class(1 - y, weights, [1, 0])
    samples = next(training.batches(1)).samples
    formulation = make(name)._formulation.of(make(name))
    solver = Solver.for_data(X, training.rows, RBF(0.3), Settings(1e-4))
    whole, per_row = solver.solve(formulation, samples), formulation.variables_per_row
    held = samples.rows % 3 == np.arange(3)[:, None]
    start = repeated(whole.resumed(), 3)
    folds = hold_out(start, held.repeat(per_row), np.tile(samples.weights.repeat(per_row), 3))
    found = solver.cross_validate(formulation, folds, np.full(3, 1e-4))
    for out, values, margin in zip(held, found.values.reshape(3, -1), found.margin, strict=True):
        seen, unseen = samples.rows[~out], samples.rows[out]
        theirs = getattr(svm, name)(gamma=0.3, tol=1e-7).fit(X[seen], y[seen], weights[seen])
        assert_allclose(values[out] / margin, outputs(theirs, X[unseen]), atol=2e-3)
