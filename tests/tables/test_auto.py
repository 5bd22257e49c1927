"""AutoKernelClassifier and AutoKernelRegressor, on tables whose truth is known."""

import pickle
import time

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import AutoKernelClassifier, AutoKernelRegressor, certify, load, save
from widemargin._meta.auto import members, training
from widemargin._meta.learning import likelihood
from widemargin._model.unwrap import unwrap

pytestmark = pytest.mark.filterwarnings("ignore::widemargin.TableWarning")
NOISE = 0.3


def table(rows, seed=0):
    """Return a skewed column, one with telling gaps, a category, two idle ones, and the signal."""
    random = np.random.default_rng(seed)
    size, age, idle = random.normal(size=(3, rows))
    colour, has_gap = random.choice(["red", "green", "blue"], rows), random.random(rows) < 0.2
    signal = np.sin(2 * size) + (colour == "red") + np.where(has_gap, 1.5, 0.5 * age)
    columns = {
        "income": np.exp(3 * size),
        "age": np.where(has_gap, np.nan, age),
        "colour": colour,
        "idle": idle,
        "constant": 7.0,
    }
    return pd.DataFrame(columns), signal - 0.6, random


def quantities(rows, seed=0):
    X, signal, random = table(rows, seed)
    return X, signal + NOISE * random.normal(size=rows)


def classes(rows, seed=0):
    X, signal, random = table(rows, seed)
    chances = special.expit(3 * signal)
    return X, np.where(random.random(rows) < chances, "yes", "no"), chances


@pytest.fixture(scope="module")
def regressor():
    return AutoKernelRegressor(cv=2).fit(*quantities(400))


@pytest.fixture(scope="module")
def classifier():
    return AutoKernelClassifier(cv=2).fit(*classes(400)[:2])


@pytest.fixture
def hasty(monkeypatch):
    """For tests of the interface, which many steps would only slow down."""
    monkeypatch.setattr(likelihood, "_SCHEDULES", [(np.inf, 3, 64)])
    monkeypatch.setattr(training, "_ENOUGH_HELD_OUT", 1)


@parametrize_with_checks([AutoKernelClassifier(n_jobs=1), AutoKernelRegressor(n_jobs=1)])
def test_estimator_checks(estimator, check, hasty):
    check(estimator)


def test_regression_comes_close_to_the_noise(regressor):
    X, y = quantities(2000, seed=1)
    error = np.sqrt(np.mean((regressor.predict(X) - y) ** 2))
    assert error < 1.15 * NOISE
    assert regressor.out_of_fold_.rows == 400
    assert 0.95 * error < regressor.out_of_fold_.loss < 1.25 * error
    assert regressor.out_of_fold_.score == pytest.approx(regressor.score(X, y), abs=0.06)


def test_probabilities_are_close_to_the_true_ones(classifier):
    X, y, chances = classes(2000, seed=1)
    found = classifier.predict_proba(X)
    assert np.abs(found[:, 1] - chances).mean() < 0.1
    assert log_loss(y, found) < 1.25 * log_loss(y, chances)
    assert_allclose(special.expit(classifier.decision_function(X)), found[:, 1])


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_relevances_find_the_columns_that_matter(name, request):
    model = request.getfixturevalue(name)
    shares = dict(zip(model.feature_names_in_, model.feature_relevances_, strict=True))
    assert sum(shares.values()) == pytest.approx(1)
    assert min(shares["income"], shares["age"], shares["colour"]) > 0.1
    assert shares["idle"] < 0.03
    assert shares["constant"] == 0


def test_each_member_is_the_ridge_solution_of_its_kernel(regressor):
    X, y = quantities(400)
    rows, new = (unwrap(regressor).encode(each) for each in (X, quantities(50, seed=2)[0]))
    expected = 0
    for member in regressor.members_:
        assert (member.loss, member.rows) == ("squared", 400)
        assert member.residual < 2e-3
        K = member.kernel(rows) + np.eye(400) / member.C
        own = member.kernel(new, rows) @ np.linalg.solve(K, y - y.mean()) + y.mean()
        expected += member.weight * own
    assert_allclose(regressor.predict(quantities(50, seed=2)[0]), expected, atol=2e-3)


