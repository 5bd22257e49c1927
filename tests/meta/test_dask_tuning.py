"""Searches under joblib's Dask back end run on the workers, and find what they would here."""

import os

import joblib
import numpy as np
import pytest
from dask_support import eventually, problem
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVCCV, SVRCV
from widemargin._support.progress import watched_by

GRID = {"Cs": [0.5, 4], "gammas": [0.05, "scale"], "cv": 3}


@pytest.mark.parametrize(
    ("search", "classes"),
    [
        (SVCCV(**GRID, kernel=["rbf", "linear"]), 3),
        (SVCCV(**GRID, scoring="f1"), 2),
        (SVRCV(**GRID), None),
        (SVCCV(cv=3), 2),
    ],
    ids=["kernels", "scorer", "regression", "adaptive"],
)
def test_the_cluster_finds_the_same_scores(client, search, classes):
    X, y, quantity = problem(800 if search.Cs is None else 240, classes or 2)
    y, weights = y if classes else quantity, 1.0 + np.arange(len(y)) % 3
    local = clone(search).fit(X, y, weights)
    with joblib.parallel_config(backend="dask"):
        search.fit(X, y, weights)
    assert search.cv_results_["params"] == local.cv_results_["params"]
    for key in ("split0_test_score", "split2_test_score"):
        np.testing.assert_allclose(search.cv_results_[key], local.cv_results_[key], atol=1e-9)
    assert search.best_params_ == local.best_params_


def test_folds_are_scored_by_several_workers_unless_one_job_is_asked_for(client):
    X, y, _ = problem(240)

    def processes(search):
        with joblib.parallel_config(backend="dask"):
            results = search.fit(X, y).cv_results_
        return {int(pid) for fold in range(3) for pid in results[f"split{fold}_test_score"]}

    search = SVCCV(**GRID | {"gammas": [1, 2, 3, 4]}, scoring=lambda *_: os.getpid())
    spread = processes(search)
    assert len(spread) > 1
    assert spread <= set(client.run(os.getpid).values())
    assert processes(search.set_params(n_jobs=1)) == {os.getpid()}


def test_max_time_keeps_what_was_found(client):
    X, y, _ = problem(240)
    search = SVCCV(Cs=[1, 2, 4], gammas=2.0 ** np.arange(-9, 3), cv=3, max_time=1e-9)
    with joblib.parallel_config(backend="dask"), pytest.warns(ConvergenceWarning, match="max_time"):
        search.fit(X, y)
    assert 1 <= len(search.cv_results_["params"]) < 12


def test_an_interrupt_frees_the_workers(client):
    X, y, _ = problem(240)

    def interrupt(progress):
        raise KeyboardInterrupt

    search = SVCCV(Cs=[1], gammas=2.0 ** np.arange(-9, 3), cv=3)
    with (
        joblib.parallel_config(backend="dask"),
        watched_by(interrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        search.fit(X, y)
    assert not hasattr(search, "best_params_")
    assert eventually(lambda: not any(client.processing().values()))
