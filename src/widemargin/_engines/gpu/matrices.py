"""A kernel matrix on the GPU: as fused tiles, as stored values, or in slabs as they are needed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import triton

from widemargin._data import batches
from widemargin._engines.devices import GpuRows
from widemargin._engines.gpu import formulas, runtime
from widemargin._engines.gpu.programs import tiles
from widemargin._engines.gpu.programs.arrays import Blocks, Form, Operand
from widemargin._engines.gpu.rows import Dense, Held, hold, hold_like
from widemargin._engines.gpu.variables import Variables
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Integers
from widemargin._support.forks import cached_property

_REFERENCE_ROWS, _LEAF_ROWS = 64, 32
# How much coarser a product of float16 halves is than one in float64.
_HALVES_NOISE = 2.0**31
# The largest cell, once stretched: high enough to keep the low halves out of the subnormals.
_HALVES_PEAK = 2.0**12

# By whether it is float32: a tile's rows and terms, its warps, and the stages of its pipeline.
_UPDATE_TILES = {True: (128, 64, 4, 3), False: (64, 64, 4, 2)}


@dataclass(frozen=True)
class HeldKernel:
    """A kernel's plan, bound to a data set on the GPU."""

    plan: Plan
    count: int  # of the rows
    leaves: list[Held]

    @classmethod
    def bind(
        cls, kernel: BuiltIn, X: Any, rows: Integers, *, far: float, shift: bool = False
    ) -> "HeldKernel":
        # For rows of numbers, a plan needs only the width and a centre.
        reference = X[:: len(X) // _REFERENCE_ROWS + 1] if isinstance(X, GpuRows) else X
        if (plan := kernel._plan(reference)) is None:
            raise ValueError(
                f"device='cuda' cannot run the kernel {kernel!r:.200}, because it calls Python "
                "code for its values. Use kernels from widemargin.kernels, kernel='precomputed', "
                "or device='cpu'"
            )
        leaves = [hold(s, X, rows, far=far, shift=shift) for s in plan if isinstance(s, Leaf)]
        return cls(plan, batches.count(X), leaves)

    def like(self, X: Any) -> "HeldKernel":
        return HeldKernel(self.plan, batches.count(X), [hold_like(own, X) for own in self.leaves])

    @property
    def cells_per_column(self) -> int:
        """What each column of a slab takes up, with the row that is expanded for it."""
        return self.count + sum(leaf.cells_per_row for leaf in self.leaves)

    def slab(self, other: "HeldKernel", chosen: torch.Tensor) -> torch.Tensor:
        """Return the kernel between all these rows and the chosen ones of `other`, in float64."""
        pairs, stack = zip(self.leaves, other.leaves, strict=True), []
        for step in self.plan:
            if isinstance(step, Leaf):
                own, others = next(pairs)
                stack.append(own.slab(others, chosen))
            elif isinstance(step, float):
                stack.append(runtime.upload(step))
            else:
                second, first = stack.pop(), stack.pop()
                stack.append(first * second if step == "*" else first + second)
        return stack[0].expand(self.count, len(chosen)).contiguous()

    def noise(self) -> torch.Tensor:
        return sum((leaf.noise() for leaf in self.leaves), runtime.zeros(self.count) + 2.0**-52)


@dataclass(frozen=True)
class Source:
    """What `tile` needs, in one precision."""

    operand: Operand
    width: int
    constants: torch.Tensor
    form: Form


@dataclass(frozen=True)
class Tiled:
    """Values that the programs compute or read tile by tile."""

    noise: torch.Tensor
    double: Source
    single: Source | None = None
    single_error: float = np.inf  # what float32 typically adds to a gradient for a unit coefficient
    points: torch.Tensor | None = None  # dense rows that lie close where the kernel couples them

    @classmethod
    def fused(cls, rows: Dense, counted: Integers) -> "Tiled":
        noise, leaf, width = rows.noise(), rows.leaf, rows.cells_per_row
        double = Source(rows.operand, width, rows.constants, rows.form)
        index = runtime.upload(counted, torch.int64)
        largest, typical = runtime.download(
            torch.stack([rows.squares[index].max(), noise[index].mean()])
        )
        reach = formulas.reach(leaf, largest)
        if rows.by_difference or not (1e-12 < reach < 1e12 and 1e-100 < largest < 1e100):
            return cls(noise, double, points=rows.cells)
        stretch = _HALVES_PEAK / 2.0 ** np.ceil(np.log2(largest) / 2)
        halves = runtime.empty(len(noise), 2, width, dtype=torch.float16)
        for part in runtime.parts(len(noise), width):
            stretched = rows.cells[part] * stretch
            halves[part, 0] = stretched
            halves[part, 1] = stretched.sub_(halves[part, 0])
        operand = Operand(halves, (rows.squares * stretch**2).float())
        constants = runtime.upload(formulas.halves_constants(leaf, stretch), torch.float32)
        single = Source(operand, width, constants, rows.form)
        return cls(noise, double, single, typical * _HALVES_NOISE * reach, rows.cells)

    @classmethod
    def stored(cls, values: torch.Tensor, noise: torch.Tensor) -> "Tiled":
        return cls(noise, Source(Operand(values, noise), len(values), noise, Form("stored")))

    @cached_property
    def ranks(self) -> torch.Tensor:
        """Each row's place in a tree that halves the rows along lines between two of them."""
        points = self.points
        assert points is not None
        count = len(points)
        order = places = torch.arange(count, device=runtime.DEVICE)
        for depth in range((count // _LEAF_ROWS).bit_length()):
            nodes, edges = places * 2**depth // count, torch.arange(2**depth, device=runtime.DEVICE)
            # Not a node's end rows, whose line would be much like its parent's.
            first, second = (order[(3 * edges + k) * count // (3 * 2**depth)] for k in (1, 2))
            lines = points[first] - points[second]
            parts = runtime.parts(count, points.shape[1])
            heights = torch.cat([(points[order[p]] * lines[nodes[p]]).sum(1) for p in parts])
            by_height = heights.argsort(stable=True)
            order = order[by_height[nodes[by_height].argsort(stable=True)]]
        return order.argsort().int()

    def _source(self, single: bool) -> Source:
        return self.single if single and self.single else self.double

    def fill(self, blocks: Blocks, matrices: torch.Tensor) -> None:
        """Write the blocks' kernel matrices, in the precision of `matrices`."""
        source = self._source(matrices.dtype == torch.float32)
        (slots, size, _), side = matrices.shape, 64
        tiles.fill_blocks[(slots * (size // side) ** 2,)](
            *(blocks, matrices, size, source.operand, source.width, source.constants, source.form),
            SIDE=side,
            num_stages=3 if matrices.dtype == torch.float32 else 2,
        )

    def subtract(
        self, variables: Variables, chosen: Integers, most_terms: int | None, *, single: bool
    ) -> None:
        """Subtract these problems' terms from their active variables' negative gradient."""
        source = self._source(single)
        tall, wide, warps, stages = _UPDATE_TILES[single]
        each = triton.cdiv(int(variables.most_active[chosen].max()), tall)
        tiles.subtract_terms[(len(chosen) * each,)](
            *(variables.batch, variables.terms, variables.listed(chosen), each),
            *(source.operand, source.width, source.constants, self.noise, source.form),
            TALL=tall,
            WIDE=wide,
            num_warps=warps,
            num_stages=stages,
        )


class Streamed:
    """For a kernel that has no fused tile, when its matrix does not fit. It is all float64."""

    points, single_error = None, np.inf

    def __init__(self, kernel: HeldKernel) -> None:
        self._kernel, self._noise, self._cells = kernel, kernel.noise(), runtime.slab_cells()

    def _parts(self, columns: int) -> list[slice]:
        return runtime.parts(columns, self._kernel.cells_per_column, self._cells)

    def fill(self, blocks: Blocks, matrices: torch.Tensor) -> None:
        for rows, matrix in zip(blocks.rows, matrices, strict=True):
            for part in self._parts(len(rows)):
                matrix[:, part] = self._kernel.slab(self._kernel, rows[part])[rows]

    def subtract(
        self, variables: Variables, chosen: Integers, most_terms: int | None, *, single: bool
    ) -> None:
        batch, terms, starts = variables.batch, variables.terms, variables.starts
        # Within a round the host does not wait to learn the counts, and pads the terms instead.
        if most_terms is None:
            limits = runtime.download(terms.counts)
        else:
            limits = variables.sizes.clip(max=most_terms)
        for problem in chosen.tolist():
            own = slice(starts[problem], starts[problem + 1])
            rows, neg_gradient, error = batch.rows[own], batch.neg_gradient[own], batch.error[own]
            for part in self._parts(limits[problem]):
                places = torch.arange(part.start, part.stop, device=runtime.DEVICE)
                weights = torch.where(places < terms.counts[problem], terms.weights[own][part], 0)
                slab = self._kernel.slab(self._kernel, terms.rows[own][part])
                neg_gradient -= (slab @ weights)[rows]
                mass = slab.abs_() @ weights.abs()
                error += (self._noise * mass)[rows] + 2.0**-53 * neg_gradient.abs()


Matrix = Tiled | Streamed


def matrix_of(kernel: HeldKernel, counted: Integers) -> Matrix:
    if len(kernel.plan) == len(kernel.leaves) == 1 and isinstance(kernel.leaves[0], Dense):
        return Tiled.fused(kernel.leaves[0], counted)
    if 8 * kernel.count**2 > runtime.free_bytes() // 2:
        return Streamed(kernel)
    values = runtime.empty(kernel.count, kernel.count)
    every = torch.arange(kernel.count, dtype=torch.int32, device=runtime.DEVICE)
    for part in runtime.parts(kernel.count, kernel.cells_per_column, runtime.slab_cells()):
        values[:, part] = kernel.slab(kernel, every[part])
    return Tiled.stored(values, kernel.noise())
