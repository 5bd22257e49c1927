"""Measuring the active variables, and choosing working sets from them.

`marks` has a line for each problem and group: the top gain that can rise, the least that can
fall, and a level between them.
"""

import triton
import triton.language as tl

from widemargin._engines.gpu.programs.keys import NO_KEY, keyed

MARKS = tl.constexpr(3)
# What a survey finds: top, bottom, the free gains' sum and number, the rounding, and the count.
FINDINGS = tl.constexpr(6)
_INFINITY = tl.constexpr(float("inf"))


@triton.jit
def _look_up(
    batch: tl.tuple, start: tl.tensor, places: tl.tensor, count: tl.tensor, group: tl.tensor
) -> tl.tuple:
    variables = tl.load(batch.active + start + tl.minimum(places, count - 1))
    is_member = (places < count) & (tl.load(batch.group + variables) == group)
    beta = tl.load(batch.beta + variables)
    rises = is_member & (beta < tl.load(batch.high + variables))
    falls = is_member & (beta > tl.load(batch.low + variables))
    return variables, tl.load(batch.neg_gradient + variables), rises, falls


@triton.jit
def survey(
    batch: tl.tuple, problems: tl.tensor, marks: tl.tensor, findings: tl.tensor, STEP: tl.constexpr
) -> None:
    """The grid is (problems, groups, parts). Rounding counts where the marks allow a violation."""
    problem, group, groups = (
        tl.load(problems + tl.program_id(0)),
        tl.program_id(1),
        tl.num_programs(1),
    )
    start, count = tl.load(batch.starts + problem), tl.load(batch.counts + problem)
    marks += (problem * groups + group) * MARKS
    least = tl.minimum(tl.load(marks), tl.load(marks + 1))
    most = tl.maximum(tl.load(marks), tl.load(marks + 1))

    nothing = tl.zeros((STEP,), tl.float64)
    top, bottom = nothing - _INFINITY, nothing + _INFINITY
    total, free, rounding = nothing, nothing, nothing
    for at in range(tl.program_id(2) * STEP, count, tl.num_programs(2) * STEP):
        variables, neg_gradient, rises, falls = _look_up(
            batch, start, at + tl.arange(0, STEP), count, group
        )
        # A maximum would pass over a gain that has overflowed to NaN.
        top = tl.maximum(
            top,
            tl.where(
                neg_gradient != neg_gradient, _INFINITY, tl.where(rises, neg_gradient, -_INFINITY)
            ),
        )
        bottom = tl.minimum(bottom, tl.where(falls, neg_gradient, _INFINITY))
        total += tl.where(rises & falls, neg_gradient, 0)
        free += (rises & falls).to(tl.float64)
        error = tl.load(batch.error + variables)
        matters = (rises & (neg_gradient + error >= least)) | (
            falls & (neg_gradient - error <= most)
        )
        rounding = tl.maximum(rounding, tl.where(matters, error, 0))

    line = (tl.program_id(0) * groups + group) * tl.num_programs(2) + tl.program_id(2)
    findings += line * FINDINGS
    tl.store(findings, tl.max(top))
    tl.store(findings + 1, tl.min(bottom))
    tl.store(findings + 2, tl.sum(total))
    tl.store(findings + 3, tl.sum(free))
    tl.store(findings + 4, tl.max(rounding))
    tl.store(findings + 5, count.to(tl.float64))


