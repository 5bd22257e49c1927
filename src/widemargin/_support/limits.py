"""What is too large to attempt, refused before anything is allocated for it."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from widemargin._support.arrays import Floats

# One-vs-one makes twelve million pairs of them, which take minutes and gigabytes.
MOST_CLASSES = 5000

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_few_classes(count: int, regressor: str, most: int = MOST_CLASSES) -> None:
    if count > most:
        raise ValueError(
            f"y has {count:,} classes, and the limit is {most:,}. "
            f"If it is a quantity, use {regressor}"
        )


def require_targets_in_range(targets: Floats) -> None:
    """The solvers square them, so half of float64's range is the limit."""
    largest = float(abs(targets).max())
    if largest and not 1e-140 <= largest <= 1e140:
        raise ValueError(
            f"the largest target is {largest:.3g} in size, and the limits are 1e-140 and 1e140: "
            "scale y"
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
