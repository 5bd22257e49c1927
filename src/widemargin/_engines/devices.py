"""Whether there is a GPU to run on, and rows that are on it already. PyTorch is imported late."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin._data.batches import RemoteRows
from widemargin._data.tensors import on_host
from widemargin._kernels import precomputed
from widemargin._support.arrays import Floats, Integers
from widemargin._support.errors import require_extra
from widemargin._support.warning import warn_caller

CPU, CUDA = "cpu", "cuda"

# Older GPUs have no float64 matrix instructions.
_LEAST_CAPABILITY = (8, 0)


def require_gpu() -> None:
    require_extra("gpu", "device='cuda'", "torch", "triton")
    import torch

    from widemargin._engines.gpu import runtime

    if runtime.IS_INTERPRETED:
        return
    if not torch.cuda.is_available():
        cause = "finds no CUDA device" if torch.version.cuda else "was built without CUDA"
        raise RuntimeError(
            f"device='cuda' needs an NVIDIA GPU, but PyTorch {torch.__version__} {cause}. "
            "Check the driver and CUDA_VISIBLE_DEVICES, or pass device='cpu'"
        )
    if (found := torch.cuda.get_device_capability()) < _LEAST_CAPABILITY:
        raise RuntimeError(
            f"device='cuda' needs compute capability 8.0 or later, but this "
            f"{torch.cuda.get_device_name()} has {found[0]}.{found[1]}. Pass device='cpu'"
        )


def has_gpu() -> bool:
    try:
        require_gpu()
    except (ModuleNotFoundError, RuntimeError):
        return False
    return True


def for_prediction(device: str) -> str:
    """Return where a fitted model predicts. It must work on a machine without a GPU too."""
    if device == CPU:
        return CPU
    if device != CUDA:
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}")
    if not has_gpu():
        warn_caller(
            "This model has device='cuda', but no GPU can be used here, so it predicts on the "
            "CPU. set_params(device='cpu') makes that its choice.",
            UserWarning,
        )
        return CPU
    from widemargin._engines.gpu import runtime

    return runtime.name()


@dataclass(frozen=True)
class GpuRows(RemoteRows):
    """The user's tensor. Indexing copies just those rows to the host, as float64."""

    tensor: Any

    @classmethod
    def checked(cls, X: Any) -> "GpuRows":
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(f"X must have rows and columns, but its shape is {tuple(X.shape)}")
        if X.is_complex() or X.layout != sys.modules["torch"].strided:
            raise ValueError("a tensor X must be dense and real. SciPy's sparse matrices work too")
        rows = cls(X.detach())
        is_finite = rows._by_parts(lambda part: rows.tensor[part].isfinite().all(dim=1))
        if not is_finite.all():
            raise ValueError(f"Input X contains NaN or infinity, first in row {is_finite.argmin()}")
        return rows

    def _by_parts(self, compute: Callable[[slice], Any]) -> Any:
        """Return a value for each row, with no temporary array as large as the tensor."""
        from widemargin._engines.gpu import runtime

        with runtime.explaining_faults():
            return np.concatenate([on_host(compute(part)) for part in runtime.parts(*self.shape)])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.tensor), self.tensor.shape[1]

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, rows: Any) -> Floats:
        return np.ascontiguousarray(self.select(rows).tensor.cpu().double().numpy())

    def select(self, rows: Integers | slice) -> "GpuRows":
        return GpuRows(self.tensor[rows.astype(np.int64) if isinstance(rows, np.ndarray) else rows])

    def as_given(self, rows: Integers) -> Any:
        return self.select(rows).tensor

    def require_gram_matrix(self) -> None:
        K = self.tensor
        if K.shape[0] == K.shape[1]:
            gaps = self._by_parts(lambda at: (K[at].double() - K[:, at].T.double()).abs().amax(1))
            if gaps.max() <= precomputed.SYMMETRY_TOLERANCE * np.abs(on_host(K.diagonal())).max():
                return
        precomputed.kernel_of(self[:])  # which finds the place

    def moment(self, origin: float, power: int, shares: Floats) -> float:
        kept = np.flatnonzero(shares)
        means = self._by_parts(lambda at: ((self.tensor[at].double() - origin) ** power).mean(1))
        return float(means[kept] @ shares[kept])
