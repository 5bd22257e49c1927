"""The moment by which a fit must stop."""

import math
import time


class Deadline:
    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    def seconds_left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    def has_passed(self) -> bool:
        return time.monotonic() >= self._end


NEVER = Deadline()
