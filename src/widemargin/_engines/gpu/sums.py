"""Sums of kernel values over a model's vectors, evaluated on the GPU."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from widemargin._data import batches
from widemargin._engines.gpu import runtime
from widemargin._engines.gpu.matrices import HeldKernel
from widemargin._engines.gpu.rows import compressed, tensor_of, times
from widemargin._engines.sums import FAR
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.precomputed import Precomputed
from widemargin._support.arrays import Floats


class GpuKernelSums:
    """Σⱼ weights[j, output] k(x, vectors[j]), always in float64."""

    @runtime.explaining_faults()
    def __init__(self, kernel: BuiltIn, vectors: Any, weights: sparse.csr_array) -> None:
        self._count, self._outputs = weights.shape
        self._weights = compressed(sparse.csr_array(weights.T))
        self._positions = self._held = None
        if isinstance(kernel, Precomputed):
            self._positions = runtime.upload(vectors, torch.int64)
        elif self._count:
            self._held = HeldKernel.bind(kernel, vectors, np.arange(self._count), far=FAR)

    @runtime.explaining_faults()
    def __call__(self, X: Any) -> Floats:
        """Return the sums, (outputs, rows)."""
        sums = np.zeros((self._outputs, batches.count(X)))
        if not self._count:
            return sums
        cells = self._outputs + (self._held.cells_per_column if self._held else X.shape[1])
        for part in runtime.parts(sums.shape[1], cells, runtime.slab_cells()):
            if self._held is None:
                slab = tensor_of(X, part)[:, self._positions].T.double().contiguous()
            else:
                rows = self._held.like(batches.select(X, part))
                every = torch.arange(rows.count, dtype=torch.int32, device=runtime.DEVICE)
                slab = self._held.slab(rows, every)
            sums[:, part] = runtime.download(times(self._weights, slab))
        return sums
