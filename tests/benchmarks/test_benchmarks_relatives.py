"""The benchmark of the relatives. Nothing here depends on a timing."""

from benchmarks import relatives


def test_the_program_prints_its_table_and_checks_the_models(capsys, monkeypatch):
    assert relatives.main(["--rows", "40"]) == 0
    assert "| 40 × 768 |" in capsys.readouterr().out
    monkeypatch.setattr(relatives, "AGREEMENT", -1)
    assert relatives.main(["--rows", "40"]) == 1
