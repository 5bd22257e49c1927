"""The comparison of linear models. Nothing here depends on a timing."""

from dataclasses import replace

import numpy as np
import pytest
from problems import dataset

from benchmarks import linear, linear_fits, measure
from benchmarks.linear_fits import Job, Result, measure_ours, measure_peer, objective
from widemargin import LinearSVC


@pytest.fixture(autouse=True)
def no_alarm(monkeypatch):
    """Fits run in this process, which an alarm would end."""
    monkeypatch.setattr(linear_fits, "end_process_in", lambda seconds: None)


def test_the_objective_of_a_known_hyperplane():
    # Margins of 3 and ½, and a penalty of (4 + 1) / 2.
    X, y = np.array([[1.0], [-0.75]]), np.array([7, 3])
    assert objective(np.array([7]), np.array([[2.0]]), np.array([1.0]), X, y) == 2.75


@pytest.mark.parametrize("library", ["scikit-learn", "LIBLINEAR"])
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 3), ("SVR", 0)])
def test_all_libraries_solve_the_same_problem(name, classes, library):
    X, y = dataset(name, 40, 30, classes=classes)
    job = Job("widemargin", f"Linear{name}", X / 9, y, 1, 1)
    least, job = measure_ours(job).objective, replace(job, library=library)
    assert least <= measure_peer(replace(job, goal=least * (1 + 1e-5))).objective * (1 + 1e-12)
    assert measure_peer(replace(job, goal=least * 0.999)) is None


@pytest.mark.parametrize("library", ["scikit-learn", "LIBLINEAR"])
@pytest.mark.parametrize("variant", ["hinge", "l1", "crammer-singer"])
def test_each_variant_has_the_objective_that_all_libraries_minimise(variant, library):
    X, y = dataset("SVC", 40, 30, classes=3)
    job = Job("widemargin", "LinearSVC", X / 3, y, 1, 1, variant, dual=variant != "l1")
    model = LinearSVC(**linear_fits.VARIANTS[variant].params).fit(job.X, y)
    least = measure_ours(job).objective
    assert least == pytest.approx(model.certificate_.primal)
    assert measure_peer(replace(job, library=library, goal=least * (1 + 1e-4)))


def test_a_worse_objective_does_not_count():
    ours = Result(1, 100, "optimal")
    assert linear.Comparison("LinearSVC", "", (1, 1), ours, Result(5, 100), "peer").fault() is None
    assert (
        "lower" in linear.Comparison("LinearSVC", "", (1, 1), ours, Result(5, 99.9), "peer").fault()
    )
    assert "no peer" in linear.Comparison("LinearSVC", "", (1, 1), ours, None, "").fault()
    assert "over 4.0×" in linear.as_markdown(
        [linear.Comparison("LinearSVC", "", (1, 1), ours, None, "", 4)]
    )


def test_the_program_prints_its_table(tmp_path, capsys, monkeypatch):
    X, y = dataset("SVC")
    np.savez(tmp_path / "a9a.npz", X_train=X, y_train=y, X_test=X, y_test=y)
    monkeypatch.setattr(measure, "call_in_child", lambda function, job, _: function(job))
    assert linear.main(["--data", str(tmp_path), "a9a", "--repeat", "1"]) == 0
    assert capsys.readouterr().out.count("| a9a | 120 × 4 |") == 2
    assert linear.main(["--data", str(tmp_path), "mnist"]) == 2
    assert linear.main(["--data", str(tmp_path), "wine-l1", "--repeat", "1"]) == 0
    assert capsys.readouterr().out.count("| wine-l1 | 178 × 13 |") == 1
