"""The benchmark of centres runs, and its projection is what it says. Nothing here is timed."""

import pytest

from benchmarks import centres
from benchmarks.cluster_costs import Costs


def test_the_comparison_runs(monkeypatch, capsys):
    monkeypatch.setitem(centres.SETTINGS, "n_components", 30)
    assert centres.main(["peer", "--rows", "2000"]) == 0
    lines = capsys.readouterr().out.splitlines()[2:]
    assert [0.55 < float(line.split("|")[-2]) < 0.8 for line in lines] == [True, True]


def test_each_part_of_the_projection_goes_along_its_line():
    small = Costs(1000, local=3, wall=2, working=4, waiting=1, asking=1)
    large = Costs(2000, local=5, wall=3, working=8, waiting=2, asking=2)
    assert centres.projected(small, large, 10_000, 1) == pytest.approx(21)
    # The client's second stays, and 20 threads share 40 s.
    assert centres.projected(small, large, 10_000, 10) == pytest.approx(1 + 2)
    # Half a second of messages more at each doubling, for each two machines.
    large.asking, large.wall = 2.5, 3.5
    assert centres.projected(small, large, 8000, 10) == pytest.approx(1 + 1.6 + 5 * 1.5)
