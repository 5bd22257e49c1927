"""On the client: solving the gathered blocks with a CPU engine.

A block is posed in the change of β, whose gradient at zero is known. So it needs no kernel values
but its own, and float32 errs in proportion to the change, not to β.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from widemargin._engines.base import Advance, Engine
from widemargin._engines.problem import Problems, dual_objective
from widemargin._support.arrays import Floats, Integers
from widemargin._support.deadline import Deadline

# The engine's own rounds on a block. One that needs more is better chosen anew.
_MOST_ROUNDS = 24


@dataclass(frozen=True)
class Block:
    rows: Integers
    beta: Floats
    neg_gradient: Floats
    low: Floats
    high: Floats
    group: NDArray[np.uint8]
    tol: float  # which the engine chooses its precision by
    target: float  # the violation to reach
    most_steps: int


def solve_blocks(
    engine: Engine, rows: Integers, blocks: Sequence[Block], is_rough: bool, deadline: Deadline
) -> tuple[list[Floats], Advance]:
    """Return each block's new β. The engine holds these rows, which are in rising order."""

    def joined(name: str) -> NDArray[np.float64]:
        return np.hstack([getattr(block, name) for block in blocks])

    beta, low, high, targets = joined("beta"), joined("low"), joined("high"), joined("target")
    problems = Problems(
        starts=np.cumsum([0, *(len(block.rows) for block in blocks)], dtype=np.int64),
        rows=np.searchsorted(rows, joined("rows")).astype(np.int32),
        linear=-joined("neg_gradient"),
        low=low - beta,
        high=high - beta,
        group=joined("group").astype(np.uint8),
        start=np.zeros_like(beta),
        is_rough=is_rough,
    )
    descent = engine.start(problems, joined("tol"))
    most_steps = joined("most_steps").astype(np.int64)
    steps, decrease = np.zeros(len(blocks), np.int64), np.zeros(len(blocks))
    running, rounds = np.arange(len(blocks)), np.zeros(len(blocks), np.int64)
    # There is no recheck: the shards will say what the new gradient is.
    while running.size:
        descent.select(running)
        advance = descent.solve_blocks(running, targets[running], (most_steps - steps)[running])
        descent.update(running)
        # The interior-point method shows no decrease, and is wasted unless it may finish.
        is_smo = np.isfinite(advance.decrease)
        steps[running] += advance.steps
        decrease[running] += np.where(is_smo, advance.decrease, 0)
        rounds[running] += is_smo
        # Its answer is near the optimum, but can be worse than the start until SMO has polished it.
        fell_back = running[~is_smo]
        if fell_back.size:
            decrease[fell_back] = dual_objective(problems, descent.point())[fell_back]
        violation = descent.kkt_violation(running).violation
        is_short = (violation > targets[running]) | (decrease[running] < 0)
        targets[decrease < 0] /= 10
        goes_on = is_short & (advance.steps > 0)
        goes_on &= (rounds < _MOST_ROUNDS)[running] & (steps < most_steps)[running]
        running = running[goes_on & (not deadline.has_passed())]

    change = descent.point().beta * (decrease >= 0).repeat(problems.sizes)
    # A variable left a rounding error away from its bound would pass for free.
    moved = np.where(change >= problems.high, high, np.clip(beta + change, low, high))
    moved = np.where(change <= problems.low, low, moved)
    return np.split(moved, problems.starts[1:-1]), Advance(steps, np.maximum(decrease, 0))
