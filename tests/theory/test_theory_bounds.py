"""Risk and the bounds on it, against formulas, brute force and an independent solver."""

import math

import clarabel
import numpy as np
import pandas as pd
import pytest
from problems import KERNELS, dataset, gram
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import LeaveOneOut, cross_val_score

from widemargin import SVC, SVR, TableModel
from widemargin.kernels import Spectrum
from widemargin.theory import (
    empirical_risk,
    margins,
    radius_margin_bound,
    support_vector_bound,
    vc_bound,
)


def leave_one_out_error(model, X, y):
    return (cross_val_score(model, X, y, cv=LeaveOneOut()) == 0).mean()


def squared_radius(K):
    n = len(K)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    A = sparse.csc_matrix(np.vstack([np.ones(n), -np.eye(n)]))
    cones = [clarabel.ZeroConeT(1), clarabel.NonnegativeConeT(n)]
    P = sparse.csc_matrix(np.triu(2 * K))
    solver = clarabel.DefaultSolver(P, -K.diagonal(), A, np.eye(n + 1)[0], cones, settings)
    return -solver.solve().obj_val


def test_vc_bound():
    assert vc_bound(h=3, m=100, delta=0.05) == pytest.approx(0.447, abs=5e-4)
    assert vc_bound(3, 100) == vc_bound(3, 100, 0.05)
    expected = math.sqrt((10 * (math.log(200) + 1) + math.log(400)) / 1000)
    assert vc_bound(np.int64(10), 1e3, 0.01) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((math.inf, 100), "infinite.*Gaussian"),
        ((100, 100), "h < m"),
        ((0, 100), "h must be"),
        ((math.nan, 100), "h must be"),
        (("3", 100), "h must be"),
        ((3, 10.5), "m must be"),
        ((3, math.inf), "m must be"),
        ((3, 100, 0), "delta"),
        ((3, 100, 1), "delta"),
    ],
)
def test_vc_bound_refuses(arguments, message):
    with pytest.raises(ValueError, match=message):
        vc_bound(*arguments)


@pytest.mark.parametrize(
    ("y", "f", "risk"),
    [
        ([1, 1, -1, -1], [2.5, -0.1, -1, -3], 0.25),
        ([1, 1, -1, -1], [3, 0, -1, -2], 0.125),
        ([1, 1], [0.5, -0.5], 0.5),
        ([0, 0, 1, 1], [-0.5, 0.2, 0.7, 3], 0.25),
        ([0, 0, 1, 1], [0, 1, 1, 1], 0.25),
        ([0, 0, 1, 1], [0.0, 1.0, 1.0, 1.0], 0.25),
        ([0.0, 0.0], [0.0, 1.0], 0.5),
        ([True, False], [0.3, 0.4], 0.5),
        (pd.Series(["no", "yes"]), [-1.0, 2.0], 0),
        (pd.Series(list("abca")), list("abcd"), 0.25),
    ],
)
def test_empirical_risk(y, f, risk):
    assert empirical_risk(y, f) == risk


@pytest.mark.parametrize("classes", [2, 3])
def test_empirical_risk_of_a_model(classes):
    X, y = dataset("SVC", classes=classes)
    model = SVC().fit(X, y)
    assert empirical_risk(model, X, y) == pytest.approx(1 - model.score(X, y))
    assert empirical_risk(model, X, y) == empirical_risk(y, model.predict(X)) > 0
    with pytest.raises(TypeError, match=r"empirical_risk\(model, X, y\)"):
        empirical_risk(model, X)
    with pytest.raises(TypeError, match="classifier"):
        empirical_risk(SVR().fit(X, y), X, y)


@pytest.mark.parametrize(
    ("y", "f", "message"),
    [
        ([], [], "0 labels"),
        ([1, -1], [1], "2 labels and 1 values"),
        ([1, -1], [1, np.nan], "missing"),
        ([0, 1, 2], [0.5, 1, 2], "two classes"),
        ([0, 1], np.eye(2), "shape"),
        (["0", "1"], [0, 1], "text"),
    ],
)
def test_empirical_risk_refuses(y, f, message):
    with pytest.raises(ValueError, match=message):
        empirical_risk(y, f)


