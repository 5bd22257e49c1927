"""The benchmark of Shapley values. Nothing here depends on a timing."""

from benchmarks import explain

SMALL = ["--vectors", "20", "--rows", "2", "--background", "3", "--peer-rows", "0"]


def test_the_program_prints_its_table_and_checks_the_sums(capsys, monkeypatch):
    assert explain.main(SMALL) == 0
    assert "| matern | 20 |" in capsys.readouterr().out
    monkeypatch.setattr(explain, "AGREEMENT", -1)
    assert explain.main([*SMALL, "--kernels", "rbf"]) == 1
