"""The comparison of searches. Nothing here depends on a timing."""

from dataclasses import replace

import joblib
import numpy as np
from problems import dataset

from benchmarks import tuning


def test_a_search_that_scores_differently_does_not_count():
    good = tuning.Searches("", 1, 1, 1, cell_difference=0.004, grid_score=0.9, adaptive_score=0.9)
    assert good.fault() is None
    assert "cell" in replace(good, cell_difference=0.006).fault()
    assert "adaptive" in replace(good, adaptive_score=0.89).fault()


def test_the_program_prints_its_tables(tmp_path, capsys, monkeypatch):
    X, y = dataset("SVC", 40)
    X[:, 0] -= 9 * y
    np.savez(tmp_path / "magic.npz", X_train=X, y_train=y, X_test=X, y_test=y)
    monkeypatch.setattr(tuning, "CS", tuning.CS[2:4])
    monkeypatch.setattr(tuning, "PERMUTED_SHAPE", (30, 600))
    monkeypatch.setattr(tuning, "PERMUTATIONS", 7)
    monkeypatch.setattr(tuning, "PEER_PERMUTATIONS", 2)
    names = ["magic", "leave-one-out", "permutations"]
    with joblib.parallel_config(backend="sequential"):
        assert tuning.main(["--data", str(tmp_path), *names, "--repeat", "1"]) == 0
    page = capsys.readouterr().out
    assert "| magic |" in page
    assert "| 40 |" in page
    assert "| 0 of 3 |" in page
    assert tuning.main(["--data", str(tmp_path), "letter"]) == 2
