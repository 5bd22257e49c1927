"""A kernel's plan, bound to a data set on the card."""

from dataclasses import dataclass
from typing import Any

import torch

from widemargin._data import batches
from widemargin._engines.devices import GpuRows
from widemargin._engines.gpu import runtime
from widemargin._engines.gpu.rows import Held, hold
from widemargin._kernels.base import BuiltIn
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Integers

_REFERENCE_ROWS = 64


def plan_of(kernel: BuiltIn, X: Any) -> Plan:
    # For rows of numbers, a plan needs only the width and a centre.
    reference = X[:: len(X) // _REFERENCE_ROWS + 1] if isinstance(X, GpuRows) else X
    if (plan := kernel._plan(reference)) is None:
        raise ValueError(
            f"device='cuda' cannot run the kernel {kernel!r:.200}, because it calls Python code "
            "for its values. Use kernels from widemargin.kernels, kernel='precomputed', or "
            "device='cpu'"
        )
    return plan


@dataclass(frozen=True)
class HeldKernel:
    plan: Plan
    count: int  # of the rows
    leaves: list[Held]

    @classmethod
    def bind(
        cls, kernel: BuiltIn, X: Any, rows: Integers, *, far: float, shift: bool = False
    ) -> "HeldKernel":
        plan = plan_of(kernel, X)
        leaves = [hold(s, X, rows, far=far, shift=shift) for s in plan if isinstance(s, Leaf)]
        return cls(plan, batches.count(X), leaves)

    def like(self, X: Any) -> "HeldKernel":
        return HeldKernel(self.plan, batches.count(X), [leaf.like(X) for leaf in self.leaves])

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
