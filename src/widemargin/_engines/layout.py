"""How the native core holds a kernel's rows, chosen from the data itself."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data.batches import Columns, count, dense, native_parts, spread_out, take
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Floats, Integers, Rows
from widemargin._support.forks import cached_property

# Tiles that skip zeros cost about twice as much for each product that they do compute.
_SPARSE_BELOW = 0.5
# A panel of this many columns stays in the second-level cache.
_WIDEST_HEAD = 1024
# A rarer column is cheaper to match through an index than to hold in a panel.
_HEAD_FREQUENCY = 0.06
_SAMPLE_ROWS = 63
# Wide rows need more to show which columns are common, and fewer to show that all of them are.
_WIDE_SAMPLE_ROWS, _WIDE_DENSE_SAMPLE_ROWS = 512, 9
# Sparse rows are expanded if that takes no more cells than this, or than four for each entry.
_HARMLESS_CELLS = 2**20


@dataclass(frozen=True)
class Layout:
    """Dense if `head` is None. Otherwise see ColumnPlan in native/kernel/gram.hpp.

    Shifting a column by its median keeps products from cancelling, and turns its most common
    value into a zero that can be skipped.
    """

    shifts: Floats = field(default_factory=lambda: np.empty(0))
    head: Integers | None = None
    # Tiles work on x - z, not x z: slower, but exact however far apart the rows lie.
    by_difference: bool = False

    def shift_of_every_column(self, width: int) -> Floats:
        shifts = np.zeros(width)
        columns = slice(len(self.shifts)) if self.head is None else self.head[: len(self.shifts)]
        shifts[columns] = self.shifts
        return shifts

    def gram(
        self, core: _native.Core, pool: _native.ThreadPool, X: Rows, leaf: Leaf
    ) -> _native.RowGram:
        formula = formula_of(core, leaf, by_difference=self.by_difference)
        if self.head is None:
            return core.dense_gram(pool, dense(X), self.shifts, formula)
        if not sparse.issparse(X):
            return core.sparse_gram_of_dense(pool, X, self.head, self.shifts, formula)
        values, columns, starts = native_parts(X)
        return core.sparse_gram(pool, values, columns, starts, self.head, self.shifts, formula)


@dataclass(frozen=True)
class NativeKernel:
    """A kernel's plan, bound to a data set in the native core."""

    plan: Plan
    layouts: list[Layout]  # one for each leaf
    widths: list[int]

    @classmethod
    def bind(
        cls,
        core: _native.Core,
        pool: _native.ThreadPool,
        plan: Plan,
        X: Any,
        rows: Integers,
        far: float,
    ) -> tuple["NativeKernel", _native.RowGram]:
        """Choose layouts that suit these rows of X, and return them with the matrix of all X."""
        layouts, widths, grams = [], [], []
        for leaf in _leaves(plan):
            embedded = leaf.embed(X)
            layout, gram = lay_out(core, pool, embedded, rows, leaf, far=far)
            layouts.append(layout)
            widths.append(embedded.shape[1])
            grams.append(gram)
        return cls(plan, layouts, widths), _combined(core, plan, grams, count(X))

    @cached_property
    def dense_cells(self) -> int:
        """How many cells a row takes up in the layouts that expand it."""
        pairs = zip(self.layouts, self.widths, strict=True)
        return sum(width for layout, width in pairs if layout.head is None)

    @cached_property
    def _parts(self) -> list[tuple[Leaf, Layout, int]]:
        return list(zip(_leaves(self.plan), self.layouts, self.widths, strict=True))

    def gram(self, core: _native.Core, pool: _native.ThreadPool, X: Any) -> _native.RowGram:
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
        return _combined(core, self.plan, grams, count(X))


def _leaves(plan: Plan) -> list[Leaf]:
    return [step for step in plan if isinstance(step, Leaf)]


def _combined(
    core: _native.Core, plan: Plan, grams: list[_native.RowGram], rows: int
) -> _native.RowGram:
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


def formula_of(core: _native.Core, leaf: Leaf, *, by_difference: bool) -> _native.Formula:
    return _formula(core, leaf.kind, leaf.gamma, leaf.coef0, leaf.degree, by_difference)


@lru_cache(maxsize=16)
def _formula(
    core: _native.Core, kind: str, *settings: *tuple[float, float, int, bool]
) -> _native.Formula:
    return core.Formula(getattr(core.Kind, "polynomial" if kind == "tanimoto" else kind), *settings)


