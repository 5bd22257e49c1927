"""Lost workers, interruptions and bad input, on a cluster."""

import os
import signal

import numpy as np
import pandas as pd
import pytest
from dask_support import WORKERS, actors_left, eventually, problem, sharded, use_workers

from widemargin import SVC, SVCCV, SVR, certify
from widemargin._data.cluster.hosts import Hosts, WorkerLost
from widemargin._engines.dask import coordinator
from widemargin._support.progress import watched_by

da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")

ASK = Hosts.ask


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(coordinator, "_BLOCK_SIZE", 384)


def lose_workers_at(monkeypatch, trips):
    """Make these trips fail as if a worker had died. Return the list of all trips."""
    made = []

    def failing(self, function, requests):
        made.append(function)
        if len(made) in trips:
            raise WorkerLost
        return ASK(self, function, requests)

    monkeypatch.setattr(Hosts, "ask", failing)
    return made


def test_a_killed_worker_costs_only_time(client, monkeypatch):
    monkeypatch.setattr("widemargin._data.cluster.client._REPLACEMENT_SECONDS", 0)
    X, y, _ = problem(1500)
    victim, rounds = next(iter(client.run(os.getpid).values())), []

    def kill_in_the_third_round(progress):
        rounds.append(progress)
        if len(rounds) == 3:
            os.kill(victim, signal.SIGKILL)

    with watched_by(kill_in_the_third_round):
        model = SVC(tol=1e-6).fit(sharded(X), y)
    client.wait_for_workers(WORKERS, timeout=60)
    assert len(rounds) > 4
    assert victim not in client.run(os.getpid).values()
    assert certify(model, X, y).status == "optimal"
    assert model.certificate_.dual == pytest.approx(SVC(tol=1e-6).fit(X, y).certificate_.dual, 1e-8)


def test_a_loss_in_any_step_is_survived(client, monkeypatch):
    X, _, quantity = problem(500)
    use_workers(client, monkeypatch, 2)
    made = lose_workers_at(monkeypatch, ())
    dual = SVR().fit(sharded(X), quantity).certificate_.dual
    # From the first trip to the recheck, the final gains and the support vectors.
    for trips in ({1, 4, 9, 14}, *({len(made) - back} for back in (0, 1, 3))):
        lose_workers_at(monkeypatch, trips)
        model = SVR().fit(sharded(X), quantity)
        assert certify(model, X, quantity).status == "optimal"
        assert model.certificate_.dual == pytest.approx(dual, rel=1e-4)


def test_endless_losses_and_changed_rows_are_errors(client, monkeypatch):
    X, y, _ = problem(300)
    lose_workers_at(monkeypatch, {3})
    noisy = sharded(X).map_blocks(lambda X: X + np.random.default_rng().random(X.shape))
    with pytest.raises(ValueError, match="partition 0 of X came out differently"):
        SVC().fit(noisy, y)
    lose_workers_at(monkeypatch, range(1000))
    with pytest.raises(ConnectionError, match="running out of memory"):
        SVC().fit(sharded(X), y)


def test_an_interrupt_frees_the_workers_and_keeps_the_old_model(client, monkeypatch):
    X, y, _ = problem()
    model = SVC().fit(X[:50], y[:50])
    waits, wait = [], Hosts._await

    def interrupted(self, call):
        waits.append(call)
        if len(waits) == 30:
            assert actors_left(client) == WORKERS
            raise KeyboardInterrupt
        return wait(self, call)

    monkeypatch.setattr(Hosts, "_await", interrupted)
    with pytest.raises(KeyboardInterrupt) as _traceback_is_kept:
        model.fit(sharded(X), y)
    assert model.shape_fit_ == (50, 6)
    assert eventually(lambda: not actors_left(client) and not any(client.has_what().values()))


def test_a_bad_cell_is_named(client):
    X, y, _ = problem(300)
    X[207, 4] = np.nan
    with pytest.raises(ValueError, match=r"NaN in partition 2, at row 7 .* column 4\."):
        SVC().fit(sharded(X), y)
    X[207, 4] = -np.inf
    table = pd.DataFrame(X, columns=list("abcdef"))
    with pytest.raises(ValueError, match=r"infinity in partition 2, at row 7 .* column 'e'"):
        SVC().fit(dd.from_pandas(table, 3), y)
    with pytest.raises(ValueError, match=r"partition 0 of X: .*'oak'"):
        SVC().fit(dd.from_pandas(table.assign(e="oak"), 3), y)
    assert not actors_left(client)


def test_what_cannot_work_says_why(client):
    X, y, quantity = problem(60)
    for model, rows, target, message in [
        (SVC(kernel="precomputed"), X @ X.T, y, "precomputed.* cannot be trained on a Dask"),
        (SVC(device="cuda"), X, y, "pass device='cpu'"),
        (SVC(), X, y[1:], "y has 59 entries, but X has 60 rows"),
        (SVC(), X, None, "requires y"),
        (SVC(), X, 0 * y, "got 1 class"),
        (SVR(), X, np.where(y, quantity, np.nan), "y contains NaN"),
        (SVC(), X[:, 0], y, "partition 0 of X: Expected 2D"),
        (SVC(kernel=lambda X, Z: X), X, y, "must return shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(sharded(rows), target)
    with pytest.raises(ValueError, match="X has no rows"):
        SVC().fit(sharded(X)[:0], y[:0])
    with pytest.raises(TypeError, match=r"X\.compute\(\) or a sample"):
        SVCCV().fit(sharded(X), y)


def test_a_missing_client_is_explained():
    X, y, _ = problem(60)
    with pytest.raises(ValueError, match=r"no Dask client.*dask\.distributed\.Client\(\)"):
        SVC().fit(sharded(X), y)
