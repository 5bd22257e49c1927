"""`QuantileSVR`, against Clarabel's optimum of the primal problem."""

import clarabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import KERNELS, dataset, gram
from scipy import sparse

from widemargin import SVR, QuantileSVR, TableModel, certify, load, save
from widemargin._solver.linear import engine
from widemargin.io import load_libsvm_model, save_libsvm_model


def optimum(features, y, quantile, costs):
    """Return the least ½‖w‖² + Σ cost × loss, and its predictions. The variables are w, b, loss."""
    count, width = features.shape
    design, losses = np.c_[features, np.ones(count)], -sparse.eye_array(count)
    sides = (quantile, quantile - 1)
    constraints = sparse.vstack([sparse.hstack([-side * design, losses]) for side in sides], "csc")
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    solution = clarabel.DefaultSolver(
        sparse.diags_array(np.r_[np.ones(width), np.zeros(count + 1)], format="csc"),
        np.r_[np.zeros(width + 1), costs],
        constraints,
        np.concatenate([-side * y for side in sides]),
        [clarabel.NonnegativeConeT(2 * count)],
        settings,
    ).solve()
    return solution.obj_val, design @ np.array(solution.x[: width + 1])


@pytest.mark.parametrize(("quantile", "C"), [(0.1, 1), (0.5, 0.05), (0.97, 100)])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_the_optimum_is_clarabels(kernel, quantile, C):
    X, y = dataset("SVR", 60)
    weights = np.random.default_rng(0).uniform(0.2, 3, len(y))
    model = QuantileSVR(quantile=quantile, C=C, tol=1e-8, **KERNELS[kernel]).fit(X, y, weights)
    values, vectors = np.linalg.eigh(gram(X, X, **KERNELS[kernel]))
    best, predicted = optimum(vectors * np.sqrt(values.clip(0)), y, quantile, C * weights)
    for certificate in (model.certificate_, certify(model, X, y, weights)):
        assert certificate.status == "optimal"
        assert [certificate.primal, certificate.dual] == pytest.approx([best, best], rel=1e-6)
    assert_allclose(model.predict(X), predicted, atol=2e-3)


@pytest.mark.parametrize("quantile", [0.1, 0.5])
def test_a_linear_kernel_that_restarts_from_newtons_method(monkeypatch, quantile):
    monkeypatch.setattr(engine, "_SMO_SHARE", 0)
    X, y = dataset("SVR", 700)
    model = QuantileSVR(quantile=quantile, kernel="linear", C=30).fit(X, y)
    assert certify(model, X, y).status == "optimal"
    best = optimum(X, y, quantile, np.full(len(y), 30))[0]
    assert model.certificate_.dual == pytest.approx(best, rel=1e-5)


@pytest.mark.parametrize("quantile", [0.02, 0.8])
def test_the_share_of_rows_on_each_side(quantile):
    X, y = dataset("SVR", 1500)
    model = QuantileSVR(quantile=quantile, C=3).fit(X, y)
    errors = y - model.predict(X)
    assert np.mean(errors < -2e-3) <= quantile <= np.mean(errors < 2e-3)
    assert certify(model, X, y).status == "optimal"
    assert certify(model, X, y + 0.1).status != "optimal"


def test_the_median_is_svr_without_a_tube_and_a_warm_start_changes_nothing():
    X, y = dataset("SVR", 81)
    model = QuantileSVR(quantile=0.9, C=2, tol=1e-8, warm_start=True).fit(X, y)
    median = model.set_params(quantile=0.5).fit(X, y).predict(X)
    assert_allclose(median, SVR(C=1, epsilon=0, tol=1e-8).fit(X, y).predict(X), atol=1e-6)


def test_files_and_a_tables_defaults(tmp_path):
    X, y = dataset("SVR", 50)
    model = QuantileSVR(quantile=0.2).fit(X, y)
    save(model, tmp_path / "own")
    assert_array_equal(load(tmp_path / "own").predict(X), model.predict(X))
    assert certify(load(tmp_path / "own"), X, y).status == "optimal"
    save_libsvm_model(model, tmp_path / "text")
    assert_allclose(load_libsvm_model(tmp_path / "text").predict(X), model.predict(X))
    small, large = (TableModel(model).fit(X, unit * y).predict(X) for unit in (1, 1000))
    assert_allclose(large / 1000, small, atol=0.01)


@pytest.mark.parametrize("quantile", [0, 1, 90, -0.1])
def test_a_quantile_lies_between_zero_and_one(quantile):
    with pytest.raises(ValueError, match="quantile"):
        QuantileSVR(quantile=quantile).fit(*dataset("SVR", 10))
