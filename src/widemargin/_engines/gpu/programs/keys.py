"""Scores as integers, whose low bits can carry a tag through a plain maximum."""

import triton
import triton.language as tl

NO_KEY = tl.constexpr(-(2**31) + 1)


@triton.jit
def keyed(score: tl.tensor, tag: tl.tensor, TAGS: tl.constexpr) -> tl.tensor:
    """Return integers in the order of the scores, to within TAGS units in float32's last place."""
    bits = score.to(tl.float32).to(tl.int32, bitcast=True)
    return (bits ^ ((bits >> 31) & 0x7FFFFFFF)) & -TAGS | tag
