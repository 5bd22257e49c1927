"""Compressing a model file's arrays, and expanding them within limits."""

import zlib
from typing import Any

from widemargin._formats.storage import limits
from widemargin._support.compression import FREE_SIZE, MOST_EXPANSION

_BYTES_AT_A_TIME, _SAMPLE_BYTES = 2**20, 2**17
# Measurements with all their digits hardly shrink, and trying is slow.
_WORTHWHILE = 0.9
_LEAST_BYTES = 4096  # less takes up one block of a disk anyway


def packed(parts: list[memoryview]) -> list[memoryview] | None:
    """Return the parts as one zlib stream, or None if they are better stored as they are."""
    size = sum(map(len, parts))
    if size < _LEAST_BYTES or sum(map(_likely_size, parts)) > _WORTHWHILE * size:
        return None
    packer = zlib.compressobj()
    stream = [packer.compress(piece) for part in parts for piece in _pieces(part)]
    stream.append(packer.flush())
    return (
        [memoryview(piece) for piece in stream] if _is_modest(size, sum(map(len, stream))) else None
    )


def unpacked(stream: memoryview, size: Any) -> memoryview:
    """Return the `size` bytes that the header says the stream holds."""
    if type(size) is not int or size < 1:
        raise ValueError("its arrays have an impossible size")
    if not _is_modest(size, len(stream)):
        raise ValueError(
            f"its arrays expand to over {FREE_SIZE >> 20} MiB and over {MOST_EXPANSION} times "
            "their size, which is the limit"
        )
    limits.require_room_for(size)
    unpacker = zlib.decompressobj()
    try:
        content = unpacker.decompress(stream, size + 1)
    except zlib.error as error:
        raise ValueError(f"its arrays cannot be expanded: {error}") from None
    if len(content) != size or not unpacker.eof or unpacker.unused_data:
        raise ValueError("its arrays do not expand to the size that it states")
    return memoryview(content)


def _is_modest(size: int, packed_size: int) -> bool:
    return size <= max(FREE_SIZE, MOST_EXPANSION * packed_size)


def _likely_size(part: memoryview) -> float:
    sample = part[max(len(part) - _SAMPLE_BYTES, 0) // 2 :][:_SAMPLE_BYTES]
    return len(zlib.compress(sample, 1)) * len(part) / max(len(sample), 1)


def _pieces(part: memoryview) -> list[memoryview]:
    """Ctrl-C cannot interrupt one call."""
    return [part[at : at + _BYTES_AT_A_TIME] for at in range(0, len(part), _BYTES_AT_A_TIME)]
