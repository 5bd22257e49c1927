"""Sharing a fit's problems, one for each class, among its threads and its time."""

import math
from collections.abc import Callable
from dataclasses import replace

from widemargin._solver.linear.problem import Limits
from widemargin._support.workers import Checkpoint, Result, side_by_side


def share_out(
    solve: Callable[[int, Limits, Checkpoint], Result], count: int, limits: Limits
) -> list[Result]:
    """Return ``solve(number, its limits, checkpoint)`` for each problem."""

    def run(number: int, threads: int, checkpoint: Checkpoint) -> Result:
        deadline = limits.deadline.share(1 / math.ceil((count - number) / limits.threads))
        return solve(number, replace(limits, deadline=deadline, threads=threads), checkpoint)

    return side_by_side(run, count, limits.threads)
