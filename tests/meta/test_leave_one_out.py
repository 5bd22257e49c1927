"""Leave-one-out predictions, against refitting LIBSVM for every row."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from problems import dataset, gram
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import widemargin
from widemargin import SVC, SVCCV, SVR, LinearSVC
from widemargin._solver import held_out
from widemargin.theory import leave_one_out


def brute_force(model, X, y):
    return cross_val_predict(model, X, y, cv=LeaveOneOut())


def noisy(rows, classes, seed):
    X, y = dataset("SVC", rows, 3, classes, seed)
    flipped = np.random.default_rng(seed).random(rows) < 0.15
    return X, np.where(flipped, (y + 1) % classes, y)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("SVC", {}),
        ("SVC", {"C": 0.01, "gamma": 0.5}),
        ("SVC", {"C": 300, "gamma": 0.5}),
        ("SVC", {"gamma": 5, "class_weight": "balanced"}),
        ("SVC", {"class_weight": {0: 3}, "break_ties": True}),
        ("SVC", {"kernel": "linear"}),
        ("SVC", {"kernel": "poly", "degree": 2, "coef0": 1}),
        ("NuSVC", {"nu": 0.6, "gamma": 0.5}),
    ],
)
@pytest.mark.parametrize(("rows", "classes"), [(31, 2), (150, 2), (70, 4)])
def test_it_equals_brute_force(name, parameters, rows, classes):
    X, y = noisy(rows, classes, seed=rows)
    expected = brute_force(getattr(svm, name)(tol=1e-7, **parameters), X, y)
    assert_array_equal(leave_one_out(getattr(widemargin, name)(**parameters), X, y), expected)


def test_other_forms_of_rows_and_labels():
    X, y = noisy(60, 3, 1)
    y = np.array(["b", "c", "a"])[y]
    X[0], y[1] = 40, "z"  # an outlier that sets gamma, and a class of one
    expected = brute_force(svm.SVC(tol=1e-7), X, y)
    assert_array_equal(leave_one_out(SVC(), sparse.csr_array(X), y), expected)
    K = gram(X, X, gamma=0.4)
    expected = brute_force(svm.SVC(kernel="precomputed", tol=1e-7), K, y)
    assert_array_equal(leave_one_out(SVC(kernel="precomputed"), K, y), expected)


def test_the_hard_margin_and_models_with_no_short_cut():
    X, y = noisy(30, 2, 2)
    for model in (SVC(C=np.inf, gamma=2), LinearSVC(), SVC(probability=True, random_state=0)):
        assert_array_equal(leave_one_out(model, X, y), brute_force(model, X, y))


def test_a_close_call_is_not_left_to_float32():
    rng = np.random.default_rng(17)
    X = rng.normal(size=(140, 20))
    y = X[:, 0] + 3 * rng.normal(size=140) > 0
    model, others = SVC(C=1e4, gamma=5e-4), np.arange(140) != 121
    expected = model.fit(X[others], y[others]).predict(X[~others])
    assert leave_one_out(model, X, y)[121] == expected[0]


def test_only_rows_that_could_change_are_refitted(monkeypatch):
    X, y = dataset("SVC", 400)
    refitted, solved = [], held_out._refitted
    counting = lambda *given: refitted.append(len(given[2])) or solved(*given)  # noqa: E731
    monkeypatch.setattr(held_out, "_refitted", counting)
    search = SVCCV(Cs=[1], gammas=[0.2], cv=2).fit(X, y)
    before = search.dual_coef_.copy()
    leave_one_out(search, X, y)
    assert 0 < sum(refitted) < len(search.support_)
    assert_array_equal(search.dual_coef_, before)


def test_what_it_cannot_do_is_named():
    X, y = dataset("SVC", 10)
    for model in (SVR(), svm.SVC()):
        with pytest.raises(TypeError, match="widemargin's classifiers"):
            leave_one_out(model, X, y)
    with pytest.raises(ValueError, match="without row 3"):
        leave_one_out(SVC(), X, np.arange(10) == 3)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        leave_one_out(LinearSVC(), X, y[:-1])
