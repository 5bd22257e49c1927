"""Kernels by name, which mean the same in every estimator and on the command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import widemargin as wm
from widemargin import kernels
from widemargin._cli.app import main
from widemargin.kernels import RBF, BSpline, Constant, Laplacian, Linear, Spectrum
from widemargin.theory import leave_one_out

X = np.random.default_rng(0).normal(size=(40, 3)).round(3) * 5
Y = (X[:, 0] > 0) * 1
NAMES = ["polynomial", "laplacian", "matern", "bspline", "cosine", "tanimoto"]
TEXTS, LABELS = ["aaab", "baaa", "aaaa", "abbb", "bbba", "bbbb"] * 2, [0, 0, 0, 1, 1, 1] * 2


@pytest.mark.parametrize("name", NAMES)
def test_python_and_the_command_line_give_one_model(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X, columns=list("abc"))
    table.assign(y=Y).to_csv("data.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(f"fit data.csv -o model --target y --no-scale --kernel {name}".split())
    model = wm.SVC(kernel=name).fit(X, Y)
    assert_allclose(model.decision_function(X), wm.load("model").decision_function(table))
    assert wm.certify(model, X, Y).status == "optimal"
    wm.save(model, "named")
    assert_array_equal(wm.load("named").decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("name", [*NAMES, "spectrum"])
def test_every_estimator_takes_every_name(name):
    rows, y = (TEXTS, np.array(LABELS)) if name == "spectrum" else (X, Y)
    for model in [
        *(wm.NuSVC(), wm.SVR(), wm.NuSVR(), wm.KernelRidge(), wm.KernelLogisticRegression()),
        *(wm.ClassMeanClassifier(), wm.SVCCV(cv=2), wm.SVRCV(Cs=[1], cv=2)),
        *(wm.LearnedKernelSVC(cv=2), wm.LearnedKernelSVR(cv=2)),
    ]:
        predicted = model.set_params(kernel=name).fit(rows, 2 * y - 1).predict(rows)
        assert np.mean((predicted > 0) == y) > 0.8, model
    assert set(wm.OneClassSVM(kernel=name).fit(rows).predict(rows)) <= {-1, 1}


@pytest.mark.parametrize(
    ("parameters", "kernel", "rows", "y"),
    [
        ({"kernel": "laplacian", "gamma": 0.3}, Laplacian(0.3), X, Y),
        ({"kernel": "laplacian", "gamma": "auto"}, Laplacian(1 / 3), X, Y),
        ({"kernel": "spectrum"}, Spectrum(3), TEXTS, LABELS),
    ],
)
def test_a_name_is_its_class(parameters, kernel, rows, y):
    named, given = wm.SVC(**parameters).fit(rows, y), wm.SVC(kernel=kernel).fit(rows, y)
    assert_array_equal(named.decision_function(rows), given.decision_function(rows))


@pytest.mark.parametrize("name", ["laplacian", "polynomial", "cosine"])
def test_kernel_ridge_means_what_scikit_learns_does(name):
    ours, theirs = (
        kind(kernel=name, gamma=0.1, coef0=1).fit(X, Y) for kind in (wm.KernelRidge, KernelRidge)
    )
    assert_allclose(ours.predict(X + 1), theirs.predict(X + 1), atol=1e-6)


@pytest.mark.parametrize("name", ["polynomial", "laplacian", "bspline"])
def test_unscaled_columns_are_warned_of(name):
    with pytest.warns(UserWarning, match="differ too much in scale"):
        wm.ClassMeanClassifier(kernel=name).fit(X * [1, 1, 1e4], Y)


def test_the_laplacian_follows_the_distances():
    assert wm.SVC(kernel="laplacian").fit(X, Y)._gamma == pytest.approx(2 / pdist(X).mean(), 0.03)
    search = wm.SVCCV(kernel="laplacian", Cs=[1], cv=2).fit(X, Y)
    assert len(set(search.cv_results_["param_gamma"])) > 1


@pytest.mark.parametrize("name", ["laplacian", "bspline"])
def test_weights_are_copies_and_units_do_not_matter(name):
    weights, model = np.arange(40) % 4, wm.SVC(kernel=name, tol=1e-8)
    expected = model.fit(X, Y, weights).decision_function(X)
    copies = sparse.csr_array(1000 * X.repeat(weights, 0))
    found = model.fit(copies, Y.repeat(weights)).decision_function(1000 * X)
    assert_allclose(found, expected, atol=1e-5)


def test_leave_one_out_follows_a_scale_from_the_data():
    noisy, model = Y[:20] ^ (np.arange(20) % 4 == 0), wm.SVC(kernel="laplacian")
    expected = cross_val_predict(model, X[:20], noisy, cv=LeaveOneOut())
    assert_array_equal(leave_one_out(model, X[:20], noisy), expected)


def test_what_does_not_suit_a_name_is_refused():
    with pytest.raises(ValueError, match="BSpline's degree must be an odd number"):
        wm.SVC(kernel="bspline", degree=2).fit(X, Y)
    with pytest.raises(ValueError, match="one string for each row"):
        wm.SVC(kernel="spectrum").fit(X, Y)
    with pytest.raises(ValueError, match="all take the same X"):
        wm.SVCCV(kernel=["spectrum", "rbf"]).fit(X, Y)


@pytest.mark.parametrize(
    "kernel",
    [
        Constant(0.0) * RBF(2) + 0.5 * Linear(),
        Constant(0.0) * Constant(2) * BSpline(),
        RBF(np.linspace(0, 1, 200)),
        2 * RBF(list(np.linspace(0, 1, 3))),
    ],
)
def test_a_printed_kernel_can_be_pasted_back(kernel):
    assert eval(repr(kernel), vars(kernels).copy()) == kernel
