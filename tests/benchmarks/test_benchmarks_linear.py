"""The comparison of linear models. Nothing here depends on a timing."""

import numpy as np
import pytest
from problems import dataset

from benchmarks import linear, measure
from benchmarks.linear_fits import Job, Result, measure_fit, objective


def test_the_objective_of_a_known_hyperplane():
    # Margins of 3 and ½, and a penalty of (4 + 1) / 2.
    X, y = np.array([[1.0], [-0.75]]), np.array([7, 3])
    assert objective(np.array([7]), np.array([[2.0]]), np.array([1.0]), X, y) == 2.75


@pytest.mark.parametrize("classes", [2, 3])
def test_all_libraries_solve_the_same_problem(classes):
    X, y = dataset("SVC", classes=classes)
    libraries = ("widemargin", "scikit-learn", "LIBLINEAR")
    found = [measure_fit(Job(name, X, y, 1, 1, tol=1e-8)).objective for name in libraries]
    np.testing.assert_allclose(found, found[0], rtol=1e-8)


def test_a_worse_objective_does_not_count():
    ours = Result(1, 100, "optimal")
    assert linear.Comparison("", (1, 1), ours, Result(5, 100), "peer").fault() is None
    assert "lower" in linear.Comparison("", (1, 1), ours, Result(5, 99.9), "peer").fault()
    assert "no peer" in linear.Comparison("", (1, 1), ours, None, "").fault()
    assert "over 4.0×" in linear.as_markdown([linear.Comparison("", (1, 1), ours, None, "", 4)])


def test_the_program_prints_its_table(tmp_path, capsys, monkeypatch):
    X, y = dataset("SVC")
    np.savez(tmp_path / "a9a.npz", X_train=X, y_train=y, X_test=X, y_test=y)
    monkeypatch.setattr(measure, "call_in_child", lambda function, job, _: function(job))
    assert linear.main(["--data", str(tmp_path), "a9a", "--repeat", "1"]) == 0
    assert "| a9a | 120 × 4 |" in capsys.readouterr().out
    assert linear.main(["--data", str(tmp_path), "mnist"]) == 2
