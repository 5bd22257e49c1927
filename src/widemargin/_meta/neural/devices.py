"""Where a network runs, and the global state of PyTorch that a fit borrows."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray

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
