"""Time the GPU engine against cuML and ThunderSVM where they are installed, and the CPU engine.

Every fit starts from float64 NumPy rows on the host, so its time includes the copy to the GPU.
Each solution is checked in float64 by plain PyTorch, which shares no code with the engine.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from benchmarks import report
from benchmarks.datasets import Matrix, Split, dense
from benchmarks.engines import ENGINES, OURS, Engine
from benchmarks.optimality import kkt_violation
from benchmarks.sources import DataError, Folder
from benchmarks.workloads import WORKLOADS, Workload
from widemargin._engines.devices import require_gpu
from widemargin._engines.gpu.runtime import DEVICE

LARGE = {
    "mnist": replace(WORKLOADS["mnist-20k"], max_rows=None),
    "covtype": replace(WORKLOADS["covtype-30k"], max_rows=None),
}
GPU = replace(ENGINES[OURS], label="GPU engine", settings={"device": "cuda"})
RIVALS = {
    "cpu": replace(ENGINES[OURS], label="CPU engine"),
    "cuml": Engine("cuML", "cuml", "cuml", "cuml.svm", "float32", lacks=("NuSVC", "OneClassSVM")),
    "thundersvm": Engine("ThunderSVM", "thundersvm", "thundersvm", "thundersvm"),
}
# A step is repeated until it has had this many runs or seconds, and its least time counts.
RUNS, SECONDS = 3, 3.0
_CELLS_AT_A_TIME = 2**26


@dataclass(frozen=True)
class Timing:
    fit: float
    predict: float
    score: float
    model: Any


def least_time(step: Callable[[], Any]) -> tuple[float, Any]:
    times: list[float] = []
    while len(times) < RUNS and sum(times) < SECONDS:
        started = time.perf_counter()
        result = step()
        times.append(time.perf_counter() - started)
    return min(times), result


def measure(engine: Engine, workload: Workload, split: Split) -> Timing:
    X, X_test = (rows.astype(engine.dtype, copy=False) for rows in (split.X, split.X_test))
    if engine is not RIVALS["cpu"]:
        # The first fit in a process loads or compiles the programs.
        engine.build(workload).fit(X, split.y).predict(X_test)
    fit, model = least_time(lambda: engine.build(workload).fit(X, split.y))
    predict, predicted = least_time(lambda: model.predict(X_test))
    return Timing(fit, predict, workload.score(split.y_test, np.asarray(predicted)), model)


def expand(params: dict[str, Any], X: Matrix, vectors: Matrix, weights: np.ndarray) -> np.ndarray:
    """Return K(X, vectors) @ weights."""
    Z, w = (torch.tensor(dense(each), device=DEVICE) for each in (vectors, weights))
    step, parts = max(_CELLS_AT_A_TIME // max(*Z.shape), 1), []
    for start in range(0, X.shape[0], step):
        rows = torch.tensor(dense(X[start : start + step]), device=DEVICE)
        if params.get("kernel") == "poly":
            tile = (params["gamma"] * rows @ Z.T + params["coef0"]) ** params["degree"]
        else:
            tile = torch.exp(-params["gamma"] * torch.cdist(rows, Z) ** 2)
        parts.append(tile @ w)
    return torch.cat(parts).cpu().numpy()


def compare(
    name: str, workload: Workload, folder: Folder, rivals: list[Engine]
) -> tuple[list[str], bool]:
    """Return a line of the table, and whether the GPU engine's answer stands."""
    split = workload.load(folder)
    ours = measure(GPU, workload, split)
    violation = kkt_violation(ours.model, workload, split.X, split.y, expand)
    line = [name, f"{len(split.y):,}", *map(report.seconds, (ours.fit, ours.predict))]
    line += [f"{violation:.2e}", f"{ours.score:.4f}"]
    for rival in rivals:
        if workload.estimator in rival.lacks:
            line += ["not offered"] * 2
            continue
        theirs = measure(rival, workload, split)
        pairs = ((theirs.fit, ours.fit), (theirs.predict, ours.predict))
        line += [f"{report.seconds(their)} ({their / our:.1f}×)" for their, our in pairs]
    print(*line, sep=" | ", file=sys.stderr, flush=True)
    return line, ours.model.certificate_.status == "optimal" and violation <= report.KKT_LIMIT


def main(arguments: list[str] | None = None) -> int:
    known = {**WORKLOADS, **LARGE}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    Folder.add_options(parser)
    parser.add_argument(
        "--workloads", nargs="+", choices=known, default=list(known), metavar="NAME"
    )
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=list(RIVALS))
    options = parser.parse_args(arguments)
    folder = Folder(options.data, options.download, options.mirror)
    rivals = [RIVALS[name] for name in options.rivals if RIVALS[name].installed()]
    try:
        require_gpu()
        results = [compare(name, known[name], folder, rivals) for name in options.workloads]
    except (DataError, RuntimeError) as error:
        parser.exit(2, f"{error}\n")

    header = ["Workload", "Rows", "Fit, s", "Predict, s", "KKT violation", "Test score"]
    header += [f"{rival.label}: {step}" for rival in rivals for step in ("fit", "predict")]
    print(report.table(header, [line for line, _ in results]))
    name = torch.cuda.get_device_name() if DEVICE == "cuda" else "Triton's interpreter"
    print(
        f"\n{name}.",
        *report.machine_remarks(report.describe_machine([OURS], "torch", "triton")),
    )
    if absent := [RIVALS[name].label for name in options.rivals if RIVALS[name] not in rivals]:
        print(f"Not installed: {', '.join(absent)}.")
    return int(not all(stands for _, stands in results))


if __name__ == "__main__":
    sys.exit(main())
