"""Fits that run out of time. The clock is a count of the solver's work, so nothing is timed."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from problems import NAMES, dataset, make, outputs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from widemargin import SVC, certify
from widemargin._engines.cpu import CpuDescent
from widemargin._support import deadline


@pytest.fixture
def clock(monkeypatch):
    """A round takes a minute, and a recheck takes `clock.recheck` seconds."""
    clock = SimpleNamespace(now=0.0, update=60, recheck=0)
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def charge_for(name):
        real = getattr(CpuDescent, name)

        def step(*arguments):
            clock.now += getattr(clock, name)
            return real(*arguments)

        monkeypatch.setattr(CpuDescent, name, step)

    charge_for("update")
    charge_for("recheck")
    return clock


@pytest.mark.parametrize("name", NAMES)
def test_a_fit_cut_short_says_so_and_can_go_on(name, clock):
    X, y = dataset(name, 1500)
    with pytest.warns(ConvergenceWarning, match="max_time=120 s"):
        model = make(name, max_time=120, warm_start=True).fit(X, y)
    assert clock.now == 120
    claimed, found = model.certificate_, certify(model, X, y)
    assert claimed.status == found.status == "max_time"
    assert found.kkt_violation <= 1.03 * claimed.kkt_violation
    assert claimed.dual == pytest.approx(found.dual, rel=1e-3)
    best = model.set_params(max_time=None).fit(X, y).certificate_
    assert best.status == certify(model, X, y).status == "optimal"
    assert claimed.dual < best.dual < claimed.primal


@pytest.mark.parametrize("name", NAMES)
def test_ample_time_changes_nothing(name):
    X, y = dataset(name, 700)
    limited, free = make(name, max_time=1e6).fit(X, y), make(name).fit(X, y)
    assert_array_equal(outputs(limited, X), outputs(free, X))


def test_time_is_kept_for_the_last_recheck(clock):
    clock.recheck = 200
    with pytest.warns(ConvergenceWarning):
        SVC(C=100, max_time=900).fit(*dataset("SVC", 4000))
    assert 800 <= clock.now <= 930


@pytest.mark.parametrize("probability", [False, True])
def test_every_pair_is_trained_however_short_the_time(probability):
    X, y = dataset("SVC", 2400, classes=4)
    X += 1.5 * np.eye(4)[y]
    model = SVC(max_time=1e-9, cache_size=2, probability=probability, random_state=0)
    with pytest.warns(ConvergenceWarning, match="max_time.* 6 of 6 class pairs"):
        model.fit(X, y)
    assert model.n_iter_.min() > 0
    assert model.score(X, y) > 0.6
    if probability:
        assert log_loss(y, model.predict_proba(X)) < 0.9


def test_time_that_easy_pairs_leave_goes_to_hard_ones(clock):
    X, y = dataset("SVC", 4000)
    easy = np.random.default_rng(0).normal(size=(4000, 4)) / 100 + 9
    easy[2000:] *= -1
    X, y = np.vstack([X, easy]), np.append(y, np.repeat([2, 3], 2000))
    model = SVC(gamma=0.1, cache_size=4)
    expected = model.fit(X, y).certificate_
    needed, clock.now = clock.now, 0
    model.set_params(max_time=1.3 * needed).fit(X, y)
    assert model.certificate_.status == "optimal"
    assert_allclose(model.certificate_.dual, expected.dual, rtol=1e-5)


def test_folds_that_are_cut_short_are_reported():
    X, y = dataset("SVC", 3000)
    model = SVC(C=1000, gamma=0.3, tol=0.01, warm_start=True, random_state=0).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="or its probabilities"):
        model.set_params(probability=True, max_time=1e-9, tol=0.1).fit(X, y)
    assert model.certificate_.status == "max_time"
    assert certify(model, X, y).status == "optimal"


@pytest.mark.parametrize("limit", [{"max_time": 1e-9}, {"max_iter": 30}], ids=str)
def test_an_early_intercept_is_the_best_for_its_coefficients(limit):
    X, y = dataset("SVC", 1200, classes=4)
    signs, weights = np.where(y == 0, 1, -1), 1 + y / 4
    with pytest.warns(ConvergenceWarning):
        values = SVC(**limit).fit(X, signs, weights).decision_function(X)
    losses = [weights @ np.maximum(1 - signs * (values + shift), 0) for shift in (0, -0.01, 0.01)]
    assert np.argmin(losses) == 0


@pytest.mark.parametrize("seconds", [0, -1, np.nan, "1"])
def test_a_bad_limit_is_refused(seconds):
    with pytest.raises(ValueError, match="max_time"):
        SVC(max_time=seconds).fit(*dataset("SVC"))