def lay_out(
    core: _native.Core,
    pool: _native.ThreadPool,
    X: Rows,
    rows: Integers,
    leaf: Leaf,
    *,
    far: float,
    shift: bool = False,
) -> tuple[Layout, Any]:
    """Return the layout that suits these rows of X, and the native matrix of all X under it.

    `far` is the value of gamma |x|² from which the Gaussian must be summed by differences.
    `shift` allows a shift that changes the kernel.
    """
    if not leaf.needs_differences:
        layout = _choose(X, rows, shift or leaf.kind == "gaussian")
        gram = layout.gram(core, pool, X, leaf)
        if len(rows) < X.shape[0] and not leaf.is_in_range(gram.largest_square(), far):
            # Rows without weight must have no say, so one that counts stands in for them.
            stand_ins = np.full(X.shape[0], rows[0])
            stand_ins[rows] = rows
            gram = layout.gram(core, pool, X[stand_ins], leaf)
        if leaf.is_in_range(gram.largest_square(), far):
            return layout, gram
        if leaf.kind != "gaussian":
            raise leaf.overflow(gram.largest_square())
    if not _fits_dense(X):
        layout = Layout(head=np.empty(0, np.int64), by_difference=True)
    elif leaf.kind == "gaussian":
        layout = Layout(by_difference=True)
    else:
        layout = Layout(_medians(dense(_sample(X, rows, _SAMPLE_ROWS))), by_difference=True)
    return layout, layout.gram(core, pool, X, leaf)


def _medians(sample: Floats) -> Floats:
    if len(sample) != _WIDE_DENSE_SAMPLE_ROWS:
        return np.sort(sample, axis=0)[len(sample) // 2]
    # Tukey's ninther, since sorting takes a call for each column.
    for _ in range(2):
        a, b, c = np.split(sample, 3)
        sample = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return sample[0]


def _choose(X: Rows, rows: Integers, shift: bool) -> Layout:
    width = X.shape[1]
    is_narrow = width <= _WIDEST_HEAD
    if is_narrow or (_fits_dense(X) and 4 * X.size > X.shape[0] * width):
        columns = np.arange(width)
        sample = dense(_sample(X, rows, _SAMPLE_ROWS if is_narrow else _WIDE_DENSE_SAMPLE_ROWS))
        shifts = _medians(sample) if shift else np.zeros(width)
        if np.count_nonzero(sample != shifts) >= _SPARSE_BELOW * sample.size and _fits_dense(X):
            return Layout(shifts)
    if not is_narrow:
        columns = _common_columns(X, rows)
        sample = _in_columns(_sample(X, rows, _SAMPLE_ROWS), columns)
        shifts = _medians(sample) if shift else np.zeros(len(columns))
    shifted = shifts != 0
    head = np.concatenate([columns[shifted], np.sort(columns[~shifted][:_WIDEST_HEAD])])
    return Layout(shifts[shifted], head.astype(np.int64))


def _common_columns(X: Rows, rows: Integers) -> Integers:
    """Return the columns worth a place in a panel, commonest first."""
    affordable = min(len(rows) // 8, _WIDE_SAMPLE_ROWS) if sparse.issparse(X) else 0
    rows = spread_out(rows, max(affordable, _SAMPLE_ROWS))
    columns, counts, *_ = Columns.of(X, rows)
    common = np.flatnonzero(counts >= _HEAD_FREQUENCY * len(rows))
    common = common[np.lexsort((columns[common], -counts[common]))]
    # Beyond the head, only columns that are mostly non-zero matter: they may need a shift.
    return columns[common[: max(_WIDEST_HEAD, np.count_nonzero(2 * counts >= len(rows)))]]


def _in_columns(sample: Rows, columns: Integers) -> Floats:
    """SciPy's indexing would allocate by the column, of which there may be billions."""
    if not sparse.issparse(sample):
        return sample[:, columns]
    order, values = columns.argsort(), np.zeros((sample.shape[0], len(columns)))
    entries = sample.tocoo()
    kept = np.isin(entries.col, columns)
    places = order[columns[order].searchsorted(entries.col[kept])]
    values[entries.row[kept], places] = entries.data[kept]
    return values


def _sample(X: Rows, rows: Integers, most: int) -> Rows:
    return take(X, spread_out(rows, most))


def _fits_dense(X: Rows) -> bool:
    if not sparse.issparse(X):
        return True
    rows, width = X.shape
    # A few full rows, such as a linear model's weights, say nothing of the rows they will meet.
    if width > _WIDEST_HEAD and rows < _SAMPLE_ROWS:
        return False
    return rows * width <= max(4 * X.nnz, _HARMLESS_CELLS)
