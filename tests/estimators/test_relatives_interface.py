"""The relatives as estimators: every kind of kernel and row, storage, and failures."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

from widemargin import (
    ClassMeanClassifier,
    KernelLogisticRegression,
    KernelRidge,
    TableModel,
    load,
    save,
)
from widemargin.kernels import RBF, FeatureMap, Laplacian, Linear, Spectrum

RELATIVES = [ClassMeanClassifier, KernelLogisticRegression, KernelRidge]
each_relative = pytest.mark.parametrize("cls", RELATIVES)


@pytest.fixture(params=[200, 0.04, 1e-3], ids=["held", "partly_held", "streamed"])
def room(request):
    return {"cache_size": request.param}


def within(room, cls, **settings):
    return cls(**settings, **({} if cls is ClassMeanClassifier else room))


def data(rows=90):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 4)) * (random.random((rows, 4)) < 0.7)
    return X, (X[:, :3] + random.normal(size=(rows, 3)) / 2).argmax(axis=1)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@each_relative
def test_every_way_to_give_a_kernel_agrees(cls, room):
    X, y = data()
    weights = np.arange(len(X)) % 3
    expected = scores(cls(gamma=0.3).fit(X.repeat(weights, 0), y.repeat(weights)), X)
    for kernel, rows in [
        (RBF(0.3), X),
        (RBF(0.3), sparse.csr_array(X)),
        (RBF(0.1) * RBF(0.2), X),
        ("precomputed", rbf_kernel(X, gamma=0.3)),
        (lambda A, B: rbf_kernel(X[A], X[B], gamma=0.3), list(range(len(X)))),
    ]:
        model = within(room, cls, kernel=kernel).fit(rows, y, sample_weight=weights)
        assert_allclose(scores(model, rows), expected, atol=1e-6)


@each_relative
def test_explicit_features_agree_with_their_matrix(cls, room):
    X, y = data()
    expected = scores(cls(kernel="precomputed").fit(X @ X.T, y), X @ X.T)
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 10**6))], format="csr")
    for kernel, rows in [("linear", X), ("linear", wide), (FeatureMap(X.__getitem__), range(90))]:
        assert_allclose(
            scores(within(room, cls, kernel=kernel).fit(rows, y), rows), expected, atol=1e-6
        )


@each_relative
def test_strings_as_rows(cls, room, tmp_path):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abc"), 8)) for _ in range(50)]
    y, K = [word.count("ab") for word in words], Spectrum(2)(words)
    save(within(room, cls, kernel=Spectrum(2)).fit(words, y), tmp_path / "model.wm")
    expected = scores(cls(kernel="precomputed").fit(K, y), K)
    assert_allclose(scores(load(tmp_path / "model.wm"), words), expected, atol=1e-6)


@each_relative
@pytest.mark.parametrize("form", ["frame", "sparse", "precomputed"])
def test_stored_models_are_the_same(cls, form, tmp_path):
    X, y = data()
    kernel, X = {
        "frame": (Laplacian() + 2 * Linear(), pd.DataFrame(X, columns=list("abcd"))),
        "sparse": ("linear", sparse.csr_array(X)),
        "precomputed": ("precomputed", rbf_kernel(X)),
    }[form]
    model = cls(kernel=kernel).fit(X, y)
    save(model, tmp_path / "model.wm")
    stored = pickle.dumps(model)
    words = {word for _, word, _ in pickletools.genops(stored) if isinstance(word, str)}
    assert not [word for word in words if "widemargin._" in word]
    for copy in (load(tmp_path / "model.wm"), pickle.loads(stored)):
        assert vars(copy).keys() == vars(model).keys()
        assert_array_equal(scores(copy, X), scores(model, X))


@each_relative
@pytest.mark.parametrize("part", ["support", "vectors", "coefficients", "intercepts"])
def test_an_inconsistent_state_is_refused(cls, part):
    state = cls().fit(*data())._export_fit()
    with pytest.raises(ValueError, match="inconsistent"):
        cls()._restore_fit(state | {part: state[part][1:]})


@each_relative
def test_inside_a_table_model_and_a_search(cls, tmp_path):
    X, y = data()
    table = pd.DataFrame({"size": 1000 * X[:, 0], "kind": np.array(list("abc"))[y]})
    search = GridSearchCV(TableModel(cls(kernel=RBF())), {"estimator__kernel__gamma": [0.3, 1e3]})
    save(search.fit(table, y).best_estimator_, tmp_path / "model.wm")
    assert search.best_estimator_.estimator.kernel.gamma == 0.3
    assert load(tmp_path / "model.wm").score(table, y) > 0.9


@each_relative
def test_a_failed_fit_changes_nothing(cls):
    def interrupted(A, B):
        raise KeyboardInterrupt

    X, y = data()
    fresh, fitted = cls(kernel=interrupted), cls().fit(X, y)
    before = fitted.predict(X)
    for model in (fresh, fitted.set_params(kernel=interrupted)):
        with pytest.raises(KeyboardInterrupt):
            model.fit(X[:, :2], y + 5)
    assert_array_equal(fitted.predict(X), before)
    with pytest.raises(NotFittedError):
        fresh.predict(X)


@each_relative
def test_the_model_owns_its_rows(cls):
    X, y = data()
    model, rows = cls().fit(X, y), X.copy()
    before = scores(model, rows)
    X[:] = 0
    assert_array_equal(scores(model, rows), before)


@each_relative
def test_unusable_kernels_are_named(cls, room):
    X, y = data()
    with pytest.warns(ConvergenceWarning, match="not positive semidefinite"):
        within(room, cls, kernel="sigmoid", gamma=0.05).fit(X, y)
    with pytest.raises(ValueError, match="not symmetric"):
        within(room, cls, kernel=lambda A, B: A @ (B + 1).T).fit(X, y)
    with pytest.raises(ValueError, match="overflow"):
        within(room, cls, kernel="poly", gamma=1e100, degree=9).fit(X, y)


@pytest.mark.parametrize("model", [KernelLogisticRegression(C=100), KernelRidge(budget=1)])
def test_a_problem_with_no_minimum_is_refused(model, room):
    with pytest.raises(ValueError, match="not positive semidefinite"):
        model.set_params(kernel=lambda A, B: -A @ B.T, **room).fit(*data())


@each_relative
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_rows_that_are_all_zero(cls, kernel, room):
    X, y = np.zeros((40, 2)), np.arange(40) % 3
    assert np.isfinite(scores(within(room, cls, kernel=kernel).fit(X, y), X)).all()


@each_relative
def test_threads_do_not_change_the_model(cls, room):
    X, y = data(400)
    assert_array_equal(*(scores(within(room, cls, n_jobs=n).fit(X, y), X) for n in (1, 3)))
