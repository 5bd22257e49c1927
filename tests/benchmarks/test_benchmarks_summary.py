"""The table and chart that are made from saved results, and the scaling measurements."""

import numpy as np
import pytest
from problems import dataset

from benchmarks import measure, report, scaling, summary
from benchmarks.datasets import Split
from benchmarks.engines import ENGINES, OURS
from benchmarks.workloads import Workload

MACHINE = {"cpu": "Z", "cores": 2, "system": "S", "versions": {}, "flops": 1e6}


def saved(path, kkt_violation=1e-3, **seconds):
    results = {
        engine.replace("_", "-"): measure.Result(time, time / 10, 5, 100, 0.9, kkt_violation)
        for engine, time in seconds.items()
    }
    comparison = report.Comparison("a9a", (1000, 50), 5, results, row_terms=5)
    path.write_text(report.as_json([comparison], MACHINE, []))
    return str(path)


def test_each_ratio_is_taken_within_its_own_run(tmp_path, capsys):
    slow = saved(tmp_path / "slow.json", widemargin=4, sklearn=200)
    quick = saved(tmp_path / "quick.json", widemargin=2, onedal=30, onedal_2000=20)
    assert summary.main([slow, quick, "--chart", str(tmp_path / "chart.png")]) == 0
    printed = capsys.readouterr().out
    assert "| a9a | 1,000 × 50 | 2.00 | 50.0× | 10.0× | 2.0× | 5 | 0.200 |" in printed
    assert "Fitting 1 workloads of the suite: 10.0×" in printed
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_a_failed_run_is_not_summarised(tmp_path, capsys):
    assert summary.main([saved(tmp_path / "bad.json", 0.1, widemargin=1, sklearn=9)]) == 2
    assert "failed on a9a" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_only_a_certified_fit_counts():
    X, y = dataset("SVC")
    job = lambda **params: measure.Job(  # noqa: E731
        ENGINES[OURS], Workload("", "SVC", params), Split(X, y, X, y), 1, np.inf
    )
    assert 0 < measure.certified_fit(job()).support_vectors < len(y)
    with pytest.raises(measure.EngineError, match="max_iter"):
        measure.certified_fit(job(max_iter=1))


def test_scaling_names_missing_data(tmp_path, capsys):
    assert scaling.main(["rows", "codrna", "--data", str(tmp_path)]) == 2
    assert "codrna" in capsys.readouterr().err
