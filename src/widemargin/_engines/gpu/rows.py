"""Rows on the GPU, held in the way that suits one formula and the data."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton
from scipy import sparse

from widemargin._data import batches
from widemargin._engines.devices import GpuRows
from widemargin._engines.gpu import formulas, runtime
from widemargin._engines.gpu.programs import sparse as sparse_programs
from widemargin._engines.gpu.programs import tiles
from widemargin._engines.gpu.programs.arrays import Compressed, Form, Operand
from widemargin._kernels.plan import Leaf
from widemargin._support.arrays import Integers, Rows

# Sparse rows this narrow or this full are expanded once and for all, if that fits.
_NARROW, _FULL = 1024, 0.02
_SAMPLE_ROWS = 63
# A cell in float64, and its two halves.
_BYTES_PER_CELL = 12


@dataclass(frozen=True)
class Dense:
    leaf: Leaf
    features: int
    squares: torch.Tensor
    cells: torch.Tensor  # less the shift, and padded with zeros if products are taken
    shift: torch.Tensor
    by_difference: bool
    constants: torch.Tensor

    @classmethod
    def of(cls, leaf: Leaf, rows: Any, shift: torch.Tensor, by_difference: bool) -> "Dense":
        count, features = rows.shape
        width = features if by_difference else formulas.padded(features)
        runtime.require_memory(
            count * width * _BYTES_PER_CELL, f"{count:,} rows of {features:,} features"
        )
        cells, squares = runtime.zeros(count, width), runtime.empty(count)
        if sparse.issparse(rows):
            every = torch.arange(count, dtype=torch.int32, device=runtime.DEVICE)
            sparse_programs.expand[(count,)](cells, width, 1, compressed(rows), every, STEP=128)
        for part in runtime.parts(count, width):
            own = cells[part, :features]
            if not sparse.issparse(rows):
                own.copy_(tensor_of(rows, part))
            squares[part] = own.sub_(shift).square().sum(1)
        constants = runtime.upload(formulas.constants(leaf, by_difference))
        return cls(leaf, features, squares, cells, shift, by_difference, constants)

    @property
    def cells_per_row(self) -> int:
        """What a row takes up once it is expanded."""
        return self.cells.shape[1]

    @property
    def operand(self) -> Operand:
        return Operand(self.cells, self.squares)

    @property
    def form(self) -> Form:
        return formulas.form(self.leaf, self.cells_per_row, self.by_difference)

    def slab(self, other: Any, chosen: torch.Tensor) -> torch.Tensor:
        """Return the kernel between all these rows and the chosen ones of `other`, held alike."""
        tall, wide, side = len(self.squares), len(chosen), 64
        slab = runtime.empty(tall, wide)
        tiles.fill_slab[(triton.cdiv(tall, side) * triton.cdiv(wide, side),)](
            *(slab, self.operand, tall, other.operand, chosen, wide),
            *(self.cells_per_row, self.constants, self.form, side),
        )
        return slab

    def noise(self) -> torch.Tensor:
        return formulas.noise(self.leaf, self.squares, self.features, self.by_difference)


@dataclass(frozen=True)
class Sparse:
    """Rows too wide to expand at once. A slab expands its chosen rows only."""

    leaf: Leaf
    features: int
    squares: torch.Tensor
    matrix: Compressed
    columns: Integers  # those that the first rows use, since no other enters a product with them
    constants: torch.Tensor

    @classmethod
    def of(cls, leaf: Leaf, rows: Rows, columns: Integers) -> "Sparse":
        runtime.require_memory(12 * rows.nnz, f"{rows.nnz:,} non-zero values")
        places = np.searchsorted(columns, rows.indices)
        is_used = np.append(columns, [-1])[places] == rows.indices
        starts = np.concatenate([[0], is_used.cumsum()])[rows.indptr]
        parts = (rows.data[is_used], places[is_used], starts)
        narrow = sparse.csr_array(parts, shape=(rows.shape[0], len(columns)))
        squares, constants = batches.squares(rows), formulas.constants(leaf, False)
        return cls(
            leaf,
            rows.shape[1],
            runtime.upload(squares),
            compressed(narrow),
            columns,
            runtime.upload(constants),
        )

    @property
    def cells_per_row(self) -> int:
        return max(len(self.columns), 1)

    def slab(self, other: Any, chosen: torch.Tensor) -> torch.Tensor:
        cells = runtime.zeros(self.cells_per_row, len(chosen))
        sparse_programs.expand[(len(chosen),)](
            cells, 1, len(chosen), other.matrix, chosen, STEP=128
        )
        formula = (self.squares, other.squares[chosen], self.constants, formulas.form(self.leaf))
        return times(self.matrix, cells, formula)

    def noise(self) -> torch.Tensor:
        terms = len(self.matrix.numbers) / len(self.squares)
        return formulas.noise(self.leaf, self.squares, terms, False)


# Rows of one formula, from which slabs of its values are computed in float64.
Held = Dense | Sparse


def hold(leaf: Leaf, X: Any, rows: Integers, *, far: float, shift: bool = False) -> Held:
    """Return all of X, held as suits these rows of it. `far` and `shift` are as in `lay_out`."""
    embedded, counted = _embedded(leaf, X), runtime.upload(rows, torch.int64)
    no_shift = runtime.zeros(embedded.shape[1] if _is_worth_expanding(embedded) else 1)
    if leaf.needs_differences:
        return Dense.of(leaf, embedded, no_shift, by_difference=True)
    held: Held
    if not _is_worth_expanding(embedded):
        held = Sparse.of(leaf, embedded, np.unique(embedded.indices))
    elif shift or leaf.kind == "gaussian":
        sample = batches.dense(embedded[rows[:: math.ceil(len(rows) / _SAMPLE_ROWS)]])
        held = Dense.of(
            leaf, embedded, runtime.upload(np.sort(sample, axis=0)[len(sample) // 2]), False
        )
    else:
        held = Dense.of(leaf, embedded, no_shift, by_difference=False)
    largest = float(held.squares[counted].max())
    if leaf.is_in_range(largest, far):
        return held
    if leaf.kind != "gaussian":
        raise leaf.overflow(largest)
    del held
    return Dense.of(leaf, embedded, no_shift, by_difference=True)


def hold_like(held: Held, X: Any) -> Held:
    """Return other rows, held in the same way."""
    rows = _embedded(held.leaf, X)
    if rows.shape[1] != held.features:
        raise ValueError(
            f"the kernel finds {rows.shape[1]} features in these rows, but found "
            f"{held.features} in the training rows"
        )
    if isinstance(held, Dense):
        return Dense.of(held.leaf, rows, held.shift, held.by_difference)
    rows = rows if sparse.issparse(rows) else sparse.csr_array(rows[:])
    return Sparse.of(held.leaf, rows, held.columns)


def compressed(matrix: Rows) -> Compressed:
    # With a spare entry, since a tensor of none has no address to give a program.
    return Compressed(
        runtime.upload(matrix.indptr, torch.int64),
        runtime.upload(np.append(matrix.indices, [0]), torch.int32),
        runtime.upload(np.append(matrix.data, [0])),
    )


def times(matrix: Compressed, cells: torch.Tensor, formula: Any = (None,) * 4) -> torch.Tensor:
    tall, wide, side = len(matrix.starts) - 1, cells.shape[1], 32
    out = runtime.empty(tall, wide)
    sparse_programs.multiply[(tall * triton.cdiv(wide, side),)](
        out, matrix, tall, cells, wide, *formula, STEP=32, WIDE=side
    )
    return out


def tensor_of(X: Any, part: slice) -> torch.Tensor:
    """Return some dense rows on the GPU, in the type that they have."""
    if isinstance(X, GpuRows):
        return X.tensor[part].to(runtime.DEVICE)
    rows = np.ascontiguousarray(X[part])
    # NumPy leaves a negative stride on an axis of one entry, and PyTorch takes none.
    return torch.tensor(rows.copy() if min(rows.strides) < 0 else rows, device=runtime.DEVICE)


def _embedded(leaf: Leaf, X: Any) -> Any:
    if not isinstance(X, GpuRows):
        return leaf.embed(X)
    # Embeddings are written for NumPy, but most leave the rows as they are.
    first = X[:1]
    return X if leaf.embed(first) is first else leaf.embed(X[:])


def _is_worth_expanding(rows: Any) -> bool:
    if not sparse.issparse(rows):
        return True
    count, width = rows.shape
    is_cheap = width <= _NARROW or (count >= _SAMPLE_ROWS and rows.nnz >= _FULL * count * width)
    return (
        is_cheap and count * formulas.padded(width) * _BYTES_PER_CELL <= runtime.free_bytes() // 2
    )
