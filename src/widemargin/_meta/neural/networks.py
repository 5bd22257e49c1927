"""The default networks. Stored models are rebuilt here: add layouts, but never change one."""

from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler
from torch import nn

from widemargin._meta.neural.inputs import Shape
from widemargin._model.state import State

_TABLE_WIDTHS = [128, 128, 32]
_IMAGE_WIDTHS = [16, 32, 64, 128]
_MOST_CHANNELS = 4
_MOST_SIDE = 4  # of the last map of a convolutional network
_SAMPLED_CELLS = 2**23


class Standardise(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("scale", torch.ones(shape, dtype=torch.float64))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return (rows - self.mean) / self.scale


def choose_layout(shape: Shape) -> State:
    """Return the plain data from which `build` makes the network for rows of this shape."""
    if len(shape) not in (2, 3):
        return {"kind": "table", "widths": list(_TABLE_WIDTHS)}
    if len(shape) == 3 and shape[2] <= _MOST_CHANNELS < shape[0]:
        raise ValueError(
            f"each row of X has shape {shape}, but the default network takes images as "
            "(channels, height, width): pass X.transpose(0, 3, 1, 2), or a network of your own"
        )
    *channels, features = _IMAGE_WIDTHS
    while max(shape[-2:]) > _MOST_SIDE * 2 ** len(channels):
        channels.append(channels[-1])
    return {"kind": "image", "widths": [*channels, features]}


def build(layout: State, shape: Shape) -> nn.Sequential:
    return {"table": _perceptron, "image": _convolutional}[layout["kind"]](layout["widths"], shape)


def default_network(layout: State, rows: NDArray[Any]) -> nn.Sequential:
    """Return a new network that standardises these rows' columns, or their channels."""
    network = build(layout, rows.shape[1:])
    first = network[0]
    sample = rows[:: rows.size // _SAMPLED_CELLS + 1].astype(np.float64)
    columns = sample.reshape(len(sample), first.mean.numel(), -1).swapaxes(1, 2)
    with np.errstate(over="ignore", invalid="ignore"):
        scaler = StandardScaler().fit(columns.reshape(-1, first.mean.numel()))
    if not np.isfinite(scaler.var_).all():
        raise ValueError("the variance of X overflows: scale X")
    first.mean.view(-1).copy_(torch.from_numpy(scaler.mean_))
    first.scale.view(-1).copy_(torch.from_numpy(scaler.scale_))
    # Such as timestamps, whose differences float32 would round away.
    is_far = (np.abs(scaler.mean_) > 1e4 * scaler.scale_) | (np.abs(np.log10(scaler.scale_)) > 25)
    return network.double() if is_far.any() else network.float()


def _perceptron(widths: list[int], shape: Shape) -> nn.Sequential:
    layers = [Standardise(shape), nn.Flatten()]
    for inputs, outputs in pairwise([prod(shape), *widths]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout(0.2)]
    return nn.Sequential(*layers[:-2])


def _convolutional(widths: list[int], shape: Shape) -> nn.Sequential:
    channels, height, width = shape if len(shape) == 3 else (1, *shape)
    layers = [Standardise((channels, 1, 1)), nn.Flatten(), nn.Unflatten(1, (-1, height, width))]
    for inputs, outputs in pairwise([channels, *widths[:-1]]):
        layers.append(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False))
        if max(height, width) > _MOST_SIDE:
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
            height, width = (height + 1) // 2, (width + 1) // 2
        layers += [nn.BatchNorm2d(outputs), nn.ReLU()]
    last = nn.Linear(widths[-2] * height * width, widths[-1], bias=False)
    return nn.Sequential(*layers, nn.Flatten(), last, nn.BatchNorm1d(widths[-1]), nn.ReLU())
