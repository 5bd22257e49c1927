"""Relatives and linear models stay in step with their arrays, and apart from the caller's."""

import pickle
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import dataset, make, make_with, outputs
from scipy import sparse
from test_onnx import runner

from widemargin import KernelRidge, load, save
from widemargin.io import load_libsvm_model, save_libsvm_model, to_onnx

RELATIVES = ["ClassMeanClassifier", "KernelLogisticRegression", "KernelRidge"]
LINEAR = ["LinearSVC", "LinearSVR"]


@pytest.mark.parametrize("name", RELATIVES)
def test_a_relative_refuses_edits(name):
    X, y = dataset(name)
    model = make(name, kernel="linear").fit(X, np.c_[y, y] if name == "KernelRidge" else y)
    before = outputs(model, X)
    for attribute in {"coef_", "dual_coef_", "intercept_", "alpha_"}.intersection(dir(model)):
        array = getattr(model, attribute)
        with pytest.raises(AttributeError):
            setattr(model, attribute, 2 * array)
        with pytest.raises(ValueError, match="read-only"):
            array *= 2
        with suppress(ValueError):
            array.flags.writeable = True
            array *= 2
    assert_array_equal(outputs(model, X), before)
    assert_array_equal(outputs(pickle.loads(pickle.dumps(model)), X), before)


@pytest.mark.parametrize("name", LINEAR)
def test_every_form_of_a_linear_model_follows_an_edit(name, tmp_path):
    X, y = dataset(name)
    model = make(name).fit(X, y)
    outputs(model, X)
    model.coef_[..., 0] = 3
    model.intercept_ = model.intercept_ + 1
    expected = (X @ model.coef_.T + model.intercept_).ravel()
    save(model, tmp_path / "model")
    save_libsvm_model(model, tmp_path / "text")
    others = pickle.loads(pickle.dumps(model)), load(tmp_path / "model")
    for each in (model, *others, load_libsvm_model(tmp_path / "text")):
        assert_allclose(outputs(each, X).ravel(), expected, atol=1e-12)
    assert_allclose(list(runner(to_onnx(model))(X).values())[-1], expected, atol=1e-5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", RELATIVES + LINEAR)
def test_a_model_keeps_none_of_the_caller_s_arrays(name, kernel, form):
    X, y = dataset(name)
    given, weights = form(X), np.ones(len(y))
    expected = outputs(make_with(name, kernel=kernel).fit(form(X), y.copy()), X)
    model = make_with(name, kernel=kernel).fit(given, y, weights)
    for array in (given.data if sparse.issparse(given) else given, y, weights):
        array[:] = 0
    assert_array_equal(outputs(model, X), expected)


def test_a_model_keeps_none_of_the_caller_s_objects():
    def shared(A, B):
        return np.array([[len(a & b) for b in B] for a in A], float)

    baskets = [{1, 2}, {2, 3}, {4}]
    model = KernelRidge(kernel=shared).fit(baskets, [1, 2, 3])
    before = model.predict([{2}])
    baskets[0].clear()
    assert_array_equal(model.predict([{2}]), before)
