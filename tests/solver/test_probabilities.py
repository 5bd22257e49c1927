"""Platt scaling and pairwise coupling, against plain formulas and known chances."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset, gram, make
from scipy import optimize, sparse
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, SVCCV, LearnedKernelSVC, NuSVC, load, save
from widemargin._model.coupling import couple
from widemargin._native import core
from widemargin.kernels import RBF, Spectrum


def calibrated(name="SVC", **parameters):
    return make(name, **{"probability": True, "random_state": 0, **parameters})


def clusters(sizes, distance, seed=0):
    """Return unit Gaussians, each on its own axis, and the true chances of their rows."""
    y = np.arange(len(sizes)).repeat(sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), len(sizes)))
    X[np.arange(len(y)), y] += distance
    return X, y, softmax(distance * X + np.log(sizes), axis=1)


@pytest.mark.parametrize(
    ("size", "slope"), [(2, 1), (30, 0.5), (400, 3), (50, 100), (200, -2), (80, 1)]
)
def test_sigmoids_minimise_the_log_loss_under_a_positive_slope(size, slope):
    rng = np.random.default_rng(size)
    scores, weights = rng.normal(size=size) - 1, rng.exponential(size=size)
    targets = np.where(rng.random(size) < expit(slope * scores), 0.99, 0.002)

    def loss(line):
        logits = line[0] * scores + line[1]
        return np.average(np.logaddexp(0, logits) - targets * logits, weights=weights)

    found = core().fit_sigmoid(scores, targets, weights)
    best = optimize.minimize(loss, [1, 0], bounds=[(0, None), (None, None)], tol=1e-13)
    assert found[0] > 0
    assert loss(found) <= best.fun + (1e-3 if best.x[0] == 0 else 1e-7)


def test_coupling_recovers_consistent_chances_and_minimises_the_rest():
    rng = np.random.default_rng(0)
    first, second = np.triu_indices(6, 1)
    p = rng.dirichlet(np.ones(6), 5)
    assert_allclose(couple(p[:, first] / (p[:, first] + p[:, second]), 6), p, rtol=1e-10)
    wins = rng.random(len(first))
    best = optimize.minimize(
        lambda p: np.square((1 - wins) * p[first] - wins * p[second]).sum(),
        p[0],
        constraints={"type": "eq", "fun": lambda p: p.sum() - 1},
        tol=1e-15,
    )
    assert_allclose(couple(wins[None], 6)[0], best.x, atol=1e-6)


@pytest.mark.parametrize("sizes", [[600, 600], [1000, 150], [300, 400, 200]])
@pytest.mark.parametrize(
    "model",
    [
        calibrated(),
        calibrated(kernel="linear"),
        calibrated(C=1e-4, kernel="linear", class_weight="balanced", tol=1e-5),
        calibrated("NuSVC", nu=0.22, kernel="rbf", gamma=0.1),
    ],
    ids=["rbf", "linear", "tiny C", "nu"],
)
def test_log_loss_is_near_that_of_the_true_chances(model, sizes):
    X, y, _ = clusters(sizes, 2.5)
    Z, truth, chances = clusters(np.multiply(sizes, 3), 2.5, seed=1)
    assert log_loss(truth, model.fit(X, y).predict_proba(Z)) < log_loss(truth, chances) + 0.04


@pytest.mark.parametrize("model", [calibrated(C=np.inf), calibrated("NuSVC", nu=0.3)], ids=repr)
def test_memorised_noise_earns_no_confidence(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 20)), np.arange(400) % 2
    assert ((model.fit(X, y).decision_function(X) > 0) == y).all()
    assert np.abs(model.predict_proba(rng.normal(size=(200, 20))) - 0.5).mean() < 0.1
    assert model.probA_[0] < 0


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_the_machine_is_unchanged_and_predict_is_the_most_probable(name, classes):
    X, y = dataset(name, 200, classes=classes)
    plain = make(name, decision_function_shape="ovo").fit(X, y)
    model = calibrated(name, decision_function_shape="ovo").fit(X, y)
    values, chances = model.decision_function(X), model.predict_proba(X)
    assert_array_equal(values, plain.decision_function(X))
    assert_array_equal(model.predict(X), chances.argmax(axis=1))
    assert_allclose(np.exp(model.predict_log_proba(X)), chances, rtol=1e-12)
    assert_array_equal(model.predict_proba(X[7:8]), chances[7:8])
    for_first = -values[:, None] if classes == 2 else values
    wins = 1 / (1 + np.exp(model.probA_ * for_first + model.probB_))
    assert_allclose(couple(wins, classes), chances, atol=1e-6)


@pytest.mark.parametrize(
    "sizes", [[1, 1], [1, 60], [2, 2], [3, 3], [5, 5], [6, 7], [40, 2, 1, 40, 40, 5], [2] * 30]
)
@pytest.mark.parametrize(
    "model",
    [
        calibrated(C=10),
        calibrated(C=np.inf, gamma=5),
        calibrated(kernel="linear"),
        calibrated("NuSVC", nu=0.03),
    ],
    ids=["rbf", "spiky", "linear", "nu"],
)
def test_tiny_classes_win_their_own_rows(model, sizes):
    X, y, _ = clusters(sizes, 12)
    assert_array_equal(model.fit(X, y).predict(X), y)
    assert (model.probA_ < 0).all()


def test_some_folds_are_enough_where_every_row_is_a_support_vector():
    rng = np.random.default_rng(0)
    y = rng.random(1600) < 0.3
    X = rng.normal(size=(1600, 150)) + 0.2 * y[:, None]
    model = calibrated(C=10, gamma=0.015).fit(X[:600], y[:600])
    assert len(model.support_) > 550
    chances = model.predict_proba(X[600:])
    assert chances.max(axis=1).mean() == pytest.approx(model.score(X[600:], y[600:]), abs=0.04)
    assert chances[:, 1].mean() == pytest.approx(0.3, abs=0.05)


def test_the_largest_nu_still_has_folds():
    X, y, _ = clusters([7, 21], 6)
    assert_array_equal(calibrated("NuSVC", nu=0.5).fit(X, y).predict(X), y)


def test_equal_rows_get_the_share_of_each_class():
    chances = calibrated().fit(np.ones((400, 2)), np.arange(400) < 100).predict_proba([[1, 1]])
    assert_allclose(chances, [[0.75, 0.25]], atol=0.01)


def test_weights_count():
    X, y, _ = clusters([150, 150], 1.5)
    weights = 1.0 + 3 * y
    weighted = calibrated().fit(X, y, weights).predict_proba(X)
    repeated = calibrated().fit(X.repeat(1 + 3 * y, axis=0), y.repeat(1 + 3 * y))
    assert np.abs(weighted - repeated.predict_proba(X)).mean() < 0.03
    # Weights that are too small to be counts must not pass for a lack of evidence.
    small = calibrated(C=2**20).fit(X, y, weights / 2**20).predict_proba(X)
    assert_allclose(small, weighted, atol=0.02)
    weights[::3] = 0
    kept = weights > 0
    removed = calibrated().fit(X[kept], y[kept], weights[kept]).predict_proba(X)
    assert_allclose(calibrated().fit(X, y, weights).predict_proba(X), removed, atol=1e-4)


@pytest.mark.parametrize("sizes", [[900, 60], [600, 200, 50]])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 0.1}], ids=str)
@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_class_weights_move_predict_and_not_the_base_rate(name, class_weight, sizes, tmp_path):
    X, y, _ = clusters(sizes, 1.5)
    Z, _, true_chances = clusters(np.multiply(sizes, 3), 1.5, seed=1)
    settings = {"class_weight": class_weight, "gamma": 0.1} | ({"nu": 0.38} if "Nu" in name else {})
    model = calibrated(name, **settings).fit(X, y)
    chances, labels = model.predict_proba(Z), model.predict(Z)
    assert_allclose(chances.mean(axis=0), np.divide(sizes, sum(sizes)), atol=0.025)
    assert np.abs(chances - true_chances).mean() < 0.09
    assert_array_equal(labels, make(name, **settings).fit(X, y).predict(Z))
    assert (labels > 0).sum() > 1.2 * (chances.argmax(axis=1) > 0).sum()
    save(model.set_params(class_weight=None), tmp_path / "model.wm")
    for copy in (load(tmp_path / "model.wm"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(Z), labels)
        assert_array_equal(copy.predict_proba(Z), chances)


@pytest.mark.parametrize(
    "search", [SVCCV(Cs=[1], gammas=[0.1]), LearnedKernelSVC(kernel=RBF())], ids=type
)
def test_searches_keep_the_base_rate(search):
    X, y, _ = clusters([360, 40], 1.5)
    search.set_params(class_weight="balanced", probability=True, random_state=0).fit(X, y)
    assert search.predict_proba(X)[:, 1].mean() == pytest.approx(0.1, abs=0.025)
    assert_array_equal(search.predict(X), search.decision_function(X) > 0)


def test_equal_class_weights_leave_predict_the_most_probable():
    X, y, _ = clusters([50] * 4, 1)
    model = calibrated(class_weight="balanced").fit(X, y)
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def shared_items(sets, others):
    return np.array([[len(one & other) for other in others] for one in sets], float)


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "callable", "strings", "sets"])
def test_copies_give_the_probabilities_of_weights(form, classes, name):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(72, 30)) / 3, np.arange(72) % classes
    weights = rng.integers(1, 9, 72)
    once = np.arange(72)
    copies = np.append(once, rng.permutation(once.repeat(weights - 1)))

    def probabilities(rows, weights):
        kernel, of_rows = {
            "dense": ("rbf", lambda at: X[at]),
            "sparse": ("rbf", lambda at: sparse.csr_array(np.maximum(X, 0)[at])),
            "precomputed": ("precomputed", lambda at: rbf_kernel(X[at], X[rows], gamma=1)),
            "callable": (gram, lambda at: X[at]),
            "strings": (Spectrum(3), lambda at: [str(X[row, :4]) for row in at]),
            "sets": (shared_items, lambda at: [set((X[row] * 99).astype(int)) for row in at]),
        }[form]
        model = calibrated(name, kernel=kernel, gamma=1, tol=1e-6)
        return model.fit(of_rows(rows), y[rows], weights).predict_proba(of_rows(once))

    chances = probabilities(copies, None)
    assert_allclose(chances, probabilities(once, weights), atol=0.02)
    # The labels are noise, which folds that saw copies of their rows would be sure of.
    assert chances[once, y].mean() < 0.8


@pytest.mark.parametrize("noise", [0, 0.15])
def test_equal_rows_of_discrete_data_are_separate_observations(noise):
    rng = np.random.default_rng(0)
    levels = rng.integers(20, size=800)
    X, y = np.eye(20)[levels], (levels % 2) ^ (rng.random(800) < noise)
    expected = np.abs(np.arange(20) % 2 - noise)
    assert_allclose(calibrated().fit(X, y).predict_proba(np.eye(20))[:, 1], expected, atol=0.05)
    if noise:
        table, counts = np.unique(np.c_[X, y], axis=0, return_counts=True)
        model = calibrated().fit(table[:, :-1], table[:, -1], counts)
        assert_allclose(model.predict_proba(np.eye(20))[:, 1], expected, atol=0.05)


def test_only_the_seed_decides_the_folds():
    X, y = dataset("SVC", 900, classes=3)
    before = np.random.get_state()[1].copy(), np.random.get_state()[2]  # noqa: NPY002
    chances = calibrated(n_jobs=1).fit(X, y).predict_proba(X)
    assert_array_equal(calibrated(n_jobs=3).fit(X, y).predict_proba(X), chances)
    assert not np.array_equal(calibrated(random_state=1).fit(X, y).predict_proba(X), chances)
    assert_array_equal(np.random.get_state()[1], before[0])  # noqa: NPY002
    assert np.random.get_state()[2] == before[1]  # noqa: NPY002


def test_every_form_of_the_kernel_gives_the_same_probabilities():
    X, y = dataset("SVC", 150, classes=3)
    chances, K = calibrated(gamma=1).fit(X, y).predict_proba(X), gram(X, X)
    for kernel, rows in [("rbf", sparse.csr_array(X)), ("precomputed", K), (gram, X)]:
        model = calibrated(kernel=kernel, gamma=1).fit(rows, y)
        assert_allclose(model.predict_proba(rows), chances, atol=1e-4)


def test_parameters_set_after_a_fit_do_not_change_it():
    X, y = dataset("SVC")
    model = NuSVC().fit(X, y)
    assert not hasattr(model, "predict_proba")
    assert model.probA_.shape == model.probB_.shape == (0,)
    with pytest.raises(NotFittedError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(X)
    chances = model.fit(X, y).predict_proba(X)
    assert_array_equal(model.set_params(probability=False).predict_proba(X), chances)
    assert not hasattr(model.fit(X, y), "predict_log_proba")


def test_stored_probabilities(tmp_path):
    record = Path(__file__).parents[1] / "stored/format-2/svc-probability.json"
    expected, model = json.loads(record.read_text()), load(record.with_suffix(".wm"))
    save(model, tmp_path / "again.wm")
    for copy in (load(tmp_path / "again.wm"), pickle.loads(pickle.dumps(model))):
        assert_allclose(copy.predict_proba(expected["rows"]), expected["probabilities"], rtol=1e-9)
    state = model.__getstate__()
    state["fit"]["sigmoids"] = np.ones((2, 2))
    with pytest.raises(ValueError, match="sigmoids"):
        SVC().__setstate__(state)
