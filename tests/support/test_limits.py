"""What is too large is refused, before memory is taken for it."""

import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import ESTIMATORS, dataset, make, word_counts
from scipy import sparse
from sklearn.base import is_classifier

from widemargin import SVC, ClassMeanClassifier, KernelRidge
from widemargin._support import limits as _limits
from widemargin.kernels import RBF

CLASSIFIERS = [name for name in ESTIMATORS if is_classifier(make(name))]
pytestmark = pytest.mark.filterwarnings("ignore:The number of unique classes")


@contextmanager
def refused(message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(_limits, "memory", lambda: 30_000_000)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_quantity_given_as_classes(name):
    X, _ = dataset(name, 60_000, 2)
    with refused("y has 60,000 classes, and the limit is 50?,000. If it is a quantity"):
        make(name).fit(X, np.arange(60_000))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_too_many_columns(name):
    X = sparse.csr_array(([1.0, 2.0], [0, 2**31], [0, 1, 2]), shape=(2, 2**31 + 1))
    with refused("the limit is 2,147,483,646"):
        make(name).fit(X, [0, 1])


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "KernelLogisticRegression"])
def test_coefficients_beyond_memory(name, small_machine):
    X, y = dataset(name, 20_000, 2, classes=400)
    with refused(r"dual_coef_, of shape \(\d+, 20000\), would take"):
        make(name).fit(X, y)


def test_weights_on_features_beyond_memory(small_machine):
    model = KernelRidge(kernel="linear").fit(*word_counts(20, 10**9))
    with refused(r"coef_, of shape \(1, 1000000000\), would take 8.0 GB"):
        model.coef_  # noqa: B018


def test_scores_beyond_memory_still_give_predictions(small_machine):
    X = np.arange(400.0)[:, None]
    model = ClassMeanClassifier(kernel="linear").fit(X, np.arange(400))
    with refused("pass fewer rows"):
        model.decision_function(X.repeat(30, axis=0))
    assert_array_equal(model.predict(X.repeat(30, axis=0)), np.arange(400).repeat(30))


def test_pairs_beyond_memory_still_give_scores_and_predictions(small_machine):
    X = np.eye(100)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, np.arange(100))
    many = X.repeat(8, axis=0)
    with refused(r"the decision values, of shape \(800, 4950\)"):
        model.decision_function(many)
    model.set_params(decision_function_shape="ovr", break_ties=True)
    assert_array_equal(model.decision_function(many).argmax(axis=1), np.arange(100).repeat(8))
    assert_array_equal(model.predict(many), np.arange(100).repeat(8))


def test_a_kernel_matrix_beyond_any_memory():
    rows = np.zeros((10**7, 1))
    with refused(r"the kernel matrix.*would take 800,000.0 GB"):
        RBF()(rows)