@pytest.mark.parametrize(
    ("kernel", "C", "classes"), [("linear", 1, 2), ("rbf", math.inf, 2), ("poly", 10, 3)]
)
def test_leave_one_out_error_is_at_most_the_share_of_support_vectors(kernel, C, classes):
    X, y = dataset("SVC", rows=30, columns=2, classes=classes)
    model = SVC(C=C, **KERNELS[kernel]).fit(X, y)
    assert support_vector_bound(model) == len(model.support_) / 30
    assert 0 < leave_one_out_error(model, X, y) <= support_vector_bound(model) < 1


@pytest.mark.parametrize("offset", [0, 1e7])
def test_radius_margin_bound_by_hand(offset):
    # The ball is on the longest side, with R = 5, and the margin is 2.
    X, y = offset + np.array([[-2.0, 0], [2, 0], [8, 0], [3, 1]]), [0, 1, 1, 1]
    model = SVC(C=math.inf, kernel="linear").fit(X, y)
    assert radius_margin_bound(model, X) == pytest.approx(25 / 4 / 4)


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "callable"])
@pytest.mark.parametrize("name", ["linear", "poly", "rbf"])
def test_the_ball_matches_clarabel(name, form):
    X, y = dataset("SVC", rows=140)
    options = KERNELS[name]
    K = gram(X, X, **options)
    if form == "precomputed":
        X, options = K, {"kernel": form}
    elif form == "callable":
        options = {"kernel": lambda A, B: gram(A, B, **KERNELS[name])}
    X = sparse.csr_array(X) if form == "sparse" else X
    model = SVC(**options).fit(X, y)
    expected = squared_radius(K) / margins(model, X, y).margin ** 2 / 140
    assert radius_margin_bound(model, X, y) == pytest.approx(expected, rel=1e-6)


def test_the_ball_of_more_rows_than_one_block():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, size=(6000, 3))
    X[[1234, 4321]] = [[2, 0, 0], [-2, 0, 0]]
    model = SVC(kernel="linear").fit(X, X[:, 0] > 0)
    assert radius_margin_bound(model, X) == pytest.approx(4 * (model.coef_**2).sum() / 6000)


def test_leave_one_out_error_is_at_most_four_times_the_radius_margin_bound():
    X, y = dataset("SVC", rows=40, columns=2)
    X[:, 0] -= 10 * y
    model = SVC(C=math.inf, kernel="linear").fit(X, y)
    assert leave_one_out_error(model, X, y) <= 4 * radius_margin_bound(model, X) < 1
    # A factor is needed: a corner of a simplex, once left out, always goes to the larger class.
    X, y = np.eye(4), [0, 0, 1, 1]
    assert radius_margin_bound(model.fit(X, y), X) == pytest.approx(3 / 4)
    assert leave_one_out_error(model, X, y) == 1


def test_pairs_tables_and_strings():
    X, y = dataset("SVC", classes=3)
    model, kept = SVC(gamma=0.3, tol=1e-9).fit(X, y), y != 1
    alone = SVC(gamma=0.3, tol=1e-9).fit(X[kept], y[kept])
    expected = radius_margin_bound(alone, X[kept])
    assert radius_margin_bound(model, X, y, pair=(2, 0)) == pytest.approx(expected)
    with pytest.raises(ValueError, match="y is needed"):
        radius_margin_bound(model, X, pair=(2, 0))

    table = TableModel(alone, scale=False).fit(pd.DataFrame(X[kept]), y[kept])
    assert radius_margin_bound(table, pd.DataFrame(X[kept])) == pytest.approx(expected)
    assert support_vector_bound(table) == support_vector_bound(alone)

    words = ["aa", "bb"]
    model = SVC(C=math.inf, kernel=Spectrum(1)).fit(words, [0, 1])
    assert radius_margin_bound(model, words) == pytest.approx(1 / 2)


def test_bounds_refuse():
    X, y = dataset("SVC")
    with pytest.raises(NotFittedError):
        support_vector_bound(SVC())
    with pytest.raises(TypeError, match="SVC or NuSVC"):
        support_vector_bound(SVR().fit(X, y))
    with pytest.raises(ValueError, match="training set"):
        radius_margin_bound(SVC().fit(X, y), X[::-1])
    with pytest.raises(ValueError, match="not positive semidefinite"):
        radius_margin_bound(SVC(**KERNELS["sigmoid"]).fit(X, y), X)


def test_whole_decision_values_against_labels_of_zero_and_one():
    assert empirical_risk([0, 0, 1, 1], [-2, -3, 2, 5]) == 0
    assert empirical_risk([0, 0, 1, 1], [-1, 1, 1, 1]) == 0.25
