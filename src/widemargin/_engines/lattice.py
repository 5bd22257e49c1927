"""Rows whose values are whole numbers of one step. See native/kernel/lattice.hpp."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data.batches import dense, native_parts, spread_out, take
from widemargin._engines.layout import NativeKernel, formula_of
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Floats, Integers, Rows

# Narrower rows gain nothing, and a panel of wider ones leaves the second-level cache.
_LEAST_COLUMNS, _MOST_COLUMNS = 16, 8192
# Less work than this, in rows × rows × columns, would not repay looking for a lattice.
_LEAST_PRODUCTS = 2**26
# How far a row may lie off the lattice, for its size: by the rounding of float64, or of float32.
_EXACT, _ROUNDED = 2.0**-51, 2.0**-23
_SAMPLE_CELLS, _MOST_SAMPLE_BANDS = 2**14, 10
_BAND = 6  # so many rows share a tile, which skips the words that are zero in all of them
_MOST_ONES, _MOST_BYTE, _MOST_SHORT = 127, 255, 32767
# Beyond this gamma × step², the product of two looked-up values could be subnormal, and slow.
_STEEPEST_BITS = 1.3
# The Gaussian's products cancel if the origin is much further from the rows than their middle is.
_MOST_CANCELLATION = 16


@dataclass(frozen=True)
class Lattice:
    """A kernel of one formula, on rows of `origin` plus whole numbers of `step`."""

    leaf: Leaf
    width: int
    cells: str
    origin: float
    step: float
    tolerance: float

    @property
    def dense_cells(self) -> int:
        """As in NativeKernel. A cell is as large as 4 shorts, unless sparse rows are expanded."""
        return self.width if self.origin else self.width // 4

    def gram(
        self, core: _native.Core, pool: _native.ThreadPool, X: Rows
    ) -> tuple[_native.RowGram, Integers]:
        """Return the matrix of X, and the rows that it cannot hold."""
        lattice = core.Lattice(
            getattr(core.Cells, self.cells), self.origin, self.step, self.tolerance
        )
        is_stray = np.empty(X.shape[0], bool)
        parts = native_parts(dense(X) if self.origin else X)
        formula = formula_of(core, self.leaf, by_difference=False)
        gram = core.lattice_gram(pool, lattice, formula, is_stray, self.width, *parts)
        return gram, is_stray.nonzero()[0]


def fastest_gram(
    core: _native.Core, pool: _native.ThreadPool, plan: Plan, X: Rows, rows: Integers, far: float
) -> _native.RowGram:
    """Return the matrix of X for a solve on these rows, in integers as far as they serve."""
    found = find_lattice(core, pool, plan, X, rows, far, others=len(rows), exact=False)
    if found is not None and found[0].tolerance == _EXACT:
        return found[1]
    _, gram = NativeKernel.bind(core, pool, plan, X, rows, far)
    return gram if found is None else core.two_precision_gram(found[1], gram)


def find_lattice(
    core: _native.Core,
    pool: _native.ThreadPool,
    plan: Plan,
    X: Rows,
    rows: Integers,
    far: float,
    *,
    others: int,
    exact: bool,
) -> tuple[Lattice, _native.RowGram] | None:
    """Return a lattice that holds these rows, and the matrix of X on it, if that is the faster way.

    Each row will meet so many `others`. Unless the lattice must be `exact`, it may be fit for
    float32 tiles only.
    """
    leaf = plan[0]
    if not core.has_lattice_tiles or len(plan) != 1 or not isinstance(leaf, Leaf) or leaf.embeds:
        return None
    width = X.shape[1]
    if leaf.kind not in ("gaussian", "polynomial", "sigmoid") or len(rows) < _BAND:
        return None
    if not _LEAST_COLUMNS <= width <= _MOST_COLUMNS or len(rows) * others * width < _LEAST_PRODUCTS:
        return None
    bands = min(max(_SAMPLE_CELLS // (_BAND * width), 1), _MOST_SAMPLE_BANDS, len(rows) // _BAND)
    sample = dense(take(X, spread_out(rows, _BAND * bands)))
    # Only the Gaussian is the same from any origin.
    origin = float(sample.min()) if leaf.kind == "gaussian" and not sparse.issparse(X) else 0.0
    with np.errstate(all="ignore"):
        lattices = list(_likely_lattices(leaf, sample - origin, origin))
    for lattice in lattices:
        if exact and lattice.tolerance != _EXACT:
            break
        gram, strays = lattice.gram(core, pool, X)
        # Rows without weight get no entries, so they may be anywhere.
        holds_all = not (strays.size and np.isin(strays, rows).any())
        if holds_all and leaf.is_in_range(gram.largest_square(), far):
            return lattice, gram
    return None


def _likely_lattices(leaf: Leaf, sample: Floats, origin: float) -> Iterator[Lattice]:
    """Yield the lattices that suit a sample less its origin, fastest first."""
    gaps = np.diff(np.sort(np.append(sample, [0])))
    longest = np.abs(sample).max()
    levels = np.rint(longest / gaps.min(where=gaps > 0, initial=np.inf))
    if not 1 <= levels <= _MOST_SHORT:
        return
    step = float(longest / levels)
    steps = np.rint(sample / step)
    missed = np.sqrt(np.square(sample / step - steps).sum() / np.square(steps).sum())
    # Float32 must hold the factor that turns a product of whole numbers into an argument.
    if not (missed <= _ROUNDED and 1e-20 < leaf.gamma * step * step < 1e20):
        return
    spread = steps.var(axis=0).mean()
    if leaf.kind == "gaussian" and np.square(steps).mean() > _MOST_CANCELLATION * spread:
        return
    for cells in _useful_cells(leaf, steps, step):
        yield Lattice(
            leaf, steps.shape[1], cells, origin, step, _EXACT if missed <= _EXACT else _ROUNDED
        )


def _useful_cells(leaf: Leaf, steps: Floats, step: float) -> Iterator[str]:
    width, least, most = steps.shape[1], steps.min(), steps.max()
    non_zeros = np.count_nonzero(steps) / len(steps)
    # A packed row may take about twice the room of its non-zeros.
    room = 64 + 24 * non_zeros
    may_count = leaf.kind == "gaussian" and leaf.gamma * step * step <= _STEEPEST_BITS
    has_bits = least == 0 and most == 1 and steps.sum(axis=1).max() <= _MOST_ONES
    if may_count and has_bits and width / 8 <= room:
        yield "bits"
    in_use = steps.reshape(-1, _BAND, width).any(axis=1)
    for cells, size, fits in (("bytes", 1, least >= 0 and most <= _MOST_BYTE), ("shorts", 2, True)):
        words = np.logical_or.reduceat(in_use, np.arange(0, width, 4 // size), axis=1)
        # In the multiply-adds of dense float tiles. Sparse ones take two for each non-zero.
        is_faster = 1.5 * (words.sum(axis=1).mean() + 8) < min(width, 2 * non_zeros)
        if fits and is_faster and width * size <= room:
            yield cells
