"""How commands speak: results on standard output; errors, warnings and progress on the other."""

import json
import math
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from widemargin._cli.hardware import in_flags
from widemargin._support.progress import Progress, watched_by

# The shell's statuses for the two signals.
_INTERRUPTED, _BROKEN_PIPE = 130, 141

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, for scripts.")]
ModelFile = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help="A file written by fit, by widemargin.save or by LIBSVM's svm-train."
    ),
]


def flag_for(parameter: str) -> str:
    name = {"probability": "proba", "n_jobs": "jobs", "n_components": "centres"}.get(
        parameter, parameter
    )
    return f"--{name.replace('_', '-')}"


def refuse(parameter: str, problem: str) -> NoReturn:
    raise typer.BadParameter(problem, param_hint=f"'{flag_for(parameter)}'")


@contextmanager
def plain_messages() -> Iterator[list[str]]:
    """Show warnings as lines, and list them. End any failure with one message and a status."""
    warned: list[str] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        warned.append(str(message))
        say(f"Warning: {message}", err=True)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show
            yield warned
            sys.stdout.flush()
    except typer.BadParameter:
        raise  # Typer reports it like any other wrong option
    except KeyboardInterrupt:
        _fail("interrupted", _INTERRUPTED)
    except BrokenPipeError:
        _discard_output()
        _fail("the output was closed before all of it was written", _BROKEN_PIPE)
    except OSError as error:
        if error.filename is None:
            _discard_output()
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError as error:
        from widemargin._support.errors import GpuMemoryError  # it would slow down --help

        _fail(in_flags(error) if isinstance(error, GpuMemoryError) else "out of memory")
    except (ValueError, TypeError, ModuleNotFoundError) as error:
        _fail(str(error))
    except Exception as error:
        _fail(f"unexpected {type(error).__name__}: {error}. This is a bug in widemargin.")


@contextmanager
def about_file(path: Path) -> Iterator[None]:
    """Put the file's name before the errors of this block."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


@contextmanager
def progress_bar(title: str, *, is_search: bool = False) -> Iterator[None]:
    """Follow the fits of this block with a bar, if standard error is a terminal."""
    advised: list[str] = []

    def advise(now: Progress) -> None:
        if now.advice and not advised:
            advised.append(now.advice)
            say(now.advice, err=True)

    if not sys.stderr.isatty():
        if is_search:  # long enough for a log to want a sign of life
            say(title, err=True)
        with watched_by(advise):
            yield
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn(title, markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)

        def show(now: Progress) -> None:
            pairs = f"pairs {now.solved:,}/{now.problems:,}  " * (now.problems > 1)
            detail = pairs + now.distance
            detail = f"settings tried: {now.solved:,}" if is_search else detail
            bar.update(task, completed=now.fraction, description=now.stage or detail)
            advise(now)

        with watched_by(show):
            yield


def say(text: str, *, err: bool = False) -> None:
    """Print plain text, even where the stream's encoding lacks some of its characters."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def as_json(result: Any) -> str:
    """Return strict JSON in ASCII, which has null for NaN and "inf" for infinity."""
    return json.dumps(_plain(result), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else repr(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _fail(message: str, status: int = 1) -> NoReturn:
    say(f"Error: {message}", err=True)
    raise typer.Exit(status)


def _discard_output() -> None:
    """Python flushes standard output as it exits, and would report the same failure again."""
    stream = sys.__stdout__
    if stream is not None and stream is sys.stdout:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
