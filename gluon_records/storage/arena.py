"""Memory for what is read ahead, reused because fresh pages cost more than filling them."""

from __future__ import annotations

import threading
import weakref
from collections import deque
from typing import Callable

import numpy as np

from ..base.forking import in_forked_child
from ..base.types import Array

SLAB_SIZE = 32 << 20
# The C library reuses smaller pieces well, and one that is kept for long would keep its slab.
SMALLEST_PIECE = 512 << 10
_IDLE_FOR_EACH_IN_USE = 2
# That of a huge page. Some processors also copy four times as slowly to just past a page's start.
_ALIGNMENT = 2 << 20


def _new_slab() -> Array:
    block = np.empty(SLAB_SIZE + _ALIGNMENT, np.uint8)
    return block[-block.ctypes.data % _ALIGNMENT :][:SLAB_SIZE]


class Arena:
    """It cuts pieces from one slab after another. A slab is used again when its pieces are gone.

    So it suits pieces that go in about the order in which they came. When none is in use, it keeps
    one slab. A slab comes back without the lock, in any thread, inside the garbage collector.
    """

    def __init__(self) -> None:
        self._lock, self._idle = threading.Lock(), deque[Array]()
        self._in_use: dict[int, tuple[weakref.ref[Array], Array]] = {}
        self._latest: Callable[[], Array | None] = lambda: None
        self._used = 0  # of the latest slab

    @property
    def size(self) -> int:
        """The bytes of all its slabs."""
        return SLAB_SIZE * (len(self._in_use) + len(self._idle))

    def empty(self, size: int) -> memoryview:
        if not SMALLEST_PIECE <= size <= SLAB_SIZE:
            return np.empty(size, np.uint8).data
        with self._lock:
            lease = self._latest()
            if lease is None or self._used + size > SLAB_SIZE:
                lease = self._lease()
                self._latest, self._used = weakref.ref(lease), 0
            self._used += size
            return lease.data[self._used - size : self._used]

    def _lease(self) -> Array:
        """An array on a whole slab, which each of its pieces keeps alive."""
        try:
            slab = self._idle.pop()
        except IndexError:
            slab = _new_slab()
        lease = slab.view()
        watcher = weakref.ref(lease, self._give_back)
        self._in_use[id(watcher)] = watcher, slab
        return lease

    def _give_back(self, watcher: weakref.ref[Array]) -> None:
        _, slab = self._in_use.pop(id(watcher))
        self._idle.append(slab)
        try:
            while len(self._idle) > 1 + _IDLE_FOR_EACH_IN_USE * len(self._in_use):
                self._idle.popleft()
        except IndexError:  # another thread has taken them
            pass


_arena = Arena()


def empty(size: int) -> memoryview:
    """Writable memory of that size, from the process's arena."""
    return _arena.empty(size)


def _start_afresh() -> None:
    global _arena
    _arena = Arena()


in_forked_child(_start_afresh)
