"""NystroemSVC and NystroemSVR: the optimum over the centres, and the bracket of the true one."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import KERNELS, PAIRWISE, class_name, dataset, dense, gram, make, outputs, signed_rows
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVC, NystroemSVC, NystroemSVR, TableModel, certify, load, save, theory
from widemargin._solver.centres import gap
from widemargin.io import load_libsvm_model, save_libsvm_model, to_onnx
from widemargin.kernels import Spectrum

NAMES = ["NystroemSVC", "NystroemSVR"]
STORED, IN_PASSES = 200, 1e-6  # values of cache_size
both_ways = pytest.mark.parametrize("cache_size", [STORED, IN_PASSES])


def objective(model, X, y, weights, **kernel):
    coefficients, vectors = dense(model.dual_coef_)[0], model.support_vectors_
    values = gram(X, vectors, **kernel) @ coefficients + model.intercept_[0]
    errors = (
        np.abs(y - values) - model.epsilon
        if hasattr(model, "epsilon")
        else 1 - (2 * y - 1) * values
    )
    penalty = coefficients @ gram(vectors, vectors, **kernel) @ coefficients / 2
    return penalty + model.C * weights @ np.maximum(errors, 0)


def libsvm_bracket(model, K, y, weights):
    """Return LIBSVM's dual and primal objectives, between which the optimum lies."""
    tube = {"epsilon": model.epsilon} if hasattr(model, "epsilon") else {}
    exact = (svm.SVR if tube else svm.SVC)(kernel="precomputed", C=model.C, tol=1e-6, **tube)
    beta, rows = exact.fit(K, y, weights).dual_coef_[0], exact.support_
    targets, values = y if tube else 2 * y - 1, K[:, rows] @ beta + exact.intercept_[0]
    errors = np.abs(y - values) - model.epsilon if tube else 1 - targets * values
    penalty = beta @ K[np.ix_(rows, rows)] @ beta / 2
    earned = beta @ targets[rows] - tube.get("epsilon", 0) * np.abs(beta).sum()
    return earned - penalty, penalty + model.C * weights @ np.maximum(errors, 0)


@pytest.mark.parametrize("name", NAMES)
@both_ways
def test_the_bracket_holds_the_exact_optimum(name, cache_size):
    statuses = set()
    for seed in range(75):
        rng = np.random.default_rng(seed)
        X, y = dataset(name, int(rng.integers(10, 120)), int(rng.integers(2, 6)), seed=seed)
        kernel = KERNELS[rng.choice(["rbf", "rbf", "poly", "linear"])]
        weights = rng.uniform(0.2, 2, len(y)) if seed % 2 else np.ones(len(y))
        settings = {"n_components": int(rng.integers(1, 60)), "C": 10 ** rng.uniform(-2, 1.5)}
        model = make(name, **settings, **kernel, cache_size=cache_size, random_state=seed)
        found = model.fit(X, y, weights).certificate_
        low, high = libsvm_bracket(model, gram(X, X, **kernel), y, weights)
        assert found.dual <= high * (1 + 1e-9), seed
        assert found.primal >= low * (1 - 1e-9), seed
        assert found.primal == pytest.approx(objective(model, X, y, weights, **kernel), rel=1e-7)
        assert found.status == ("optimal" if found.gap <= 1e-3 * found.primal else "approximate")
        assert (found.gap_error, model.fit_status_) == (0, 0)
        statuses.add(found.status)
    assert statuses == {"optimal", "approximate"}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("C", [0.01, 30])
@both_ways
def test_it_is_the_optimum_over_its_centres(name, C, cache_size):
    X, y = dataset(name, 400)
    model = make(name, n_components=25, C=C, gamma=0.3, tol=1e-7, cache_size=cache_size)
    centres = model.set_params(random_state=0).fit(X, y).support_vectors_
    assert_array_equal(centres, X[model.support_])
    across = gram(X, centres, gamma=0.3)
    K = across @ np.linalg.solve(gram(centres, centres, gamma=0.3), across.T)
    low, high = libsvm_bracket(model, K, y, np.ones(len(y)))
    assert low * (1 - 1e-9) <= model.certificate_.primal <= high * (1 + 1e-7)


