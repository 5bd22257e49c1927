"""Compare the automatic estimators with gradient boosting, all at their defaults and on one thread.

The loss is 1 - AUC for two classes, log loss for more, and RMSE for regression. Prints Markdown.
Exits with 1 if the losses are worse than CatBoost's in geometric mean, and 2 on bad input.
"""

import argparse
import importlib
import importlib.util
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from threadpoolctl import threadpool_limits

from benchmarks import report
from benchmarks.boosting_tables import SETS, Task, load
from benchmarks.engines import OURS
from benchmarks.sources import DataError, Folder

# Each one's module, the start of its estimators' names, and its settings.
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "widemargin": ("widemargin", "AutoKernel", {"n_jobs": 1}),
    "CatBoost": (
        "catboost",
        "CatBoost",
        {"thread_count": 1, "verbose": False, "allow_writing_files": False},
    ),
    "LightGBM": ("lightgbm", "LGBM", {"n_jobs": 1, "verbose": -1}),
    "scikit-learn": ("sklearn.ensemble", "HistGradientBoosting", {}),
}
PEERS = tuple(MODELS)[1:]


class Result(NamedTuple):
    loss: float  # the mean over the splits
    seconds: float  # of the processor, to fit and predict them all


def measure(name: str, task: Task) -> Result:
    (module, prefix, settings), (X, y, splits) = MODELS[name], task
    kind = getattr(
        importlib.import_module(module),
        prefix + ("Classifier" if task.has_classes else "Regressor"),
    )
    if name == "CatBoost":  # It must be told the categories, and refuses gaps in them.
        categories = list(X.select_dtypes("category"))
        settings = settings | {"cat_features": categories}
        X = X.assign(**{c: X[c].cat.add_categories("?").fillna("?") for c in categories})
    losses, seconds = [], 0.0
    for train, test in splits:
        model, started = kind(random_state=0, **settings), time.process_time()
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "column '")  # of levels that a fold lacks
            model.fit(X.iloc[train], y.iloc[train])
            output = (model.predict_proba if task.has_classes else model.predict)(X.iloc[test])
        seconds += time.process_time() - started
        losses.append(loss_of(y.iloc[test].to_numpy(), output, getattr(model, "classes_", None)))
    return Result(fmean(losses), seconds)


def loss_of(truth: Any, output: Any, classes: Any) -> float:
    if output.ndim == 1:
        return metrics.root_mean_squared_error(truth, output)
    if len(classes) == 2:
        return 1 - metrics.roc_auc_score(truth == classes[1], output[:, 1])
    # scikit-learn takes the columns for sorted labels, and CatBoost sorts "10" after "9".
    order = np.argsort(classes)
    return metrics.log_loss(truth, output[:, order], labels=np.asarray(classes)[order])


def mean_ratio(results: dict[str, dict[str, Result]], peer: str) -> float:
    return geometric_mean(own["widemargin"].loss / own[peer].loss for own in results.values())


def table(results: dict[str, dict[str, Result]], peers: Sequence[str]) -> str:
    names, rows = ["widemargin", *peers], []
    for title, own in results.items():
        ratios = [f"{own['widemargin'].loss / own[peer].loss:.3f}" for peer in peers]
        times = [f"{own[name].seconds:.1f}" for name in names]
        rows.append([title, f"{own['widemargin'].loss:.5g}", *ratios, *times])
    means = [f"**{mean_ratio(results, peer):.3f}**" for peer in peers]
    totals = [f"**{sum(own[name].seconds for own in results.values()):.0f}**" for name in names]
    header = ["Table", "Loss", *(f"÷ {peer}" for peer in peers), *(f"{name}, s" for name in names)]
    return report.table(header, [*rows, ["**All**", "", *means, *totals]])


def main(argv: Sequence[str] | None = None) -> int:
    known = [name for names in SETS.values() for name in names]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.boosting", description=__doc__)
    parser.add_argument("names", nargs="+", help=f"any of {', '.join([*SETS, *known])}")
    parser.add_argument("--peers", default=",".join(PEERS), help="with commas between")
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="where the large tables are")
    parser.add_argument("--download", action="store_true", help="fetch missing ones into it")
    options = parser.parse_args(argv)
    names = [name for given in options.names for name in SETS.get(given, [given])]
    peers = options.peers.split(",")
    if unknown := (set(names) - set(known)) | (set(peers) - set(PEERS)):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if absent := [peer for peer in peers if not importlib.util.find_spec(MODELS[peer][0])]:
        parser.error(f"install {' and '.join(absent)}, or name other --peers")
    folder = options.data and Folder(options.data, options.download, None)
    try:
        tasks = {name: load(name, folder) for name in names}
    except DataError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    results = {}
    for name, task in tasks.items():
        results[name] = {model: measure(model, task) for model in ("widemargin", *peers)}
        print(name, results[name], file=sys.stderr, flush=True)
    machine = report.machine_remarks(report.describe_machine([OURS]))
    print("\n\n".join([table(results, peers), *machine]))
    return int("CatBoost" in peers and mean_ratio(results, "CatBoost") > 1)


if __name__ == "__main__":
    sys.exit(main())
