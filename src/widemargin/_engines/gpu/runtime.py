"""The GPU's memory, and copies to and from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import triton

from widemargin._support.errors import GpuMemoryError

# Under Triton's interpreter the host's memory stands in for the GPU's.
IS_INTERPRETED: bool = triton.knobs.runtime.interpret
DEVICE = "cpu" if IS_INTERPRETED else "cuda"

_INTERPRETED_BYTES = 2**30
# Copies and conversions go in parts of this size, so that none needs the rows twice over.
_CELLS_AT_A_TIME = 2**24


def name() -> str:
    """Return what tells the current GPU from any other."""
    return f"cuda:{0 if IS_INTERPRETED else torch.cuda.current_device()}"


def free_bytes() -> int:
    """Return what PyTorch could still allocate, counting the memory that it has cached."""
    if IS_INTERPRETED:
        return _INTERPRETED_BYTES
    free, total = torch.cuda.mem_get_info()
    allowed = total * torch.cuda.get_per_process_memory_fraction()
    return int(min(free + torch.cuda.memory_reserved(), allowed)) - torch.cuda.memory_allocated()


def require_memory(needed: int, what: str) -> None:
    if needed > (free := free_bytes()):
        raise _exhausted(
            f"{what} need {needed / 2**20:,.0f} MB, and {free / 2**20:,.0f} MB are free"
        )


@contextmanager
def explaining_faults() -> Iterator[None]:
    """Also a decorator, for each way into the engine."""
    try:
        # Lanes that a mask discards may overflow, and NumPy would warn of it in the interpreter.
        with np.errstate(all="ignore"):
            yield
    except torch.OutOfMemoryError as error:
        raise _exhausted("the solver's working arrays do not fit beside the rows") from error


def _exhausted(cause: str) -> MemoryError:
    return GpuMemoryError(
        f"the GPU is out of memory: {cause}. Free some of it, use fewer rows or features, or "
        "pass device='cpu'"
    )


def upload(array: Any, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    """Copy a small array to the GPU, without waiting for the GPU."""
    return torch.tensor(array, dtype=dtype).to(DEVICE, non_blocking=True)


def download(tensor: torch.Tensor) -> Any:
    """Wait for the GPU, and return a copy on the host."""
    return tensor.to("cpu", copy=True).numpy()


def empty(*shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype, device=DEVICE)


def zeros(*shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
    return torch.zeros(shape, dtype=dtype, device=DEVICE)


def parts(rows: int, width: int, cells: int = _CELLS_AT_A_TIME) -> list[slice]:
    step = max(cells // max(width, 1), 1)
    return [slice(at, min(at + step, rows)) for at in range(0, rows, step)]


def slab_cells() -> int:
    """Return how many kernel values to compute at a time. A sum of kernels holds a few slabs."""
    return min(free_bytes() // 64, 2**27)
