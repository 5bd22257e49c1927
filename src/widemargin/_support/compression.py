"""Compressed files: which are known, how they fail, and how far they may expand."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Real data shrinks up to fifty times. Past the free size, a file may not have shrunk this much.
MOST_EXPANSION, FREE_SIZE = 200, 2**25
# zipfile raises RuntimeError for a password, or a method that it lacks.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](?:1AY|\x17rE)": bz2.open,  # the first three letters could start a text
    rb"\xfd7zXZ\0": lzma.open,
}


def opener_for(start: bytes) -> Any:
    """Return what opens a file that starts so, or None if it is not compressed."""
    return next((opener for magic, opener in _OPENERS.items() if re.match(magic, start)), None)


def require_modest_expansion(size: int, packed: int, most: int = MOST_EXPANSION) -> None:
    """Refuse content of `size` bytes, of which too few were stored."""
    if size > max(FREE_SIZE, most * packed):
        raise ValueError(
            f"the file expands to over {FREE_SIZE >> 20} MiB and over {most} times its size, "
            "which is the limit. If you trust it, save it as uncompressed text first."
        )


@contextmanager
def damage_explained(what: str = "compressed file") -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno is not None:  # the disk's fault
            raise
        raise ValueError(f"the {what} is damaged or locked: {error}") from None
