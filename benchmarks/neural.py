"""Train DeepKernelSVC on MNIST, with all labels and with 1,000, against an RBF on the pixels."""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

from benchmarks import datasets
from benchmarks.report import seconds, table
from benchmarks.sources import SOURCES, DataError, Folder
from widemargin import SVC, certify
from widemargin.neural import DeepKernelSVC

LEAST_ACCURACY = 0.99  # with all labels
LEAST_LEAD = 0.02  # over the pixel RBF, with few
FEW_LABELS = 1000
ALL = {"max_epochs": 8, "batch_size": 256, "pretrain_epochs": 0, "early_stopping": False}
FEW = {"max_epochs": 60, "batch_size": 256, "early_stopping": False}
PRETRAIN_EPOCHS = 4
PIXEL_C = 10


class Outcome(NamedTuple):
    labels: int
    model: str
    accuracy: float
    fit_seconds: float
    status: str


def warp(images: torch.Tensor) -> torch.Tensor:
    """Turn, stretch, shear and shift each image a little, at random."""
    noise = 2 * torch.rand(len(images), 2, 3, device=images.device) - 1
    maps = torch.eye(2, 3, device=images.device) + 0.2 * noise
    grid = functional.affine_grid(maps, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, align_corners=False)


def measure(name: str, model: Any, data: datasets.Split, **more: Any) -> Outcome:
    start = time.perf_counter()
    model.fit(data.X, data.y, **more)
    elapsed = time.perf_counter() - start
    accuracy = model.score(data.X_test, data.y_test)
    return Outcome(len(data.y), name, accuracy, elapsed, certify(model, data.X, data.y).status)


def as_images(data: datasets.Split) -> datasets.Split:
    X, X_test = (datasets.dense(X).reshape(-1, 1, 28, 28) for X in (data.X, data.X_test))
    return datasets.Split(X.astype(np.uint8), data.y, X_test.astype(np.uint8), data.y_test)


def pixel_rbf(images: datasets.Split) -> Outcome:
    X, X_test = (X.reshape(len(X), -1) / 255 for X in (images.X, images.X_test))
    return measure("pixel RBF", SVC(C=PIXEL_C), images._replace(X=X, X_test=X_test))


def all_labels(images: datasets.Split, **shared: Any) -> list[Outcome]:
    return [measure("convolutional", DeepKernelSVC(**ALL, **shared), images)]


def few_labels(images: datasets.Split, **shared: Any) -> list[Outcome]:
    order = np.random.RandomState(shared["random_state"]).permutation(len(images.y))
    known, unknown = order[:FEW_LABELS], order[FEW_LABELS:]
    few = images._replace(X=images.X[known], y=images.y[known])
    plain, contrastive = (
        DeepKernelSVC(pretrain_epochs=epochs, **FEW, **shared) for epochs in (0, PRETRAIN_EPOCHS)
    )
    return [
        pixel_rbf(few),
        measure("convolutional", plain, few),
        measure("convolutional, pre-trained", contrastive, few, X_unlabelled=images.X[unknown]),
    ]


def faults(outcomes: dict[str, list[Outcome]]) -> Iterator[str]:
    for case, found in outcomes.items():
        if any(outcome.status != "optimal" for outcome in found):
            yield f"{case}: an SVM is not optimal"
        if case == "all-labels" and found[0].accuracy < LEAST_ACCURACY:
            yield f"{case}: the accuracy is under {LEAST_ACCURACY:.1%}"
        if case == "few-labels" and found[-1].accuracy < found[0].accuracy + LEAST_LEAD:
            yield f"{case}: the lead over the pixel RBF is under {100 * LEAST_LEAD:g} points"


CASES = {
    "all-labels": all_labels,
    "few-labels": few_labels,
    "pixels": lambda images, **_: [pixel_rbf(images)],
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.neural", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", help=f"any of {', '.join(CASES)}; default: the first two"
    )
    Folder.add_options(parser)
    parser.add_argument("--device", default="cpu", help="for the networks: cpu, cuda or cuda:N")
    parser.add_argument("--seed", type=int, default=0, help="of the networks and the few labels")
    options = parser.parse_args(argv)
    if unknown := [case for case in options.cases if case not in CASES]:
        parser.error(f"unknown case {unknown[0]!r}: choose from {', '.join(CASES)}")
    shared = {"augment": warp, "device": options.device, "random_state": options.seed}
    try:
        folder = Folder(options.data, options.download, options.mirror)
        images = as_images(datasets.read("mnist", folder))
        # Starting PyTorch and the device is no part of any fit's time.
        DeepKernelSVC(max_epochs=1, pretrain_epochs=1, **shared).fit(images.X[:8], [0, 1] * 4)
        cases = options.cases or ["all-labels", "few-labels"]
        outcomes = {case: CASES[case](images, **shared) for case in cases}
    except (DataError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    rows = [
        [f"{one.labels:,}", one.model, f"{one.accuracy:.2%}", seconds(one.fit_seconds), one.status]
        for found in outcomes.values()
        for one in found
    ]
    print(table(["labels", "model", "test accuracy", "fit s", "certify"], rows))
    device = "the CPU" if options.device == "cpu" else torch.cuda.get_device_name(options.device)
    print(f"\nPyTorch {torch.__version__} on {device}. MNIST is by {SOURCES['mnist'].credit}.")
    for fault in (failed := list(faults(outcomes))):
        print(f"FAILED {fault}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
