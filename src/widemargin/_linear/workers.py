"""Sharing a fit's problems, one for each class, among its threads and its time."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from widemargin._linear.problem import Limits
from widemargin._solver.deadline import Deadline

Result = TypeVar("Result")


def share_out(
    solve: Callable[[int, Limits, Callable[[], None]], Result], count: int, limits: Limits
) -> list[Result]:
    """Return ``solve(number, its limits, checkpoint)`` for each problem.

    `solve` must call `checkpoint` often. It raises once the fit has failed or been interrupted.
    """
    workers = min(count, limits.threads)
    abandoned = threading.Event()

    def checkpoint() -> None:
        if abandoned.is_set():
            raise CancelledError

    def run(number: int) -> Result:
        turns_left = -(-(count - number) // workers)
        deadline = Deadline(limits.deadline.seconds_left() / turns_left)
        own = replace(limits, deadline=deadline, threads=limits.threads // workers)
        return solve(number, own, checkpoint)

    if workers == 1:
        return [run(number) for number in range(count)]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(run, range(count)))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
