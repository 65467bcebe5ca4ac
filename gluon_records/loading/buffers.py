"""Memory for batches, reused because fresh pages cost as much as filling them."""

from __future__ import annotations

import math
import weakref
from collections import deque
from typing import Any

import numpy as np

from ..base.types import Array

ALIGNMENT = 64
WORTH_KEEPING = 1 << 17


class BufferPool:
    """A block comes back only when the last array or view on it is gone.

    It takes no lock, since a block may come back in any thread, inside the garbage collector.
    """

    def __init__(self, most_idle: int) -> None:
        self._idle: deque[Array] = deque(maxlen=most_idle)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size < WORTH_KEEPING or dtype.hasobject:
            return np.empty(shape, dtype)
        block = self._take(size)
        # Behind a memoryview, the lease is what every view has as its base.
        lease = np.frombuffer(block.data, np.uint8, size, -block.ctypes.data % ALIGNMENT)
        weakref.finalize(lease, _give_back, weakref.ref(self), block).atexit = False
        return lease.view(dtype).reshape(shape)

    def _take(self, size: int) -> Array:
        for _ in range(len(self._idle)):
            try:
                block = self._idle.pop()
            except IndexError:
                break
            if len(block) // 4 <= size <= len(block) - ALIGNMENT:
                return block
            self._idle.appendleft(block)
        return np.empty(size + ALIGNMENT, np.uint8)


def _give_back(owner: weakref.ref[BufferPool], block: Array) -> None:
    if pool := owner():
        pool._idle.append(block)
