"""How large a model file may be. Each limit is checked before anything is built from the file."""

import numpy as np

from widemargin._support.limits import memory

MOST_HEADER_BYTES = 2**28
# A value takes as little as three bytes of JSON, and up to a few hundred of memory.
MOST_VALUES = 4_000_000
# Each level of a kernel takes six, and Python's recursion ends at twice this.
MOST_NESTING = 450
# Of arrays with a side of zero, such as the support vectors of a model that has none.
MOST_EMPTY_ROWS, MOST_EMPTY_CELLS = 2**16, 2**28
MOST_COLLISIONS = 64

_BYTES_AT_A_TIME = 2**20


def require_room_for(size: int) -> None:
    """Loading holds the file's bytes and the arrays that are made from them."""
    if 2 * size > memory():
        raise ValueError(
            f"the model file is over {memory() / 2e9:,.1f} GB, and the limit is half of this "
            "machine's memory"
        )


def require_modest_header(header: bytes) -> None:
    """Measure JSON without parsing it. Whether it is valid is left to the parser."""
    if len(header) > MOST_HEADER_BYTES:
        raise ValueError(
            f"its header has {len(header):,} bytes, and the limit is {MOST_HEADER_BYTES:,}"
        )
    # Without these escapes, every quote opens or closes a string.
    text = np.frombuffer(header.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    values, depth, in_string = 0, 0, False
    for start in range(0, len(text), _BYTES_AT_A_TIME):
        part = text[start : start + _BYTES_AT_A_TIME]
        quoted = np.logical_xor.accumulate(part == ord('"')) ^ in_string
        signs, in_string = part[~quoted], quoted[-1]
        opens = (signs == ord("[")) | (signs == ord("{"))
        closes = (signs == ord("]")) | (signs == ord("}"))
        depths = depth + np.append([0], opens.view(np.int8) - closes).cumsum()
        values, depth = values + opens.sum() + (signs == ord(",")).sum(), depths[-1]
        if depths.max() > MOST_NESTING:
            raise ValueError(f"its header is nested deeper than the limit of {MOST_NESTING} levels")
        if values > MOST_VALUES:
            raise ValueError(f"its header has more values than the limit of {MOST_VALUES:,}")
