"""One library's one-vs-rest fit with the squared hinge, as the child process runs it."""

import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.datasets import Matrix
from benchmarks.engines import OURS


@dataclass(frozen=True)
class Job:
    library: str  # widemargin, scikit-learn or LIBLINEAR
    X: Matrix
    y: np.ndarray
    repeat: int
    once_over: float
    dual: bool = False  # this and `tol` are for the peers
    tol: float = 0.1


@dataclass(frozen=True)
class Result:
    seconds: float
    objective: float
    status: str = ""  # of widemargin's certificate


def measure_fit(job: Job) -> Result:
    fit = _liblinear(job) if job.library == "LIBLINEAR" else _estimator(job)
    seconds = np.inf
    for _ in range(job.repeat):
        start = time.perf_counter()
        model = fit()
        seconds = min(seconds, time.perf_counter() - start)
        if seconds > job.once_over:
            break
    status = model.certificate_.status if job.library == OURS else ""
    return Result(seconds, objective(*_hyperplanes(job, model), job.X, job.y), status)


def objective(
    classes: np.ndarray, weights: np.ndarray, intercepts: np.ndarray, X: Matrix, y: np.ndarray
) -> float:
    """Sum the objectives at C = 1 of hyperplanes that are each positive for one of `classes`."""
    margins = np.where(y[:, None] == classes, 1, -1) * (X @ weights.T + intercepts)
    penalty = (np.square(weights).sum() + np.square(intercepts).sum()) / 2
    return float(penalty + np.square(np.maximum(1 - margins, 0)).sum())


def _estimator(job: Job) -> Any:
    # Imported here, so that only its own process loads each library.
    if job.library == OURS:
        from widemargin import LinearSVC

        model = LinearSVC()
    else:
        from sklearn.svm import LinearSVC as PeerSVC

        warnings.simplefilter("ignore")
        model = PeerSVC(dual=job.dual, tol=job.tol, random_state=0)
    return lambda: model.fit(job.X, job.y)


def _liblinear(job: Job) -> Any:
    from liblinear import liblinearutil

    problem = liblinearutil.problem(job.y.astype(np.float64), sparse.csr_matrix(job.X), bias=1)
    settings = liblinearutil.parameter(f"-q -B 1 -s {1 if job.dual else 2} -e {job.tol}")
    return lambda: liblinearutil.train(problem, settings)


def _hyperplanes(job: Job, model: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    if job.library != "LIBLINEAR":
        return model.classes_[-len(model.coef_) :], model.coef_, model.intercept_
    labels = model.get_labels()
    count = 1 if len(labels) == 2 else len(labels)
    columns = np.ctypeslib.as_array(model.w, (model.nr_feature + 1, count))
    weights = np.zeros((count, job.X.shape[1]))
    weights[:, : model.nr_feature] = columns[:-1].T
    return np.array(labels[:count]), weights, columns[-1].copy()
