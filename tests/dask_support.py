"""The cluster that the Dask tests share, and data for it."""

import logging
import subprocess
import sys
import time
from contextlib import contextmanager
from subprocess import PIPE

import numpy as np

WORKERS = 4


@contextmanager
def running_cluster():
    """Yield the scheduler's address. In this process, it would disturb tests of memory."""
    with subprocess.Popen([sys.executable, __file__], stdin=PIPE, stdout=PIPE, text=True) as child:
        yield child.stdout.readline().strip()


def serve_until_input_ends():
    import dask
    from distributed import LocalCluster

    # The profiler would keep idle workers busy.
    dask.config.set({"distributed.worker.profile.enabled": False})
    with LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    ) as cluster:
        print(cluster.scheduler_address, flush=True)
        sys.stdin.read()


def problem(rows=1200, classes=2, features=6):
    """Return rows, their classes and a quantity."""
    from sklearn.datasets import make_classification

    X, y = make_classification(
        rows, features, n_informative=4, n_classes=classes, flip_y=0.05, random_state=0
    )
    return X, y, np.sin(X[:, 0]) + 0.3 * X[:, 1]


def sharded(X, chunks=None):
    import dask.array as da

    return da.from_array(X, chunks=(chunks or -(-X.shape[0] // 3), *X.shape[1:]), asarray=False)


def use_workers(client, monkeypatch, count):
    """Hide all but some of the workers from fits."""
    chosen = dict(list(client.nthreads().items())[:count])
    monkeypatch.setattr(client, "nthreads", lambda: chosen)


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def actors_left(client):
    return sum(client.run(lambda dask_worker: len(dask_worker.state.actors)).values())


if __name__ == "__main__":
    serve_until_input_ends()


def shuffled_anew(rows):
    """It is here because the workers can import this module, and not the tests' own."""
    return rows.sample(frac=1, random_state=np.random.default_rng()).reset_index(drop=True)
