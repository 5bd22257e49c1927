"""Kernels from text, and scales that wait for the training rows."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from widemargin import SVC, SVCCV, KernelRidge, LearnedKernelSVC, certify, load, save
from widemargin._kernels import NAMES
from widemargin._kernels.description import NAMED
from widemargin.kernels import RBF, BSpline, Laplacian, Linear, Polynomial, check_mercer, parse
from widemargin.theory import leave_one_out

X = 30 * np.random.default_rng(0).normal(size=(24, 3))
Y = (X[:, 0] * X[:, 1] > 0).astype(int)


@pytest.mark.parametrize(
    ("text", "kernel"),
    [
        ("0.5*rbf(gamma=2) + linear", 0.5 * RBF(2) + Linear()),
        (" RBF\n*\t(1 + Polynomial())", RBF("scale") * (1 + Polynomial(3, 0, "scale"))),
        ("poly(degree=02, coef0=-1e-05, gamma=auto,)", Polynomial(2, -1e-5, "auto")),
        ("rbf(gamma=[1, .5]) + bspline", RBF([1, 0.5]) + BSpline(3, "scale")),
    ],
)
def test_text_gives_its_kernel(text, kernel):
    assert parse(text) == kernel == clone(parse(text))


@pytest.mark.parametrize(
    ("text", "character"),
    [
        ("rbf # linear", 5),
        ("  rbf linear", 7),
        ("rbf +", 6),
        ("(rbf", 5),
        ("rbf)", 4),
        ("rbf + é", 7),
        ("rbf + \0", 7),
        ("(rbf) ** 2", 7),
        ("rbf.gamma", 1),
        ("rbf(**linear)", 5),
        ("rbf(gamma=[])", 11),
        ("rbf(gamma=1j)", 11),
        ("rbf(gamma=1+1)", 11),
        ("bspline(width=auto)", 15),
        pytest.param("-" * 50_000 + "rbf", 1, id="deep"),
    ],
)
def test_wrong_text_is_pointed_at(text, character):
    with pytest.raises(ValueError, match=f"^at character {character}: "):
        parse(text)


def test_help_lists_every_named_kernel():
    assert set(NAMES) == {kind._names[0] for kind in NAMED.values()}


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"spectrum", "sigmoid"}))
def test_a_parsed_name_fits_as_the_name_does(name):
    weights = np.arange(len(Y)) % 3
    named, parsed = (SVC(kernel=k).fit(X, Y, weights) for k in (name, parse(name)))
    assert_array_equal(parsed.decision_function(X), named.decision_function(X))


def test_a_scale_comes_from_the_training_rows_and_stays(tmp_path):
    kernel = parse("rbf + 2*laplacian(gamma=auto)")
    explicit = RBF(1 / (3 * X.var())) + 2 * Laplacian(1 / 3)
    model = SVC(kernel=kernel).fit(X, Y)
    expected = SVC(kernel=explicit).fit(X, Y).decision_function(X[:5])
    save(model, tmp_path / "model")
    for each in (model, load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert each.kernel == parse("rbf + 2*laplacian(gamma=auto)")
        assert each.decision_function(X[:5]) == pytest.approx(expected)
    assert certify(model, X, Y).status == "optimal"
    ridges = [KernelRidge(kernel=k).fit(X, Y).predict(X) for k in (kernel, explicit)]
    assert ridges[0] == pytest.approx(ridges[1])


def test_searches_and_learning_take_open_scales():
    named, parsed = (SVCCV(kernel=k, Cs=[1], cv=2).fit(X, Y) for k in ("rbf", parse("rbf")))
    assert parsed.best_params_["gamma"] == named.best_params_["gamma"]
    named, parsed = (LearnedKernelSVC(k, cv=2).fit(X, Y) for k in ("rbf", parse("rbf")))
    assert parsed.kernel_ == named.kernel_
    model = SVC(kernel=parse("rbf + laplacian"))
    expected = cross_val_predict(model, X, Y, cv=LeaveOneOut())
    assert_array_equal(leave_one_out(model, X, Y), expected)


def test_an_open_scale_has_no_value_by_itself():
    for use in (lambda k: k(X), lambda k: check_mercer(k, X)):
        with pytest.raises(ValueError, match=r"RBF's gamma is 'scale'.*give a number"):
            use(parse("rbf + linear"))
