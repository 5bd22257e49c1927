"""A data set under a kernel, on the card."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from widemargin._engines.base import Descent
from widemargin._engines.gpu import runtime
from widemargin._engines.gpu.descent import GpuDescent
from widemargin._engines.gpu.held_kernel import HeldKernel
from widemargin._engines.gpu.matrices import Matrix, Streamed, Tiled, matrix_of
from widemargin._engines.gpu.rows import Dense, tensor_of
from widemargin._engines.gpu.splitting import Neighbourhoods
from widemargin._engines.problem import Problems
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.features import Explicit
from widemargin._kernels.precomputed import Precomputed, matrix_on
from widemargin._support.arrays import Floats, Integers


class GpuEngine:
    @runtime.explaining_faults()
    def __init__(
        self, X: Any, rows: Integers, kernel: BuiltIn, *, sums_to_zero: bool, tol: float
    ) -> None:
        self.matrix_on: Callable[[Integers], Floats] = partial(matrix_on, kernel, X)
        self._shifted: Dense | None = None
        self._matrix: Matrix
        if isinstance(kernel, Precomputed):
            self._matrix = _given(X)
        else:
            shift = sums_to_zero and isinstance(kernel, Explicit)
            held = HeldKernel.bind(kernel, X, rows, far=1e10 * tol, shift=shift)
            self._matrix = matrix_of(held, rows)
            if shift and isinstance(held.leaves[0], Dense):
                self._shifted = held.leaves[0]
        self._neighbourhoods = Neighbourhoods(self._matrix.points)
        self.likes_batches = not isinstance(self._matrix, Streamed)

    @runtime.explaining_faults()
    def start(self, problems: Problems, tol: Floats) -> Descent:
        return GpuDescent(self._matrix, self._neighbourhoods, problems, tol)

    @property
    def shifts_intercepts(self) -> bool:
        return self._shifted is not None

    def intercept_shifts(self, rows: Integers) -> Floats:
        if (held := self._shifted) is None:
            return np.zeros(len(rows))
        return runtime.download(held.cells[:, : held.features] @ held.shift)[rows]


def _given(K: Any) -> Tiled:
    count = len(K)
    runtime.require_memory(8 * count**2, f"the kernel values of {count:,} rows")
    values = runtime.empty(count, count)
    for part in runtime.parts(count, count):
        values[:, part] = tensor_of(
            K, part
        ).T  # as predictions read it, if it is not quite symmetric
    return Tiled.stored(values, torch.full_like(values[0], 2.0**-52))
