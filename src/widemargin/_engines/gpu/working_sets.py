"""Choosing working sets, solving each in one block or several, and applying their moves."""

from dataclasses import dataclass, field

import numpy as np
import torch
import triton

from widemargin._engines.gpu import runtime
from widemargin._engines.gpu.matrices import Matrix, Tiled
from widemargin._engines.gpu.programs import selection, smo
from widemargin._engines.gpu.programs.arrays import Blocks
from widemargin._engines.gpu.variables import Variables
from widemargin._support.arrays import Integers

# Each size of block is compiled on first use, so there are few. With it, the warps that solve one.
WARPS = {64: 1, 256: 1, 1024: 4}
_LANES_PER_PROGRAM, _LANES_PER_PLACE = 64, 4
_MOST_PIECES, _RUNS_PER_BLOCK = 16, 2
# Over a few rounds, a lower share of the expected decrease halves the blocks, and a higher one
# doubles them.
_WINDOW, _POOR_SHARE, _GOOD_SHARE = 4, 0.3, 0.6
_LIGHT_LOAD = 1 / 64
_MOST_BLOCKS = 128  # about the multiprocessors of a large GPU
_PAUSE = 16  # rounds before more blocks are tried, at the start and after a failure


@dataclass
class Launch:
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
        """Return how many blocks of this size the GPU has room for."""
        return max(self._bytes // (8 * size * size), 1)

    def select(
        self, chosen: Integers, size: int, pieces: int, extremes: torch.Tensor, *, single: bool
    ) -> Launch:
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
            keys, candidates = runtime.empty(2, slots, lists, lanes, dtype=torch.int32)
            selection.find_candidates[
                (slots, variables.groups, triton.cdiv(lanes, _LANES_PER_PROGRAM))
            ](
                *(variables.batch, sets.problems, extremes, self.is_kept, keys, candidates),
                LANES=_LANES_PER_PROGRAM,
                DEPTH=8,
            )
            winners = keys.topk(places // 2 // lists, sorted=False).indices
        else:
            candidates, winners = members, runtime.empty(1, dtype=torch.int64)  # neither is read
        step = min(WARPS) // 2
        selection.assemble[(slots, places // 2 // step)](
            *(variables.batch, sets, candidates, winners, lists, lanes, self._kept, self.is_kept),
            STEP=step,
            num_warps=1,
        )
        return Launch(chosen, single, (size, pieces), sets)

    def solve(self, launch: Launch, extremes: torch.Tensor, settings: torch.Tensor) -> None:
        variables, (slots, size) = self._variables, launch.blocks.members.shape
        precision = torch.float32 if launch.single else torch.float64
        matrices = runtime.empty(slots, size, size, dtype=precision)
        self._matrix.fill(launch.blocks, matrices)
        launch.changes = runtime.empty(slots, size)
        launch.outcomes = runtime.empty(slots, smo.OUTCOMES.value)
        smo.solve_blocks[(slots,)](
            *(variables.batch, launch.blocks, matrices, runtime.empty(slots, 3, size)),
            *(extremes, settings, launch.changes, launch.outcomes),
            SIZE=size,
            GROUPS=variables.groups,
            num_warps=WARPS[size],
        )

    def apply(self, launch: Launch) -> torch.Tensor:
        """Update the gradient. Return each set's outcomes, then the objective's true decrease."""
        variables, (size, pieces), count = self._variables, launch.shape, len(launch.problems)
        batch, members = variables.batch, launch.blocks.members
        smo.list_moves[(count,)](
            *(batch, variables.listed(launch.problems), launch.blocks.rows, launch.changes),
            *(size * pieces, variables.terms),
            STEP=max(WARPS),
        )
        before = batch.neg_gradient.clone() if pieces > 1 else None
        self._matrix.subtract(variables, launch.problems, size * pieces, single=launch.single)
        if before is None:
            return torch.cat([launch.outcomes, launch.outcomes[:, 1:2]], 1)
        decrease = variables.damp(
            launch.problems, members.view(count, -1), launch.changes.view(count, -1), before
        )
        return torch.cat([launch.outcomes.view(count, pieces, -1).sum(1), decrease[:, None]], 1)


class Splitter:
    """Solves one working set as several blocks at once, since a block uses one multiprocessor.

    Every block keeps its own sum and bounds, so their moves together stay feasible. But each is
    blind to the others' moves. So neighbouring rows go in the same block, a line search takes back
    what overshoots, and the number of blocks follows how much of their expected decrease is real.
    """

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._pieces, self._may_grow = 1, matrix.points is not None
        self._expected = self._decrease = 0.0
        self._rounds, self._pause = 0, _PAUSE
        self._random = np.random.default_rng(0)

    def pieces(self, problems: int, blocks_active: int, most_blocks: int) -> int:
        """Return the blocks for each set, given how many the smallest problem would fill."""
        room = min(min(_MOST_BLOCKS, most_blocks) // problems, blocks_active // 2, _MOST_PIECES)
        while self._pieces > max(room, 1):
            self._pieces //= 2
        return self._pieces

    def give_up(self) -> None:
        self._pieces, self._may_grow = 1, False

    def note(self, expected: float, decrease: float, load: float) -> None:
        """Learn from a round, whose least busy problem took `load` steps for each place."""
        self._expected += expected
        self._decrease += decrease
        self._rounds += 1
        self._pause -= 1
        is_light = not load > _LIGHT_LOAD
        if self._rounds < _WINDOW and not is_light:
            return
        if self._pieces > 1 and (is_light or not self._decrease > _POOR_SHARE * self._expected):
            # No step at all means that the worst pair was parted, which one block never does.
            self._pieces, self._pause = self._pieces // 2 if load else 1, _PAUSE
        elif self._may_grow and self._pause <= 0 and not is_light:
            self._pieces *= 2 if self._decrease > _GOOD_SHARE * self._expected else 1
        self._expected = self._decrease = self._rounds = 0

    def split(self, launch: Launch) -> None:
        """Deal each set into blocks, as runs of neighbours.

        A block's runs change every round, because Σβ moves between runs only within a block.
        """
        assert isinstance(self._matrix, Tiled)
        sets, (size, pieces) = launch.blocks, launch.shape
        order = self._matrix.ranks[sets.rows].argsort(dim=1, stable=True)
        deal = runtime.upload(self._random.permutation(_RUNS_PER_BLOCK * pieces), torch.int64)
        order = order.view(len(order), len(deal), -1)[:, deal].view(order.shape)
        members, rows = (each.gather(1, order).view(-1, size) for each in (sets.members, sets.rows))
        problems = sets.problems[:, None].expand(-1, pieces).contiguous().view(-1)
        launch.blocks = Blocks(problems, members, rows, torch.full_like(problems, size))
