"""The comparison with gradient boosting. Nothing here depends on a timing."""

import numpy as np

from benchmarks import boosting


def test_ratios_are_ours_over_the_peers_in_geometric_mean():
    Result = boosting.Result
    results = {
        "a": {"widemargin": Result(1, 2), "CatBoost": Result(4, 5)},
        "b": {"widemargin": Result(3, 2), "CatBoost": Result(3, 6)},
    }
    assert "| **0.500** | **4** | **11** |" in boosting.table(results, ["CatBoost"])


def test_the_program_prints_its_table(tmp_path, capsys):
    X = np.random.default_rng(0).normal(size=(40, 2))
    X[:, 0] += 9 * (y := np.arange(40) % 2)
    np.savez(tmp_path / "magic.npz", X_train=X, y_train=y, X_test=X, y_test=1 - y)
    options = ["--data", str(tmp_path), "--peers", "scikit-learn"]
    assert boosting.main([*options, "magic"]) == 0
    assert "| magic | 1 | 1.000 |" in capsys.readouterr().out
    assert boosting.main([*options, "letter"]) == 2


def test_probabilities_are_matched_to_classes_in_any_order():
    classes = np.array(["8", "9", "10"])
    loss = boosting.loss_of(classes, 0.25 + 0.25 * np.eye(3), classes)
    assert abs(loss - np.log(2)) < 1e-12
