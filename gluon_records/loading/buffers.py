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


class _Lease(weakref.ref[Any]):
    __slots__ = "block", "pool"
    block: Array
    pool: weakref.ref[BufferPool]


class BufferPool:
    """A block comes back only when the last array or view on it is gone.

    It takes no lock, since a block may come back in any thread, inside the garbage collector.
    """

    def __init__(self, most_idle: int) -> None:
        self._idle: deque[Array] = deque(maxlen=most_idle)
        self._leases: dict[int, _Lease] = {}
        self.shared_files: list[Any] = []  # of worker processes that have ended, for the next ones

    def keep_up_to(self, most_idle: int) -> None:
        """Raise the number of idle blocks that are kept. Those that are idle now are let go."""
        if most_idle > (self._idle.maxlen or 0):
            self._idle = deque(maxlen=most_idle)

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        size = math.prod(shape) * dtype.itemsize
        if size < WORTH_KEEPING or dtype.hasobject:
            return np.empty(shape, dtype)
        block = self._take(size)
        # Behind a memoryview, this array is what every view has as its base.
        array = np.frombuffer(block.data, dtype, size // dtype.itemsize)
        lease = _Lease(array, _give_back)
        lease.block, lease.pool = block, weakref.ref(self)
        self._leases[id(lease)] = lease
        return array.reshape(shape)

    def __reduce__(self) -> tuple[Any, ...]:
        return BufferPool, (self._idle.maxlen,)

    def _take(self, size: int) -> Array:
        outgrown = None
        for _ in range(len(self._idle)):
            try:
                block = self._idle.pop()
            except IndexError:
                break
            if len(block) // 4 <= size <= len(block):
                if outgrown is not None:
                    self._idle.appendleft(outgrown)
                return block
            if outgrown is None and size // 2 < len(block) < size:
                outgrown = block
            else:
                self._idle.appendleft(block)
        if outgrown is not None:
            # Batches vary in size. The new block takes that one's place, and has room to spare.
            size += size // 4
        block = np.empty(size + ALIGNMENT, np.uint8)
        return block[-block.ctypes.data % ALIGNMENT :][:size]


def _give_back(lease: _Lease) -> None:
    if pool := lease.pool():
        del pool._leases[id(lease)]
        pool._idle.append(lease.block)
