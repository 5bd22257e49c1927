"""Writing a model and its report so that both files are replaced, or neither."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from widemargin._storage import save
from widemargin._storage.atomic import atomic_output, require_writable
from widemargin._tables.source import is_parquet


def require_usable_output(output: Path, *inputs: Path) -> None:
    for path in inputs:
        if output.is_file() and path.exists() and output.samefile(path):
            raise ValueError(f"{output} is an input of this command: choose another -o")
        if path.is_dir() and path.resolve() in output.resolve().parents and is_parquet(output):
            raise ValueError(f"{output} is one of the files in {path}: choose another -o")
    require_writable(output)


def require_distinct(output: Path, report: Path) -> None:
    if os.path.realpath(output) == os.path.realpath(report) and not output.is_char_device():
        raise ValueError(f"-o and --report both name {output}")


def save_with_report(model: Any, output: Path, page: bytes, report: Path) -> None:
    """The page is on the disk before the model is written, and takes its name just after."""
    with ExitStack() as until_both_are_saved, atomic_output(report) as draft:
        draft.write(page)
        draft.flush()
        if draft.seekable() and not report.is_char_device():
            os.fsync(draft.fileno())
        if not output.is_fifo():  # which can block for ever
            until_both_are_saved.enter_context(_deaf_to_signals())
        try:
            save(model, output)
        except OSError as error:
            # As an OSError, it would be given the report's name on its way out.
            raise ValueError(f"{output}: {error.strerror or error}") from error


@contextmanager
def _deaf_to_signals() -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    signals = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in signals}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
