"""What the programs share: their flags' syntax, their files and their errors."""

import gc
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from widemargin._data.libsvm_blocks import blocks_of
from widemargin._support.atomic import require_writable


class UsageError(Exception):
    """The command line is wrong. The usage follows the message, if there is one."""


class ProgramError(Exception):
    """The program ends with this message, and status 1."""


def run(program: Callable[[list[str]], None], usage: str, words: Sequence[str] | None) -> NoReturn:
    """Run a program on these words, or on the process's own, and exit."""
    arguments, status = list(sys.argv[1:] if words is None else words), 1
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: warn(str(message))
            if arguments == ["--help"]:
                print(usage, end="")
            else:
                program(arguments)
        sys.stdout.flush()
        status = 0
    except UsageError as error:
        if error.args:
            print(error, file=sys.stderr)
        print(usage, end="")
    except ProgramError as error:
        print(error, file=sys.stderr)
    except BrokenPipeError:
        # Python flushes once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError, MemoryError) as error:
        print(f"ERROR: {str(error) or 'out of memory'}", file=sys.stderr)
    except KeyboardInterrupt:
        status = 130
    if words is None:
        gc.freeze()  # spares the exit a search of every module for cycles
    sys.exit(status)


def warn(message: str) -> None:
    print(f"WARNING: {message}", file=sys.stderr)


def split_options(words: list[str], counts: dict[str, int]) -> tuple[list[list[str]], list[str]]:
    """Return each flag with its values, and the words after them. Only a flag's letter counts."""
    options = []
    while words and words[0].startswith("-"):
        if (count := counts.get(words[0][1:2])) is None:
            raise UsageError(f"Unknown option: {words[0]}")
        if len(words) <= count:
            raise UsageError(f"{words[0]} lacks a value")
        options.append(words[: count + 1])
        words = words[count + 1 :]
    return options, words


def warn_of_extra(words: list[str]) -> None:
    if words:
        warn(f"options must come before the files, so this is ignored: {' '.join(words)}")


def number(flag: str, word: str) -> float:
    try:
        if math.isfinite(value := float(word)):
            return value
    except ValueError:
        pass
    raise ProgramError(f"ERROR: {flag} needs a finite number, not {word!r}")


@contextmanager
def reading(path: str, failure: str) -> Iterator[Iterator[bytes]]:
    """Yield a file's blocks. `failure` is LIBSVM's message for a file that does not open."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise ProgramError(f"{failure} {path}: {error.strerror}") from None
    with file:
        try:
            yield blocks_of(file)
        except ValueError as error:
            if str(error).startswith("line "):
                raise ProgramError(f"Wrong input format at {error} (in {path})") from None
            raise ProgramError(f"ERROR: {path}: {error}") from None


def require_output(path: str, failure: str, *inputs: str) -> Path:
    """Fail now, before any long work, if `path` cannot be written or is one of the inputs."""
    if os.path.isfile(path) and any(
        os.path.exists(i) and os.path.samefile(path, i) for i in inputs
    ):
        raise ProgramError(f"{failure} {path}: it is also an input")
    try:
        require_writable(Path(path))
    except OSError as error:
        raise ProgramError(f"{failure} {path}: {error.strerror}") from None
    return Path(path)
