"""The comparison on Laplacian and B-spline kernels. Nothing here depends on a timing."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.interpolate import BSpline
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from benchmarks import gram, kernels, measure
from benchmarks.engines import OURS
from benchmarks.kernel_fits import Result
from benchmarks.optimality import dual_objective
from benchmarks.workloads import Workload

X = np.random.default_rng(0).normal(size=(gram.SIDE + 30, 3))
LAPLACIAN = {"kernel": "laplacian", "gamma": 0.7}


def test_the_peer_s_matrices_match_the_formulas():
    np.testing.assert_allclose(gram.matrix(LAPLACIAN, X), np.exp(-0.7 * cdist(X, X)), atol=1e-7)
    spline = BSpline.basis_element(np.arange(-2, 3), extrapolate=False)
    expected = np.nan_to_num(spline((X[:, None] - X) / 1.5) / spline(0)).prod(axis=2)
    found = gram.matrix({"kernel": "bspline", "width": 1.5}, X)
    np.testing.assert_allclose(found, expected, atol=1e-14)


@pytest.mark.parametrize(("classes", "pairs"), [(2, 1), (3, 3)])
def test_the_dual_of_equidistant_points_is_known(classes, pairs):
    # For two points, α = 1 / (1 - k) on each, and the dual is α.
    corners, y = np.eye(classes), np.arange(classes)
    model = SVC(C=100, kernel="precomputed").fit(gram.matrix(LAPLACIAN, corners), y)
    dual = dual_objective(model, Workload("", "SVC", LAPLACIAN), corners, y)
    assert dual == pytest.approx(pairs / (1 - np.exp(-0.7 * 2**0.5)))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"dual": 100.01}, "differ by 1.0e-04"), ({"kkt_violation": 2e-3}, "violation is 2.00e-03")],
)
def test_an_inexact_fit_does_not_count(change, message):
    good = Result(1, 1, 10, dual=100, kkt_violation=1e-3)
    assert kernels.Comparison("", {OURS: good, kernels.PEER: good}).fault() is None
    results = {OURS: replace(good, **change), kernels.PEER: good}
    assert message in kernels.Comparison("", results).fault()


def test_both_libraries_solve_the_same_problems(tmp_path, capsys, monkeypatch):
    y = np.sign(X[:, 0] * X[:, 1])
    np.savez(tmp_path / "codrna.npz", X_train=X, y_train=y, X_test=X, y_test=y)
    # Starting four interpreters would take most of the time.
    monkeypatch.setattr(measure, "call_in_child", lambda function, job, _: function(job))
    assert kernels.main(["--data", str(tmp_path), "--rows", "200", "--repeat", "1"]) == 0
    page = capsys.readouterr().out
    assert "200 rows × 3 features" in page
    assert "| Laplacian(gamma=0.71) | widemargin |" in page
    assert "| BSpline(degree=3, width=1.7) | scikit-learn |" in page
    assert kernels.main(["--data", str(tmp_path), "ijcnn1"]) == 2
