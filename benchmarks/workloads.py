"""The problems that every library is given: a data set, its preparation and the settings."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.metrics import accuracy_score, r2_score
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

from benchmarks import datasets
from benchmarks.datasets import Split
from benchmarks.sources import DataError, Folder

TOL = 1e-3  # every library's default
MAX_TEST_ROWS = 20_000

_SCALERS = {
    "none": FunctionTransformer,
    "z-score": StandardScaler,
    "0..1": MinMaxScaler,
    "-1..1": lambda: MinMaxScaler((-1, 1)),
    "bytes": lambda: FunctionTransformer(lambda X: X / 255),
}


@dataclass(frozen=True)
class Workload:
    """One problem. Every scaling is learned from the training rows alone."""

    data: str
    estimator: Literal["SVC", "NuSVC", "SVR", "OneClassSVM", "LinearSVC"]
    params: dict[str, Any]
    scaling: str = "none"
    max_rows: int | None = None
    test_on_rest: bool = False  # the test rows are all those after the first `max_rows`
    one_against_rest: int | None = None
    csr: bool = False

    def load(self, folder: Folder) -> Split:
        """Return the prepared problem, with float64 features."""
        X, y, X_test, y_test = datasets.read(self.data, folder)
        if self.test_on_rest:
            X_test = sparse.vstack([sparse.csr_matrix(X[self.max_rows :]), X_test], format="csr")
            y_test = np.concatenate([y[self.max_rows :], y_test])
        X, y = X[: self.max_rows], y[: self.max_rows]
        X_test, y_test = X_test[:MAX_TEST_ROWS], y_test[:MAX_TEST_ROWS]
        if len(y) == 0 or len(y_test) == 0:
            raise DataError(f"{self.data} in {folder.path} has too few rows to train and test on")

        if self.csr:
            X, X_test = (sparse.csr_matrix(rows, dtype=np.float64) for rows in (X, X_test))
        else:
            X, X_test = (datasets.dense(rows).astype(np.float64) for rows in (X, X_test))
            scaler = _SCALERS[self.scaling]().fit(X)
            X, X_test = (np.ascontiguousarray(scaler.transform(rows)) for rows in (X, X_test))

        if self.estimator == "SVR":
            # C and epsilon are in units of the target's standard deviation.
            mean, deviation = y.mean(dtype=np.float64), y.std(dtype=np.float64)
            y, y_test = (y - mean) / deviation, (y_test - mean) / deviation
        elif self.one_against_rest is not None:
            y, y_test = (2 * (labels == self.one_against_rest) - 1 for labels in (y, y_test))
        return Split(X, y, X_test, y_test)

    def score(self, truth: np.ndarray, predicted: np.ndarray) -> float:
        """Rate predictions on the test rows; 1 is best."""
        if self.estimator == "SVR":
            return float(r2_score(truth, predicted))
        if self.estimator == "OneClassSVM":
            # No row is labelled an outlier, but a good fit rejects a share nu of new rows.
            return float(1 - abs(np.mean(predicted < 0) - self.params["nu"]))
        return float(accuracy_score(truth, predicted))


WORKLOADS = {
    "a9a": Workload("a9a", "SVC", {"C": 1, "gamma": 1 / 123}),
    "ijcnn1": Workload("ijcnn1", "SVC", {"C": 32, "gamma": 2}),
    "codrna": Workload("codrna", "SVC", {"C": 10, "gamma": 0.5}),
    "covtype-30k": Workload(
        "covtype", "SVC", {"C": 32, "gamma": 32}, "0..1", max_rows=30_000, one_against_rest=2
    ),
    "w8a-csr": Workload("w8a", "SVC", {"C": 8, "gamma": 0.05}, csr=True),
    "news20-csr": Workload(
        "news20", "SVC", {"C": 10, "gamma": 0.5}, max_rows=9_000, test_on_rest=True, csr=True
    ),
    "letter": Workload("letter", "SVC", {"C": 16, "gamma": 4}, "-1..1"),
    "mnist-20k": Workload("mnist", "SVC", {"C": 10, "gamma": 0.02}, "bytes", max_rows=20_000),
    "usps-poly": Workload(
        "usps", "SVC", {"C": 10, "kernel": "poly", "degree": 3, "gamma": 1 / 256, "coef0": 1}
    ),
    "magic-nu": Workload("magic", "NuSVC", {"nu": 0.35, "gamma": 0.2}, "z-score"),
    "cadata-svr": Workload("cadata", "SVR", {"C": 10, "gamma": 0.5, "epsilon": 0.1}, "z-score"),
    "codrna-oneclass": Workload("codrna", "OneClassSVM", {"nu": 0.1, "gamma": 0.5}),
}

# No choice in the solver was made on these, so they show how far the suite's figures carry.
HELD_OUT = {
    "dna": Workload("dna", "SVC", {"C": 10, "gamma": 1 / 180}),
    "pendigits": Workload("pendigits", "SVC", {"C": 10, "gamma": 1 / 16}, "z-score"),
    "satimage": Workload("satimage", "SVC", {"C": 10, "gamma": 1 / 36}, "z-score"),
    "shuttle": Workload("shuttle", "SVC", {"C": 10, "gamma": 1 / 9}, "z-score"),
    "spambase": Workload("spambase", "SVC", {"C": 10, "gamma": 1 / 57}, "z-score"),
}

# Run by name only: the held-out, the small, the ill-conditioned and the large.
EVERY_WORKLOAD = {
    **WORKLOADS,
    **HELD_OUT,
    "heart": Workload("heart", "SVC", {"C": 1, "gamma": 1 / 13}),
    "svmguide1": Workload("svmguide1", "SVC", {"C": 2, "gamma": 2}, "-1..1"),
    "magic-largeC": Workload("magic", "SVC", {"C": 1000, "gamma": 0.1}, "z-score"),
    "protein-svr": Workload(
        "protein_casp", "SVR", {"C": 10, "gamma": 1, "epsilon": 0.1}, "z-score"
    ),
    "mnist": replace(WORKLOADS["mnist-20k"], max_rows=None),
    "covtype-100k": replace(WORKLOADS["covtype-30k"], max_rows=100_000),
    "covtype": replace(WORKLOADS["covtype-30k"], max_rows=None),
}
