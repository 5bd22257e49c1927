"""``fit --centres``, ``compress``, and the advice that leads to them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import runner
from numpy.testing import assert_allclose
from problems import dataset

from widemargin import SVC, SVR, NystroemSVC, load
from widemargin._data.parted import SpooledRows
from widemargin._model import forecast
from widemargin._solver.centres import gap
from widemargin._solver.centres.solver import CentreSolver


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    return runner(tmp_path, monkeypatch, capsys)


def write_folder(table, parts):
    Path("rows").mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), parts)):
        table.iloc[rows].to_parquet(f"rows/part.{number}.parquet")


@pytest.mark.parametrize(
    ("flags", "levels"),
    [("--target kind --proba", 3), ("--target size --kernel laplacian --weights weight", 300)],
)
def test_a_streamed_folder_gives_the_model_of_the_same_rows_in_memory(
    run, flags, levels, monkeypatch
):
    monkeypatch.setattr(CentreSolver, "_has_room_for", lambda *_: False)
    X, y = dataset("SVC", 2400)
    table = pd.DataFrame({"a": X[:, 0], "b": 50 * X[:, 1], "size": X[:, 0] * X[:, 2]})
    table["place"] = [f"p{number % levels}" for number in range(len(y))]
    table["kind"], table["weight"] = np.where(y, "yes", "no"), np.arange(len(y)) % 7
    table.loc[::40, "a"] = table.loc[5, "kind"] = table.loc[9, "size"] = None
    write_folder(table, 3)
    streamed = run(f"fit rows --centres 30 {flags} -o streamed.wm --json").json
    whole = run(f"fit all.csv --centres 30 {flags} -o whole.wm --json", **{"all.csv": table}).json
    assert streamed["support_vectors"] == 30
    for bound in ("primal", "dual"):
        assert streamed["certificate"][bound] == pytest.approx(whole["certificate"][bound], 1e-4)
    method = "predict_proba" if "--proba" in flags else "predict"
    assert_allclose(
        *(getattr(load(f"{n}.wm"), method)(table) for n in ("streamed", "whole")), atol=1e-4
    )
    assert sorted(path.suffix for path in Path().iterdir()) == ["", ".csv", ".csv", ".wm", ".wm"]


def test_only_some_rows_or_columns_of_a_folder_are_ever_in_memory(run, monkeypatch):
    monkeypatch.setattr("widemargin._solver.centres.basis._CELLS_OF_A_PART", 2**14)
    monkeypatch.setattr(gap, "_MOST_EXACT_VECTORS", 100)
    X, y = dataset("SVC", 20_000, 8)
    write_folder(pd.DataFrame(X).add_prefix("x").assign(y=y), 4)
    cells, concat, take = [], pd.concat, SpooledRows.__getitem__

    def counting(function):
        def counted(*arguments, **options):
            cells.append((found := function(*arguments, **options)).size)
            return found

        return counted

    monkeypatch.setattr(pd, "concat", counting(concat))
    monkeypatch.setattr(SpooledRows, "__getitem__", counting(take))
    assert "an estimate, with a standard error of" in run("fit rows --centres 5 -o model.wm").out
    assert len(cells) > 10
    assert max(cells) < X.size / 2


def test_centres_with_a_report_and_with_what_they_cannot_do(run):
    fit = "fit penguins.csv --target species --centres 20 -o model.wm"
    done = run(f"{fit} --report page.html")
    assert not done.err
    for text in (done.out, run("inspect model.wm").out):
        assert "20 centres" in text
        assert "approximate, relative gap" in text
    assert "Relative gap" in Path("page.html").read_text("utf-8")
    for flags in ("--tune", "--nu 0.1", "--C inf", "--learn-kernel", "--formulation linear"):
        assert "--centres" in run(f"{fit} {flags}", 2).err


def test_compress_writes_a_smaller_model_and_says_what_changed(run):
    run("fit penguins.csv --target species -o model.wm")
    found = run("compress model.wm --vectors 25 --data penguins.csv -o small.wm --json").json
    large, small = (
        run(f"predict {name}.wm penguins.csv").out.split() for name in ("model", "small")
    )
    assert (found["n_vectors"], found["rows"]) == (25, len(large) - 1)
    assert found["agreement"] == np.mean(np.equal(large, small)[1:]) > 0.98
    assert "25 vectors, compressed from" in run("inspect small.wm").out
    assert "changes by more than" in run("compress model.wm --vectors 9 -o small.wm").out
    assert "an input" in run("compress model.wm --vectors 9 -o model.wm", 1).err


def test_a_fit_that_would_take_hours_names_the_alternative(run, monkeypatch, capsys):
    monkeypatch.setattr(forecast, "_SECONDS_TO_JUDGE", 0)
    monkeypatch.setattr(forecast, "_SAMPLES", (200, 800))
    X, y = dataset("SVR", 3000)

    def shown(model, targets):
        model.set_params(verbose=True).fit(X, targets)
        return capsys.readouterr().err

    assert "Nystroem" not in shown(SVR(), y)
    monkeypatch.setattr(forecast, "_HOUR", 1e-6)
    assert shown(SVR(), y).count("hours or more. NystroemSVR") == 1
    assert "relative gap" in shown(NystroemSVC(n_components=9), y > 0)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y > 0)
    assert "NystroemSVC (--centres)" in run("fit rows.csv -o model.wm", **{"rows.csv": table}).err
    assert "NystroemSVC" in shown(SVC(), y > 0)
