"""Writing a file so that it holds either its old content or all of the new."""

import errno
import fcntl
import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def atomic_output(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` if the block ends without an exception."""
    with _errors_naming(path):
        if _is_stream(path):
            with path.open("wb") as stream:
                yield stream
            return
        with _draft_of(path) as draft:
            yield draft.file
            draft.publish()


def require_writable(path: Path) -> None:
    """Raise the OSError that `atomic_output` would, before long work is spent on the content."""
    with _errors_naming(path):
        if not _is_stream(path):
            with _draft_of(path):
                pass


def _is_stream(path: Path) -> bool:
    """Devices and pipes, such as /dev/null, must be written to and never replaced."""
    return path.is_char_device() or path.is_fifo()


class _Draft:
    """The new content, in the destination's folder.

    Where the file system allows, it has no name until it is whole, and so vanishes if its process
    is killed. Its writer keeps it locked, so the next can tell that a named one was abandoned.
    """

    def __init__(self, destination: Path) -> None:
        self.destination = destination
        self.name: Path | None = None
        self.file = self._open_unnamed() or self._open_named()

    def _open_unnamed(self) -> BinaryIO | None:
        if hasattr(os, "O_TMPFILE") and _OPEN_FILES.is_dir():
            with suppress(OSError):
                descriptor = os.open(self.destination.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
                return _locked(os.fdopen(descriptor, "wb"))
        return None

    def _open_named(self) -> BinaryIO:
        while True:
            name = _free_name(self.destination)
            with suppress(FileExistsError):
                file = _locked(name.open("xb"))
                # Until it was locked, it looked abandoned.
                if _is_named(file.fileno(), name):
                    self.name = name
                    return file
                file.close()

    def publish(self) -> None:
        self.file.flush()
        descriptor = self.file.fileno()
        os.fsync(descriptor)
        while self.name is None:
            self.name = _free_name(self.destination)
            try:
                # Without a `src_dir_fd`, which the absolute path overrides, no link is followed.
                os.link(_OPEN_FILES / str(descriptor), self.name, src_dir_fd=descriptor)
            except FileExistsError:
                self.name = None
        self.name.replace(self.destination)


@contextmanager
def _draft_of(path: Path) -> Iterator[_Draft]:
    """Yield a draft of the file that `path` leads to, and remove it unless it is published."""
    destination = Path(os.path.realpath(path))
    if destination.is_dir():
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    # A rename needs only the folder's permission, and would replace a read-only file.
    if destination.exists() and not os.access(destination, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    draft = _Draft(destination)
    with draft.file as file:
        try:
            # Before any content, so that a private file is never readable by others.
            with suppress(OSError):
                os.fchmod(file.fileno(), stat.S_IMODE(destination.stat().st_mode))
            yield draft
        finally:
            with suppress(OSError):
                if draft.name and _is_named(file.fileno(), draft.name):
                    draft.name.unlink()


def _free_name(destination: Path) -> Path:
    """Return the first name for a draft that no live process has, removing an abandoned draft."""
    # Machines that share a folder may not see one another's locks.
    key = hashlib.sha256(os.fsencode(f"{os.uname().nodename}/{destination.name}")).hexdigest()[:16]
    number = 0
    while True:
        name = destination.with_name(f".widemargin-{key}-{number}.tmp")
        with suppress(OSError):
            _remove_unless_locked(name)
        if not os.path.lexists(name):
            return name
        number += 1


def _remove_unless_locked(name: Path) -> None:
    with os.fdopen(os.open(name, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if _is_named(file.fileno(), name):
            name.unlink()


def _locked(file: BinaryIO) -> BinaryIO:
    # On a file system without locks, no draft is taken for abandoned either.
    with suppress(OSError):
        fcntl.flock(file, fcntl.LOCK_EX)
    return file


def _is_named(descriptor: int, name: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), name.lstat())
    except FileNotFoundError:
        return False


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """The user knows `path`, and has never heard of the draft."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
