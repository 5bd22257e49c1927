"""How a running fit tells whoever is watching how far it is."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    fraction: float  # a rough share of the work, from 0 to 1; it never falls
    solved: int  # problems finished: a multiclass fit has one for each pair of classes
    problems: int
    steps: int
    violation: float  # the worst among the problems in hand
    best_score: float | None = None  # of a search, whose problems are the settings that it tries
    stage: str = ""  # what an automatic estimator is doing
    is_gap: bool = False  # whether `violation` is a relative duality gap
    advice: str = ""  # for a fit that will take hours

    @property
    def distance(self) -> str:
        """How far the optimum is, in words."""
        return f"{'relative gap' if self.is_gap else 'KKT violation'} {self.violation:.2e}"


Watcher = Callable[[Progress], None]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Send the progress of fits started in this block to `watcher`, once a round."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def current_watcher(verbose: bool) -> Watcher | None:
    return _watcher.get() or (_LinePrinter() if verbose else None)


class _LinePrinter:
    """Plain lines, which suit terminals, notebooks and logs alike."""

    SECONDS_APART = 0.5

    def __init__(self) -> None:
        self._started = time.monotonic()
        self._due = 0.0
        self._has_advised = False

    def __call__(self, progress: Progress) -> None:
        if progress.advice and not self._has_advised:
            print(f"[widemargin] {progress.advice}", file=sys.stderr, flush=True)
            self._has_advised = True
        elapsed = time.monotonic() - self._started
        if elapsed < self._due and progress.solved < progress.problems:
            return
        self._due = elapsed + self.SECONDS_APART
        count = f"{progress.solved:,}/{progress.problems:,}"
        state = f"steps {progress.steps:,}  {progress.distance}"
        if progress.stage:
            state = progress.stage
        elif progress.best_score is not None:
            state = f"settings {count}  best score {progress.best_score:.4g}"
        elif progress.problems > 1:
            state = f"pairs {count}  {state}"
        print(
            f"[widemargin] {elapsed:6.1f} s {progress.fraction:5.0%}  {state}",
            file=sys.stderr,
            flush=True,
        )
