"""The bundles of arrays that programs take. Inside a program, each tensor is a pointer."""

from typing import Any, NamedTuple

# A tensor on the host's side of a launch, and a pointer, a number or a tile inside the program.
Value = Any


class Operand(NamedTuple):
    """Rows on one side of a tile."""

    cells: Value  # float64, or each row's high and then its low float16 halves
    squares: Value  # of the rows' norms, in the tile's precision


class Terms(NamedTuple):
    """For each problem, a sum Σ weight k(·, row), listed from the problem's start."""

    rows: Value
    weights: Value
    counts: Value


class Batch(NamedTuple):
    """Problems laid end to end, as in `Problems`."""

    starts: Value
    rows: Value
    low: Value
    high: Value
    group: Value
    beta: Value
    neg_gradient: Value
    error: Value  # an estimate of float64's rounding in each gradient
    active: Value  # each problem's active variables, listed from its start
    counts: Value  # the lengths of those lists


class Blocks(NamedTuple):
    """A working set for each of some problems, which are called slots here."""

    problems: Value
    members: Value  # (slots, size): variables, or -1
    rows: Value  # the same for their rows, with a member's row standing in for -1
    extents: Value  # how many places of each slot are in use


class Compressed(NamedTuple):
    """A matrix of compressed sparse rows."""

    starts: Value
    columns: Value
    numbers: Value  # not `values`, which Triton has taken


class Form(NamedTuple):
    """What a tile's program is compiled for."""

    kind: str  # that of a Leaf, or "stored" for values that are read from the cells
    degree: int = 1
    by_difference: bool = False
    step: int = 16  # columns to a matrix product
    is_one_step: bool = False
