"""The programs that use tiles of dense rows: to store them, or to update the gradient from them."""

import triton
import triton.language as tl

from widemargin._engines.gpu.programs.formula import tile


@triton.jit(do_not_specialize=["tiles"])
def subtract_terms(
    batch: tl.tuple,
    terms: tl.tuple,
    problems: tl.tensor,
    tiles: tl.tensor,
    operand: tl.tuple,
    width: tl.tensor,
    constants: tl.tensor,
    noise: tl.tensor,
    FORM: tl.constexpr,
    TALL: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Subtract each problem's terms from its negative gradient, with `tiles` programs for each."""
    problem = tl.load(problems + tl.program_id(0) // tiles)
    first = tl.program_id(0) % tiles * TALL
    start, count = tl.load(batch.starts + problem), tl.load(batch.counts + problem)
    term_count = tl.load(terms.counts + problem)
    if (first >= count) | (term_count == 0):
        return
    # Places beyond the end repeat the last one, so that no load of a tile needs a mask.
    places = first + tl.arange(0, TALL)
    variables = tl.load(batch.active + start + tl.minimum(places, count - 1))
    rows = tl.load(batch.rows + variables)
    precision: tl.constexpr = operand.squares.dtype.element_ty

    total, mass = tl.zeros((TALL,), tl.float64), tl.zeros((TALL,), tl.float64)
    for at in range(0, term_count, WIDE):
        listed = at + tl.arange(0, WIDE)
        others = tl.load(terms.rows + start + tl.minimum(listed, term_count - 1))
        weights = tl.load(terms.weights + start + listed, listed < term_count, 0).to(precision)
        parts = tile(operand, rows, operand, others, width, constants, FORM) * weights[None, :]
        total += tl.sum(parts, 1).to(tl.float64)
        if precision == tl.float64:
            mass += tl.sum(tl.abs(parts), 1)

    is_own = places < count
    neg_gradient = tl.load(batch.neg_gradient + variables, is_own, 0) - total
    tl.store(batch.neg_gradient + variables, neg_gradient, is_own)
    if precision == tl.float64:
        added = tl.load(noise + rows) * mass + tl.abs(neg_gradient) * 2.0**-53
        tl.store(
            batch.error + variables, tl.load(batch.error + variables, is_own, 0) + added, is_own
        )


@triton.jit
def fill_blocks(
    blocks: tl.tuple,
    matrices: tl.tensor,
    size: tl.tensor,
    operand: tl.tuple,
    width: tl.tensor,
    constants: tl.tensor,
    FORM: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    """Write each working set's kernel matrix, with a program for each square of it."""
    across = size // SIDE
    slot, square = tl.program_id(0) // (across * across), tl.program_id(0) % (across * across)
    top, left = square // across * SIDE, square % across * SIDE
    if tl.maximum(top, left) >= tl.load(blocks.extents + slot):
        return
    i, j = top + tl.arange(0, SIDE), left + tl.arange(0, SIDE)
    rows = blocks.rows + slot * size
    values = tile(operand, tl.load(rows + i), operand, tl.load(rows + j), width, constants, FORM)
    tl.store(matrices + (slot.to(tl.int64) * size + i[:, None]) * size + j[None, :], values)


@triton.jit(do_not_specialize=["tall", "wide"])
def fill_slab(
    slab: tl.tensor,
    left: tl.tuple,
    tall: tl.tensor,
    right: tl.tuple,
    chosen: tl.tensor,
    wide: tl.tensor,
    width: tl.tensor,
    constants: tl.tensor,
    FORM: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    """Write the kernel between all the left rows and the chosen right ones."""
    across = tl.cdiv(wide, SIDE)
    i = tl.program_id(0) // across * SIDE + tl.arange(0, SIDE)
    j = tl.program_id(0) % across * SIDE + tl.arange(0, SIDE)
    others = tl.load(chosen + tl.minimum(j, wide - 1))
    values = tile(left, tl.minimum(i, tall - 1), right, others, width, constants, FORM)
    is_inside = (i < tall)[:, None] & (j < wide)[None, :]
    tl.store(slab + i[:, None].to(tl.int64) * wide + j[None, :], values, is_inside)