def test_the_residual_shows_a_member_that_is_not_solved(monkeypatch, hasty):
    X, y, _ = classes(100)
    assert max(each.residual for each in AutoKernelClassifier().fit(X, y).members_) < 1e-3
    monkeypatch.setattr(members.log_loss, "_MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        AutoKernelClassifier().fit(X, y)


def test_on_random_labels_the_estimate_is_at_chance():
    # Weights for so many columns could fit anything, if they saw the rows that are scored.
    random = np.random.default_rng(1)
    X, y = random.normal(size=(300, 100)), random.normal(size=300)
    assert AutoKernelRegressor(cv=2).fit(X, y).out_of_fold_.score < 0.02
    held = AutoKernelClassifier(cv=2).fit(X, y > np.median(y)).out_of_fold_
    assert held.score < 0.57
    assert 0.68 < held.loss < 0.76


def test_groups_and_copies_stay_out_of_their_own_estimate():
    random = np.random.default_rng(0)
    X, y, groups = random.normal(size=(40, 3)), random.normal(size=40), np.arange(40).repeat(4)
    near, model = X[groups] + 1e-3 * random.normal(size=(160, 3)), AutoKernelRegressor(cv=3)
    assert model.fit(near, y[groups]).out_of_fold_.score > 0.6
    assert model.fit(near, y[groups], groups=groups).out_of_fold_.score < 0.1
    assert model.fit(X[groups], y[groups]).out_of_fold_.score < 0.1


def test_discrete_data_gives_each_combination_its_mean():
    random = np.random.default_rng(0)
    X, corners = random.integers(2, size=(2000, 2)), [[0, 0], [0, 1], [1, 0], [1, 1]]
    y = random.random(2000) < np.where(X[:, 0] == X[:, 1], 0.9, 0.2)
    means = [y[(corner == X).all(axis=1)].mean() for corner in corners]
    assert_allclose(AutoKernelClassifier().fit(X, y).predict_proba(corners)[:, 1], means, atol=0.02)
    assert_allclose(AutoKernelRegressor().fit(X, 1.0 * y).predict(corners), means, atol=0.02)


def test_the_seed_alone_decides_the_model(hasty):
    X, y, _ = classes(1500)
    one, two, other = (
        AutoKernelClassifier(n_jobs=n_jobs, random_state=seed).fit(X, y).decision_function(X[:50])
        for n_jobs, seed in ((1, 0), (2, 0), (1, 1))
    )
    assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_the_units_of_targets_and_weights_do_not_matter(hasty):
    X, y = quantities(60)
    weights = np.random.default_rng(0).uniform(0.5, 2, 60)
    plain = AutoKernelRegressor().fit(X, y, weights).predict(X)
    moved = AutoKernelRegressor().fit(X, 1e6 * y + 1e9, 1e-4 * weights).predict(X)
    assert_allclose((moved - 1e9) / 1e6, plain, atol=1e-3)


def test_thirty_rows_and_classes_of_two_rows_and_one():
    random = np.random.default_rng(0)
    y = np.repeat([0, 1, 2, 3], [14, 13, 2, 1])
    X = np.column_stack([3 * y + random.normal(0, 0.3, 30), random.normal(size=30), np.ones(30)])
    model = AutoKernelClassifier().fit(X, y)
    assert model.predict([[0, 0, 1], [3, 0, 1], [6, 0, 1]]).tolist() == [0, 1, 2]
    assert model.predict_proba(X).min() > 1e-6


def test_constant_targets_and_constant_tables():
    X = np.random.default_rng(0).normal(size=(12, 2))
    assert_allclose(AutoKernelRegressor().fit(X, np.full(12, 5.0)).predict(X + 1), 5)
    with pytest.raises(ValueError, match="no column varies in these 12 sample"):
        AutoKernelRegressor().fit(np.ones((12, 2)), X[:, 0])


def test_many_classes_take_least_squares(monkeypatch):
    monkeypatch.setattr(members, "_MOST_COUPLED_SCORES", 0)
    random = np.random.default_rng(0)
    centres, y = 3 * random.normal(size=(8, 4)), np.arange(800) % 8
    X = centres[y] + random.normal(size=(800, 4))
    best = special.softmax(-((X[200:, None] - centres) ** 2).sum(axis=2) / 2, axis=1)
    model = AutoKernelClassifier(cv=2).fit(X[:200], y[:200])
    assert {member.loss for member in model.members_} == {"squared"}
    assert log_loss(y[200:], model.predict_proba(X[200:])) < log_loss(y[200:], best) + 0.15


def test_text_many_levels_and_other_forms_of_X(hasty):
    random = np.random.default_rng(0)
    y = np.arange(400) % 2
    words = random.choice([f"w{letter}{n}" for letter in "abc" for n in range(100)], (400, 6))
    notes = [
        " ".join([*own, ["awful", "lovely"][label]]) for own, label in zip(words, y, strict=True)
    ]
    frame = pd.DataFrame({"note": notes, "size": random.normal(size=400)})
    cells = np.array([random.normal(size=400), np.array(["a", "b"], object)[y]], object).T
    wide = sparse.random_array((400, 2000), density=0.002, rng=random)
    wide = sparse.hstack([wide, sparse.csr_array(y[:, None])], format="csr")
    for X in (frame, cells, wide):
        model = AutoKernelClassifier().fit(X[:300], y[:300])
        assert model.score(X[300:], y[300:]) > 0.9
        assert len(model.feature_relevances_) == X.shape[1]


@pytest.mark.parametrize("name", ["regressor", "classifier"])
def test_a_stored_model_is_the_same(name, request, tmp_path):
    model, X = request.getfixturevalue(name), table(30, seed=3)[0]
    save(model, tmp_path / "model.wm")
    for copy in (load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))):
        method = "predict" if name == "regressor" else "predict_proba"
        assert_array_equal(getattr(copy, method)(X), getattr(model, method)(X))
        assert copy.members_ == model.members_
        assert copy.out_of_fold_ == model.out_of_fold_


