"""What is too large to attempt, refused before anything is allocated for it."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

# One-vs-one makes twelve million pairs of them, which take minutes and gigabytes.
MOST_CLASSES = 5000

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_few_classes(count: int, regressor: str) -> None:
    if count > MOST_CLASSES:
        raise ValueError(
            f"y has {count:,} classes, and the limit is {MOST_CLASSES:,}. "
            f"If it is a quantity, use {regressor}"
        )


def require_room(what: str, shape: tuple[int, ...], remedy: str, *, copies: int = 1) -> None:
    """Refuse float64 arrays that memory cannot hold.

    The system may well grant them, and then kill the process as they fill.
    """
    needed = 8 * copies * math.prod(map(int, shape))
    if needed > memory():
        raise ValueError(
            f"{what}, of shape {tuple(map(int, shape))}, would take {needed / 1e9:,.1f} GB, and "
            f"the limit is this machine's {memory() / 1e9:,.1f} GB of memory: {remedy}"
        )


@cache
def memory() -> int:
    """Return the bytes of physical memory, or the container's share of them."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # absent, or "max"
            sizes.append(int(Path(path).read_text()))
    return min(sizes)