@triton.jit
def nominate(
    batch: tl.tuple,
    problems: tl.tensor,
    marks: tl.tensor,
    is_kept: tl.tensor,
    keys: tl.tensor,
    nominees: tl.tensor,
    LANES: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """Deal the active variables into lanes, and find each lane's best to raise and to lower.

    The grid is (problems, groups, parts), and the results are (problems, groups, 2, all lanes).
    """
    problem, group, groups = (
        tl.load(problems + tl.program_id(0)),
        tl.program_id(1),
        tl.num_programs(1),
    )
    start, count = tl.load(batch.starts + problem), tl.load(batch.counts + problem)
    marks += (problem * groups + group) * MARKS
    spread, offset = tl.abs(tl.load(marks) - tl.load(marks + 1)), tl.load(marks + 2)
    scale = tl.where((spread > 0) & (spread < _INFINITY), 1 / spread, 1)
    all_lanes = tl.num_programs(2) * LANES
    lanes = tl.program_id(2) * LANES + tl.arange(0, LANES)

    nobody = (tl.full((DEPTH, LANES), NO_KEY, tl.int64) << 32) | 0xFFFFFFFF
    riser, faller = nobody, nobody
    for at in range(0, count, DEPTH * all_lanes):
        places = at + tl.arange(0, DEPTH)[:, None] * all_lanes + lanes[None, :]
        variables, neg_gradient, rises, falls = _look_up(batch, start, places, count, group)
        is_new = tl.load(is_kept + variables) == 0
        # A free variable stands for one list only, so that none is chosen twice.
        goes_up = rises & (~falls | (neg_gradient >= offset))
        score = tl.where(goes_up, neg_gradient - offset, offset - neg_gradient) * scale
        # Every gain starts out tied. Scrambling the ties samples sorted data evenly.
        tag = (((variables - start).to(tl.int64) * 0x9E3779B1 >> 22) & 1023).to(tl.int32)
        entry = (keyed(score, tag, 1024).to(tl.int64) << 32) | variables.to(tl.int64)
        riser = tl.maximum(riser, tl.where(is_new & goes_up, entry, nobody))
        faller = tl.maximum(faller, tl.where(is_new & falls & ~goes_up, entry, nobody))

    out = (tl.program_id(0) * groups + group).to(tl.int64) * 2 * all_lanes + lanes
    best_riser, best_faller = tl.max(riser, 0), tl.max(faller, 0)
    tl.store(keys + out, (best_riser >> 32).to(tl.int32))
    tl.store(nominees + out, best_riser.to(tl.int32))
    tl.store(keys + out + all_lanes, (best_faller >> 32).to(tl.int32))
    tl.store(nominees + out + all_lanes, best_faller.to(tl.int32))


@triton.jit(do_not_specialize=["lists", "all_lanes"])
def assemble(
    batch: tl.tuple,
    sets: tl.tuple,
    nominees: tl.tensor,
    winners: tl.tensor,
    lists: tl.tensor,
    all_lanes: tl.tensor,
    kept: tl.tensor,
    is_kept: tl.tensor,
    STEP: tl.constexpr,
) -> None:
    """Make each working set: all that is active, or else the winners of this round and the last.

    The grid is (problems, parts), and the parts make up half of a set.
    """
    slot, half = tl.program_id(0), tl.num_programs(1) * STEP
    problem = tl.load(sets.problems + slot)
    start, count = tl.load(batch.starts + problem), tl.load(batch.counts + problem)
    places = tl.program_id(1) * STEP + tl.arange(0, STEP)
    if count <= 2 * half:
        first = tl.load(batch.active + start + places, places < count, -1)
        second = tl.load(batch.active + start + half + places, half + places < count, -1)
    else:
        own_list = slot.to(tl.int64) * lists + places // (half // lists)
        first = tl.load(nominees + own_list * all_lanes + tl.load(winners + slot * half + places))
        second = tl.load(kept + start + places)
        tl.debug_barrier()
        tl.store(kept + start + places, first)
        tl.store(is_kept + second, 0, second >= 0)
        tl.store(is_kept + first, 1, first >= 0)

    out = slot * 2 * half + places
    tl.store(sets.members + out, first)
    tl.store(sets.members + out + half, second)
    tl.store(sets.rows + out, tl.load(batch.rows + tl.where(first >= 0, first, start)))
    tl.store(sets.rows + out + half, tl.load(batch.rows + tl.where(second >= 0, second, start)))
    tl.store(sets.extents + slot, tl.minimum(count, 2 * half))
