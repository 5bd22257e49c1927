"""Choosing each problem's working set, solving it, and applying its moves."""

from dataclasses import dataclass, field

import torch
import triton

from widemargin._engines.gpu import runtime
from widemargin._engines.gpu.matrices import Matrix
from widemargin._engines.gpu.programs import selection, smo
from widemargin._engines.gpu.programs.arrays import Blocks
from widemargin._engines.gpu.variables import Variables
from widemargin._support.arrays import Integers

# Each size of block is compiled on first use, so there are few. With it, the warps that solve one.
WARPS = {64: 1, 256: 1, 1024: 4}
_LANES_PER_PROGRAM, _LANES_PER_PLACE = 64, 4


@dataclass
class Wave:
    """The working sets that one launch takes. Each is solved as one block, or in several pieces."""

    problems: Integers
    single: bool  # whether its tiles are float32
    shape: tuple[int, int]  # the size of a block, and the blocks in a set
    blocks: Blocks
    # What solving leaves for the update.
    changes: torch.Tensor = field(init=False)
    outcomes: torch.Tensor = field(init=False)


class WorkingSets:
    """Half of a set is the worst violators, and half is those that the last round chose."""

    def __init__(self, variables: Variables, matrix: Matrix) -> None:
        self._variables, self._matrix = variables, matrix
        self._bytes = runtime.free_bytes() // 4
        self.largest = max((s for s in WARPS if 8 * s * s <= self._bytes), default=min(WARPS))
        self._kept = torch.full_like(variables.batch.rows, -1)
        self.is_kept = torch.zeros_like(variables.batch.group)
        self._pieces = 1

    def size_for(self, chosen: Integers) -> int:
        most = self._variables.most_active[chosen].max()
        return min((size for size in WARPS if most <= size < self.largest), default=self.largest)

    def at_once(self, size: int) -> int:
        """Return how many blocks of this size the card has room for."""
        return max(self._bytes // (8 * size * size), 1)

    def select(
        self, chosen: Integers, size: int, pieces: int, marks: torch.Tensor, *, single: bool
    ) -> Wave:
        if pieces != self._pieces:
            self._pieces = pieces
            self._kept.fill_(-1)
            self.is_kept.zero_()
        variables, slots, places = self._variables, len(chosen), size * pieces
        members, rows = runtime.empty(2, slots, places, dtype=torch.int32)
        sets = Blocks(
            variables.listed(chosen), members, rows, runtime.empty(slots, dtype=torch.int32)
        )
        lists, lanes = 2 * variables.groups, _LANES_PER_PLACE * places
        if variables.most_active[chosen].max() > places:
            keys, nominees = runtime.empty(2, slots, lists, lanes, dtype=torch.int32)
            selection.nominate[(slots, variables.groups, triton.cdiv(lanes, _LANES_PER_PROGRAM))](
                *(variables.batch, sets.problems, marks, self.is_kept, keys, nominees),
                LANES=_LANES_PER_PROGRAM,
                DEPTH=8,
            )
            winners = keys.topk(places // 2 // lists, sorted=False).indices
        else:
            nominees, winners = members, runtime.empty(1, dtype=torch.int64)  # neither is read
        step = min(WARPS) // 2
        selection.assemble[(slots, places // 2 // step)](
            *(variables.batch, sets, nominees, winners, lists, lanes, self._kept, self.is_kept),
            STEP=step,
            num_warps=1,
        )
        return Wave(chosen, single, (size, pieces), sets)

    def solve(self, wave: Wave, marks: torch.Tensor, orders: torch.Tensor) -> None:
        variables, (slots, size) = self._variables, wave.blocks.members.shape
        precision = torch.float32 if wave.single else torch.float64
        matrices = runtime.empty(slots, size, size, dtype=precision)
        self._matrix.fill(wave.blocks, matrices)
        wave.changes, wave.outcomes = (
            runtime.empty(slots, size),
            runtime.empty(slots, smo.OUTCOMES.value),
        )
        smo.solve_blocks[(slots,)](
            *(variables.batch, wave.blocks, matrices, runtime.empty(slots, 3, size)),
            *(marks, orders, wave.changes, wave.outcomes),
            SIZE=size,
            GROUPS=variables.groups,
            num_warps=WARPS[size],
        )

    def apply(self, wave: Wave) -> torch.Tensor:
        """Update the gains. Return each set's outcomes, and then the objective's true decrease."""
        variables, (size, pieces), count = self._variables, wave.shape, len(wave.problems)
        batch, members = variables.batch, wave.blocks.members
        smo.list_moves[(count,)](
            *(batch, variables.listed(wave.problems), wave.blocks.rows, wave.changes),
            *(size * pieces, variables.terms),
            STEP=max(WARPS),
        )
        before = batch.neg_gradient.clone() if pieces > 1 else None
        self._matrix.subtract(variables, wave.problems, size * pieces, single=wave.single)
        if before is None:
            return torch.cat([wave.outcomes, wave.outcomes[:, 1:2]], 1)
        decrease = variables.damp(
            wave.problems, members.view(count, -1), wave.changes.view(count, -1), before
        )
        return torch.cat([wave.outcomes.view(count, pieces, -1).sum(1), decrease[:, None]], 1)
