"""CRC-32, by the extension where there is one."""

from __future__ import annotations

import zlib

import numpy as np

from .. import native
from .types import Array


def crc32_blocks(data: bytes | memoryview | Array, block_size: int) -> Array:
    starts = range(0, len(data), block_size)
    if not native.core:
        return np.array([zlib.crc32(data[at : at + block_size]) for at in starts], "<u4")  # type: ignore[arg-type]
    sums = np.empty(len(starts), np.uint32)
    native.core.crc32_blocks(data, block_size, sums)
    return sums
