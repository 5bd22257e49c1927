"""Solving one working set as several blocks at once, since one block uses one multiprocessor.

Every block keeps its own sum and bounds, so their moves together stay feasible. But each is blind
to the others' moves. So neighbouring rows go in the same block, a line search takes back what
overshoots, and the number of blocks follows how much of the decrease that they expect comes true.
"""

import numpy as np
import torch

from widemargin._engines.gpu import runtime
from widemargin._engines.gpu.programs.arrays import Blocks
from widemargin._engines.gpu.working_sets import Wave
from widemargin._support.caching import cached_property

_MOST_PIECES, _RUNS_PER_BLOCK = 16, 2
# Over a few rounds, a lower share of the expected decrease halves the blocks, and a higher one
# doubles them.
_WINDOW, _POOR_SHARE, _GOOD_SHARE = 4, 0.3, 0.6
_LIGHT_LOAD = 1 / 64
_MOST_BLOCKS = 128  # about the multiprocessors of a large card
_LEAF_ROWS = 32
_PAUSE = 16  # rounds before more blocks are tried, at the start and after a failure


class Neighbourhoods:
    def __init__(self, points: torch.Tensor | None) -> None:
        self.exist, self._points = points is not None, points

    @cached_property
    def ranks(self) -> torch.Tensor:
        """Each row's place in a tree that halves the rows along lines between two of them."""
        points = self._points
        assert points is not None
        count = len(points)
        order = places = torch.arange(count, device=runtime.DEVICE)
        for offset in range((count // _LEAF_ROWS).bit_length()):
            nodes, edges = (
                places * 2**offset // count,
                torch.arange(2**offset, device=runtime.DEVICE),
            )
            # Not a node's end rows, whose line would be much like its parent's.
            first, second = (order[(3 * edges + k) * count // (3 * 2**offset)] for k in (1, 2))
            lines = points[first] - points[second]
            parts = runtime.parts(count, points.shape[1])
            heights = torch.cat([(points[order[p]] * lines[nodes[p]]).sum(1) for p in parts])
            by_height = heights.argsort(stable=True)
            order = order[by_height[nodes[by_height].argsort(stable=True)]]
        return order.argsort().int()


class Splitter:
    def __init__(self, neighbourhoods: Neighbourhoods) -> None:
        self._neighbourhoods = neighbourhoods
        self._pieces, self._may_grow = 1, neighbourhoods.exist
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

    def split(self, wave: Wave) -> None:
        """Deal each set into blocks, as runs of neighbours.

        A block's runs change every round, because Σβ moves between runs only within a block.
        """
        sets, (size, pieces) = wave.blocks, wave.shape
        order = self._neighbourhoods.ranks[sets.rows].argsort(dim=1, stable=True)
        deal = runtime.upload(self._random.permutation(_RUNS_PER_BLOCK * pieces), torch.int64)
        order = order.view(len(order), len(deal), -1)[:, deal].view(order.shape)
        members, rows = (each.gather(1, order).view(-1, size) for each in (sets.members, sets.rows))
        problems = sets.problems[:, None].expand(-1, pieces).contiguous().view(-1)
        wave.blocks = Blocks(problems, members, rows, torch.full_like(problems, size))
