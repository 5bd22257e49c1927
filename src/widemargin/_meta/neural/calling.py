"""Running the user's network and augmentation on a device, and checking what they return."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn

CPU = torch.device("cpu")

# Dropout and augmentations draw from PyTorch's global generators, which all threads share.
_GENERATORS = threading.RLock()
# A child has none of the threads that held it.
os.register_at_fork(after_in_child=lambda: globals().update(_GENERATORS=threading.RLock()))


def training_device(name: Any) -> torch.device:
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9]\d?))?", str(name)):
        raise ValueError(f"device must be 'cpu', 'cuda' or one like 'cuda:1', not {name!r}")
    device = torch.device(name)
    if device.type == "cpu":
        return device
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if (device.index or 0) >= gpus:
        raise ValueError(
            f"device={name!r} is not available: PyTorch {torch.__version__} sees {gpus} CUDA "
            "devices. Use device='cpu', or check the driver and that PyTorch is a CUDA build"
        )
    return torch.device("cuda", torch.cuda.current_device()) if device.index is None else device


def prediction_device(name: Any) -> torch.device:
    """A model that was trained on a GPU must still predict where there is none."""
    try:
        return training_device(name)
    except ValueError:
        return CPU


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make training repeatable within the block, and then put the caller's state back."""
    gpus, cudnn = [device.index] if device.type == "cuda" else [], torch.backends.cudnn
    with (
        _GENERATORS,
        torch.random.fork_rng(gpus, device_type="cuda"),
        torch.inference_mode(False),
        torch.enable_grad(),
    ):
        # `torch.manual_seed` would also reseed every other GPU.
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu].manual_seed(seed)
        before = cudnn.deterministic, cudnn.benchmark
        cudnn.deterministic, cudnn.benchmark = True, False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = before


class DeviceRows:
    """Rows that stay on the device if they fit, so that drawing a batch waits for nothing."""

    def __init__(self, rows: NDArray[Any], device: torch.device, dtype: torch.dtype) -> None:
        fits = device.type == "cpu" or 2 * rows.nbytes < torch.cuda.mem_get_info(device)[0]
        self._rows = torch.from_numpy(rows).to(device if fits else CPU)
        self.device, self._dtype = device, dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, places: torch.Tensor) -> torch.Tensor:
        return self._rows[places.to(self._rows.device)].to(self.device, self._dtype)


def float_type(network: nn.Module) -> torch.dtype:
    is_double = any(weight.dtype == torch.float64 for weight in network.parameters())
    return torch.float64 if is_double else torch.float32


def own_copy(network: Any) -> nn.Module:
    """Return a copy in float32 or float64, since narrower weights would lose small updates."""
    if not isinstance(network, nn.Module):
        raise TypeError(
            "network must be an instance of torch.nn.Module, such as "
            f"torch.nn.Sequential(...), not {network!r:.80}"
        )
    copy = deepcopy(network)
    for weight in copy.parameters():
        if not weight.is_leaf:  # as in a copy of a TorchScript module
            weight.detach_().requires_grad_()
    return copy.double() if float_type(copy) == torch.float64 else copy.float()


def outputs(network: nn.Module, batch: torch.Tensor) -> torch.Tensor:
    """Return one flat row of features for each row of the batch."""
    features = network(batch)
    if not isinstance(features, torch.Tensor):
        raise ValueError(
            f"the network returned a {type(features).__name__}, but must return one tensor: wrap "
            "it in a module that picks the features"
        )
    if features.shape[:1] != batch.shape[:1] or not features.numel():
        raise ValueError(
            f"the network returned shape {tuple(features.shape)} for a batch of {len(batch)} "
            f"rows: it must return shape ({len(batch)}, n_features)"
        )
    return features.reshape(len(batch), -1)


def try_out(network: nn.Module, rows: NDArray[Any]) -> tuple[torch.dtype, int]:
    """Return the type of rows that a network on the CPU takes, and how many features it gives."""
    floats, failures = float_type(network), []
    # An embedding takes whole numbers.
    for dtype in [floats, torch.int64] if rows.dtype.kind in "iu" else [floats]:
        try:
            with torch.no_grad():
                return dtype, outputs(network.eval(), torch.tensor(rows, dtype=dtype)).shape[1]
        except (RuntimeError, IndexError) as error:
            failures.append(error)
    raise ValueError(
        f"the network cannot take a batch of X, of shape {rows.shape}: "
        + "; as whole numbers: ".join(map(str, failures))
    ) from failures[0]


@torch.no_grad()
def require_function_of_a_row(network: nn.Module, rows: NDArray[Any], dtype: torch.dtype) -> None:
    """Without this there is no kernel, and the certificate would mean nothing."""
    whole, part = (outputs(network.eval(), torch.tensor(x, dtype=dtype)) for x in (rows, rows[1:]))
    if (whole[1:] - part).abs().max() > 1e-3 * whole.abs().max():
        raise ValueError(
            "in evaluation mode, the network's features for a row change from one batch to "
            "another. Look for dropout that stays on, or a layer without batch_first=True"
        )


def augmented(augment: Callable[[torch.Tensor], Any], batch: torch.Tensor) -> torch.Tensor:
    # It may work in place, and the batch may be needed again.
    changed = augment(batch.clone())
    if (shape := getattr(changed, "shape", None)) != batch.shape:
        found = f"a {type(changed).__name__}" if shape is None else f"shape {tuple(shape)}"
        raise ValueError(
            f"augment returned {found} for a batch of shape {tuple(batch.shape)}: it takes a "
            "whole batch, and must return a tensor of the same shape"
        )
    return torch.as_tensor(changed, dtype=batch.dtype, device=batch.device)
