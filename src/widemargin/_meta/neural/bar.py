"""The progress of training, on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TimeRemainingColumn


class Bar:
    """A live bar in a terminal. Logs and notebooks get a line for each epoch."""

    _WIDTH = 20

    def __init__(self, display: Progress, stage: str, epochs: int, steps: int) -> None:
        self._display, self._stage, self._epochs = display, stage, epochs
        self._task = display.add_task(stage, total=epochs * steps, state="")

    def step(self) -> None:
        self._display.advance(self._task)

    def end_epoch(self, epoch: int, loss: float, validation_loss: float | None = None) -> None:
        state = f"epoch {epoch}/{self._epochs}  loss {loss:.3g}"
        if validation_loss is not None:
            state += f"  validation {validation_loss:.3g}"
        self._display.update(self._task, state=state)
        if self._display.disable:
            done = "#" * (self._WIDTH * epoch // self._epochs)
            self._display.console.out(f"[widemargin] {self._stage} |{done:{self._WIDTH}}| {state}")


@contextmanager
def progress_bar(stage: str, epochs: int, steps: int, verbose: bool) -> Iterator[Bar]:
    console = Console(stderr=True, quiet=not verbose, force_jupyter=False, highlight=False)
    columns = "{task.description}", BarColumn(), "{task.fields[state]}", TimeRemainingColumn()
    is_live = verbose and console.is_interactive
    display = Progress(*columns, console=console, disable=not is_live, redirect_stdout=False)
    if not is_live:
        yield Bar(display, stage, epochs, steps)
        return
    with display:
        yield Bar(display, stage, epochs, steps)
