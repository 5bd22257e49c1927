"""Writing a model and its report so that both files are replaced, or neither."""

import os
import signal
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from widemargin._formats.storage.model_file import save
from widemargin._support.atomic import atomic_output, require_writable
from widemargin._tables.read.source import is_parquet


def require_usable_output(output: Path, *inputs: Path) -> None:
    if not output.is_char_device() and _is_input(output, [*inputs, sys.stdin]):
        raise ValueError(f"{output} is an input of this command: choose another file to write")
    for path in inputs:
        if path.is_dir() and path.resolve() in output.resolve().parents and is_parquet(output):
            raise ValueError(
                f"{output} is one of the files in {path}: choose another file to write"
            )
    require_writable(output)


def require_usable_stdout(*inputs: Path) -> None:
    """With ``>> DATA``, the predictions would be added to the rows, and then read as rows."""
    status = _status(sys.stdout)
    if status and stat.S_ISREG(status.st_mode) and _is_input(sys.stdout, [*inputs, sys.stdin]):
        raise ValueError("standard output is an input of this command: redirect it to another file")


def _is_input(output: Path | TextIO, inputs: list[Path | TextIO]) -> bool:
    own = _status(output)
    return any(own and other and os.path.samestat(own, other) for other in map(_status, inputs))


def _status(file: Path | TextIO | None) -> os.stat_result | None:
    """Return None for what is absent or closed, and for a stream that is no file."""
    try:
        if file is None:
            return None
        return os.stat(file if isinstance(file, Path) else file.fileno())
    except (OSError, ValueError):
        return None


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
