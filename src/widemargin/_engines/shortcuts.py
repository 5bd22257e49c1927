"""Which ways of saving kernel values suit a data set. See native/kernel/wrapper.hpp."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from widemargin import _native
from widemargin._data.batches import dense, native_parts
from widemargin._kernels.plan import Leaf, Plan
from widemargin._support.arrays import Integers, Rows

# Smaller problems are a few blocks, with next to no sums outside them.
_LEAST_ROWS = 2048
# Boxes prove little in more dimensions.
_MOST_PRUNED_COLUMNS = 256
# Sparse rows are expanded to find their boxes, if that takes no more cells than this for an entry.
_CELLS_FOR_AN_ENTRY = 8
# Of the cache. Blocks get the rest.
_KEPT_SHARE = 0.8
# Roughly what share of a pair's rows need a line against the other class.
_MOVING_SHARE = 0.2
# Lines for smaller classes would be mostly padding.
_LEAST_CLASS_ROWS = 64
# With so many small classes, fetching the rows of each pair costs more than all the entries.
_MANY_CLASSES = 8
# An entry is costly from so many cycles, with a row's fetch shared among the moves of a round.
_COSTLY_CYCLES, _USUAL_MOVES = 6, 256
_CYCLES_FOR_A_SECOND = 5e8


@dataclass(frozen=True)
class Shortcuts:
    gram: Any
    most_entries: int | None = None  # in a batch, if more would crowd one another's lines out


def find_shortcuts(
    core: _native.Core,
    pool: _native.ThreadPool,
    gram: Any,
    plan: Plan,
    X: Any,
    rows: Integers,
    class_sizes: Integers,
    cache_bytes: int,
    seconds: float,
) -> Shortcuts:
    """Return a matrix that gives the sums of `gram` on these rows, which come class by class."""
    rows, room = rows.astype(np.int32), int(_KEPT_SHARE * cache_bytes)
    # Storing cannot be cut short, so it must take only a part of the time, even on a slow core.
    has_time = len(rows) ** 2 * gram.entry_cycles < _CYCLES_FOR_A_SECOND * seconds
    may_store = has_time and _may_repay_storing(gram, class_sizes)
    if may_store and (stored := core.stored_gram(gram, rows, room)):
        return Shortcuts(stored)
    if len(rows) < _LEAST_ROWS or len(plan) != 1 or not isinstance(leaf := plan[0], Leaf):
        return Shortcuts(gram)
    features = leaf.embed(X)
    if leaf.kind == "gaussian" and _has_boxes(features):
        pruned = core.pruned_gram(pool, gram, dense(features), rows, leaf.gamma)
        if pruned is not None:
            return Shortcuts(_without_copies(core, pool, pruned, features, rows))
    kept = _with_kept_entries(core, gram, rows, class_sizes, room)
    return kept or Shortcuts(_without_copies(core, pool, gram, features, rows))


def pruned_expansion(
    pool: _native.ThreadPool,
    gram: _native.RowGram,
    plan: Plan,
    vectors: Any,
    terms: tuple[Any, ...],
) -> Any:
    """Return `gram.expansion(*terms)` in a form that skips far vectors, or None if few are far."""
    leaf = plan[0]
    if len(plan) != 1 or not isinstance(leaf, Leaf) or leaf.kind != "gaussian" or leaf.embeds:
        return None
    if vectors.shape[0] < _LEAST_ROWS or not _has_boxes(vectors):
        return None
    return gram.pruned_expansion(pool, dense(vectors), leaf.gamma, *terms)


def _may_repay_storing(gram: _native.Gram, class_sizes: Integers) -> bool:
    """Whether computing every entry once could cost less than computing them as needed."""
    if len(class_sizes) >= _MANY_CLASSES and class_sizes.mean() < _LEAST_CLASS_ROWS:
        return True
    cycles = gram.entry_cycles * (1 + gram.entries_per_fetch / _USUAL_MOVES)
    return len(class_sizes) > 0 and cycles >= _COSTLY_CYCLES


def _has_boxes(X: Rows) -> bool:
    rows, width = X.shape
    fits = not sparse.issparse(X) or rows * width <= _CELLS_FOR_AN_ENTRY * X.nnz
    return fits and width <= _MOST_PRUNED_COLUMNS


def _without_copies(
    core: _native.Core, pool: _native.ThreadPool, gram: Any, X: Rows, rows: Integers
) -> Any:
    return core.distinct_gram(gram, rows, core.first_copies(pool, rows, *native_parts(X))) or gram


def _with_kept_entries(
    core: _native.Core, gram: Any, rows: Integers, class_sizes: Integers, room: int
) -> Shortcuts | None:
    starts = np.concatenate([[0], class_sizes.cumsum()]).astype(np.int64)
    usual = float((class_sizes.astype(np.float64) ** 2).sum() / len(rows))  # of a row's own class
    if usual < _LEAST_CLASS_ROWS:
        return None
    # Only small pairs are ever a single block.
    is_whole = 2 * usual <= core.largest_whole_block(gram)
    if is_whole and (shared := core.class_block_gram(gram, rows, starts, room // 2)):
        return Shortcuts(shared)
    if (cached := core.cached_gram(gram, rows, starts, room)) is None:
        return None
    return Shortcuts(cached, int(room / 2 / (4 * _MOVING_SHARE * usual)))
