import gpu_support  # noqa: F401 (skips without the extra)
import numpy as np
import pytest
from problems import dataset

from benchmarks import gpu


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    X, y = dataset("SVC", 16)
    np.savez(tmp_path / "usps.npz", X_train=X[:10], y_train=y[:10], X_test=X[10:], y_test=y[10:])
    monkeypatch.setattr(gpu, "RUNS", 1)
    return ["--data", str(tmp_path), "--workloads", "usps-poly"]


def test_it_compares_with_the_rivals_that_are_installed(arguments, capsys):
    assert gpu.main([*arguments, "--rivals", "cpu"]) == 0
    header, _, line = capsys.readouterr().out.splitlines()[:3]
    assert "CPU engine: fit" in header
    assert line.startswith("| usps-poly | 10 |")


def test_a_solution_that_is_not_optimal_fails_it(arguments, monkeypatch):
    expand = gpu.expand
    monkeypatch.setattr(gpu, "expand", lambda *given: 1.5 * expand(*given))
    assert gpu.main([*arguments, "--rivals"]) == 1
