"""Forking, and ending the program, while other threads are at work."""

import multiprocessing
import subprocess
import sys
import threading
from contextlib import contextmanager
from importlib import import_module

import pytest
from problems import dataset
from threadpoolctl import threadpool_info, threadpool_limits

import widemargin
import widemargin._support.forks
from widemargin import SVC, KernelRidge
from widemargin.kernels import FeatureMap

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

X, Y = dataset("SVC")


def succeeds_in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(30)
    child.kill()
    return child.exitcode == 0


@contextmanager
def paused_thread(work):
    """Run ``work(pause)`` in a thread, and yield while that is inside `pause`."""
    paused, resumed = threading.Event(), threading.Event()
    thread = threading.Thread(target=work, args=[lambda: (paused.set(), resumed.wait())])
    thread.start()
    try:
        assert paused.wait(30)
        yield
    finally:
        resumed.set()
        thread.join()


def fit_ridge(pause):
    """The kernel pauses when it is asked for the whole matrix, under the limit on BLAS."""
    rows, targets = dataset("KernelRidge", 300)
    KernelRidge(kernel=lambda A, B: (len(A) == 300 and pause(), A @ B.T)[1]).fit(rows, targets)


def test_a_child_fits_beside_a_fit():
    with paused_thread(fit_ridge):
        assert succeeds_in_a_child(lambda: KernelRidge().fit(X, Y))


def test_a_child_predicts_beside_a_first_prediction():
    hooks = []
    model = SVC(kernel=FeatureMap(lambda A: ([hook() for hook in hooks], A)[1])).fit(X, Y)

    def predict(pause):
        hooks.append(pause)
        model.predict(X)

    with paused_thread(predict):
        assert succeeds_in_a_child(lambda: (hooks.clear(), model.predict(X)))


def test_a_child_gets_its_blas_threads_back():
    def check():
        assert threadpool_info() == limits

    with threadpool_limits(2, user_api="blas"):
        limits = threadpool_info()
        KernelRidge().fit(X, Y)  # after which threadpoolctl heeds other threads too
        with paused_thread(fit_ridge):
            assert threadpool_info() != limits
            assert succeeds_in_a_child(check)


def test_a_child_uses_a_module_that_a_thread_was_importing(tmp_path, monkeypatch):
    source = "import time, widemargin\nwidemargin.started.set()\ntime.sleep(0.2)\nwhole = True"
    (tmp_path / "_slow.py").write_text(source)
    monkeypatch.setattr(widemargin, "__path__", [*widemargin.__path__, str(tmp_path)])
    monkeypatch.setattr(widemargin, "started", threading.Event(), raising=False)
    threading.Thread(target=import_module, args=["widemargin._slow"]).start()
    try:
        assert widemargin.started.wait(30)
        assert succeeds_in_a_child(lambda: import_module("widemargin._slow").whole)
    finally:
        del sys.modules["widemargin._slow"]


SERVER = """
import threading, time, numpy as np, widemargin
X = np.random.default_rng(0).normal(size=(3000, 20))
y = X[:, 0] * X[:, 1] > 0
model = widemargin.SVC().fit(X[:500], y[:500])
model.predict(X)

def serve(job):
    while True:
        job()

for job in (lambda: model.decision_function(X), lambda: widemargin.SVC().fit(X, y)):
    threading.Thread(target=serve, args=[job], daemon=True).start()
time.sleep(0.1)
"""


def test_a_program_ends_quietly_while_daemon_threads_fit_and_predict():
    done = subprocess.run([sys.executable, "-c", SERVER], capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, b"")
