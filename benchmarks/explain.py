"""Time `explain` against shap's KernelExplainer, on the same model and background.

python -m benchmarks.explain [--kernels NAME ...] [--peer-rows N]
"""

import argparse
import sys
import time
from importlib.util import find_spec
from typing import Any

import numpy as np

from widemargin import SVR, explain
from widemargin.kernels import parse

KERNELS = ("rbf", "laplacian(norm=1)", "poly", "bspline", "laplacian", "matern")
COLUMNS = 20
AGREEMENT = 1e-6


def fitted(kernel: str, vectors: int, others: int) -> tuple[SVR, np.ndarray]:
    """Return a model whose rows are all support vectors, and other rows like them."""
    random = np.random.default_rng(0)
    X = random.normal(size=(vectors + others, COLUMNS))
    y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + X[:, 3:].mean(axis=1) + random.normal(size=len(X)) / 4
    return SVR(kernel=parse(kernel), epsilon=0).fit(X[:vectors], y[:vectors]), X[vectors:]


def sampled(model: SVR, rows: np.ndarray, background: np.ndarray) -> tuple[Any, float]:
    """Return KernelExplainer's values at its defaults, and its seconds for a row."""
    import shap

    # What it does only once, such as compiling, must not be scaled up with the rows.
    shap.KernelExplainer(model.predict, background[:2]).shap_values(rows[:1], silent=True)
    explainer = shap.KernelExplainer(model.predict, background)
    start = time.perf_counter()
    values = explainer.shap_values(rows, silent=True)
    return values, (time.perf_counter() - start) / len(rows)


def compare(kernel: str, options: argparse.Namespace) -> bool:
    """Print a line of the table, and return whether the values add up to the predictions."""
    model, others = fitted(kernel, options.vectors, options.rows + options.background)
    rows, background = others[: options.rows], others[options.rows :]
    times: list[float] = []
    while len(times) < 3 and sum(times) < 0.5:
        start = time.perf_counter()
        found = explain(model, rows, background)
        times.append(time.perf_counter() - start)
    cells = [kernel, f"{len(model.support_):,}", f"{min(times):.2f}", "", "", ""]
    if options.peer_rows and find_spec("shap"):
        values, each = sampled(model, rows[: options.peer_rows], background)
        exact = found.values[: options.peer_rows]
        error = np.abs(values - exact).max() / np.abs(exact).max()
        cells[3:] = (
            f"{each * len(rows):.1f}",
            f"{each * len(rows) / min(times):.0f}×",
            f"{error:.0%}",
        )
    print(f"| {' | '.join(cells)} |", flush=True)
    sums = found.base_values + found.values.sum(axis=1)
    return bool(np.abs(sums - model.predict(rows)).max() <= AGREEMENT)


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kernels", nargs="+", default=KERNELS)
    parser.add_argument("--vectors", type=int, default=2000)
    parser.add_argument("--rows", type=int, default=100)
    parser.add_argument("--background", type=int, default=100)
    parser.add_argument("--peer-rows", type=int, default=4, help="its time is scaled to --rows")
    options = parser.parse_args(arguments)
    print("| Kernel | Vectors | explain, s | KernelExplainer, s (scaled) | Ratio | Its error |")
    print("|---|---|---|---|---|---|")
    if all([compare(kernel, options) for kernel in options.kernels]):  # noqa: C419
        return 0
    print("The values do not add up to the predictions", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
