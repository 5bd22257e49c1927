"""scikit-learn's parameters, attributes, signs and layouts."""

import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import KERNELS, NAMES, dataset, dense, gram, make, outputs
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import GridSearchCV, cross_val_score

from widemargin import SVC

CASES = [(name, 2) for name in NAMES] + [("SVC", 4), ("NuSVC", 3)]


@pytest.mark.parametrize("name", NAMES)
def test_parameters_and_defaults(name):
    theirs = getattr(svm, name)().get_params() | {
        "n_jobs": None,
        "warm_start": False,
        "max_time": None,
        "device": "cpu",
    }
    if "probability" in theirs:
        theirs["probability"] = False
    assert make(name).get_params() == theirs
    for parameter in theirs:
        assert f"\n{parameter} : " in inspect.getdoc(make(name))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("name", "classes"), CASES)
def test_fitted_attributes(name, classes, kernel, convert):
    # With nu n / 2 a whole number, the intercept need not be unique.
    X, y = dataset(name, 123, classes=classes)
    X = convert(X + (name == "OneClassSVM"))
    ours = make(name, tol=1e-9, **KERNELS[kernel]).fit(X, y)
    theirs = getattr(svm, name)(tol=1e-9, **KERNELS[kernel]).fit(X, y)

    if not hasattr(theirs, "classes_"):
        # scikit-learn 1.6 miscounts these after a sparse fit.
        assert ours.n_support_ == [len(theirs.support_)]
    else:
        assert_array_equal(ours.n_support_, theirs.n_support_)
    exact = ["support_", "support_vectors_", "shape_fit_", "fit_status_"]
    close = ["dual_coef_", "intercept_", "coef_", "offset_", "classes_", "class_weight_"]
    for attribute in exact + close:
        assert hasattr(ours, attribute) == hasattr(theirs, attribute), attribute
        if hasattr(theirs, attribute):
            mine, expected = getattr(ours, attribute), getattr(theirs, attribute)
            assert sparse.issparse(mine) == sparse.issparse(expected), attribute
            slack = 0 if attribute in exact else 2e-2 * max(np.abs(dense(expected)).max(), 1)
            assert_allclose(dense(mine), dense(expected), atol=slack, err_msg=attribute)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=2e-3)


@pytest.mark.parametrize("break_ties", [False, True])
def test_votes_and_ties(break_ties):
    X, y = dataset("SVC", 60, 2, classes=5)
    Z = np.random.default_rng(1).normal(size=(4000, 2))
    ours = SVC(kernel="linear", tol=1e-9, break_ties=break_ties).fit(X, y)
    theirs = svm.SVC(kernel="linear", tol=1e-9, break_ties=break_ties).fit(X, y)
    ours_pairs, their_pairs = (
        model.set_params(decision_function_shape="ovo").decision_function(Z)
        for model in (ours, theirs)
    )
    assert_allclose(ours_pairs, their_pairs, atol=1e-4)
    ours.decision_function_shape = theirs.decision_function_shape = "ovr"
    votes = np.sort(ours.decision_function(Z).round(), axis=1)
    assert (votes[:, -1] == votes[:, -2]).sum() > 10
    assert (ours.predict(Z) != theirs.predict(Z)).sum() <= 1


@pytest.mark.parametrize("gamma", ["scale", "auto"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_named_gammas(gamma, convert):
    X, y = dataset("SVC")
    X = convert(np.maximum(X, 0) * 3)
    assert SVC(gamma=gamma).fit(X, y)._gamma == pytest.approx(svm.SVC(gamma=gamma).fit(X, y)._gamma)


@pytest.mark.parametrize(("name", "classes"), CASES)
@pytest.mark.parametrize("rows", [100, 1800])
def test_precomputed_equals_built_in(name, classes, rows):
    X, y = dataset(name, rows, classes=classes)
    K = gram(X, X, gamma=0.3)
    built_in = make(name, gamma=0.3, tol=1e-7).fit(X, y)
    precomputed = make(name, kernel="precomputed", tol=1e-7).fit(K, y)
    assert precomputed.support_vectors_.shape == (0, 0)
    assert_allclose(outputs(precomputed, K[:50]), outputs(built_in, X[:50]), atol=1e-5)


@pytest.mark.parametrize(
    "labels",
    [["b", "c", "a"], [7, -2, 100], [2.0, 1.0, -5.0], np.array(["x", "é", ""], dtype=object)],
)
def test_any_labels(labels):
    X, y = dataset("SVC", classes=3)
    named = np.asarray(labels)[y]
    ours, theirs = SVC(tol=1e-8).fit(X, named), svm.SVC(tol=1e-8).fit(X, named)
    assert_array_equal(ours.predict(X), theirs.predict(X), strict=True)


def test_dataframes_keep_their_column_names():
    X, y = dataset("SVC")
    table = pd.DataFrame(X, columns=list("abcd"))
    model = SVC().fit(table, pd.Series(y == 1))
    assert_array_equal(model.feature_names_in_, list("abcd"))
    assert_array_equal(model.predict(table), SVC().fit(X, y).predict(X) == 1)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[list("dcba")])


def test_model_selection():
    X, y = dataset("SVC", classes=3)
    grid = {"C": [0.01, 1], "gamma": [0.1, 10]}
    ours, theirs = (GridSearchCV(m, grid).fit(X, y) for m in (SVC(), svm.SVC(tol=1e-8)))
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (ours, theirs)))
    assert_allclose(
        cross_val_score(SVC(kernel="precomputed"), X @ X.T, y),
        cross_val_score(SVC(kernel="linear"), X, y),
    )
