"""Measuring the active variables, and choosing working sets from them.

`extremes` has a line for each problem and group: the greatest negative gradient of the variables
that can rise, the least of those that can fall, and an offset between the two.
"""

import triton
import triton.language as tl

NO_KEY = tl.constexpr(-(2**31) + 1)
EXTREMES = tl.constexpr(3)
# What a survey finds: top, bottom, a sum and a count of the free, the rounding, and the count.
FINDINGS = tl.constexpr(6)
_INFINITY = tl.constexpr(float("inf"))


@triton.jit
def keyed(score: tl.tensor, tag: tl.tensor, TAGS: tl.constexpr) -> tl.tensor:
    """Return integers in the order of the scores, to within TAGS units in float32's last place.

    Their low bits carry the tag through a plain maximum.
    """
    bits = score.to(tl.float32).to(tl.int32, bitcast=True)
    return (bits ^ ((bits >> 31) & 0x7FFFFFFF)) & -TAGS | tag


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
    batch: tl.tuple,
    problems: tl.tensor,
    extremes: tl.tensor,
    findings: tl.tensor,
    STEP: tl.constexpr,
) -> None:
    """The grid is (problems, groups, parts). Rounding counts where it may hide a violation."""
    problem = tl.load(problems + tl.program_id(0))
    group, groups = tl.program_id(1), tl.num_programs(1)
    start, count = tl.load(batch.starts + problem), tl.load(batch.counts + problem)
    extremes += (problem * groups + group) * EXTREMES
    least = tl.minimum(tl.load(extremes), tl.load(extremes + 1))
    most = tl.maximum(tl.load(extremes), tl.load(extremes + 1))

    nothing = tl.zeros((STEP,), tl.float64)
    top, bottom = nothing - _INFINITY, nothing + _INFINITY
    total, free, rounding = nothing, nothing, nothing
    for at in range(tl.program_id(2) * STEP, count, tl.num_programs(2) * STEP):
        places = at + tl.arange(0, STEP)
        variables, neg_gradient, rises, falls = _look_up(batch, start, places, count, group)
        # A maximum would pass over a gradient that has overflowed to NaN.
        rising = tl.where(rises, neg_gradient, -_INFINITY)
        top = tl.maximum(top, tl.where(neg_gradient != neg_gradient, _INFINITY, rising))
        bottom = tl.minimum(bottom, tl.where(falls, neg_gradient, _INFINITY))
        total += tl.where(rises & falls, neg_gradient, 0)
        free += (rises & falls).to(tl.float64)
        error = tl.load(batch.error + variables)
        is_high, is_low = neg_gradient + error >= least, neg_gradient - error <= most
        matters = (rises & is_high) | (falls & is_low)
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
def find_candidates(
    batch: tl.tuple,
    problems: tl.tensor,
    extremes: tl.tensor,
    is_kept: tl.tensor,
    keys: tl.tensor,
    candidates: tl.tensor,
    LANES: tl.constexpr,
    DEPTH: tl.constexpr,
) -> None:
    """Deal the active variables into lanes, and find each lane's best to raise and to lower.

    The grid is (problems, groups, parts), and the results are (problems, groups, 2, all lanes).
    """
    problem = tl.load(problems + tl.program_id(0))
    group, groups = tl.program_id(1), tl.num_programs(1)
    start, count = tl.load(batch.starts + problem), tl.load(batch.counts + problem)
    extremes += (problem * groups + group) * EXTREMES
    spread, offset = tl.abs(tl.load(extremes) - tl.load(extremes + 1)), tl.load(extremes + 2)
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
        # Every score starts out tied. Scrambling the ties samples sorted data evenly.
        tag = (((variables - start).to(tl.int64) * 0x9E3779B1 >> 22) & 1023).to(tl.int32)
        entry = (keyed(score, tag, 1024).to(tl.int64) << 32) | variables.to(tl.int64)
        riser = tl.maximum(riser, tl.where(is_new & goes_up, entry, nobody))
        faller = tl.maximum(faller, tl.where(is_new & falls & ~goes_up, entry, nobody))

    out = (tl.program_id(0) * groups + group).to(tl.int64) * 2 * all_lanes + lanes
    best_riser, best_faller = tl.max(riser, 0), tl.max(faller, 0)
    tl.store(keys + out, (best_riser >> 32).to(tl.int32))
    tl.store(candidates + out, best_riser.to(tl.int32))
    tl.store(keys + out + all_lanes, (best_faller >> 32).to(tl.int32))
    tl.store(candidates + out + all_lanes, best_faller.to(tl.int32))


@triton.jit(do_not_specialize=["lists", "all_lanes"])
def assemble(
    batch: tl.tuple,
    sets: tl.tuple,
    candidates: tl.tensor,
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
        first = tl.load(candidates + own_list * all_lanes + tl.load(winners + slot * half + places))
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
