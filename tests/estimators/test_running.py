"""Threads, forks, Ctrl-C, progress and memory."""

import multiprocessing
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from numpy.testing import assert_array_equal
from problems import ESTIMATORS, NAMES, dataset, make, outputs, word_counts
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info, threadpool_limits

from widemargin import SVC
from widemargin._engines.cpu import CpuDescent
from widemargin._native import thread_count
from widemargin._support.blas import one_blas_thread
from widemargin._support.progress import watched_by


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "data", "cache_size"),
    [(name, dataset(name, 3000), 200) for name in NAMES]
    + [("SVC", dataset("SVC", 3000, 60, classes=5), size) for size in (3, 200)]
    + [("SVC", word_counts(2500, 10**5), 200)],
)
def test_any_thread_count_gives_the_same_model(name, data, cache_size, instruction_set):
    X, y = data
    first, *others = (make(name, n_jobs=n, cache_size=cache_size).fit(X, y) for n in (1, 2, 7))
    for model in others:
        assert model.certificate_ == first.certificate_
        assert (model.dual_coef_ != first.dual_coef_).sum() == 0
        assert_array_equal(outputs(model, X[:500]), outputs(first, X[:500]))


def fitted_coefficients(_=None):
    return SVC(n_jobs=2).fit(*dataset("SVC", 3000)).dual_coef_


def test_concurrent_fits_equal_a_fit_alone():
    alone = fitted_coefficients()
    with ThreadPoolExecutor(3) as pool:
        for coefficients in pool.map(fitted_coefficients, range(6)):
            assert_array_equal(coefficients, alone)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit():
    parent = fitted_coefficients()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fitted_coefficients).get(60), parent)


def outputs_of(name):
    X, y = dataset(name, 300, classes=3)
    return outputs(make(name, n_jobs=2).fit(X, y), X)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_fit_the_other_estimators():
    names = [name for name in ESTIMATORS if name not in NAMES]
    parent = [outputs_of(name) for name in names]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for found, expected in zip(pool.map_async(outputs_of, names).get(60), parent, strict=True):
            assert_array_equal(found, expected)


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr("widemargin._native._cores", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(8, user_api="openmp"):
        yield


def test_thread_count(eight_cores, monkeypatch):
    assert [thread_count(n) for n in (None, -1, -3, -20, 3)] == [8, 8, 6, 1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert [thread_count(n) for n in (None, -1, 3)] == [2, 2, 3]


def test_threadpoolctl_limits_the_threads(eight_cores):
    with threadpool_limits(3):
        assert [thread_count(n) for n in (None, 5)] == [3, 5]
    assert thread_count(None) == 8


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["threading", "multiprocessing", "loky"])
def test_joblibs_workers_share_the_cores(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = Parallel(2, backend=backend)(delayed(thread_count)(None) for _ in range(4))
    assert max(counts) <= max(cpu_count() // 2, 1)


def test_a_pool_of_threads_leaves_no_core_idle(eight_cores, monkeypatch):
    monkeypatch.setattr("widemargin._native._openmp_limit", lambda: 0)
    assert Parallel(2, backend="threading")([delayed(thread_count)(None)]) == [4]
    assert Parallel(1)([delayed(thread_count)(None)]) == [8]


def test_blas_gets_its_threads_back_whichever_fit_ends_last():
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(1) as pool:
        limits, first, second = threadpool_info(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        pool.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert {one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"} == {1}
        pool.submit(second.__exit__, None, None, None).result()
        assert threadpool_info() == limits


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fits_and_predictions_in_threads_equal_those_alone(name):
    X, y = dataset(name, 150, classes=3)
    alone = outputs(make(name).fit(X, y), X)
    with threadpool_limits(2, user_api="blas"), ThreadPoolExecutor(4) as pool:
        limits, shared = threadpool_info(), make(name).fit(X, y)
        jobs = [pool.submit(lambda: outputs(make(name).fit(X, y), X)) for _ in range(6)]
        jobs += [pool.submit(outputs, shared, X) for _ in range(4)]
        for job in jobs:
            assert_array_equal(job.result(), alone)
        assert threadpool_info() == limits


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_n_jobs_reaches_the_core(n_jobs):
    threads = lambda: set(os.listdir("/proc/self/task"))  # noqa: E731
    X, y = dataset("SVC", 5000)
    before, seen = threads(), []
    with watched_by(lambda _: seen.append(len(threads() - before))):
        SVC(n_jobs=n_jobs).fit(X, y)
    assert max(seen) == n_jobs - 1


@pytest.mark.parametrize("shrinking", [False, True])
def test_shrinking_reaches_the_engine(shrinking, monkeypatch):
    calls = []
    monkeypatch.setattr(CpuDescent, "shrink", lambda _, chosen: calls.append(chosen))
    SVC(shrinking=shrinking).fit(*dataset("SVC", 1000))
    assert bool(calls) == shrinking


def seconds_to_stop(action):
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.4, interrupt)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            action()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    return time.monotonic() - sent[0]


@pytest.mark.resources
@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 5), ("OneClassSVM", 1)])
def test_ctrl_c_stops_a_fit(name, classes, n_jobs):
    X, y = dataset(name, 100_000, 50, classes=classes)
    model = make(name, gamma=0.5, n_jobs=n_jobs)
    assert seconds_to_stop(lambda: model.fit(X, y)) < 0.5
    assert not hasattr(model, "n_features_in_")


@pytest.mark.resources
def test_ctrl_c_stops_a_prediction():
    X, y = dataset("SVC", 6000, 50)
    model = SVC(gamma=0.5, n_jobs=2).fit(X, y)
    before, many = outputs(model, X[:9]), np.tile(X, (50, 1))
    assert seconds_to_stop(lambda: model.decision_function(many)) < 0.5
    assert_array_equal(outputs(model, X[:9]), before)


def test_verbose_shows_progress(capsys):
    X, y = dataset("SVC", 2000, classes=3)
    SVC().fit(X, y)
    assert capsys.readouterr() == ("", "")
    model = SVC(verbose=True).fit(X, y)
    first, *_, last = capsys.readouterr().err.splitlines()
    assert re.search(r" 0% +pairs 0/3 +steps 0 +KKT violation 2\.00e\+00", first)
    assert re.search(rf"100% +pairs 3/3 +steps {model.n_iter_.sum():,} ", last)


MEASURE_MEMORY = """
import re, sys, numpy as np, widemargin
peak = lambda: int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
rng = np.random.default_rng(0)
X = rng.normal(size=(30_000, 10))
y = np.digitize(X[:, 0] + 0.1 * rng.normal(size=len(X)), np.linspace(-1, 1, int(sys.argv[1]) - 1))
widemargin.SVC().fit(X[:600], y[:600])
open("/proc/self/clear_refs", "w").write("5")
before = peak()
model = widemargin.SVC(cache_size=10, n_jobs=4).fit(X, y)
print(peak() - before, (X.nbytes * 3 + model.dual_coef_.nbytes * 2) / 2**20)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.resources
@pytest.mark.parametrize("classes", [2, 12])
def test_memory_stays_within_the_cache_and_a_few_copies_of_the_data(classes):
    command = [sys.executable, "-c", MEASURE_MEMORY, str(classes)]
    used, copies = map(float, subprocess.check_output(command).split())
    assert used < 10 + copies


def test_a_limit_warns_with_scikit_learns_own_category():
    X = np.random.default_rng(0).normal(size=(50, 2))
    with pytest.warns(ConvergenceWarning) as caught:
        SVC(max_iter=1).fit(X, X[:, 0] > 0)
    assert [each.category for each in caught] == [ConvergenceWarning]