def noisy(name, rows, columns=4):
    X, y = dataset(name, rows, columns)
    return X, (y if name.endswith("SVR") else y ^ (np.arange(rows) % 7 == 0))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "settings", [{}, {"shrinking": False}, {"C": 1e4}, {"gamma": 1e-3, "C": 1e3}, {"gamma": 20}]
)
def test_samples_and_near_rows_lead_to_the_optimum_of_stored_features(name, settings, monkeypatch):
    monkeypatch.setattr(gap, "_MOST_EXACT_VECTORS", 500)
    X, y = noisy(name, 6000)
    model = make(name, n_components=40, random_state=0, **settings)
    best = clone(model).set_params(tol=1e-5).fit(X, y).certificate_.primal
    found = model.set_params(cache_size=IN_PASSES).fit(X, y).certificate_.primal
    assert best * (1 - 1e-5) <= found <= best * (1 + 1e-3)


def test_separable_classes_with_a_huge_cost():
    X = np.random.default_rng(0).normal(size=(6000, 3))
    X = X[np.abs(np.square(X).sum(axis=1) - 2.4) > 0.1]
    y = np.square(X).sum(axis=1) > 2.4
    model = NystroemSVC(n_components=60, C=1e6, random_state=0)
    best = clone(model).fit(X, y).certificate_.primal
    assert model.set_params(cache_size=IN_PASSES).fit(X, y).score(X, y) == 1
    assert model.certificate_.primal == pytest.approx(best, rel=2e-3)


@both_ways
def test_one_wild_target_does_not_end_the_fit_early(cache_size):
    X, y = dataset("SVR", 3000)
    y = y + 1e6
    model = NystroemSVR(n_components=40, cache_size=cache_size, random_state=0)
    expected = clone(model).fit(X, y).predict(X)
    assert_allclose(model.fit(X, np.append(y[:-1], 1e9)).predict(X), expected, rtol=0, atol=0.1)


@both_ways
def test_one_huge_row_does_not_hide_the_others(cache_size):
    X, y = dataset("SVC", 200, 4)
    X[0] = 9_999_999
    model = NystroemSVC(kernel="linear", cache_size=cache_size, random_state=0).fit(X, y)
    assert len(model.support_) == 4
    assert certify(model, X, y).kkt_violation < 0.01


def test_rounding_cannot_lift_the_bound_that_certify_finds():
    for seed in range(6):
        X, y = dataset("SVC", 300, seed=seed)
        model = NystroemSVC(kernel="linear", random_state=0).fit(X + 1e6, y)
        optimum = SVC(kernel="linear", tol=1e-9).fit(X, y).certificate_.primal
        assert certify(model, X + 1e6, y).dual <= optimum


@pytest.mark.parametrize("name", NAMES)
def test_an_estimated_gap_says_so_and_gives_its_error(name, monkeypatch):
    X, y = noisy(name, 1500)
    misses = []
    for seed in range(8):
        model = make(name, n_components=60, random_state=seed)
        monkeypatch.setattr(gap, "_MOST_EXACT_VECTORS", 10**6)
        exact = model.fit(X, y).certificate_
        monkeypatch.setattr(gap, "_MOST_EXACT_VECTORS", 100)
        found = model.fit(X, y).certificate_
        assert (found.status, found.primal) == ("approximate", pytest.approx(exact.primal))
        assert 0 < found.gap_error < exact.gap / 2
        misses.append((found.dual - exact.dual) / found.gap_error)
    assert 0.4 < np.sqrt(np.mean(np.square(misses))) < 2
    checked = certify(model, X, y)
    assert (checked.gap_error, checked.dual) == (0, pytest.approx(exact.dual, rel=1e-2))


