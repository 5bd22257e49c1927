"""The cluster benchmark's accounts and checks. Nothing here depends on a timing."""

from dataclasses import replace

import numpy as np
import pytest
from dask_support import problem, use_workers

from benchmarks import cluster
from benchmarks.cluster_costs import Costs, break_even, extrapolated, projection

# 10 s on the client, 80 s of kernel sums, 2 s of messages, 1.25 GB in 1,000 trips.
COSTS = Costs(100_000, 60, 52, 80, 40, 42, 1000, 1_250_000_000, 125_000_000, [3_000_000])


def test_the_projection_is_the_sum_of_its_stated_parts():
    np.testing.assert_allclose(COSTS.terms(10), [10, 4, 10, 1 + 0.8 + 1])
    assert extrapolated([COSTS], 200_000, 10) == pytest.approx(2 * 22.8 + 4 * 4)
    # 60 k² = 22.8 k + 4 k²
    assert break_even([COSTS], 10) == pytest.approx(100_000 * 22.8 / 56, rel=0.04)
    assert "projection" in projection([COSTS])[1]


def test_each_promise_can_fail():
    def faults(**changes):
        return " ".join(cluster.race_table([COSTS, replace(COSTS, **changes)], 60)[1])

    assert not faults()
    assert "1.5×" in faults(wall=91)
    assert "under 60 s" in faults(local=59)
    assert "not optimal" in faults(is_optimal=False)
    assert "grow" in faults(round_bytes=[4_000_000])
    duals = {"one machine": 1.0, "near": 1 + 9e-6, "far": 1 + 2e-5, "unfinished": np.nan}
    assert [fault.split()[-1] for fault in cluster.objectives_table(duals)[1]] == [
        "far",
        "unfinished",
    ]


def test_a_fit_is_accounted_for(client, monkeypatch):
    use_workers(client, monkeypatch, 2)
    X, y, _ = problem(300)
    costs = cluster.race(client, X, y)
    assert costs.trips > len(costs.round_bytes) > 0
    assert costs.all_bytes > sum(costs.round_bytes) > X.nbytes
    assert 0 < costs.copied_bytes < costs.all_bytes / 2
