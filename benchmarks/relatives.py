"""Time kernel ridge against scikit-learn's, and kernel logistic regression by itself.

python -m benchmarks.relatives [--rows N ...]
"""

import argparse
import sys
import time
from typing import Any

import numpy as np
from sklearn import kernel_ridge

from widemargin import KernelLogisticRegression, KernelRidge

COLUMNS = (8, 768)
# scikit-learn holds several square matrices, which take gigabytes beyond this.
MOST_PEER_ROWS = 10_000
CHECKED_ROWS = 200
AGREEMENT = 1e-5


def dataset(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return noisy views of eight hidden factors, and a noisy target that depends on them."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(rows, 8))
    X = factors @ random.normal(size=(8, columns)) + random.normal(size=(rows, columns))
    y = np.sin(factors[:, 0]) + factors[:, 1] * factors[:, 2] + random.normal(size=rows) / 4
    return X / X.std(), y


def seconds(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """Return the best of as many fits as start within half a second."""
    times: list[float] = []
    while not times or (sum(times) < 0.5 and len(times) < 5):
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def compare(rows: int, columns: int) -> bool:
    """Print a line of the table, and return whether the two ridge models agree."""
    X, y = dataset(rows, columns)
    settings = {"alpha": 0.1, "kernel": "rbf", "gamma": 1 / columns}
    ours, theirs = KernelRidge(**settings), kernel_ridge.KernelRidge(**settings)
    logistic, ridge = seconds(KernelLogisticRegression(), X, y > 0), seconds(ours, X, y)
    peer, agree = "", True
    if rows <= MOST_PEER_ROWS:
        peer = f"{1000 * seconds(theirs, X, y):,.1f}"
        new = X[:CHECKED_ROWS] + 0.1
        agree = np.abs(ours.predict(new) - theirs.predict(new)).max() <= AGREEMENT
    print(f"| {rows:,} × {columns} | {1000 * ridge:,.1f} | {peer} | {1000 * logistic:,.1f} |")
    return bool(agree)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 3000, 10_000, 20_000])
    sizes = parser.parse_args(arguments).rows
    print("| Rows × columns | Ridge, ms | scikit-learn's, ms | Logistic, ms |\n|---|---|---|---|")
    if all([compare(rows, columns) for columns in COLUMNS for rows in sizes]):  # noqa: C419
        return 0
    print("The ridge models disagree", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
