"""Running a fit's separate tasks side by side."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
Checkpoint = Callable[[], None]


def side_by_side(
    task: Callable[[int, int, Checkpoint], Result], count: int, threads: int
) -> list[Result]:
    """Return ``task(number, its threads, checkpoint)`` for each number, started in order.

    A task must call `checkpoint` often. It raises once the fit has failed or been interrupted.
    """
    workers = min(count, threads)
    abandoned = threading.Event()

    def checkpoint() -> None:
        if abandoned.is_set():
            raise CancelledError

    def run(number: int) -> Result:
        return task(number, threads // workers, checkpoint)

    if workers <= 1:
        return [run(number) for number in range(count)]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(run, range(count)))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
