"""The programs that read compressed sparse rows."""

import triton
import triton.language as tl

from widemargin._engines.gpu.programs.formula import from_products


@triton.jit(do_not_specialize=["row_stride", "column_stride"])
def expand(
    cells: tl.tensor,
    row_stride: tl.tensor,
    column_stride: tl.tensor,
    matrix: tl.tuple,
    chosen: tl.tensor,
    STEP: tl.constexpr,
) -> None:
    """Write the chosen rows into zeroed cells, with a program for each."""
    row = tl.load(chosen + tl.program_id(0))
    cells += tl.program_id(0).to(tl.int64) * row_stride
    last = tl.load(matrix.starts + row + 1)
    for at in range(tl.load(matrix.starts + row), last, STEP):
        entries = at + tl.arange(0, STEP)
        columns = tl.load(matrix.columns + entries, entries < last, 0).to(tl.int64)
        values = tl.load(matrix.numbers + entries, entries < last, 0)
        tl.store(cells + columns * column_stride, values, entries < last)


@triton.jit(do_not_specialize=["tall", "wide"])
def multiply(
    out: tl.tensor,
    matrix: tl.tuple,
    tall: tl.tensor,
    cells: tl.tensor,
    wide: tl.tensor,
    squares: tl.tensor,
    other_squares: tl.tensor,
    constants: tl.tensor,
    FORM: tl.constexpr,
    STEP: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Write sparse rows times dense cells, and apply a formula if there is one.

    A column's sums run in one order, whatever other columns there are.
    """
    row = tl.program_id(0) % tall
    j = tl.program_id(0) // tall * WIDE + tl.arange(0, WIDE)
    last = tl.load(matrix.starts + row + 1)
    parts = tl.zeros((STEP, WIDE), tl.float64)
    for at in range(tl.load(matrix.starts + row), last, STEP):
        entries = at + tl.arange(0, STEP)
        columns = tl.load(matrix.columns + entries, entries < last, 0).to(tl.int64)
        is_inside = (entries < last)[:, None] & (j < wide)[None, :]
        lines = tl.load(cells + columns[:, None] * wide + j[None, :], is_inside, 0)
        parts += tl.load(matrix.numbers + entries, entries < last, 0)[:, None] * lines
    sums = tl.sum(parts, 0)
    if FORM is not None:
        other = tl.load(other_squares + j, j < wide, 0)
        sums = from_products(sums, tl.load(squares + row), other, constants, FORM)
    tl.store(out + row.to(tl.int64) * wide + j, sums, j < wide)
