import pytest

from benchmarks import everyday


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(everyday, "SECONDS", 0)
    monkeypatch.setattr(everyday, "find_spec", lambda name: None)


def test_the_program_prints_a_line_for_each_job(capsys):
    assert everyday.main(["tiny", "tiny-regression"]) == 0
    printed = capsys.readouterr().out
    assert "| tiny | SVC | 178 × 13 |" in printed
    assert "| geometric mean |" in printed


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_fit_that_is_not_optimal_fails_it(monkeypatch, capsys):
    cut_short = everyday.Job("SVC", everyday.shapes.wine, {"max_iter": 3})
    monkeypatch.setitem(everyday.JOBS, "tiny", cut_short)
    assert everyday.main(["tiny"]) == 1
    assert "FAILED tiny" in capsys.readouterr().out
