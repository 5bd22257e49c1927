"""The comparison of learned and tuned kernels. Nothing here depends on a timing."""

from dataclasses import replace

import numpy as np

from benchmarks import learning


def test_falling_short_is_a_fault():
    ranked = np.array([0.7, 0.3, 0.0])
    good = learning.Comparison("moons", (300, 3), 0.96, 0.956, 1, 1, ranked, ranked)
    assert good.fault() is None
    assert "against" in replace(good, tuned_score=0.97).fault()
    assert "0.9400" in replace(good, tuned_score=0.8, learned_score=0.94).fault()
    assert "ranked" in replace(good, gammas=ranked[::-1]).fault()


def test_the_program_prints_its_table(tmp_path, capsys):
    X = np.random.default_rng(0).normal(size=(40, 2))
    X[:, 0] += 9 * (y := np.arange(40) % 2)
    np.savez(tmp_path / "magic.npz", X_train=X, y_train=y, X_test=X, y_test=y)
    assert learning.main(["--data", str(tmp_path), "magic"]) == 0
    assert "| magic | 40 × 2 | 1.0000 | 1.0000 |" in capsys.readouterr().out
    assert learning.main(["--data", str(tmp_path), "letter"]) == 2
