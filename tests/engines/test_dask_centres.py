"""Fits over centres on a cluster."""

import numpy as np
import pytest
from dask_support import actors_left, eventually, problem, sharded, use_workers
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from widemargin import NystroemSVC, NystroemSVR, certify
from widemargin._data.cluster.hosts import Hosts, WorkerLost
from widemargin._solver.centres import gap

pytest.importorskip("dask.array")

ASK = Hosts.ask
IN_PASSES = {"n_components": 20, "gamma": 0.1, "cache_size": 0.01, "random_state": 0}


@pytest.fixture(autouse=True)
def two_workers(client, monkeypatch):
    use_workers(client, monkeypatch, 2)
    monkeypatch.setattr(gap, "_MOST_EXACT_VECTORS", 300)


@pytest.mark.parametrize("cache_size", [0.01, 200])
def test_workers_reach_the_model_of_one_machine(cache_size, client):
    X, y, _ = problem(900, classes=3)
    # One worker has no row of the last pair of classes.
    y[:450], weights = 0, np.arange(900) % 3
    model = NystroemSVC(**IN_PASSES).set_params(cache_size=cache_size, probability=cache_size > 1)
    local = clone(model).fit(X, y, weights)
    model.fit(sharded(sparse.csr_array(X)), y, weights)
    assert_array_equal(model.support_, local.support_)
    assert model.certificate_.primal == pytest.approx(local.certificate_.primal, rel=1e-6)
    assert model.certificate_.dual == pytest.approx(local.certificate_.dual, rel=1e-4)
    assert_array_equal(model.predict(sharded(X)).compute(), local.predict(X))
    assert_allclose(model.probA_, local.probA_, rtol=1e-3)
    assert eventually(lambda: not actors_left(client))


def test_the_messages_of_a_pass_do_not_grow_with_the_rows(monkeypatch):
    sizes, call, wait = [], Hosts._call, Hosts._await

    def sent(hosts, actor, request):
        sizes.append(len(request))
        return call(hosts, actor, request)

    def received(hosts, pending):
        sizes.append(len(reply := wait(hosts, pending)))
        return reply

    monkeypatch.setattr(Hosts, "_call", sent)
    monkeypatch.setattr(Hosts, "_await", received)
    X, y, _ = problem(20_000)
    NystroemSVC(**IN_PASSES).fit(sharded(X), y)
    # The others fetch the centres' candidates, pose the problem and find the certificate.
    assert sum(size > 8 * 21**2 + 500 for size in sizes) <= 2 * 9 < len(sizes) / 10


def test_a_loss_in_any_step_costs_only_time(monkeypatch):
    X, _, quantity = problem(4200)
    made, losses = [], set()

    def failing(self, function, requests):
        made.append(function)
        if len(made) in losses:
            raise WorkerLost
        return ASK(self, function, requests)

    monkeypatch.setattr(Hosts, "ask", failing)
    whole = NystroemSVR(**IN_PASSES).fit(sharded(X), quantity).certificate_
    trips = len(made)
    for lost in ({4, 12, trips // 2, trips - 20}, {trips - 3}, {trips}):
        made.clear()
        losses = lost
        model = NystroemSVR(**IN_PASSES).fit(sharded(X), quantity)
        assert len(made) > max(lost)
        assert model.certificate_.primal == pytest.approx(whole.primal, rel=1e-3)
    losses = set()
    assert certify(model, sharded(X), quantity).primal == pytest.approx(model.certificate_.primal)
