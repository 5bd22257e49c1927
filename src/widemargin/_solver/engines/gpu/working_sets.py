"""Choosing each problem's working set, and solving it."""

import numpy as np
import torch
import triton

from widemargin._arrays import Integers
from widemargin._solver.engines.gpu import card
from widemargin._solver.engines.gpu.matrices import Matrix
from widemargin._solver.engines.gpu.programs import selection, smo
from widemargin._solver.engines.gpu.programs.arrays import Blocks
from widemargin._solver.engines.gpu.variables import Variables

# Each size is compiled on first use, so there are few. With it, the warps that solve a block.
WARPS = {64: 1, 256: 1, 1024: 4}
_LANES_PER_PROGRAM, _LANES_PER_PLACE = 64, 4


class WorkingSets:
    """Half of a set is the worst violators, and half is those that the last round chose."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._bytes = card.free_bytes() // 4
        self.largest = max((s for s in WARPS if 8 * s * s <= self._bytes), default=min(WARPS))
        self._kept = torch.full_like(variables.batch.rows, -1)
        self.is_kept = torch.zeros_like(variables.batch.group)

    def size_for(self, chosen: Integers) -> int:
        most = self._variables.most_active[chosen].max()
        return min((size for size in WARPS if most <= size < self.largest), default=self.largest)

    def at_once(self, size: int) -> int:
        """Return how many blocks of this size the card has room for."""
        return max(self._bytes // (8 * size * size), 1)

    def select(self, chosen: Integers, size: int, marks: torch.Tensor) -> Blocks:
        variables, slots = self._variables, len(chosen)
        members, rows = card.empty(2, slots, size, dtype=torch.int32)
        blocks = Blocks(
            variables.listed(chosen), members, rows, card.empty(slots, dtype=torch.int32)
        )
        lists, lanes = 2 * variables.groups, _LANES_PER_PLACE * size
        if variables.most_active[chosen].max() > size:
            keys, nominees = card.empty(2, slots, lists, lanes, dtype=torch.int32)
            selection.nominate[(slots, variables.groups, triton.cdiv(lanes, _LANES_PER_PROGRAM))](
                *(variables.batch, blocks.problems, marks, self.is_kept, keys, nominees),
                LANES=_LANES_PER_PROGRAM,
                DEPTH=8,
            )
            winners = keys.topk(size // 2 // lists, sorted=False).indices
        else:
            nominees, winners = members, card.empty(1, dtype=torch.int64)  # neither is read
        selection.assemble[(slots,)](
            *(variables.batch, blocks, nominees, winners, lists, lanes, self._kept, self.is_kept),
            HALF=size // 2,
        )
        return blocks

    def solve(
        self,
        blocks: Blocks,
        matrix: Matrix,
        marks: torch.Tensor,
        orders: torch.Tensor,
        outcomes: torch.Tensor,
        *,
        single: bool,
    ) -> None:
        variables, (slots, size) = self._variables, blocks.members.shape
        matrices = card.empty(slots, size, size, dtype=torch.float32 if single else torch.float64)
        matrix.fill(blocks, matrices)
        smo.solve_blocks[(slots,)](
            *(variables.batch, blocks, matrices, card.empty(slots, 3, size)),
            *(marks, orders, variables.terms, outcomes),
            SIZE=size,
            GROUPS=variables.groups,
            num_warps=WARPS[size],
        )


def waves(chosen: Integers, is_single: np.ndarray, at_once: int) -> list[tuple[Integers, bool]]:
    """Cut the problems into those that one launch can take."""
    kinds = [(chosen[is_single[chosen] == single], single) for single in (True, False)]
    return [
        (own[at : at + at_once], single)
        for own, single in kinds
        for at in range(0, len(own), at_once)
    ]
