"""A kernel's plan, bound to a data set in the native core."""

from dataclasses import dataclass
from typing import Any

from widemargin._data import batches
from widemargin._engines.layout import Layout, lay_out
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Integers, Rows
from widemargin._support.caching import cached_property


@dataclass(frozen=True)
class NativeKernel:
    plan: Plan
    layouts: list[Layout]  # one for each leaf
    widths: list[int]

    @classmethod
    def bind(
        cls, core: Any, pool: Any, plan: Plan, X: Any, rows: Integers, far: float
    ) -> tuple["NativeKernel", Any]:
        """Choose layouts that suit these rows of X, and return them with the matrix of all X."""
        layouts, widths, grams = [], [], []
        for leaf in _leaves(plan):
            embedded = leaf.embed(X)
            layout, gram = lay_out(core, pool, embedded, rows, leaf, far=far)
            layouts.append(layout)
            widths.append(embedded.shape[1])
            grams.append(gram)
        return cls(plan, layouts, widths), _combined(core, plan, grams, batches.count(X))

    @cached_property
    def dense_cells(self) -> int:
        """How many cells a row takes up in the layouts that expand it."""
        pairs = zip(self.layouts, self.widths, strict=True)
        return sum(width for layout, width in pairs if layout.head is None)

    @cached_property
    def _parts(self) -> list[tuple[Leaf, Layout, int]]:
        return list(zip(_leaves(self.plan), self.layouts, self.widths, strict=True))

    def gram(self, core: Any, pool: Any, X: Any) -> Any:
        """Return other rows, laid out in the same way."""
        grams = []
        for leaf, layout, width in self._parts:
            embedded: Rows = leaf.embed(X)
            if embedded.shape[1] != width:
                raise ValueError(
                    f"the kernel finds {embedded.shape[1]} features in these rows, but found "
                    f"{width} in the training rows"
                )
            grams.append(layout.gram(core, pool, embedded, leaf))
        return _combined(core, self.plan, grams, batches.count(X))


def _leaves(plan: Plan) -> list[Leaf]:
    return [step for step in plan if isinstance(step, Leaf)]


def _combined(core: Any, plan: Plan, grams: list[Any], rows: int) -> Any:
    if len(plan) == 1 == len(grams) and getattr(plan[0], "kind", None) != "tanimoto":
        return grams[0]
    leaves, stack = iter(grams), []
    for step in plan:
        if isinstance(step, Leaf):
            gram = next(leaves)
            stack.append(core.tanimoto_gram(gram) if step.kind == "tanimoto" else gram)
        elif isinstance(step, float):
            stack.append(core.constant_gram(step, rows))
        else:
            second, first = stack.pop(), stack.pop()
            stack.append(core.combined_gram(first, second, step == "*"))
    return stack[0]