def test_an_estimate_never_proves_an_optimum(monkeypatch):
    monkeypatch.setattr(gap, "_MOST_EXACT_VECTORS", 10)
    X, y = noisy("SVC", 300)
    model = NystroemSVC(kernel="linear").fit(X, y)
    assert model.certificate_.kkt_violation < 1e-3
    assert (model.certificate_.status, certify(model, X, y).status) == ("approximate", "optimal")


@pytest.mark.parametrize(("kernel", "formula"), PAIRWISE, ids=class_name)
@both_ways
def test_every_kernel_on_sparse_rows_with_every_row_a_centre(kernel, formula, cache_size):
    X = signed_rows(60)
    y = (X[:, 0] + X[:, 1] ** 2 > 0.3).astype(int)
    model = NystroemSVC(kernel=kernel, tol=1e-8, cache_size=cache_size, random_state=0)
    found = model.fit(sparse.csr_array(X), y).certificate_
    exact = SVC(kernel=kernel, tol=1e-8).fit(X, y)
    assert found.convex == exact.certificate_.convex
    if found.convex:
        assert (found.status, found.primal) == ("optimal", pytest.approx(exact.certificate_.primal))
    else:
        assert found.status == "approximate"
        assert model.score(X, y) >= exact.score(X, y) - 0.05


@both_ways
def test_strings_and_callables(cache_size):
    words = ["abab", "baba", "abba", "aabb", "cdcd", "dcdc", "ccdd", "cdab"]
    y = [0, 0, 0, 0, 1, 1, 1, 1]
    for kernel in (Spectrum(2), lambda A, B: Spectrum(2)(A, B)):
        model = NystroemSVC(kernel=kernel, tol=1e-8, cache_size=cache_size).fit(words, y)
        assert_allclose(
            outputs(model, words), outputs(SVC(kernel=kernel).fit(words, y), words), atol=1e-3
        )


@both_ways
def test_many_classes_and_their_weights(cache_size):
    X, y = dataset("SVC", 160, classes=4)
    settings = {"class_weight": {0: 3, 1: 1, 2: 0.5, 3: 1}, "decision_function_shape": "ovo"}
    model = NystroemSVC(**settings, tol=1e-6, cache_size=cache_size, random_state=0).fit(X, y)
    exact = svm.SVC(**settings, tol=1e-8).fit(X, y)
    assert_allclose(model.decision_function(X), exact.decision_function(X), atol=3e-3)
    assert_array_equal(model.predict(X), exact.predict(X))
    few = model.set_params(n_components=5, tol=1e-3).fit(X, y)
    assert (few.dual_coef_.shape, few.n_support_.tolist()) == (
        (6, 5),
        np.bincount(y[few.support_], minlength=4).tolist(),
    )
    first, second = np.triu_indices(4, 1)
    votes = np.where(few.decision_function(X) > 0, first, second)
    assert_array_equal(few.predict(X), [np.bincount(row).argmax() for row in votes])
    checked = certify(few, X, y)
    assert checked.primal == pytest.approx(few.certificate_.primal)
    assert [pair.status for pair in checked.pairs] == ["approximate"] * 6


def test_a_kernel_that_is_zero_gives_the_best_constant():
    for cache_size in (STORED, IN_PASSES):
        model = NystroemSVR(kernel="linear", epsilon=0, tol=1e-9, cache_size=cache_size)
        assert model.fit(np.zeros((3, 2)), [1, 2, 9]).predict([[1, 1]]) == pytest.approx(2)


@both_ways
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_as_good_as_the_exact_model_gives(classes, cache_size):
    X, y = dataset("SVC", 2400, classes=classes)
    # So flexible that scores on its own training rows would be far too sure.
    settings = {"C": 100, "gamma": 1, "probability": True, "random_state": 0}
    model = NystroemSVC(**settings, cache_size=cache_size).fit(X[:120], y[:120])
    exact = SVC(**settings).fit(X[:120], y[:120])
    ours, theirs = (log_loss(y[120:], each.predict_proba(X[120:])) for each in (model, exact))
    assert ours < 1.15 * theirs


