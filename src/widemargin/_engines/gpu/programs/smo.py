"""Second-order SMO on a block, wholly inside one program.

A step is a chain of waits, so it is kept short: the gradient lives in registers, each choice is
one integer maximum, and only the two variables that move touch float64.
"""

import triton
import triton.language as tl

from widemargin._engines.gpu.programs.selection import EXTREMES, NO_KEY, keyed

# What a block is given: its problem's violation, a violation that is low enough, the most steps,
# and a share of its own first violation that is low enough too.
SETTINGS = tl.constexpr(4)
# What it reports: its steps, the objective's decrease, and whether it reached the target.
OUTCOMES = tl.constexpr(3)
_FAR = tl.constexpr(1e30)


@triton.jit
def _pick(values: tl.tensor, is_wanted: tl.tensor) -> tl.tensor:
    if values.dtype == tl.float32:
        # Integers are summed across a warp in one instruction.
        bits = tl.sum(tl.where(is_wanted, values.to(tl.int32, bitcast=True), 0))
        value = bits.to(tl.float32, bitcast=True)
    else:
        value = tl.sum(tl.where(is_wanted, values, 0))
    return value


@triton.jit
def solve_blocks(
    batch: tl.tuple,
    blocks: tl.tuple,
    matrices: tl.tensor,
    scratch: tl.tensor,
    extremes: tl.tensor,
    settings: tl.tensor,
    changes: tl.tensor,
    outcomes: tl.tensor,
    SIZE: tl.constexpr,
    GROUPS: tl.constexpr,
) -> None:
    """Improve β on each block, and write down each member's change."""
    slot, lanes = tl.program_id(0), tl.arange(0, SIZE)
    problem = tl.load(blocks.problems + slot)
    precision: tl.constexpr = matrices.dtype.element_ty
    matrix = matrices + slot.to(tl.int64) * SIZE * SIZE
    # Rounded up as the matrix was filled, which lets lines be read in whole vectors.
    is_filled = lanes < (tl.load(blocks.extents + slot) + 15) // 16 * 16
    variables = tl.load(blocks.members + slot * SIZE + lanes)
    is_real = variables >= 0
    before = tl.load(batch.beta + variables, is_real, 0)
    low = tl.load(batch.low + variables, is_real, 0)
    high = tl.load(batch.high + variables, is_real, 0)
    betas = scratch + slot.to(tl.int64) * 3 * SIZE
    lows, highs = betas + SIZE, betas + 2 * SIZE
    tl.store(betas + lanes, before)
    tl.store(lows + lanes, low)
    tl.store(highs + lanes, high)
    tl.debug_barrier()

    # Negative gradients are held as shares of the violation, less their group's top, and curvatures
    # as shares of the largest entry. Then float32 has the range and the digits to compare them.
    settings += problem * SETTINGS
    violation, most_steps = tl.load(settings), tl.load(settings + 2).to(tl.int32)
    target = (tl.load(settings + 1) / violation).to(precision)
    group = tl.load(batch.group + variables, is_real, 0).to(tl.int32)
    origin = tl.load(extremes + (problem * GROUPS + group) * EXTREMES)
    origin = tl.where(tl.abs(origin) < float("inf"), origin, 0)
    neg_gradient = (tl.load(batch.neg_gradient + variables, is_real, 0) - origin) / violation
    neg_gradient = tl.where(is_real, neg_gradient, 0).to(precision)
    diagonal = tl.load(matrix + lanes * (SIZE + 1), is_filled, 0)
    largest = tl.max(tl.where(is_real, tl.abs(diagonal), 0))
    per_entry = 1 / tl.where(largest > 0, largest, 1)
    per_length = violation * per_entry.to(tl.float64)
    length_per_beta = 1 / per_length
    least_curvature: tl.constexpr = 2.0**-23 if precision == tl.float32 else 2.0**-52
    rises, falls = before < high, before > low
    for each in tl.static_range(GROUPS):
        greatest = tl.max(tl.where(rises & (group == each), neg_gradient, -_FAR))
        least = tl.min(tl.where(falls & (group == each), neg_gradient, _FAR))
        target = tl.maximum(target, tl.load(settings + 3).to(precision) * (greatest - least))

    steps, quiet, turn = tl.zeros((), tl.int32), 0, 0
    decrease = tl.zeros((), tl.float64)
    is_stuck = steps < 0
    # Groups take turns, until none of them has a step to take.
    while (quiet < GROUPS) & (steps < most_steps):
        is_due = (group == turn) | (GROUPS == 1)
        best = tl.max(tl.where(rises & is_due, keyed(neg_gradient, lanes, SIZE), NO_KEY - 1))
        i = best & (SIZE - 1)
        line_i = tl.load(matrix + i * SIZE + lanes, is_filled, 0)
        own = tl.load(matrix + i * (SIZE + 1))
        beta_i, high_i = tl.load(betas + i), tl.load(highs + i)
        top = _pick(neg_gradient, lanes == i)

        slopes = tl.where(falls & is_due, top - neg_gradient, 0)
        # Relative to the pair, since one far row must not make all others look flat.
        floors = least_curvature * tl.maximum(tl.abs(own), tl.abs(diagonal))
        curvatures = tl.maximum(
            tl.maximum(own + diagonal - 2 * line_i, floors) * per_entry, 2.0**-120
        )
        rough = slopes.to(tl.float32)
        scores = (rough * rough / curvatures.to(tl.float32)).to(tl.int32, bitcast=True)
        j = tl.max(tl.where(slopes > 0, scores & -SIZE | lanes, 0)) & (SIZE - 1)
        line_j = tl.load(matrix + j * SIZE + lanes, is_filled, 0)
        other = tl.load(matrix + j * (SIZE + 1))
        beta_j, low_j = tl.load(betas + j), tl.load(lows + j)
        across = tl.load(matrix + i * SIZE + j)
        slope = _pick(slopes, lanes == j)
        steepest = slope
        if slope <= target:
            steepest = tl.max(slopes)
        is_open = (best >= NO_KEY) & (steepest > target) & (slope > 0)

        extent = tl.maximum(tl.abs(own), tl.abs(other)) * per_entry
        extent = tl.where(extent > 0, tl.maximum(extent, 2.0**-60), 1)
        curvature = tl.maximum((own + other - 2 * across) * per_entry, least_curvature * extent)
        longest = 2.0**36 / extent
        # Along an endless ray, stop while rounding is still far below the gradient.
        wanted = tl.minimum(slope / curvature, longest)
        room_i, room_j = high_i - beta_i, beta_j - low_j
        move = tl.minimum(wanted.to(tl.float64) * per_length, tl.minimum(room_i, room_j))
        new_i = tl.where(move == room_i, high_i, tl.minimum(beta_i + move, high_i))
        new_j = tl.where(move == room_j, low_j, tl.maximum(beta_j - move, low_j))
        moves = is_open & ((new_i != beta_i) | (new_j != beta_j))
        is_endless = moves & (wanted == longest) & (move < room_i) & (move < room_j)
        is_stuck |= (is_open & ~moves) | is_endless
        length = tl.where(moves, move * length_per_beta, 0).to(precision)
        tl.debug_barrier()
        tl.store(betas + i, new_i, moves)
        tl.store(betas + j, new_j, moves)
        tl.debug_barrier()

        shift = tl.where(is_due, tl.where(moves, top, 0), 0)
        neg_gradient -= shift + length * per_entry * (line_i - line_j)
        i, j = tl.where(moves, i, -1), tl.where(moves, j, -1)
        rises = (rises | (lanes == j)) & (lanes != tl.where(new_i < high_i, -1, i))
        falls = (falls | (lanes == i)) & (lanes != tl.where(new_j > low_j, -1, j))
        decrease += (length * (slope - curvature * length / 2)).to(tl.float64)
        steps += moves.to(tl.int32)
        quiet = tl.where(is_endless, GROUPS, tl.where(moves, 0, quiet + 1))
        turn = (turn + 1) % GROUPS

    after = tl.load(betas + lanes)
    tl.store(batch.beta + variables, after, after != before)
    tl.store(changes + slot * SIZE + lanes, after - before)
    outcomes += slot * OUTCOMES
    tl.store(outcomes, steps.to(tl.float64))
    tl.store(outcomes + 1, decrease * violation * per_length)
    tl.store(outcomes + 2, ((quiet >= GROUPS) & ~is_stuck).to(tl.float64))


@triton.jit
def list_moves(
    batch: tl.tuple,
    problems: tl.tensor,
    rows: tl.tensor,
    changes: tl.tensor,
    size: tl.tensor,
    terms: tl.tuple,
    STEP: tl.constexpr,
) -> None:
    """Make each problem's terms of the changes in its working set that are not zero."""
    problem = tl.load(problems + tl.program_id(0))
    start, count = tl.load(batch.starts + problem), tl.zeros((), tl.int32)
    for at in range(0, size, STEP):
        places = at + tl.arange(0, STEP)
        own = tl.program_id(0) * size + places
        change = tl.load(changes + own, places < size, 0)
        has_moved = change != 0
        out = start + count + tl.cumsum(has_moved.to(tl.int32), 0) - 1
        tl.store(terms.rows + out, tl.load(rows + own, places < size, 0), has_moved)
        tl.store(terms.weights + out, change, has_moved)
        count += tl.sum(has_moved.to(tl.int32))
    tl.store(terms.counts + problem, count)
