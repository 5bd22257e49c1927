"""From checked rows to a trained feature map."""

from dataclasses import fields
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from widemargin._meta.neural import networks, training
from widemargin._meta.neural.calling import own_copy, require_function_of_a_row, try_out
from widemargin._meta.neural.devices import DeviceRows, seeded, training_device
from widemargin._meta.neural.feature_map import SAMPLE_ROWS, NeuralMap
from widemargin._meta.tuning.splits import shuffled_hold_out
from widemargin._support.arrays import Floats, Integers

# The loss on fewer rows is so noisy that stopping by it does more harm than good.
_LEAST_HELD_OUT = 100


def learn_map(
    model: Any,
    rows: NDArray[Any],
    classes: Integers,
    weights: Floats,
    groups: Integers | None,
    generator: np.random.RandomState,
) -> tuple[NeuralMap, dict[str, list[float]]]:
    """Train as `model` says, and return the losses too. Rows past the classes are unlabelled."""
    device = training_device(model.device)
    given = {field.name: getattr(model, field.name) for field in fields(training.Settings)}
    # PyTorch refuses some of NumPy's scalars.
    plain: Any = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    settings = training.Settings(**plain)
    fraction = model.validation_fraction if model.early_stopping else 0
    if model.early_stopping == "auto" and fraction * len(classes) < _LEAST_HELD_OUT:
        fraction = 0
    split = shuffled_hold_out(rows, classes, groups, fraction, generator)
    labels = training.Labels(classes, weights, *split)
    if fraction and model.early_stopping != "auto" and not len(labels.held_out):
        raise ValueError(
            f"validation_fraction={fraction} holds out no row of any class: raise it, or set "
            "early_stopping=False"
        )
    layout = networks.choose_layout(rows.shape[1:]) if model.network is None else None
    sample = rows[np.linspace(0, len(classes) - 1, SAMPLE_ROWS).astype(int)]

    with seeded(int(generator.randint(2**31 - 1)), device):
        network = networks.default_network(layout, rows) if layout else own_copy(model.network)
        dtype, width = try_out(network.cpu(), sample)
        require_function_of_a_row(network, sample, dtype)
        if layout and device.type == "cpu":
            # It halves the time of convolutions and pooling there.
            network.to(memory_format=torch.channels_last)
        network, placed = network.to(device), DeviceRows(rows, device, dtype)
        history = {"contrastive_loss": training.pretrain(network, placed, settings)}
        history["loss"], history["validation_loss"] = training.train(
            network, width, placed, labels, settings
        )
        return NeuralMap(network, layout, sample), history