def test_probabilities_describe_the_data_whatever_the_class_weights():
    X, y = dataset("SVC", 4000)
    X, y = (each[(y == 0) | (np.arange(4000) % 10 == 0)] for each in (X, y))
    model = NystroemSVC(n_components=30, class_weight="balanced", probability=True, random_state=0)
    assert model.fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)


@pytest.mark.parametrize("name", NAMES)
def test_the_model_is_the_same_at_any_thread_count(name):
    X, y = noisy(name, 5000, 12)
    one, three = (
        make(name, n_components=150, cache_size=1, n_jobs=jobs, random_state=0).fit(X, y)
        for jobs in (1, 3)
    )
    assert_array_equal(one.dual_coef_, three.dual_coef_)
    assert one.certificate_ == three.certificate_


@pytest.mark.resources
def test_past_cache_size_the_features_are_not_stored():
    X, y = noisy("SVC", 100_000)
    tracemalloc.start()
    NystroemSVC(n_components=200, cache_size=20, random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * 8 * 100_000 * 200


@pytest.mark.parametrize(("limit", "value"), [("max_iter", 1), ("max_time", 1e-9)])
@both_ways
def test_a_limit_warns_and_leaves_a_true_bracket(limit, value, cache_size):
    X, y = noisy("SVC", 4500)
    model = NystroemSVC(n_components=20, cache_size=cache_size, **{limit: value})
    with pytest.warns(ConvergenceWarning, match=f"{limit}.*relative duality gap"):
        found = model.fit(X, y).certificate_
    assert found.status == limit
    assert found.dual < SVC().fit(X, y).certificate_.dual < found.primal


def test_a_warm_start_takes_fewer_steps_to_the_same_objective():
    X, y = noisy("SVR", 5000)
    model = NystroemSVR(n_components=30, cache_size=IN_PASSES, warm_start=True, random_state=0)
    cold = clone(model).set_params(C=1.2).fit(X, y + 50)
    model.fit(X, y + 50).set_params(C=1.2).fit(X, y + 50)
    assert model.n_iter_ < cold.n_iter_
    assert model.certificate_.primal == pytest.approx(cold.certificate_.primal, rel=1e-3)


@pytest.mark.parametrize(("name", "classes"), [(NAMES[0], 2), (NAMES[0], 4), (NAMES[1], 2)])
def test_it_is_saved_and_exported(name, classes, tmp_path):
    X, y = dataset(name, classes=classes)
    model = make(name, n_components=15, random_state=0).fit(X, y)
    save(model, tmp_path / "model.wm")
    again = load(tmp_path / "model.wm")
    assert again.certificate_ == model.certificate_
    assert_array_equal(outputs(again, X), outputs(model, X))
    save_libsvm_model(model, tmp_path / "model.txt")
    assert_allclose(outputs(load_libsvm_model(tmp_path / "model.txt"), X), outputs(model, X))
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(to_onnx(model, dtype=np.float64).SerializeToString())
    assert_allclose(
        session.run(None, {session.get_inputs()[0].name: X})[0].ravel(), model.predict(X)
    )


def test_a_table_scales_the_cost_and_the_tube_but_not_the_relative_tolerance():
    X, y = dataset("SVR")
    inner = TableModel(NystroemSVR()).fit(X, 1000 * y / y.std()).estimator_
    assert (inner.C, inner.epsilon, inner.tol) == (1000, 100, 1e-3)


def test_what_needs_true_support_vectors_refuses_it():
    X, y = dataset("SVC")
    with pytest.raises(TypeError, match="not support vectors"):
        theory.support_vector_bound(NystroemSVC().fit(X, y))


@pytest.mark.parametrize(
    "bad", [{"n_components": 0}, {"C": np.inf}, {"kernel": "precomputed"}, {"device": "cuda"}]
)
def test_bad_parameters(bad):
    with pytest.raises(ValueError, match=f"'{next(iter(bad))}' parameter"):
        NystroemSVC(**bad).fit(*dataset("SVC"))


@parametrize_with_checks([NystroemSVC(), NystroemSVR()])
def test_estimator_checks(estimator, check):
    check(estimator)