def test_a_failed_fit_leaves_the_model_as_it_was(regressor):
    model, X = pickle.loads(pickle.dumps(regressor)), table(30)[0]
    with pytest.raises(ValueError, match="one group"):
        model.fit(X[["idle"]], np.arange(30.0), groups=np.zeros(30))
    assert_array_equal(model.predict(X), regressor.predict(X))


@pytest.mark.resources
def test_max_time_leaves_a_usable_model():
    X, y = quantities(20_000)
    started = time.process_time()
    with pytest.warns(ConvergenceWarning, match=r"max_time=0\.5, and solved on [\d,]+ of 20,000"):
        model = AutoKernelRegressor(max_time=0.5, n_jobs=1).fit(X, y)
    assert time.process_time() - started < 2
    assert model.score(*quantities(500, seed=1)) > 0.8


def test_ample_time_changes_nothing(hasty):
    X, y = quantities(700)
    model = AutoKernelRegressor()
    ample = clone(model).set_params(max_time=1e4).fit(X, y)
    assert_array_equal(ample.predict(X), model.fit(X, y).predict(X))


def test_of_many_rows_only_the_better_member_is_kept(monkeypatch):
    monkeypatch.setattr(training, "_MANY_ROWS", 100)
    X = np.random.default_rng(0).uniform(-1, 1, (300, 3))
    y = np.sin(2 * X.sum(axis=1))
    (member,) = AutoKernelRegressor(cv=2).fit(X, y).members_
    assert (member.weight, member.rows) == (1, 300)
    assert "Matern" in repr(member.kernel)


def test_many_copies_of_one_row_leave_enough_errors_for_an_interval(hasty):
    random = np.random.default_rng(0)
    X = np.vstack([np.zeros((200, 2)), random.normal(size=(100, 2))])
    y = X[:, 0] * random.normal(1, NOISE, size=300)
    halves = [(np.arange(0, 300, 2), np.arange(1, 300, 2))]
    low, high = AutoKernelRegressor(cv=halves).fit(X, y).predict_interval(X, 0.9).T
    assert 0.85 < np.mean((low <= y) & (y <= high)) < 0.99


def test_certify_points_to_the_residuals(regressor):
    with pytest.raises(TypeError, match="members_"):
        certify(regressor, *quantities(400))
