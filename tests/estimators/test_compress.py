"""`compress`: its bound, what it reports, and that its result is a model like any other."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import (
    KERNEL_ESTIMATORS,
    PAIRWISE,
    class_name,
    dataset,
    gram,
    make,
    make_with,
    outputs,
    signed_rows,
)
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widemargin
from widemargin import SVC, SVCCV, SVR, LinearSVC, TableModel, certify, compress, load, save
from widemargin.io import load_libsvm_model, save_libsvm_model, to_onnx
from widemargin.kernels import Spectrum

EVERY = [*KERNEL_ESTIMATORS, "NystroemSVC", "NystroemSVR"]


@pytest.mark.parametrize("name", EVERY)
@pytest.mark.parametrize("classes", [2, 3])
def test_every_kernel_model_keeps_within_its_bound_and_is_saved(name, classes, tmp_path):
    X, y = dataset(name, 150, 2, classes)
    model = make_with(name, gamma=0.5, decision_function_shape="ovo", random_state=0).fit(X, y)
    fresh, before = 2 * dataset(name, 300, 2, seed=1)[0], outputs(model, X)
    for rows in (None, X):
        small = compress(model, 20, rows)
        found, changes = small.compression_, np.abs(outputs(small, fresh) - outputs(model, fresh))
        # A relative's scores are given less their mean, which can double a change.
        slack = 2 if classes > 2 and name.endswith(("Classifier", "Regression")) else 1
        assert (type(small), found.n_vectors) == (type(model), 20)
        assert 0 < changes.max() <= slack * found.bound
        assert np.abs(outputs(small, X) - before).mean() < 0.25 * np.abs(before).mean()
    save(small, tmp_path / "small.wm")
    for again in (load(tmp_path / "small.wm"), pickle.loads(pickle.dumps(small))):
        assert again.compression_ == found
        assert_array_equal(outputs(again, X), outputs(small, X))
    assert_array_equal(outputs(model, X), before)
    assert not hasattr(model, "compression_")
    assert not hasattr(small.fit(X, y), "compression_")


def test_without_rows_it_is_the_projection_and_the_bound_is_its_distance():
    X, y = dataset("SVR", 200)
    model = SVR(gamma=0.3).fit(X, y)
    small = compress(model, n_vectors=15)
    assert_array_equal(small.support_vectors_, X[small.support_])
    vectors, kept, beta = model.support_vectors_, small.support_vectors_, model.dual_coef_[0]
    pulls = gram(kept, vectors, gamma=0.3) @ beta
    best = np.linalg.solve(gram(kept, kept, gamma=0.3), pulls)
    assert_allclose(small.dual_coef_[0], best, rtol=1e-7)
    square = beta @ gram(vectors, vectors, gamma=0.3) @ beta - best @ pulls
    assert small.compression_.bound == pytest.approx(np.sqrt(square))
    # The one best vector is the one where the model is furthest from its intercept.
    greatest = np.abs(model.predict(vectors) - model.intercept_).argmax()
    assert compress(model, 1).support_.tolist() == [model.support_[greatest]]


def test_rows_help_and_what_was_seen_is_reported():
    X, y = make_moons(3000, noise=0.3, random_state=0)
    model = SVC(C=10, gamma=4).fit(X, y)
    blind, small = compress(model, 12), compress(model, 12, X)
    found, changes = small.compression_, small.decision_function(X) - model.decision_function(X)
    assert (found.rows, found.n_vectors_before) == (3000, len(model.support_))
    assert found.largest_change == pytest.approx(np.abs(changes).max())
    assert found.rms_change == pytest.approx(np.sqrt(np.mean(changes**2)))
    assert found.agreement == np.mean(small.predict(X) == model.predict(X))
    assert 1 - found.agreement < np.mean(blind.predict(X) != model.predict(X)) / 2
    assert (blind.compression_.rows, blind.compression_.agreement) == (0, None)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("kernel", "formula"), PAIRWISE, ids=class_name)
def test_the_bound_holds_for_every_kernel(kernel, formula):
    X, fresh = signed_rows(60), signed_rows(100, seed=1)
    model = SVR(kernel=kernel).fit(sparse.csr_array(X), X[:, 0] + X[:, 1] ** 2)
    for rows in (None, X):
        small = compress(model, 4, rows)
        bound, changes = small.compression_.bound, small.predict(fresh) - model.predict(fresh)
        assert np.isfinite(bound) == model.certificate_.convex
        if np.isfinite(bound):
            assert (np.abs(changes) <= bound * np.sqrt(formula(fresh, fresh)) + 1e-12).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("coef0", [0, -1])
def test_an_indefinite_kernel_keeps_its_values(coef0):
    X, y = dataset("SVC", 400, 4)
    model = SVC(kernel="sigmoid", gamma=0.05, coef0=coef0).fit(X, y)
    for rows in (None, X):
        small = compress(model, 60, rows)
        assert_allclose(small.decision_function(X), model.decision_function(X), atol=0.05)


def test_rows_do_no_harm_where_the_vectors_are_much_alike():
    X, y = dataset("SVR", 200, 4)
    model = SVR(kernel="linear").fit(X + 1e4, y)
    assert compress(model, 10, X + 1e4).compression_.largest_change < 1e-4


def test_enough_vectors_change_nothing():
    X, y = dataset("SVC", classes=3)
    for model, count in ((SVC(), 1000), (SVC(kernel="linear"), 4)):
        model.set_params(decision_function_shape="ovo").fit(X, y)
        small = compress(model, count)
        assert_allclose(small.decision_function(X), model.decision_function(X), atol=1e-9)
        assert small.compression_.bound < 1e-4
    flat = compress(SVR(epsilon=10).fit(X, y), 3, X)
    assert (flat.compression_.n_vectors, flat.compression_.largest_change) == (0, 0)
    assert np.ptp(pickle.loads(pickle.dumps(flat)).predict(X)) == 0


def test_wrappers_strings_and_probabilities():
    X, y = dataset("SVC", 200, 2)
    table = pd.DataFrame({"a": 100 * X[:, 0], "b": X[:, 1], "c": np.where(X[:, 1] > 0, "u", "v")})
    words = [
        "".join(np.random.default_rng(k).choice(list("abc" if k % 2 else "bcd"), 9))
        for k in range(200)
    ]
    for model, rows, labels in (
        (TableModel(SVC(probability=True, random_state=0)), table, y),
        (SVC(), table[["b"]].assign(a=X[:, 0]), y),
        (SVCCV(Cs=[1, 2], gammas=[0.5]), X, y),
        (make_pipeline(StandardScaler(), SVC()), X, y),
        (SVC(kernel=Spectrum(2)), words, np.arange(200) % 2),
    ):
        small = compress(model.fit(rows, labels), 15, rows)
        assert np.mean(small.predict(rows) == model.predict(rows)) > 0.97
        assert (small[-1] if hasattr(small, "steps") else small).compression_.n_vectors <= 15
        if hasattr(model, "predict_proba"):
            assert np.abs(small.predict_proba(rows) - model.predict_proba(rows)).mean() < 0.03


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM", "ClassMeanClassifier"])
def test_it_is_exported_and_an_imported_model_is_compressed(name, tmp_path):
    X, y = dataset(name, classes=3)
    model, path = make(name).fit(X, y), tmp_path / "model.txt"
    small = compress(model, 20, X)
    save_libsvm_model(small, path)
    assert_allclose(load_libsvm_model(path).predict(X), small.predict(X))
    save_libsvm_model(model, path)
    save(compress(load_libsvm_model(path), 60, X), tmp_path / "small.wm")
    assert (
        np.isclose(load(tmp_path / "small.wm").predict(X), model.predict(X), atol=0.1).mean() > 0.9
    )
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(to_onnx(small, dtype=np.float64).SerializeToString())
    assert_allclose(
        session.run(None, {session.get_inputs()[0].name: X})[0].ravel(), small.predict(X)
    )


@pytest.mark.parametrize("name", ["SVC", "NystroemSVC"])
def test_its_explanations_add_up_to_its_own_values(name):
    X, y = dataset(name)
    small = compress(make(name).fit(X, y), 10, X)
    found = widemargin.explain(small, X[:5], X[5:20])
    assert_allclose(found.values.sum(axis=1) + found.base_values, small.decision_function(X[:5]))


def test_what_cannot_be_done_is_refused(tmp_path):
    X, y = dataset("SVC")
    model = SVC().fit(X, y)
    for count in (0, 2.5, True):
        with pytest.raises(ValueError, match="n_vectors must be"):
            compress(model, count)
    with pytest.raises(ValueError, match="features"):
        compress(model, 5, X[:, :2])
    with pytest.raises(NotFittedError):
        compress(TableModel(), 5)
    with pytest.raises(TypeError, match="no support vectors"):
        compress(LinearSVC().fit(X, y), 5)
    with pytest.raises(ValueError, match="precomputed"):
        compress(SVC(kernel="precomputed").fit(X @ X.T, y), 5)
    small = compress(model, 5)
    assert small.certificate_.status == "unchecked"
    with pytest.raises(ValueError, match="certify the original"):
        certify(small, X, y)
    with pytest.raises(ValueError, match="not the compressed model"):
        widemargin.report(small, X, y, tmp_path / "page.html")
