"""Time one library on one workload, in a process of its own.

A fresh process keeps one library's thread pools, caches and freed memory from helping or
hindering the next. `call_in_child` starts this module as a program, which then does the job.
"""

import argparse
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from benchmarks.datasets import Matrix, Split
from benchmarks.engines import Engine
from benchmarks.optimality import kkt_violation
from benchmarks.workloads import Workload

WARM_UP_ROWS = 300

Question, Answer = TypeVar("Question"), TypeVar("Answer")


class EngineError(Exception):
    """The child process crashed or ran out of time."""


class OutOfTime(EngineError):
    pass


@dataclass(frozen=True)
class Job:
    engine: Engine
    workload: Workload
    split: Split
    repeat: int
    once_over: float  # seconds; a step that takes longer is not repeated


@dataclass(frozen=True)
class Result:
    fit_seconds: float
    predict_seconds: float
    extra_mb: float | None  # None where the system cannot tell
    support_vectors: int
    score: float
    kkt_violation: float


@dataclass(frozen=True)
class Cost:
    seconds: float
    extra_mb: float | None
    support_vectors: int


def add_repeat_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeat", type=int, default=3, metavar="N", help="keep the best of N runs (default: 3)"
    )
    parser.add_argument(
        "--once-over",
        type=float,
        default=20,
        metavar="SECONDS",
        help="do not repeat a fit or prediction that takes longer than this (default: 20)",
    )


def add_options(parser: argparse.ArgumentParser) -> None:
    add_repeat_options(parser)
    parser.add_argument(
        "--timeout", type=float, metavar="SECONDS", help="limit for one library on one workload"
    )


def in_child(job: Job, timeout: float | None) -> Result:
    """Return what `measure(job)` gives in a new Python process."""
    return call_in_child(measure, job, timeout)


def call_in_child(
    function: Callable[[Question], Answer], job: Question, timeout: float | None
) -> Answer:
    """The child imports the function by name, so it cannot belong to the running program."""
    search_path = [str(Path(__file__).resolve().parent.parent), os.environ.get("PYTHONPATH")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))}
    with tempfile.TemporaryDirectory() as directory:
        # Prepared data spares the child the parsing, whose freed memory would hide the fit's.
        question, answer = Path(directory, "job.pickle"), Path(directory, "answer.pickle")
        with question.open("wb") as file:
            pickle.dump((function, job), file, pickle.HIGHEST_PROTOCOL)
        try:
            child = subprocess.run(
                [sys.executable, "-m", "benchmarks.measure", question, answer],
                env=environment,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise OutOfTime(f"stopped after {timeout:g} s") from None
        if child.returncode == -signal.SIGALRM:
            raise OutOfTime("stopped by its own alarm")
        if child.returncode != 0:
            last_line = child.stderr.strip().rpartition("\n")[2]
            raise EngineError(f"exit status {child.returncode}. {last_line}".strip())
        return pickle.loads(answer.read_bytes())


def measure(job: Job) -> Result:
    """Warm up, time the fit and the prediction, and only then check the model."""
    engine, workload = job.engine, job.workload
    X, y, X_test, y_test = job.split
    train, test = (rows.astype(engine.dtype, copy=False) for rows in (X, X_test))
    _warm_up(job, train)
    fit, extra_mb, model = best(job, lambda rows: engine.build(workload).fit(rows, y), train)
    predict, _, predicted = best(job, model.predict, test)
    return Result(
        fit_seconds=fit,
        predict_seconds=predict,
        extra_mb=extra_mb,
        support_vectors=len(model.support_),
        score=workload.score(y_test, predicted),
        kkt_violation=kkt_violation(model, workload, X, y),
    )


def certified_fit(job: Job) -> Cost:
    """Time a widemargin fit, taking its certificate's word that it is optimal."""
    X, y = job.split[:2]
    _warm_up(job, X)
    seconds, extra_mb, model = best(
        job, lambda rows: job.engine.build(job.workload).fit(rows, y), X
    )
    if model.certificate_.status != "optimal":
        raise EngineError(f"the fit ended as {model.certificate_.status!r}")
    return Cost(seconds, extra_mb, len(model.support_))


def seconds_by_threads(job: Job) -> list[float]:
    """Time a fit on one thread and on two. They take turns, since a machine's speed drifts."""
    turns = [
        replace(job, engine=replace(job.engine, settings={"n_jobs": count}), repeat=1)
        for count in (1, 2)
    ]
    least = [np.inf] * len(turns)
    for _ in range(job.repeat):
        least = [min(a, certified_fit(turn).seconds) for a, turn in zip(least, turns, strict=True)]
        if least[0] > job.once_over:
            break
    return least


def one_row_seconds(job: Job) -> float:
    model, row = job.engine.build(job.workload).fit(*job.split[:2]), job.split.X_test[:1]
    return min(timeit.repeat(lambda: model.predict(row), number=200, repeat=5 * job.repeat)) / 200


def matrix_product_rate(side: int = 1536) -> float:
    """Return the floating-point operations a second of NumPy's float32 product, on all cores."""
    matrix = np.random.default_rng(0).random((side, side), np.float32)
    other, product = matrix.copy(), np.empty_like(matrix)
    times = timeit.repeat(lambda: np.matmul(matrix, other, out=product), number=1, repeat=5)
    return 2 * side**3 / min(times)


def _warm_up(job: Job, X: Matrix) -> None:
    y = job.split.y
    few = np.random.default_rng(0).permutation(len(y))[:WARM_UP_ROWS]
    job.engine.build(job.workload).fit(X[few], y[few]).predict(X[few])


def best(job: Job, step: Callable[[Matrix], Any], X: Matrix) -> tuple[float, float | None, Any]:
    """Return the step's shortest time, the extra memory of its first run, and its last result."""
    seconds, extra_mb, result = np.inf, None, None
    for run in range(job.repeat):
        rows = X.copy()  # so that nothing can be remembered about the array from the last run
        before = _reset_peak_mb() if run == 0 else None
        start = time.perf_counter()
        result = step(rows)
        seconds = min(seconds, time.perf_counter() - start)
        if before is not None:
            extra_mb = _peak_mb() - before
        if seconds > job.once_over:
            break
    return seconds, extra_mb, result


def _reset_peak_mb() -> float | None:
    """Lower the recorded peak of resident memory to its present level, which only Linux can."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
        return _peak_mb()
    except (OSError, KeyError):
        return None


def _peak_mb() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    return int(status["VmHWM"].split()[0]) / 1024


def _main(question: str, answer: str) -> None:
    with open(question, "rb") as file:
        function, job = pickle.load(file)
    Path(answer).write_bytes(pickle.dumps(function(job)))


if __name__ == "__main__":
    _main(*sys.argv[1:])
