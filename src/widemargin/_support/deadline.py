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

    def share(self, fraction: float) -> "Deadline":
        """Return the deadline of a task that may take this fraction of the time left."""
        return Deadline(fraction * self.seconds_left())


NEVER = Deadline()


class Clock:
    """Ends the rounds early enough for the last recheck to fit in before the deadline.

    A recheck can take as long as many rounds. To learn its cost, and to get part of it done, one
    is tried when half of the time has gone.
    """

    def __init__(self, deadline: Deadline) -> None:
        self.is_up = False
        self._deadline = deadline
        self._left = deadline.seconds_left()
        self._halfway = self._left / 2
        self._round_seconds = self._recheck_seconds = 0.0

    def end_round(self) -> None:
        """Only this lets time run out, so that every problem gets at least one round."""
        self._round_seconds = self._lap()
        self._judge()

    def wants_trial_recheck(self) -> bool:
        return self._left < self._halfway and not self.is_up

    def end_trial_recheck(self) -> None:
        self._recheck_seconds, self._halfway = self._lap(), 0
        self._judge()

    def _lap(self) -> float:
        before, self._left = self._left, self._deadline.seconds_left()
        return before - self._left if before < math.inf else 0

    def _judge(self) -> None:
        self.is_up = self._left <= self._recheck_seconds + self._round_seconds / 2
