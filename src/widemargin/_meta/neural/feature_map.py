"""A network as a fixed function of one row: learning it, calling it and storing it."""

from copy import deepcopy
from dataclasses import fields
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from widemargin._meta.neural import networks, training
from widemargin._meta.neural.calling import (
    CPU,
    DeviceRows,
    float_type,
    outputs,
    own_copy,
    prediction_device,
    require_function_of_a_row,
    seeded,
    training_device,
    try_out,
)
from widemargin._meta.neural.inputs import Shape
from widemargin._meta.tuning.splits import shuffled_hold_out
from widemargin._model.state import State, array_in, require
from widemargin._support.arrays import Floats, Integers
from widemargin._support.errors import NetworkError

_CELLS_AT_A_TIME = {"cpu": 2**16, "cuda": 2**19}
_MOST_ROWS_AT_A_TIME = 4096
# Far coarser than float64's errors, so that the order of a sum almost never shows in a feature.
_GRID = 2.0**-24
_SAMPLE_ROWS = 3
# The loss on fewer rows is so noisy that stopping by it does more harm than good.
_LEAST_HELD_OUT = 100


class NeuralMap:
    """Φ(x) = (network(x) - centre) / spread, computed in float64 and rounded to a grid.

    In float32 a row's features would depend on its batch, the thread count and the device, and the
    SVM would be certified for rows that no later call could reproduce.
    """

    def __init__(self, network: nn.Module, layout: State | None, sample: NDArray[Any]) -> None:
        self.network = network.to(CPU).eval()
        self.layout = layout  # of a default network; None for the user's
        self.sample = sample  # a few training rows, by which to recognise the network
        self._dtype, self.width = try_out(self.network, sample)
        self.centre, self.spread = np.zeros(self.width), 1.0
        self._placed: dict[torch.device, tuple[nn.Module, torch.dtype]] = {}

    @property
    def shape(self) -> Shape:
        return self.sample.shape[1:]

    def __call__(self, rows: NDArray[Any], device: Any) -> Floats:
        return self._scaled(self._outputs(rows, device))

    def calibrate(self, rows: NDArray[Any], weights: Floats, device: Any) -> Floats:
        """Give these rows' features a mean of 0 and a mean squared length of 1, and return them."""
        raw, shares = self._outputs(rows, device), weights / weights.sum()
        self.centre = np.einsum("i,ij->j", shares, raw)
        spread = np.sqrt(np.einsum("i,ij->", shares, (raw - self.centre) ** 2))
        # The spread of constant features is rounding, which must not be blown up into a signal.
        self.spread = float(spread) if spread > 1e-12 * np.abs(self.centre).max() else 1.0
        return self._scaled(raw)

    def _scaled(self, raw: Floats) -> Floats:
        return np.round((raw - self.centre) / (self.spread * _GRID)) * _GRID

    @torch.no_grad()
    def _outputs(self, rows: NDArray[Any], device_name: Any) -> Floats:
        device = prediction_device(device_name)
        if device not in self._placed:
            self._placed[device] = self._widened(device)
        network, dtype = self._placed[device]
        if not dtype.is_floating_point and (rows % 1).any():
            raise ValueError("the network takes whole numbers, but X has fractions")
        step = min(_CELLS_AT_A_TIME[device.type] // rows[0].size + 1, _MOST_ROWS_AT_A_TIME)
        raw = np.empty((len(rows), self.width))
        for start in range(0, len(rows), step):
            # A copy, since the network may work in place.
            batch = torch.from_numpy(rows[start : start + step]).to(device).to(dtype, copy=True)
            # `squeeze()` in a network would drop the axis of a lone row.
            padded = torch.cat([batch, batch]) if len(batch) == 1 else batch
            raw[start : start + step] = (
                outputs(network, padded)[: len(batch)].double().cpu().numpy()
            )
        if (faulty := np.flatnonzero(~np.isfinite(raw).all(axis=1))).size:
            raise ValueError(f"the network returned NaN or infinity for row {faulty[0]} of X")
        return raw

    def _widened(self, device: torch.device) -> tuple[nn.Module, torch.dtype]:
        """Return a copy of the network in float64 if it can run so, and the type that it takes."""
        wide = deepcopy(self.network).to(device).double().eval()
        dtype = torch.float64 if self._dtype.is_floating_point else self._dtype
        try:
            wide(torch.tensor(self.sample, dtype=dtype, device=device))
        except Exception:  # the user's code may refuse the type in any way
            return deepcopy(self.network).to(device).eval(), self._dtype
        return wide, dtype

    def to_state(self) -> State:
        """The user's network is code. A pickle takes it, and a model file notes only its name."""
        return {
            "network": None if self.layout else self.network,
            "layout": self.layout,
            "is_double": float_type(self.network) == torch.float64,
            "weights": {
                name: value.numpy(force=True) if isinstance(value, torch.Tensor) else value
                for name, value in self.network.state_dict().items()
            },
            "centre": self.centre,
            "spread": self.spread,
            "sample": self.sample,
            "sample_features": self(self.sample, CPU),
        }

    @classmethod
    def from_state(cls, state: State) -> "NeuralMap":
        sample, layout, spread = state["sample"], state["layout"], state["spread"]
        require(isinstance(sample, np.ndarray) and sample.dtype.kind in "iuf", "sample")
        require(sample.ndim > 1 and sample.size and 1 < len(sample) <= _SAMPLE_ROWS, "sample")
        require(isinstance(spread, float) and 0 < spread < np.inf, "spread")
        require((layout is None) != (state["network"] is None), "network")
        width = len(state["centre"])
        expected = array_in(state, "sample_features", np.float64, (len(sample), width))
        centre = array_in(state, "centre", np.float64, (width,))
        try:
            restored = cls(_with_weights(state), layout, sample)
            restored.centre, restored.spread = centre, spread
            found = restored(sample, CPU) if restored.width == width else np.nan
            # Loose enough for a network that runs only in float32.
            if not np.allclose(found, expected, rtol=1e-3, atol=1e-3):
                raise ValueError("with the stored weights, it computes other features")
        except (RuntimeError, ValueError) as error:
            require(layout is None, "weights")
            reason = " ".join(str(error).split())
            raise NetworkError(f"network is not like the one that was saved: {reason}") from None
        return restored


def _with_weights(state: State) -> nn.Module:
    weights = {
        name: torch.tensor(value) if isinstance(value, np.ndarray) else value
        for name, value in state["weights"].items()
    }
    if state["layout"] is None:
        network = own_copy(state["network"])
    else:
        require(len(state["layout"]["widths"]) <= len(weights), "layout")
        # It takes no memory until the file's own arrays have proved to be of its shapes.
        with torch.device("meta"):
            network = networks.build(state["layout"], state["sample"].shape[1:])
    network = network.double() if state["is_double"] else network.float()
    network.load_state_dict(weights, assign=state["layout"] is not None)
    return network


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
    sample = rows[np.linspace(0, len(classes) - 1, _SAMPLE_ROWS).astype(int)]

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
