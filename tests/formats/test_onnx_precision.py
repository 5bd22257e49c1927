"""The input type that an export picks by itself."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from problems import outputs
from scipy import sparse
from test_onnx import input_type, runner

import widemargin as wm
from widemargin.io import to_onnx

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=(80, 3))
SECONDS = 30 + 15 * NOISE[:, 0]
START = 1.7e9 + RANDOM.uniform(0, 1e7, 80)
ORDINARY = NOISE * [1, 10, 100] + [0, 50, 2000]
EXTREME = {
    "start and end": np.c_[START, START + SECONDS],
    "milliseconds and seconds": np.c_[1000 * START, NOISE[:, 1], START + SECONDS],
    "one timestamp": np.c_[1.7e9 + SECONDS, NOISE[:, 1]],
    "balances": np.c_[1e8 * NOISE[:, 1], 1e8 * NOISE[:, 1] + NOISE[:, 0]],
    "too large": 1e39 * NOISE,
}


def fitted(name, X):
    model = getattr(wm, name)(penalize_intercept=False)
    return model.fit(X, SECONDS > 30 if name == "LinearSVC" else SECONDS)


def as_stored_in_format_2(model):
    """Such a model has no measurements of its training rows."""
    state, older = model.__getstate__(), type(model)()
    del state["fit"]["rounding"]
    older.__setstate__(state)
    return older


def assert_agrees_on(X, model):
    found, expected = list(runner(to_onnx(model))(X).values())[-1], outputs(model, X)
    assert_allclose(found.ravel(), expected.ravel(), rtol=0, atol=1e-4 * expected.std())


@pytest.mark.parametrize("store", [lambda m: pickle.loads(pickle.dumps(m)), as_stored_in_format_2])
@pytest.mark.parametrize("name", ["LinearSVC", "LinearSVR"])
class TestLinearModels:
    @pytest.mark.parametrize("data", EXTREME)
    def test_extreme_columns_get_float64(self, name, store, data):
        model = store(fitted(name, EXTREME[data]))
        assert_agrees_on(EXTREME[data], model)
        with pytest.raises(ValueError, match="Export it with float64"):
            to_onnx(model, dtype="float32")

    def test_ordinary_columns_get_float32(self, name, store):
        model = store(fitted(name, ORDINARY))
        assert input_type(to_onnx(model)) == input_type(to_onnx(model, ORDINARY)) == np.float32


def test_sparse_timestamps():
    X = EXTREME["start and end"]
    assert_agrees_on(X, fitted("LinearSVC", sparse.csr_array(X)))


def test_a_linear_kernel():
    X, y = EXTREME["start and end"], SECONDS > 30
    assert_agrees_on(X, wm.KernelLogisticRegression(kernel="linear").fit(X, y))
    tiny = wm.ClassMeanClassifier(kernel="linear").fit(1e-46 * NOISE, y)
    assert input_type(to_onnx(tiny)) == np.float64


@pytest.mark.parametrize("form", [np.asarray, lambda X: pd.DataFrame(X).add_prefix("x")])
def test_a_table_whose_scaling_hides_the_offsets(form):
    model = wm.TableModel(wm.LinearSVC(C=1e10, max_iter=100))
    for X, dtype in [(EXTREME["start and end"], np.float64), (ORDINARY, np.float32)]:
        assert input_type(to_onnx(model.fit(form(X), SECONDS + 9 * NOISE[:, 1] > 30))) == dtype
