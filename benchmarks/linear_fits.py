"""One library's LinearSVC or LinearSVR at the default C, as the child process runs it."""

import math
import signal
import time
import timeit
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.datasets import Matrix

TOLERANCES = [10.0**-digits for digits in range(1, 8)]


@dataclass(frozen=True)
class Variant:
    params: dict[str, str]
    solvers: dict[bool, str]  # LIBLINEAR's, by whether they work on the dual


VARIANTS = {
    "default": Variant({}, {True: "1", False: "2"}),
    "hinge": Variant({"loss": "hinge"}, {True: "3"}),
    "l1": Variant({"penalty": "l1"}, {False: "5"}),
    "crammer-singer": Variant({"multi_class": "crammer_singer"}, {True: "4"}),
}


@dataclass(frozen=True)
class Job:
    library: str  # widemargin, scikit-learn or LIBLINEAR
    estimator: str  # LinearSVC or LinearSVR
    X: Matrix
    y: np.ndarray
    repeat: int
    once_over: float
    variant: str = "default"  # of LinearSVC
    dual: bool = True  # for the peers, as are the next two
    goal: float = 0  # the objective to reach
    allowed: float = math.inf  # seconds for one fit


@dataclass(frozen=True)
class Result:
    seconds: float
    objective: float
    status: str = ""  # of widemargin's certificate
    tol: float = 0  # of a peer


def measure_ours(job: Job) -> Result:
    import widemargin  # here, so that only its own process loads each library

    model = getattr(widemargin, job.estimator)(**VARIANTS[job.variant].params)
    seconds = _least_seconds(job, lambda: model.fit(job.X, job.y))
    return Result(seconds, _objective_of(job, model), model.certificate_.status)


def measure_peer(job: Job) -> Result | None:
    """Return the fit at the first tolerance that reaches the goal, if one does in time."""
    fit = _liblinear(job) if job.library == "LIBLINEAR" else _scikit_learn(job)
    for tol in TOLERANCES:
        end_process_in(job.allowed + 0.5)
        start = time.perf_counter()
        model = fit(tol)
        seconds = time.perf_counter() - start
        end_process_in(math.inf)
        if (reached := _objective_of(job, model)) <= job.goal:
            seconds = _least_seconds(job, partial(fit, tol), [seconds])
            return Result(seconds, reached, tol=tol) if seconds < job.allowed else None
        if seconds >= job.allowed:
            break
    return None


def end_process_in(seconds: float) -> None:
    """A peer's solver cannot be interrupted, but an alarm that nothing handles ends it."""
    signal.setitimer(signal.ITIMER_REAL, seconds if math.isfinite(seconds) else 0)


def _least_seconds(job: Job, fit: Callable[[], Any], so_far: Sequence[float] = ()) -> float:
    times = list(so_far)
    while len(times) < job.repeat and min(times, default=0) <= job.once_over:
        times.append(timeit.timeit(fit, number=1))
    return min(times)


def objective(
    classes: np.ndarray,
    weights: np.ndarray,
    intercepts: np.ndarray,
    X: Matrix,
    y: np.ndarray,
    variant: str = "default",
) -> float:
    """Sum the objectives at C = 1 of hyperplanes that are each positive for one of `classes`."""
    values, is_own = X @ weights.T + intercepts, y[:, None] == classes
    parameters = np.column_stack([weights, intercepts])
    penalty = np.abs(parameters).sum() if variant == "l1" else np.square(parameters).sum() / 2
    if variant == "crammer-singer":
        return float(penalty + ((values + ~is_own).max(axis=1) - values[is_own]).sum())
    slack = np.maximum(1 - np.where(is_own, values, -values), 0)
    return float(penalty + (slack if variant == "hinge" else np.square(slack)).sum())


def _objective_of(job: Job, model: Any) -> float:
    classes, weights, intercepts = _hyperplanes(job, model)
    if job.estimator == "LinearSVC":
        return objective(classes, weights, intercepts, job.X, job.y, job.variant)
    errors = job.X @ weights[0] + intercepts[0] - job.y
    return float((weights[0] @ weights[0] + intercepts[0] ** 2) / 2 + np.abs(errors).sum())


def _scikit_learn(job: Job) -> Callable[[float], Any]:
    from sklearn import svm

    warnings.simplefilter("ignore")
    # Only `tol` may end a fit, since the default limit on passes can leave it short of the goal.
    make = partial(getattr(svm, job.estimator), dual=job.dual, max_iter=10**7, random_state=0)
    return lambda tol: make(tol=tol, **VARIANTS[job.variant].params).fit(job.X, job.y)


def _liblinear(job: Job) -> Callable[[float], Any]:
    from liblinear import liblinearutil

    problem = liblinearutil.problem(job.y.astype(np.float64), sparse.csr_matrix(job.X), bias=1)
    solver = "13 -p 0" if job.estimator == "LinearSVR" else VARIANTS[job.variant].solvers[job.dual]
    flags = f"-q -B 1 -s {solver} -e "
    return lambda tol: liblinearutil.train(problem, liblinearutil.parameter(flags + str(tol)))


def _hyperplanes(job: Job, model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if job.library != "LIBLINEAR":
        weights = np.atleast_2d(model.coef_)
        return getattr(model, "classes_", np.empty(0))[-len(weights) :], weights, model.intercept_
    labels = model.get_labels() if job.estimator == "LinearSVC" else []
    count = len(labels) if len(labels) > 2 else 1
    columns = np.ctypeslib.as_array(model.w, (model.nr_feature + 1, count))
    weights = np.zeros((count, job.X.shape[1]))
    weights[:, : model.nr_feature] = columns[:-1].T
    return np.array(labels[:count]), weights, columns[-1].copy()
